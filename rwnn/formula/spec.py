"""The spec holds all that a formula learned in training, as plain data, and turns a table into X."""

import itertools
import math
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from .._utils import Array, Matrix
from .._utils.memory import require_memory
from .model_frame import Evaluator, ModelFrame
from .program import Column, columns_read
from .screening import screen_missing_levels
from .table import Table
from .terms import Coded
from .values import Value, number, unseen_as_missing
from .variable import Variable


def _crossed(first: Array, second: Array) -> Array:
    """Multiply every column of `first`, (a, rows), by every column of `second`, (b, rows): (b * a, rows)."""
    return (second[:, None] * first).reshape(len(second) * len(first), first.shape[1])


@dataclass(frozen=True, eq=False)
class Spec:
    """The recipe for one model's design matrix X, which has no intercept column.

    Each of the `terms` is a product of `variables`, and gives X one or more columns. `responses` names the
    columns of y. The `offsets` are not part of X, and their sum is added to the linear predictor.

    X is R's model matrix unless it is `raw`, for a model that deals with missing values and levels itself.
    A missing value is then NaN in its own columns only, an unseen level is no error, and a term that is one
    factor is a single column of level codes, as `Variable.code_column` describes. Times are local.
    """

    formula: str
    variables: tuple[Variable, ...]
    terms: tuple[Coded, ...]
    responses: tuple[str, ...]
    rows_used: int
    rows_dropped: int
    raw: bool = False
    offsets: tuple[Variable, ...] = ()
    response: Variable | None = None  # How to read y from new rows, unless that takes the user's own code.
    time: str | None = None  # The columns that the user named as `time` and as `sample_weight`.
    weights: str | None = None

    def _coded_factor(self, term: Coded) -> Variable | None:
        """Return the term's factor if the term is one column of level codes, and otherwise None."""
        variable = self.variables[term[0][0]]
        return variable if self.raw and len(term) == 1 and variable.levels is not None else None

    def term_width(self, term: Coded) -> int:
        """Return the number of columns that a term gives X."""
        return 1 if self._coded_factor(term) else math.prod(self.variables[k].width(full) for k, full in term)

    def _term_columns(self, term: Coded) -> list[str]:
        """Return R's names for a term's columns, in which its first variable varies fastest."""
        if factor := self._coded_factor(term):
            return [factor.label]
        names = [self.variables[k].column_names(full) for k, full in reversed(term)]
        return [":".join(reversed(parts)) for parts in itertools.product(*names)]

    @cached_property
    def width(self) -> int:
        """The number of columns of X."""
        return len(self.terms) if self._is_numeric else sum(map(self.term_width, self.terms))

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns of X."""
        return tuple(name for term in self.terms for name in self._term_columns(term))

    @cached_property
    def level_counts(self) -> tuple[int, ...]:
        """For each column of X, the number of levels if it holds a nominal factor's codes, or else 0."""
        counts: list[int] = []
        for term in self.terms:
            factor = self._coded_factor(term)
            counts += [len(factor.levels or ()) if factor and factor.is_nominal else 0] * self.term_width(
                term
            )
        return tuple(counts)

    @cached_property
    def measured(self) -> Array:
        """The columns of X that are separate measurements, and not factors or terms of earlier ones."""
        if self._is_numeric:
            return np.arange(self.width)
        positions: list[int] = []
        start, seen = 0, set[str]()
        for term in self.terms:
            variables = [self.variables[k] for k, _ in term]
            read = {c.name: c for v in variables for c in columns_read(v.program) if c.kind == "number"}
            if all(variable.levels is None for variable in variables):
                count = sum(len(column.names) or 1 for name, column in read.items() if name not in seen)
                positions += range(start, start + min(count, self.term_width(term)))
                seen.update(read)
            start += self.term_width(term)
        return np.array(positions, np.intp)

    @cached_property
    def is_date(self) -> tuple[bool, ...]:
        """For each column of X, whether it holds dates or times as days since 1970."""
        return tuple(
            len(term) == 1 and self.variables[term[0][0]].is_date
            for term in self.terms
            for _ in range(self.term_width(term))
        )

    @cached_property
    def plain_columns(self) -> dict[str, int]:
        """The position in X of each data column that is a term as it stands."""
        starts = itertools.accumulate(map(self.term_width, self.terms), initial=0)
        alone = ((self.variables[term[0][0]], j) for term, j in zip(self.terms, starts) if len(term) == 1)
        return {variable.column.name: j for variable, j in alone if variable.column and variable.is_plain}

    def times(self, X: Matrix, time: str | None) -> dict[str, Value]:
        """Those of the `plain_columns` of X that hold dates, or that are named as the `time`."""
        if not (time or any(self.is_date)) or not isinstance(X, np.ndarray):
            return {}
        own = {name: j for name, j in self.plain_columns.items() if self.is_date[j] or name == time}
        return {name: number(X[:, j], unit=self.inputs[name].unit) for name, j in own.items()}

    @cached_property
    def inputs(self) -> dict[str, Column]:
        """The data columns that prediction reads, for X and for the offsets."""
        programs = (variable.program for variable in self.variables + self.offsets)
        return {column.name: column for program in programs for column in columns_read(program)}

    @cached_property
    def _is_numeric(self) -> bool:
        """Whether X is just numeric data columns, side by side."""
        each_alone = all(len(term) == 1 and term[0][0] == k for k, term in enumerate(self.terms))
        return each_alone and all(variable.is_plain for variable in self.variables)

    @property
    def is_plain(self) -> bool:
        """Whether the columns of X are the `inputs` themselves, so that X is all that prediction needs."""
        return self._is_numeric and not self.offsets

    @property
    def _offset_positions(self) -> range:
        """Where the offsets are in this spec's model frames, which hold them after the variables."""
        return range(len(self.variables), len(self.variables) + len(self.offsets))

    @cached_property
    def _evaluator(self) -> Evaluator:
        required = tuple(self._offset_positions) if self.raw else None
        return Evaluator(self.formula, self.variables + self.offsets, range(len(self.variables)), required)

    def assemble(self, frame: ModelFrame) -> Array:
        """Build X, (rows, width), from the values of the variables."""
        if self._is_numeric:
            return frame.plain
        rows = len(frame.plain)
        require_memory(f"The design of {rows:,} rows and {self.width:,} columns", rows * self.width)
        plain = dict(zip(self._evaluator.plain, frame.plain.T[:, None]))
        design = np.empty((self.width, rows))
        start = 0
        with np.errstate(all="ignore"):
            for term in self.terms:
                if factor := self._coded_factor(term):
                    block = factor.code_column(frame.others[term[0][0]])
                else:
                    parts = [
                        plain[k] if k in plain else self.variables[k].encoded(frame.others[k], full)
                        for k, full in term
                    ]
                    block = reduce(_crossed, parts)
                design[start : start + len(block)] = block
                start += len(block)
        return design.T

    def total_offset(self, frame: ModelFrame) -> Array | None:
        """Return the sum of the offsets, (rows,), or None if the formula has none."""
        parts = [frame.others[k].data for k in self._offset_positions]
        return np.sum(parts, axis=0) if parts else None

    def design(self, table: Table) -> tuple[Array, Array | None]:
        """Return X, (rows, width), and the offset, (rows,) or None, for new rows.

        Unless the design is raw, a row that misses a value is NaN throughout X.
        """
        with unseen_as_missing() if self.raw else nullcontext():
            frame = self._evaluator(table)
            self._evaluator.refuse_infinite(frame, frame.others)
            factors = {k: v for k, v in enumerate(self.variables) if v.levels is not None}
            for k, factor in factors.items():
                screen_missing_levels(factor.subject, factor.levels or (), frame.others[k])
            if self.raw or frame.incomplete is None:
                return self.assemble(frame), self.total_offset(frame)
        # An incomplete row has no prediction in any case, so its levels need not have been seen.
        blanked = {k: frame.others[k].blanked(frame.incomplete) for k in factors}
        X = self.assemble(ModelFrame(frame.plain, frame.others | blanked))
        return np.where(frame.incomplete[:, None], np.nan, X), self.total_offset(frame)

    def design_where_possible(self, table: Table) -> tuple[Array, Array | None]:
        """Return X and the offset for made-up rows, with NaN in place of any error about their values.

        Unless the design is raw, a row that has an unseen level or is not finite is NaN throughout X.
        """
        with unseen_as_missing():
            frame = self._evaluator(table)
            X, offset = self.assemble(frame), self.total_offset(frame)
        possible = np.isfinite(X) if self.raw else np.isfinite(X).all(axis=1, keepdims=True)
        if offset is not None:
            offset = np.where(np.isfinite(offset), offset, np.nan)
        return np.where(possible, X, np.nan), offset


def numeric_spec(
    columns: Sequence[str], responses: Sequence[str], rows: int, raw: bool = False, empty: Iterable[int] = ()
) -> Spec:
    """Return the spec of a fit on a matrix with these `columns`, of which some were `empty`."""
    variables = [Variable(name, (Column(name),)) for name in columns]
    for k in empty:
        variables[k] = variables[k].emptied()
    terms = tuple(((k, False),) for k in range(len(columns)))
    left = responses[0] if len(responses) == 1 else f"cbind({', '.join(responses)})"
    return Spec(f"{left} ~ .", tuple(variables), terms, tuple(responses), rows, 0, raw)
