"""The data's own columns behind a model's design, and made-up rows that take each from one of two rows."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._utils import Array, Matrix, checks
from ..data.rows import Rows, dense
from ..data.sample import RowSample
from ..formula.newdata import design_and_offset, is_dask
from ..formula.program import columns_read, errors_about, run
from ..formula.response import targets
from ..formula.spec import Spec
from ..formula.syntax import locating
from ..formula.table import Table, columns_of
from ..formula.values import UNSEEN, Level, Value, number, text, unseen_as_missing
from ..trained import Trained


def position(outputs: tuple[Level, ...], response: Level | None, default: int) -> int:
    """The column of the response or the class that was asked for."""
    if response is not None and response not in outputs:
        raise checks.refusal("response", response, f"one of {checks.shown(list(outputs))}")
    return default % len(outputs) if response is None else outputs.index(response)


def chosen_output(model: Trained, response: Level | None) -> tuple[int, Level]:
    """The position and the name of the class or the response to explain: the last or the first by default."""
    outputs = model.labels if model.is_classifier else model.outputs
    chosen = position(outputs, response, -model.is_classifier)
    return chosen, outputs[chosen]


def _stacked(first: Value, second: Value) -> Value:
    if first.kind != "text":
        return replace(first, data=np.concatenate([first.data, second.data]))
    codes = np.where(second.data < 0, second.data, second.data + len(first.levels))
    return text(np.concatenate([first.data, codes]), list(map(str, first.levels + second.levels)))


@dataclass(frozen=True, eq=False)
class Columns:
    """Some rows, both as the `values` of the spec's inputs and as its design."""

    spec: Spec
    values: dict[str, Value]
    X: Array
    offset: Array | None

    @staticmethod
    def of_design(spec: Spec, design: Matrix, purpose: str) -> Columns:
        """Read the columns back from a design in which each of them is one column."""
        X, values = dense(design), {}
        is_alone = [[k for k, _ in term] for term in spec.terms] == [[k] for k in range(len(spec.inputs))]
        is_kept = all(own.is_plain or (spec.raw and own.column and not own.names) for own in spec.variables)
        if spec.offsets or not (is_alone and is_kept):
            raise ValueError(f"{purpose} needs the data's own columns, and there is only its design matrix.")
        for (name, column), variable, own in zip(spec.inputs.items(), spec.variables, X.T):
            if column.kind in ("number", "logical"):
                values[name] = Value(column.kind, own)
                continue
            codes = np.where(own < 0, UNSEEN, np.nan_to_num(own, nan=-1)).astype(np.intp)
            with unseen_as_missing():
                values[name] = column.read(Table({name: Value("factor", codes, variable.levels or ())}))
        return Columns(spec, values, X, None)

    @staticmethod
    def of(spec: Spec, newdata: object, argument: str = "newdata") -> Columns:
        """Read what a user passed: a frame, a dict of columns or a matrix."""
        if newdata is None or is_dask(newdata):
            raise checks.refusal(argument, newdata, "a data frame in memory or a dict of columns")
        if (columns := columns_of(newdata)) is None:
            return Columns.of_design(spec, design_and_offset(spec, newdata)[0], f"A matrix as {argument}")
        X, offset = spec.design(table := Table(columns))
        with unseen_as_missing() if spec.raw else nullcontext():
            return Columns(spec, {name: own.read(table) for name, own in spec.inputs.items()}, X, offset)

    @property
    def count(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: Array) -> Columns:
        values = {name: value[rows] for name, value in self.values.items()}
        return Columns(self.spec, values, self.X[rows], None if self.offset is None else self.offset[rows])

    def __add__(self, other: Columns) -> Columns:
        values = {name: _stacked(value, other.values[name]) for name, value in self.values.items()}
        offset = None if self.offset is None else np.concatenate([self.offset, np.asarray(other.offset)])
        return Columns(self.spec, values, np.vstack([self.X, other.X]), offset)

    @cached_property
    def _sources(self) -> Array | None:
        """The input behind each column of X, unless some term reads several or there is an offset."""
        spec, places = self.spec, {name: k for k, name in enumerate(self.values)}
        read = [
            {c.name for k, _ in term for c in columns_read(spec.variables[k].program)} for term in spec.terms
        ]
        if spec.offsets or any(len(names) != 1 for names in read):
            return None
        return np.repeat([places[name] for (name,) in read], list(map(spec.term_width, spec.terms)))

    def mixed(self, rows: Array, donors: Array, taken: Array) -> tuple[Array, Array | None]:
        """The design and the offset of `rows`, with the columns that are `taken` coming from the `donors`.

        `taken` is (rows, inputs) or (1, inputs). A row that the formula cannot code is NaN.
        """
        if self._sources is not None:  # Evaluating thousands of terms again would take most of the time.
            return np.where(taken[:, self._sources], self.X[donors], self.X[rows]), None
        made_up = {
            name: value[np.where(own, donors, rows)]
            for (name, value), own in zip(self.values.items(), taken.T)
        }
        return self.spec.design_where_possible(Table(made_up))

    def with_values(self, rows: Array, changed: dict[str, Value]) -> tuple[Array, Array | None]:
        """The design and the offset of `rows`, with these values in some columns."""
        kept = {name: value[rows] for name, value in self.values.items() if name not in changed}
        return self.spec.design_where_possible(Table(kept | changed))


def training_columns(model: Trained, most: int, purpose: str) -> tuple[Columns, RowSample]:
    """A sample of the training rows that have weight, with their columns."""
    data, state = model.data, model.evidence.state
    sample = (
        state.sample
        if state and data is None
        else RowSample.of(model.stored(purpose).rows, most, model.is_classifier)
    )
    sample = replace(sample, size=most).thinned()
    rows = sample.rows
    if data is None or not data.variables:
        return Columns.of_design(model.spec, rows.X, purpose), sample
    kept = (
        sample.positions
        if data.sample_weight is None
        else np.flatnonzero(data.sample_weight)[sample.positions]
    )
    values = {name: data.variables[name][kept] for name in model.spec.inputs}
    return Columns(model.spec, values, dense(rows.X), rows.offset), sample


def with_response(model: Trained, newdata: object, y: object) -> tuple[Columns, Rows]:
    """The columns of `newdata` and its rows, both where the response is known."""
    spec, classes, columns = model.spec, model.classes, Columns.of(model.spec, newdata)
    if y is not None:
        response = Table({"y": y}).column("y")
    elif spec.response is not None and (named := columns_of(newdata)) is not None:
        with locating(spec.formula):
            response = run(spec.response.program, Table(named))
    else:
        raise ValueError("This model does not know how to read its response from newdata. Pass it as y=.")
    if len(response.data) != columns.count or response.missing.all():
        raise ValueError(f"The response must have a value for each of the {columns.count:,} rows of newdata.")
    known = np.flatnonzero(~response.missing)
    with errors_about("The response"):
        coded = targets(response[known] if classes else number(response[known].numbers()), classes)
    columns = columns[known]
    return columns, model.coded(Rows(columns.X, coded, offset=columns.offset))


def spread_evenly(rows: Rows, count: int) -> Array:
    """`count` of the rows, at equal steps of weight in the order of the response, which keeps its mean."""
    order = np.argsort(rows.y[:, 0] if rows.targets == 1 else rows.labels, kind="stable")
    shares = np.cumsum(rows.row_weights[order]) / rows.row_weights.sum()
    return order[np.searchsorted(shares, (np.arange(count) + 0.5) / count)]
