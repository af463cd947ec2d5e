"""Evaluates a formula's variables on the rows of a table, as R's `model.frame` does."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from .._utils import Array
from .._utils.blocks import all_finite
from .program import EMPTY, Column, run
from .syntax import locating
from .table import Table
from .values import Value, any_per_row
from .variable import Variable


@dataclass(frozen=True, eq=False)
class ModelFrame:
    """The values of a formula's variables.

    Predictors that are just a numeric column share the matrix `plain`, (rows, columns), which is often X
    itself. `others` holds each remaining variable under its position. A row is incomplete if it misses one
    of the `required` variables, or with None, if it misses any.
    """

    plain: Array
    others: dict[int, Value]
    required: tuple[int, ...] | None = None

    @cached_property
    def plain_is_finite(self) -> bool:
        return all_finite(self.plain)

    @cached_property
    def incomplete(self) -> Array | None:
        """A mask of the rows that miss a value, (rows,), or None if no row does."""
        masks = [self.others[k].missing for k in (self.others if self.required is None else self.required)]
        if self.required is None and not self.plain_is_finite:
            masks.append(any_per_row(np.isnan(self.plain)))
        missing = np.logical_or.reduce(masks)
        return missing if missing.any() else None


class Evaluator:
    """Makes the `ModelFrame` of any table. `predictors` are the positions of the variables behind X.

    With `has_response`, variable 0 is the response. With `copy`, the numeric columns share no memory with
    the table, so that a model can keep them.
    """

    def __init__(
        self,
        formula: str,
        variables: Sequence[Variable],
        predictors: Sequence[int],
        required: tuple[int, ...] | None,
        has_response: bool = False,
        copy: bool = False,
    ) -> None:
        self.formula, self.variables, self.has_response = formula, variables, has_response
        self._required, self._copy = required, copy
        self.plain = [k for k in predictors if variables[k].is_plain]
        self.others = sorted(set(range(len(variables))) - set(self.plain) | ({0} if has_response else set()))
        self._columns = cast(list[Column], [variables[k].column for k in self.plain])

    def __call__(self, table: Table) -> ModelFrame:
        with locating(self.formula):
            others = {k: run(self.variables[k].program, table) for k in self.others}
        plain = None
        if all(column.unit in (None, "number", EMPTY) for column in self._columns):
            plain = table.numbers([column.name for column in self._columns], self._copy)
        if plain is None:
            columns = [column.read(table).data for column in self._columns]
            plain = np.array(columns).reshape(len(columns), table.rows or 0).T
        return ModelFrame(plain, others, self._required)

    def refuse_infinite(self, frame: ModelFrame, among: Container[int]) -> None:
        """Raise an error if a complete row is infinite in a plain column, or in a variable of `among`."""
        numbers = {k: v.data for k, v in frame.others.items() if v.kind == "number" and k in among}
        if not frame.plain_is_finite:
            numbers.update(zip(self.plain, frame.plain.T))
        for k, data in numbers.items():
            infinite = any_per_row(np.isinf(data))
            if frame.incomplete is not None:
                infinite &= ~frame.incomplete
            if infinite.any():
                raise ValueError(
                    f"{self.variables[k].subject} is infinite in some rows. Drop them, or make those NaN."
                )
