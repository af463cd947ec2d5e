"""One variable of a formula, as training left it, and the columns that it gives the design."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._utils import Array
from .functions.contrasts import coding_matrix
from .program import EMPTY, Apply, Column, Program, columns_read, errors_about
from .values import DATE_UNITS, UNSEEN, Level, Value, level_text


@dataclass(frozen=True, eq=False, slots=True)
class Variable:
    """An expression of the formula, whose value is numbers, a matrix with `names`, or a factor with
    `levels`.

    The `unused` levels had no training row. They have columns, as in R, but count as unseen in new data.
    Where a method takes `full`, a factor gets one indicator column for every level if it is true, and
    contrasts otherwise.
    """

    label: str
    program: Program
    levels: tuple[Level, ...] | None = None
    ordered: bool = False
    names: tuple[str, ...] = ()
    unused: tuple[Level, ...] = ()

    @property
    def column(self) -> Column | None:
        """The data column, if the variable is nothing more than that."""
        step = self.program[0]
        return step if len(self.program) == 1 and isinstance(step, Column) else None

    @property
    def is_plain(self) -> bool:
        """Whether the variable is one numeric data column, which enters the design as it is."""
        column = self.column
        return column is not None and column.kind == "number" and not column.names

    @property
    def subject(self) -> str:
        """What an error message calls the variable."""
        return f"Column {self.column.name!r}" if self.column else self.label

    @property
    def is_date(self) -> bool:
        """Whether the variable is a date or a time, counted in days since 1970."""
        last = self.program[-1]
        if isinstance(last, Apply):
            return last.function == "as.Date"
        return isinstance(last, Column) and last.unit in DATE_UNITS

    @property
    def is_nominal(self) -> bool:
        """Whether the variable has levels in no meaningful order, unlike a logical or an ordered factor."""
        if not self.levels or self.ordered:
            return False
        return not (self.levels == (False, True) and isinstance(self.levels[0], bool))

    @property
    def contrasts(self) -> dict[str, Any] | None:
        """The coding that `C()` chose, or the default: polynomial if ordered, and None for indicators."""
        last = self.program[-1]
        chosen = last.options.get("contrasts") if isinstance(last, Apply) else None
        return chosen or ({"coding": "poly"} if self.ordered else None)

    def emptied(self) -> Variable:
        """This plain column, which had no value in training, and so is held to no kind."""
        return replace(
            self, program=tuple(replace(column, unit=EMPTY) for column in columns_read(self.program))
        )

    def width(self, full: bool) -> int:
        return len(self.names) or 1 if self.levels is None else max(0, len(self.levels) - (not full))

    def _coding(self, full: bool) -> tuple[Array, list[str]] | None:
        """Return a factor's coding matrix, (levels, width), and column suffixes, or None for indicators."""
        if full or self.contrasts is None or self.levels is None or len(self.levels) < 2:
            return None
        return coding_matrix(self.contrasts, self.levels)

    def column_names(self, full: bool) -> list[str]:
        """Return R's names for the variable's columns of the design."""
        if self.levels is None:
            suffixes = list(self.names) or [""]
        elif coding := self._coding(full):
            suffixes = coding[1]
        else:
            suffixes = [level_text(level) for level in self.levels[int(not full) :]]
        return [self.label + suffix for suffix in suffixes]

    def codes(self, value: Value) -> Array:
        """Return each row's position among the training levels, (rows,). It is negative if there is none."""
        assert self.levels is not None
        with errors_about(self.subject):
            if not self.unused:
                return value.known_codes(self.levels)
            unused = set(self.unused)
            seen = [k for k, level in enumerate(self.levels) if level not in unused]
            return np.array([*seen, UNSEEN, -1])[value.known_codes([self.levels[k] for k in seen])]

    def code_column(self, value: Value) -> Array:
        """Return a factor's one column of a raw design, (1, rows), which holds the positions of the levels.

        A missing value is NaN. An unseen level is -1 in a nominal factor, and NaN in any other.
        """
        codes = self.codes(value)
        unseen = -1 if self.is_nominal else np.nan
        return np.select([codes >= 0, codes == UNSEEN], [codes, unseen], np.nan)[None]

    def encoded(self, value: Value, full: bool) -> Array:
        """Return the variable's columns of the design, (width, rows), with NaN in rows that have no value."""
        if self.levels is None:
            return np.atleast_2d(value.numbers().T)
        codes = self.codes(value)
        if coding := self._coding(full):
            columns = coding[0].T[:, codes]
        else:
            columns = np.arange(int(not full), len(self.levels))[:, None] == codes
        return np.where(codes < 0, np.nan, columns) if (codes < 0).any() else columns
