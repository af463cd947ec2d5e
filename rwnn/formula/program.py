"""A program is a variable as a flat list of steps in postfix order.

It has nothing left to learn, so the result for a row depends only on that row.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._utils import checks
from .columns import as_value, on_the_clock
from .functions import FUNCTIONS
from .syntax import Mistake
from .table import Table
from .values import DATE_UNITS, UNITS, Level, Value, number

EMPTY = "empty"
_WORDS = {"number": "numbers", "logical": "True and False", "text": "text"}


@dataclass(frozen=True, eq=False, slots=True)
class Column:
    """A step that reads a column and holds it to the `kind` that it had in training.

    `levels` are those of a categorical, and `names` are those of a matrix's columns. `unit` is one of the
    `UNITS`, None if the column's unit is not checked, or `EMPTY` if it had no value at all. With a
    `zone`, times are read as its clocks show them.
    """

    name: str
    kind: str = "number"
    levels: tuple[Level, ...] = ()
    names: tuple[str, ...] = ()
    unit: str | None = None
    zone: str | None = None

    def _missing(self, rows: int) -> Value:
        """Return a value of this column's kind in which every row is missing."""
        if self.kind in ("number", "logical"):
            return Value(
                self.kind, np.full((rows, len(self.names)) if self.names else rows, np.nan), (), self.names
            )
        return Value(self.kind, np.full(rows, -1), self.levels)

    def _matrix(self, table: Table) -> Value:
        """Read a matrix, (rows, names). Its columns are matched by name if they have names."""
        if self.name not in table and all(name in table for name in self.names):
            return number(np.column_stack([Column(name).read(table).data for name in self.names]), self.names)
        value = table.column(self.name)
        data = checks.matrix(f"Column {self.name!r}", None if value.is_coded else value.data, len(self.names))
        numbered = tuple(str(k + 1) for k in range(len(self.names)))
        if value.names != self.names and numbered not in (value.names, self.names):
            for name in set(self.names) - set(value.names):
                raise ValueError(f"The matrix {self.name!r} has no column {name!r}.")
            data = data[:, [value.names.index(name) for name in self.names]]
        return number(data, self.names)

    def _require_unit(self, value: Value) -> None:
        """Refuse numbers in place of dates, and any other change in what the column's numbers stand for."""
        if self.unit is None or value.unit == self.unit or self.kind != "number":
            return
        if value.kind == "number" and value.unit is None:  # The package made these numbers itself.
            return
        # Naive times are read as UTC, and times in different zones can be compared.
        if (self.unit, value.unit) in (("naive", "utc"), ("utc", "zoned"), ("zoned", "utc")):
            return
        if value.missing.all() or (self.unit == "number" and value.unit is None):
            return
        if self.unit in DATE_UNITS and value.unit in DATE_UNITS:
            zone = "None" if self.unit == "naive" else "zone"
            advice = f"Use .dt.tz_localize({zone}) on it."
        else:
            function = {"number": "to_numeric", "duration": "to_timedelta"}.get(self.unit, "to_datetime")
            advice = f"Convert it with pd.{function}, so that it means what it meant in training."
        found = UNITS[value.unit] if value.unit else _WORDS.get(value.kind, "text")
        raise ValueError(
            f"Column {self.name!r} held {UNITS[self.unit]} in training, but now holds {found}. {advice}"
        )

    def read(self, table: Table | None) -> Value:
        """Read the column from a table, or return it with no rows if there is no table."""
        if table is None:
            return self._missing(0)
        if self.names:
            return self._matrix(table)
        value = table.column(self.name)
        if value.data.ndim == 2:
            value = Value(value.kind, checks.matrix(f"Column {self.name!r}", value.data, 1)[:, 0])
        if self.unit == EMPTY:
            return value if value.kind == "number" else self._missing(len(value.data))
        self._require_unit(value)
        if self.zone and value.unit in DATE_UNITS:
            return number(on_the_clock(value.data, self.zone))
        if value.kind == self.kind and self.kind in _WORDS:
            return value
        present = value.present()
        if not present:
            return self._missing(len(value.data))
        if self.kind in ("factor", "ordered"):
            with errors_about(f"Column {self.name!r}"):
                return Value(self.kind, value.known_codes(self.levels), self.levels)
        for level in present:
            if isinstance(level, str) != (self.kind == "text") or (
                self.kind == "logical" and level not in (0, 1)
            ):
                odd = next((v for v in present if np.isnan(pd.to_numeric(v, errors="coerce"))), level)
                raise ValueError(
                    f"Column {self.name!r} held {_WORDS[self.kind]} in training, but now holds {odd!r}."
                )
        if self.kind == "text":
            return Value("text", value.data, value.levels)
        numbers = [np.nan if isinstance(level, str) else level for level in value.levels]
        return Value(self.kind, value.per_level(numbers, np.nan) if value.is_coded else value.data)


@dataclass(frozen=True, eq=False, slots=True)
class Apply:
    """A step that calls one of `FUNCTIONS` on the last `count` results. `label` and `at` serve errors."""

    function: str
    count: int
    options: dict[str, Any]
    label: str
    at: int


@dataclass(frozen=True, eq=False, slots=True)
class UserCall:
    """A step that calls the user's own function on the last results, one for each of the `keywords`."""

    function: Callable[..., Any]
    keywords: tuple[str | None, ...]
    constant: tuple[bool, ...]
    label: str
    at: int


Step = Column | Value | Apply | UserCall
Program = tuple[Step, ...]


@contextmanager
def errors_about(subject: str, at: int | None = None) -> Iterator[None]:
    """Prefix any ValueError with its `subject`, and with `at`, point to that place in the formula."""
    try:
        with np.errstate(all="ignore"):
            yield
    except ValueError as error:
        message = f"{subject}: {str(error).rstrip('.')}."
        raise (ValueError(message) if at is None else Mistake(message, at)) from None


def constant_of(value: Value) -> Any:
    """Return a constant as plain data: a single entry alone, and several as a list."""
    entries = value.tolist()
    return entries[0] if len(entries) == 1 else entries


def _for_user(value: Value, constant: bool) -> Any:
    """Convert an argument to what the user's function expects: a Python scalar or a NumPy array."""
    if constant:
        plain = constant_of(value)
        if isinstance(plain, float) and plain.is_integer():
            return int(plain)
        return np.array(plain).reshape(value.data.shape) if isinstance(plain, list) else plain
    if value.is_coded:
        return np.array(value.tolist(), object)
    return value.data == 1 if value.kind == "logical" and not value.missing.any() else value.data.copy()


def _call_user(step: UserCall, values: list[Value]) -> Value:
    given = list(zip(step.keywords, map(_for_user, values, step.constant)))
    try:
        result = step.function(
            *(v for k, v in given if k is None), **{k: v for k, v in given if k is not None}
        )
    except Exception as error:
        raise Mistake(f"{step.label} failed with {type(error).__name__}: {error}", step.at) from error
    return as_value(result)


def run(program: Program, table: Table | None) -> Value:
    """Evaluate a program on a table's rows, or on no rows if there is no table."""
    stack: list[Value] = []
    for step in program:
        if isinstance(step, Column | Value):
            stack.append(step.read(table) if isinstance(step, Column) else step)
            continue
        first = len(stack) - (step.count if isinstance(step, Apply) else len(step.keywords))
        with errors_about(step.label, step.at):
            if isinstance(step, Apply):
                result = FUNCTIONS[step.function].apply(*stack[first:], **step.options)  # type: ignore[misc]
            else:
                result = _call_user(step, stack[first:])
        stack[first:] = [result.vector() if result.data.shape[1:] == (1,) else result]
    (result,) = stack
    return result


def columns_read(program: Program) -> Iterator[Column]:
    return (step for step in program if isinstance(step, Column))


def calls_user(program: Program) -> bool:
    return any(isinstance(step, UserCall) for step in program)
