"""One variable of a formula, as training left it, and the columns that it gives the design."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
from formulaic.transforms.contrasts import PolyContrasts

from .._utils import Array
from .program import Column, Program, errors_about
from .values import Level, Value, level_text


@cache
def _polynomial_contrasts(levels: int) -> tuple[Array, list[str]]:
    """Return R's `contr.poly`, (levels, levels - 1), and the suffixes that name its columns."""
    coding = PolyContrasts().get_coding_matrix(list(range(levels)))
    return coding.to_numpy(), list(coding.columns)


@dataclass(frozen=True, eq=False, slots=True)
class Variable:
    """An expression of the formula, whose value is numbers, a matrix with `names`, or a factor with
    `levels`.

    Where a method takes `full`, a factor gets one indicator column for every level if it is true, and
    contrasts otherwise.
    """

    label: str
    program: Program
    levels: tuple[Level, ...] | None = None
    ordered: bool = False
    names: tuple[str, ...] = ()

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

    def width(self, full: bool) -> int:
        return len(self.names) or 1 if self.levels is None else len(self.levels) - (not full)

    def column_names(self, full: bool) -> list[str]:
        """Return R's names for the variable's columns of the design."""
        if self.levels is None:
            suffixes = list(self.names) or [""]
        elif self.ordered and not full:
            suffixes = _polynomial_contrasts(len(self.levels))[1]
        else:
            suffixes = [level_text(level) for level in self.levels[int(not full) :]]
        return [self.label + suffix for suffix in suffixes]

    def codes(self, value: Value) -> Array:
        """Return each row's position among the training levels, (rows,), or -1 where it is missing."""
        assert self.levels is not None
        with errors_about(self.subject):
            return value.known_codes(self.levels)

    def encoded(self, value: Value, full: bool) -> Array:
        """Return the variable's columns of the design, (width, rows)."""
        if self.levels is None:
            return np.atleast_2d(value.numbers().T)
        if self.ordered and not full:
            return _polynomial_contrasts(len(self.levels))[0].T[:, self.codes(value)]
        return np.arange(int(not full), len(self.levels))[:, None] == self.codes(value)
