"""The table of everything that a formula can call, and R's way of matching arguments."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ..core.caching import cached_property
from . import bases, factors, operations, samples
from .operations import elementwise
from .samples import summary
from .values import Value

Argument = TypeVar("Argument")


def _python_name(name: str) -> str:
    return "from_" if name == "from" else name.replace(".", "_").lower()


@dataclass(frozen=True)
class Function:
    """`apply` works row by row, on the `values` and the `options`, which are constants.

    `learn`, if there is one, sees the training rows first. It gives the options for `apply` or, if
    there is no `apply`, the result itself. Both lists hold R's argument names, in R's order.
    """

    apply: Callable[..., Value] | None
    values: str = "x"  # a "?" marks an optional one
    options: str = ""
    learn: Callable[..., Any] | None = None
    constants_only: bool = False

    @cached_property
    def _required_options(self) -> list[str]:
        parameters = inspect.signature(self.learn or self.apply).parameters  # type: ignore[arg-type]
        names = [name for name in self.options.split() if _python_name(name) in parameters]
        return [name for name in names if parameters[_python_name(name)].default is inspect.Parameter.empty]

    def match(
        self, arguments: Sequence[Argument], keywords: Sequence[str | None]
    ) -> tuple[list[Argument], dict[str, Argument]]:
        """Split a call's arguments into values and options: by name, by its beginning, then by position."""
        variadic = self.values == "..."
        value_names = [] if variadic else self.values.replace("?", "").split()
        names = value_names + self.options.split()
        matched: dict[str, Argument] = {}
        unnamed = []
        for keyword, argument in zip(keywords, arguments):
            if keyword is None or (variadic and not names):
                unnamed.append(argument)
                continue
            fitting = [keyword] if keyword in names else [name for name in names if name.startswith(keyword)]
            if len(fitting) != 1 or fitting[0] in matched:
                raise ValueError(f"it cannot take {keyword!r} here; its arguments are {', '.join(names)}")
            matched[fitting[0]] = argument
        if not variadic:
            free = [name for name in names if name not in matched]
            if len(unnamed) > len(free):
                raise ValueError(f"it has too many arguments; it takes {', '.join(names)}")
            matched.update(zip(free, unnamed))
        for name in [name for name in self.values.split() if name.isalpha()] + self._required_options:
            if name not in matched:
                raise ValueError(f"it needs the argument {name!r}")
        if variadic and not unnamed:
            raise ValueError("it needs an argument")
        values = unnamed if variadic else [matched.pop(name) for name in value_names if name in matched]
        return values, {_python_name(name): argument for name, argument in matched.items()}


_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_ARITHMETIC |= {"%%": np.mod, "%/%": np.floor_divide}
_MATH = "log2 log10 log1p exp expm1 sqrt abs sign floor trunc sin cos tan sinh cosh tanh asin acos atan"
_FACTOR_OPTIONS = "levels labels ordered"

FUNCTIONS: dict[str, Function] = {
    **{symbol: Function(elementwise(ufunc), "x y") for symbol, ufunc in _ARITHMETIC.items()},
    **{symbol: Function(operations.comparison(symbol), "x y") for symbol in operations.COMPARISONS},
    **{name: Function(elementwise(getattr(np, name))) for name in _MATH.split()},
    "prefix -": Function(elementwise(np.negative)),
    "prefix +": Function(elementwise(np.positive)),
    "prefix !": Function(operations.negation),
    "&": Function(operations.conjunction, "x y"),
    "|": Function(operations.disjunction, "x y"),
    "%in%": Function(operations.is_in, "x", "table"),
    "seq": Function(operations.sequence, "", "from to by length.out"),
    "c": Function(operations.combine, "...", constants_only=True),
    "cbind": Function(operations.cbind, "..."),
    "log": Function(elementwise(operations.log), "x base?"),
    "round": Function(elementwise(operations.round_), "x digits?"),
    "ceiling": Function(elementwise(np.ceil)),
    "pmin": Function(operations.parallel(np.minimum, np.fmin), "...", "na.rm"),
    "pmax": Function(operations.parallel(np.maximum, np.fmax), "...", "na.rm"),
    "ifelse": Function(operations.ifelse, "test yes no"),
    "is.na": Function(operations.is_na),
    "as.numeric": Function(operations.as_numeric),
    "as.Date": Function(operations.as_date),
    "as.integer": Function(operations.as_integer),
    "as.character": Function(operations.as_character),
    "mean": Function(None, "x", "trim na.rm", summary(samples.mean)),
    "median": Function(None, "x", "na.rm", summary(partial(samples.quantile, probs=0.5))),
    "quantile": Function(None, "x", "probs na.rm names", summary(samples.quantile)),
    "var": Function(None, "x", "na.rm", summary(samples.variance)),
    "sd": Function(None, "x", "na.rm", summary(lambda x: np.sqrt(samples.variance(x)))),
    "min": Function(None, "...", "na.rm", summary(lambda *xs: samples.extent(*xs).low)),
    "max": Function(None, "...", "na.rm", summary(lambda *xs: samples.extent(*xs).high)),
    "sum": Function(None, "...", "na.rm", summary(lambda *xs: samples.extent(*xs).total)),
    "factor": Function(factors.recode, "x", _FACTOR_OPTIONS, factors.learn_factor),
    "ordered": Function(factors.recode, "x", "levels labels", partial(factors.learn_factor, ordered=True)),
    "as.factor": Function(factors.recode, "x", "", factors.learn_as_factor),
    "relevel": Function(factors.recode, "x", "ref", factors.learn_relevel),
    "interaction": Function(factors.interaction, "...", "drop sep lex.order", factors.learn_interaction),
    "cut": Function(
        factors.cut, "x", "breaks labels include.lowest right dig.lab ordered_result", factors.learn_cut
    ),
    "scale": Function(bases.scale, "x", "center scale", bases.learn_scale),
    "poly": Function(bases.poly, "...", "degree raw", bases.learn_poly),
    "bs": Function(bases.bs, "x", "df knots degree intercept Boundary.knots", bases.learn_bs),
    "ns": Function(bases.ns, "x", "df knots intercept Boundary.knots", bases.learn_ns),
    "numpy ufunc": Function(operations.numpy_ufunc, "..."),
}

_ALIASES = {
    "C": "as.factor",
    "np.where": "ifelse",
    "np.round": "round",
    "np.mean": "mean",
    "np.median": "median",
}
_NAMESPACES = ("base::", "stats::", "splines::")


def canonical(name: str) -> str:
    """A function's name in the table, without R's namespace or Python's spelling."""
    if name.startswith(_NAMESPACES):
        return name.partition("::")[2]
    name = name.replace("numpy.", "np.", 1) if name.startswith("numpy.") else name
    return _ALIASES.get(name, name)


def ufunc_name(name: str) -> str | None:
    """`log` for `np.log`, and likewise for NumPy's other elementwise functions."""
    ufunc = vars(np).get(name[3:]) if name.startswith("np.") else None
    return name[3:] if isinstance(ufunc, np.ufunc) and ufunc.nout == 1 and not ufunc.signature else None
