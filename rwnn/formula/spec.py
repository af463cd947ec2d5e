"""The spec holds all that a formula learned in training, as plain data, and turns a table into X."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from .._utils import Array
from .._utils.memory import require_memory
from .model_frame import Evaluator, ModelFrame
from .program import Column, columns_read
from .table import Table
from .terms import Coded
from .values import any_per_row, unseen_as_missing
from .variable import Variable


def _crossed(first: Array, second: Array) -> Array:
    """Multiply every column of `first`, (a, rows), by every column of `second`, (b, rows): (b * a, rows)."""
    return (second[:, None] * first).reshape(len(second) * len(first), first.shape[1])


@dataclass(frozen=True, eq=False)
class Spec:
    """The recipe for one model's design matrix X, which has no intercept column.

    Each of the `terms` is a product of `variables`, and gives X one or more columns. `responses` names the
    columns of y.
    """

    formula: str
    variables: tuple[Variable, ...]
    terms: tuple[Coded, ...]
    responses: tuple[str, ...]
    rows_used: int
    rows_dropped: int

    def term_width(self, term: Coded) -> int:
        return math.prod(self.variables[k].width(full) for k, full in term)

    @cached_property
    def width(self) -> int:
        """The number of columns of X."""
        return len(self.terms) if self.is_plain else sum(map(self.term_width, self.terms))

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """R's names for the columns of X. Within a term the first variable varies fastest."""
        return tuple(
            ":".join(reversed(parts))
            for term in self.terms
            for parts in itertools.product(
                *(self.variables[k].column_names(full) for k, full in reversed(term))
            )
        )

    @cached_property
    def inputs(self) -> dict[str, Column]:
        """The data columns that prediction reads."""
        return {
            column.name: column for variable in self.variables for column in columns_read(variable.program)
        }

    @cached_property
    def is_plain(self) -> bool:
        """Whether X is just the numeric columns, side by side."""
        each_alone = all(len(term) == 1 and term[0][0] == k for k, term in enumerate(self.terms))
        return each_alone and all(variable.is_plain for variable in self.variables)

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self.formula, self.variables, range(len(self.variables)))

    def assemble(self, frame: ModelFrame) -> Array:
        """Build X, (rows, width), from the values of the variables. A row that misses one may hold
        anything.
        """
        if self.is_plain:
            return frame.plain
        rows = len(frame.plain)
        require_memory(f"The design of {rows:,} rows and {self.width:,} columns", rows * self.width)
        plain = dict(zip(self._evaluator.plain, frame.plain.T[:, None]))
        design = np.empty((self.width, rows))
        start = 0
        with np.errstate(all="ignore"):
            for term in self.terms:
                parts = [
                    plain[k] if k in plain else self.variables[k].encoded(frame.others[k], full)
                    for k, full in term
                ]
                block = reduce(_crossed, parts)
                design[start : start + len(block)] = block
                start += len(block)
        return design.T

    def design(self, table: Table) -> tuple[Array, Array | None]:
        """Return X for new rows, (rows, width), and a mask of those that miss a value, or None if none
        does.
        """
        frame = self._evaluator(table)
        self._evaluator.refuse_infinite(frame, frame.others)
        return self.assemble(frame), frame.incomplete

    def design_where_possible(self, table: Table) -> Array:
        """Return X for made-up rows. A row that has an unseen level, or that is not finite, is NaN."""
        with unseen_as_missing():
            frame = self._evaluator(table)
            X = self.assemble(frame)
            possible = ~any_per_row(~np.isfinite(X))
            for k, value in frame.others.items():
                if self.variables[k].levels is not None:
                    possible &= self.variables[k].codes(value) >= 0
        return np.where(possible[:, None], X, np.nan)


def numeric_spec(columns: Sequence[str], responses: Sequence[str], rows: int) -> Spec:
    """Return the spec of a model that was fitted on a matrix with these `columns`."""
    variables = tuple(Variable(name, (Column(name),)) for name in columns)
    terms = tuple(((k, False),) for k in range(len(columns)))
    left = responses[0] if len(responses) == 1 else f"cbind({', '.join(responses)})"
    return Spec(f"{left} ~ .", variables, terms, tuple(responses), rows, 0)
