"""The values that expressions evaluate to: R's vectors, matrices and factors."""

import numbers
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._utils import Array
from .collation import collation_key
from .syntax import number_text

Level = bool | int | float | str
KINDS = ("number", "logical", "text", "factor", "ordered")
UNSEEN = -2  # The code of a level that training did not see, where that is not an error.
# What the numbers of a data column stand for, and what messages call that. All but "number" count days.
UNITS = {
    "number": "numbers",
    "duration": "durations",
    "naive": "dates or times without a time zone",
    "utc": "times in UTC",
    "zoned": "times with a time zone",
}
DATE_UNITS = ("naive", "utc", "zoned")


_unseen_is_missing = ContextVar("unseen_is_missing", default=False)


@contextmanager
def unseen_as_missing() -> Iterator[None]:
    """Within this block, a level that training did not see is no error, and gets the code `UNSEEN`.

    Like any negative code, that counts as missing in an expression.
    """
    token = _unseen_is_missing.set(True)
    try:
        yield
    finally:
        _unseen_is_missing.reset(token)


def any_per_row(truth: Array) -> Array:
    """Reduce a mask of shape (rows,) or (rows, columns) to whether each row has a true entry."""
    return truth if truth.ndim == 1 else np.asarray(truth.any(axis=1))


@dataclass(frozen=True, eq=False, slots=True)
class Value:
    """A vector, (rows,), or a matrix of numbers, (rows, names), of one of the `KINDS`.

    Numbers and logicals are floats, with NaN where they are missing. The other kinds are codes into
    `levels`, with -1 where they are missing. A factor's levels are part of its meaning, while those of text
    are just the strings at hand. Numbers that come straight from the user's data have one of the `UNITS`,
    and computed ones have None.
    """

    kind: str
    data: Array
    levels: tuple[Level, ...] = ()
    names: tuple[str, ...] = ()
    unit: str | None = None
    zone: str | None = None  # The name of the time zone of "zoned" times.

    @property
    def is_coded(self) -> bool:
        return self.kind not in ("number", "logical")

    @property
    def is_factor(self) -> bool:
        return self.kind in ("factor", "ordered")

    @property
    def missing(self) -> Array:
        """A mask of the rows that miss a value, (rows,)."""
        if self.is_coded:
            return self.data < 0
        return any_per_row(np.isnan(self.data))

    def __getitem__(self, rows: Array | slice) -> Value:
        return Value(self.kind, self.data[rows], self.levels, self.names)

    def blanked(self, rows: Array) -> Value:
        """Return a vector in which the rows of a mask are missing."""
        return Value(self.kind, np.where(rows, -1 if self.is_coded else np.nan, self.data), self.levels)

    def numbers(self) -> Array:
        """Return the data, which must be numbers or logicals."""
        if self.is_coded:
            example = f" such as {self.levels[0]!r}" if self.levels else ""
            raise ValueError(
                f"it needs numbers, and got {'text' if self.kind == 'text' else 'a factor'}{example}"
            )
        return self.data

    def vector(self) -> Value:
        """Return the value as a vector. A matrix must have one column."""
        if self.data.ndim == 2 and self.data.shape[1] != 1:
            raise ValueError(f"it needs one column, and got {self.data.shape[1]}")
        return self if self.data.ndim == 1 else Value(self.kind, self.data[:, 0])

    def coded(self) -> Value:
        """Return the same values as codes and levels."""
        if self.is_coded:
            return self
        data = self.vector().data
        if self.kind == "logical":
            return Value("factor", np.where(np.isnan(data), -1, data).astype(np.intp), (False, True))
        codes, distinct = pd.factorize(data + 0.0)
        for large in distinct[np.abs(distinct) >= 2**53][:1]:
            if np.isfinite(large):
                raise ValueError(
                    f"Numbers as large as {large:.6g} cannot be told apart as labels. Convert them to text."
                )
        return Value("factor", codes, tuple(map(as_level, distinct.tolist())))

    def present(self) -> list[Level]:
        """Return the levels that occur in some row."""
        return list(self.counts())

    def counts(self) -> Counter[Level]:
        """Count the rows of each level that occurs."""
        coded = self.coded()
        counts = np.bincount(coded.data[coded.data >= 0])
        return Counter({coded.levels[k]: int(counts[k]) for k in np.flatnonzero(counts)})

    def per_level(self, values: Sequence[Any] | Array, missing: float) -> Array:
        """Spread one value per level over the rows, and put `missing` in the rows that have no level."""
        return np.append(np.asarray(values, type(missing)), [missing, missing])[self.data]

    def codes_in(self, levels: Sequence[Level]) -> Array:
        """Return codes into other levels, or -1 where none matches. As in R, levels match by their text."""
        coded = self.coded()
        if coded.levels == tuple(levels) and list(map(type, coded.levels)) == list(map(type, levels)):
            return coded.data
        position = {level_text(level): k for k, level in enumerate(levels)}
        codes = [position.get(level_text(level), -1) for level in coded.levels]
        return np.array([*codes, UNSEEN, -1])[coded.data]

    def known_codes(self, levels: Sequence[Level]) -> Array:
        """Return codes into the training levels. Any other value is an error, and never the baseline.

        Text that differs from exactly one level only in case or outer spaces is that level.
        """
        codes = self.codes_in(levels)
        unseen = np.flatnonzero((codes < 0) & ~self.missing)
        if len(unseen) and self.is_coded:
            spellings = Counter(map(_spelling, levels))
            position = {_spelling(own): k for k, own in enumerate(levels) if spellings[_spelling(own)] == 1}
            near = self.per_level([position.get(_spelling(own), -1) for own in self.levels], -1)
            codes = codes.copy()
            codes[unseen] = near[unseen]
            unseen = unseen[near[unseen] < 0]
        if len(unseen) and not _unseen_is_missing.get():
            known = ", ".join(map(repr, levels[:10])) + ", ..." * (len(levels) > 10)
            value = self[unseen[:1]].present()[0]
            raise ValueError(f"the level {value!r} was not in the training data, which had {known}")
        if len(unseen):
            codes = codes.copy()
            codes[unseen] = UNSEEN
        return codes

    def tolist(self) -> list[Any]:
        """Return the entries as Python values, with None where they are missing."""
        if self.is_coded:
            return [self.levels[code] if code >= 0 else None for code in self.data]
        values = self.data.ravel().tolist()
        return [None if v != v else bool(v) if self.kind == "logical" else v for v in values]


def number(data: Any, names: Iterable[str] = (), unit: str | None = None) -> Value:
    return Value("number", np.atleast_1d(np.asarray(data, np.float64)), (), tuple(names), unit)


def logical(truth: Any, missing: Any = False) -> Value:
    return Value("logical", np.atleast_1d(np.where(missing, np.nan, truth)))


def text(codes: Array, strings: Sequence[str]) -> Value:
    """Make text from codes into `strings`, which may repeat."""
    merged, distinct = pd.factorize(np.array(strings, object))
    return Value("text", np.append(merged, [UNSEEN, -1])[codes], tuple(distinct))


def as_level(value: Any) -> Level:
    """Convert a label to plain data: a bool, a number (an int if it is whole) or a string."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        real = float(value)
        return int(real) if abs(real) < 2**53 and real.is_integer() else real
    return str(value)


def level_text(level: Level) -> str:
    """Return a level as R prints it."""
    if isinstance(level, str):
        return level
    if isinstance(level, bool):
        return str(level).upper()
    return str(level) if isinstance(level, int) else number_text(level)


def _spelling(level: Level) -> str:
    return level_text(level).strip().casefold()


def sorted_levels(levels: Iterable[Level]) -> tuple[Level, ...]:
    """Sort numbers by value and then text as R does, and keep one of any levels that print the same."""
    ordered = sorted(
        levels, key=lambda level: (1, collation_key(level)) if isinstance(level, str) else (0, level)
    )
    return tuple({level_text(level): level for level in ordered}.values())
