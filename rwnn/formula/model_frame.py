"""Evaluates a formula's variables on the rows of a table, as R's `model.frame` does."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from .._utils import Array, checks
from .program import Column, run
from .syntax import locating
from .table import Table
from .values import Value, any_per_row
from .variable import Variable


@dataclass(frozen=True, eq=False)
class ModelFrame:
    """The values of a formula's variables.

    Predictors that are just a numeric column share the matrix `plain`, (rows, columns), which is often X
    itself. `others` holds each remaining variable under its position.
    """

    plain: Array
    others: dict[int, Value]

    @cached_property
    def plain_is_finite(self) -> bool:
        return checks.all_finite(self.plain)

    @cached_property
    def incomplete(self) -> Array | None:
        """A mask of the rows that miss a value, (rows,), or None if no row does."""
        masks = [value.missing for value in self.others.values()]
        if not self.plain_is_finite:
            masks.append(any_per_row(np.isnan(self.plain)))
        missing = np.logical_or.reduce(masks)
        return missing if missing.any() else None


class Evaluator:
    """Makes the `ModelFrame` of any table. `predictors` are the positions of the variables behind X.

    In training, variable 0 is the response, and the numeric columns are copied because the model keeps them.
    """

    def __init__(
        self, formula: str, variables: Sequence[Variable], predictors: Sequence[int], training: bool = False
    ) -> None:
        self.formula, self.variables, self._training = formula, variables, training
        self.plain = [k for k in predictors if variables[k].is_plain]
        self._columns = cast(list[Column], [variables[k].column for k in self.plain])
        self._others = sorted(set(range(len(variables))) - set(self.plain) | ({0} if training else set()))

    def __call__(self, table: Table) -> ModelFrame:
        with locating(self.formula):
            others = {k: run(self.variables[k].program, table) for k in self._others}
        plain = table.numbers([column.name for column in self._columns], copy=self._training)
        if plain is None:
            columns = [column.read(table).data for column in self._columns]
            plain = np.array(columns).reshape(len(columns), table.rows or 0).T
        return ModelFrame(plain, others)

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
