"""Reads vectors, lists and calls out of rdata's tree, only as they are asked for.

Environments and functions are never looked into, and a call only ever becomes text.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._utils import Array
from ..formula.syntax import DEEPEST_NESTING, Literal, Name, deparse, number_text

_LONGEST_SEQUENCE = 1_000_000
_LATIN1, _UTF8 = 1 << 2, 1 << 3
# How tightly R's operators bind. A call that was built by code may lack the brackets that its text needs.
_BINDING = (
    {"|": 2, "&": 3, "+": 6, "-": 6, "*": 7, "/": 7, "%%": 8, "%/%": 8, "%in%": 8, ":": 9, "^": 11}
    | dict.fromkeys(["==", "!=", "<", "<=", ">", ">="], 5)
)  # fmt: skip
_PREFIX_BINDING = {"!": 4, "-": 10, "+": 10}
_TIGHTEST = 12


class RObject:
    """One R object. `where` says how R would reach it, for messages, and `encoding` is the file's own."""

    def __init__(self, node: Any, where: str, encoding: str) -> None:
        self.where, self.encoding = where, encoding
        self._node = node and (node.referenced_object or node)
        self.kind: str = "NILVALUE" if node is None else self._node.info.type.name

    @property
    def is_null(self) -> bool:
        return self.kind in ("NIL", "NILVALUE")

    def _child(self, node: Any, suffix: str = "") -> RObject:
        return RObject(node, self.where + suffix, self.encoding)

    def wrong(self, expected: str) -> ValueError:
        return ValueError(f"its contents are inconsistent: {self.where} should be {expected}")

    def pairs(self) -> Iterator[tuple[str | None, RObject]]:
        """The names and values of a pairlist. A call is one too, with its function first."""
        rest = self
        while rest.kind in ("LIST", "LANG"):
            tag = self._child(rest._node.tag)
            yield None if tag.is_null else tag.text(), self._child(rest._node.value[0])
            rest = self._child(rest._node.value[1])

    def attribute(self, name: str) -> RObject:
        attributes = self._node and (self._node.value[2] if self.kind == "ALTREP" else self._node.attributes)
        found = (value for key, value in self._child(attributes).pairs() if key == name)
        return next(found, self._child(None))

    def _compact(self) -> tuple[str, RObject]:
        """The class and the state of one of R's compact vectors. Other objects have no such class."""
        if self.kind != "ALTREP":
            return "", self
        form, state = next(self._child(self._node.value[0]).pairs())[1], self._child(self._node.value[1])
        return form.text(), next(state.pairs())[1] if state.kind == "LIST" else state

    def items(self) -> list[RObject]:
        form, state = self._compact()
        if form == "wrap_list":
            return state.items()
        if self.kind != "VEC":
            raise self.wrong("a list")
        return [self._child(node, f"[[{k}]]") for k, node in enumerate(self._node.value, 1)]

    def __getitem__(self, name: str) -> RObject:
        """A list's element, which is NULL if it is absent, as in R."""
        named = dict(zip(self.attribute("names").strings(), self.items()))
        return self._child(named[name]._node if name in named else None, f"${name}")

    def text(self) -> str:
        """A symbol's name, or the one string of a character vector."""
        if self.kind == "SYM":
            return self._child(self._node.value).text()
        if self.kind == "CHAR" and self._node.value is not None:
            marks = self._node.info.gp
            encoding = "latin1" if marks & _LATIN1 else "utf-8" if marks & _UTF8 else self.encoding
            try:
                return str(self._node.value, encoding)
            except UnicodeError, LookupError:
                return str(self._node.value, "utf-8", "replace")
        if len(strings := self.strings()) != 1:
            raise self.wrong("one string")
        return strings[0]

    def strings(self) -> list[str]:
        form, state = self._compact()
        if form:
            return state.strings() if form == "wrap_string" else list(map(number_text, state.numbers()))
        if self.kind != "STR" and not self.is_null:
            raise self.wrong("text")
        return [] if self.is_null else [self._child(node).text() for node in self._node.value]

    def numbers(self) -> Array:
        """A numeric or logical vector as floats, with NaN for NA."""
        form, state = self._compact()
        if form.startswith("compact_"):
            length, first, step = state.numbers()
            if not length <= _LONGEST_SEQUENCE:
                raise self.wrong("far shorter")
            return first + step * np.arange(length)
        if form.startswith("wrap_"):
            return state.numbers()
        if self.kind not in ("REAL", "INT", "LGL"):
            raise self.wrong("numbers")
        return np.ma.filled(self._node.value.astype(np.float64, copy=False), np.nan)

    def matrix(self) -> Array:
        numbers, shape = self.numbers(), self.attribute("dim")
        if shape.is_null or len(sizes := shape.numbers()) != 2 or not sizes.prod() == len(numbers) > 0:
            raise self.wrong("a matrix that is not empty")
        return np.ascontiguousarray(numbers.reshape(sizes.astype(int), order="F"))

    def column_names(self) -> list[str]:
        names = self.attribute("dimnames")
        return [] if names.is_null else names.items()[1].strings()

    def flags(self) -> list[bool]:
        if not np.isin(numbers := self.numbers(), (0, 1)).all():
            raise self.wrong("TRUE or FALSE")
        return [bool(number) for number in numbers]

    def flag(self) -> bool:
        if len(flags := self.flags()) != 1:
            raise self.wrong("TRUE or FALSE")
        return flags[0]

    def call(self) -> tuple[str, list[tuple[str | None, RObject]]]:
        """A call's function and its arguments. Any other object has the function ""."""
        if self.kind != "LANG":
            return "", []
        (_, function), *arguments = self.pairs()
        if function.kind == "SYM":
            return function.text(), arguments
        parts = [part.text() if part.kind == "SYM" else None for _, part in function.pairs()]
        if len(parts) != 3 or parts[0] != "::":
            raise ValueError("its formula calls a function that has no name")
        return f"{parts[1]}::{parts[2]}", arguments


def _constant_text(constant: RObject) -> str:
    if constant.kind == "STR":
        entries = [deparse(Literal(string, 0)) for string in constant.strings()]
    elif constant.kind == "LGL":
        entries = ["NA" if x != x else "TRUE" if x else "FALSE" for x in constant.numbers()]
    elif constant.kind in ("REAL", "INT", "ALTREP"):
        numbers = constant.numbers().tolist()
        entries = [
            text if float(text) == x or x != x else repr(x) for x in numbers for text in [number_text(x)]
        ]
    else:
        raise ValueError("its formula holds something other than names, constants and calls")
    return entries[0] if len(entries) == 1 else f"c({', '.join(entries)})"


def expression_text(expression: RObject, binding: int = 0, depth: int = 0) -> str:
    """Write an expression as R would, in brackets if it binds less tightly than `binding`."""
    if depth > DEEPEST_NESTING:
        raise ValueError("its formula is nested too deeply")
    if expression.kind == "SYM":
        return deparse(Name(expression.text(), 0))
    if expression.kind != "LANG":
        return _constant_text(expression)
    function, arguments = expression.call()
    if function in _BINDING and len(arguments) == 2:
        # A sum of many terms is nested on its left, so that side is walked in a loop.
        own, parts = _BINDING[function], []
        while _BINDING.get(function) == own and len(arguments) == 2:
            operator = function if function in ("/", "^", ":", "%%", "%/%") else f" {function} "
            parts.append(operator + expression_text(arguments[1][1], own + (function != "^"), depth + 1))
            left = arguments[0][1]
            function, arguments = ("", []) if function == "^" else left.call()
        text = expression_text(left, own + 1, depth + 1) + "".join(reversed(parts))
    elif function in _PREFIX_BINDING and len(arguments) == 1:
        own = _PREFIX_BINDING[function]
        text = function + expression_text(arguments[0][1], own, depth + 1)
        own = _TIGHTEST if binding <= _BINDING["^"] else own  # A prefix needs no brackets after an operator.
    else:
        own = _TIGHTEST
        name = "" if function == "(" else "::".join(deparse(Name(part, 0)) for part in function.split("::"))
        parts = [
            (f"{deparse(Name(key, 0))} = " if key else "") + expression_text(value, 0, depth + 1)
            for key, value in arguments
        ]
        text = f"{name}({', '.join(parts)})"
    return text if own >= binding else f"({text})"
