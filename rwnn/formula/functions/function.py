"""Describes a function that a formula can call, and matches a call's arguments as R does."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..values import Value

_KEYWORD_ALIASES = {"include_intercept": "intercept"}  # This is how patsy and formulaic spell it.


def _python_name(name: str) -> str:
    return "from_" if name == "from" else name.replace(".", "_").lower()


@dataclass(frozen=True)
class Function:
    """`apply` works row by row, on the `values` and the `options`, which are constants.

    `learn`, if there is one, sees the training rows first. It gives the options for `apply` or, if
    there is no `apply`, the result itself. Both lists hold R's argument names, in R's order.
    """

    apply: Callable[..., Value] | None
    values: str = "x"  # A "?" marks an optional one.
    options: str = ""
    learn: Callable[..., Any] | None = None
    constants_only: bool = False

    @cached_property
    def _required_options(self) -> list[str]:
        parameters = inspect.signature(self.learn or self.apply).parameters  # type: ignore[arg-type]
        names = [name for name in self.options.split() if _python_name(name) in parameters]
        return [name for name in names if parameters[_python_name(name)].default is inspect.Parameter.empty]

    def match[Argument](
        self, arguments: Sequence[Argument], keywords: Sequence[str | None]
    ) -> tuple[list[Argument], dict[str, Argument]]:
        """Split a call's arguments into values and options: by name, by its beginning, then by position."""
        variadic = self.values == "..."
        value_names = [] if variadic else self.values.replace("?", "").split()
        names = value_names + self.options.split()
        listing = ", ".join(names) or "none"
        matched: dict[str, Argument] = {}
        unnamed = []
        for keyword, argument in zip(keywords, arguments):
            if keyword is None or (variadic and not names):
                unnamed.append(argument)
                continue
            keyword = _KEYWORD_ALIASES.get(keyword, keyword)
            fitting = [keyword] if keyword in names else [name for name in names if name.startswith(keyword)]
            if len(fitting) != 1 or fitting[0] in matched:
                raise ValueError(f"it cannot take {keyword!r} here; its arguments are {listing}")
            matched[fitting[0]] = argument
        if not variadic:
            free = [name for name in names if name not in matched]
            if len(unnamed) > len(free):
                raise ValueError(f"it has too many arguments; it takes {listing}")
            matched.update(zip(free, unnamed))
        for name in [name for name in self.values.split() if name.isalpha()] + self._required_options:
            if name not in matched:
                raise ValueError(f"it needs the argument {name!r}")
        if variadic and not unnamed:
            raise ValueError("it needs an argument")
        values = unnamed if variadic else [matched.pop(name) for name in value_names if name in matched]
        return values, {_python_name(name): argument for name, argument in matched.items()}
