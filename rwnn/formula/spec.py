"""The spec: all that a formula learned in training, as plain data, and how it turns a table into X."""

from __future__ import annotations

import itertools
import math
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cache
from typing import cast

import numpy as np
from formulaic.transforms.contrasts import PolyContrasts

from ..core import Array, checks
from ..core.caching import cached_property
from .program import Column, Program, blaming, columns_read, run
from .syntax import locating
from .table import Table
from .terms import Coded
from .values import Level, Value, any_per_row, level_text, unseen_as_missing


@cache
def _polynomial_contrasts(levels: int) -> tuple[Array, list[str]]:
    coding = PolyContrasts().get_coding_matrix(list(range(levels)))
    return coding.to_numpy(), list(coding.columns)


@dataclass(frozen=True, eq=False, slots=True)
class Variable:
    """An expression of the formula: numbers, a matrix with `names`, or a factor with `levels`."""

    label: str
    program: Program
    levels: tuple[Level, ...] | None = None
    ordered: bool = False
    names: tuple[str, ...] = ()

    @property
    def column(self) -> Column | None:
        """The column, if the variable is nothing more."""
        step = self.program[0]
        return step if len(self.program) == 1 and isinstance(step, Column) else None

    @property
    def is_plain(self) -> bool:
        column = self.column
        return column is not None and column.kind == "number" and not column.names

    @property
    def subject(self) -> str:
        return f"Column {self.column.name!r}" if self.column else self.label

    def width(self, full: bool) -> int:
        return len(self.names) or 1 if self.levels is None else len(self.levels) - (not full)

    def column_names(self, full: bool) -> list[str]:
        if self.levels is None:
            suffixes = list(self.names) or [""]
        elif self.ordered and not full:
            suffixes = _polynomial_contrasts(len(self.levels))[1]
        else:
            suffixes = [level_text(level) for level in self.levels[int(not full) :]]
        return [self.label + suffix for suffix in suffixes]

    def codes(self, value: Value) -> Array:
        assert self.levels is not None
        with blaming(self.subject):
            return value.known_codes(self.levels)

    def encoded(self, value: Value, full: bool) -> Array:
        """The variable's columns of the design, laid out columns by rows."""
        if self.levels is None:
            return np.atleast_2d(value.numbers().T)
        if self.ordered and not full:
            return _polynomial_contrasts(len(self.levels))[0].T[:, self.codes(value)]
        return np.arange(int(not full), len(self.levels))[:, None] == self.codes(value)


@dataclass(frozen=True, eq=False)
class Evaluated:
    """Variables on a table's rows. The plain numeric ones share a matrix, which is often X itself."""

    plain: Array
    others: dict[int, Value]

    @cached_property
    def plain_is_finite(self) -> bool:
        return checks.all_finite(self.plain)

    @cached_property
    def is_clean(self) -> bool:
        """Whether nothing is missing or infinite, which is quicker to see than where."""
        return self.plain_is_finite and all(
            not value.missing.any() if value.is_coded else checks.all_finite(value.data)
            for value in self.others.values()
        )

    @cached_property
    def incomplete(self) -> Array | None:
        """Which rows miss a value; None if none does."""
        if self.is_clean:
            return None
        masks = [value.missing for value in self.others.values()]
        if not self.plain_is_finite:
            masks.append(any_per_row(np.isnan(self.plain)))
        missing = np.logical_or.reduce(masks)
        return missing if missing.any() else None


class Evaluator:
    """Evaluates a list of variables; those that `gathered` lists, and that are plain, all at once.

    A response, which is variable 0 in training, is also evaluated alone. Training copies the
    columns, since the model keeps them.
    """

    def __init__(
        self, formula: str, variables: Sequence[Variable], gathered: Sequence[int], has_response: bool = False
    ) -> None:
        self.formula, self.variables, self._has_response = formula, variables, has_response
        self.plain = [k for k in gathered if variables[k].is_plain]
        self._columns = cast(list[Column], [variables[k].program[0] for k in self.plain])
        self._names = [column.name for column in self._columns]
        self._others = sorted(set(range(len(variables))) - set(self.plain) | ({0} if has_response else set()))

    def __call__(self, table: Table) -> Evaluated:
        others = {}
        if self._others:
            with locating(self.formula):
                others = {k: run(self.variables[k].program, table) for k in self._others}
        plain = (
            table.numbers(self._names, copy=self._has_response)
            if self._names
            else np.empty((len(others[0].data), 0))
        )
        if plain is None:
            plain = np.array([column.read(table).data for column in self._columns]).T
        return Evaluated(plain, others)

    def refuse_infinite(self, evaluated: Evaluated, among: Container[int]) -> None:
        if evaluated.is_clean:
            return
        numbers = {
            k: value.data for k, value in evaluated.others.items() if value.kind == "number" and k in among
        }
        if not evaluated.plain_is_finite:
            numbers.update(zip(self.plain, evaluated.plain.T))
        for k, data in numbers.items():
            infinite = any_per_row(np.isinf(data))
            if evaluated.incomplete is not None:
                infinite &= ~evaluated.incomplete
            if infinite.any():
                raise ValueError(
                    f"{self.variables[k].subject} is infinite in some rows. Drop them, or make those NaN."
                )


@dataclass(frozen=True, eq=False)
class Spec:
    """How a table becomes the design matrix of one model."""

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

    def assemble(self, evaluated: Evaluated) -> Array:
        """X from this spec's variables; rows that miss a value hold anything."""
        if self.is_plain:
            return evaluated.plain
        rows = len(evaluated.plain)
        checks.require_memory(f"The design of {rows:,} rows and {self.width:,} columns", rows * self.width)
        plain = dict(zip(self._evaluator.plain, evaluated.plain.T[:, None]))
        design = np.empty((self.width, rows))
        start = 0
        with np.errstate(all="ignore"):
            for term in self.terms:
                block = None
                for k, full in term:
                    part = plain[k] if k in plain else self.variables[k].encoded(evaluated.others[k], full)
                    block = (
                        part
                        if block is None
                        else (part[:, None] * block).reshape(len(part) * len(block), rows)
                    )
                assert block is not None
                design[start : start + len(block)] = block
                start += len(block)
        return design.T

    def design(self, table: Table) -> tuple[Array, Array | None]:
        """X for new rows, and which of them miss a value."""
        evaluated = self._evaluator(table)
        self._evaluator.refuse_infinite(evaluated, evaluated.others)
        return self.assemble(evaluated), evaluated.incomplete

    def design_where_possible(self, table: Table) -> Array:
        """X for made-up rows. One that has an unseen combination of levels, or is not finite, is NaN."""
        with unseen_as_missing():
            evaluated = self._evaluator(table)
            X = self.assemble(evaluated)
            possible = ~any_per_row(~np.isfinite(X))
            for k, value in evaluated.others.items():
                if self.variables[k].levels is not None:
                    possible &= self.variables[k].codes(value) >= 0
        return np.where(possible[:, None], X, np.nan)


def numeric_spec(columns: Sequence[str], responses: Sequence[str], rows: int) -> Spec:
    """The spec of a model that was fitted on a matrix."""
    variables = tuple(Variable(name, (Column(name),)) for name in columns)
    terms = tuple(((k, False),) for k in range(len(columns)))
    left = responses[0] if len(responses) == 1 else f"cbind({', '.join(responses)})"
    return Spec(f"{left} ~ .", variables, terms, tuple(responses), rows, 0)
