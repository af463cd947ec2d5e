"""Which rows leave a fit together, so that held-out errors are those of the rows that the user will predict.

Rows are exchangeable unless the user gives groups or a time. The one exception is a replicate. Chance does
not repeat several continuous inputs at once, and a model that has seen one such row has as good as seen both.
"""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

import numpy as np
from scipy.special import chdtr

from .._utils import Array
from .hashing import hashes, mixed, position_keys
from .rows import Rows, RowSet, dense
from .sample import RowSample

FOLDS = 10
_PERIODS = 8
SAMPLED_ROWS = 5000
_FEW_VALUES = 20  # A column with no more values than this can repeat by chance or by design.
_CONTINUOUS_INPUTS = 3
_MOST_OBSERVATIONS = 30_000
_MOST_COLUMNS = 200
_MOST_LABELS = 100  # With more responses than this, a table is too sparse for the chi-square distribution.
_TABLE_ROWS = 10  # This over their number is the level at which rows are taken for a table of counts.

Kind = Literal["time", "groups", "replicates", "rows"]


def _is_continuous(values: Array) -> bool:
    """Whether a column of distinct rows has many values, or more than one for every two rows."""
    return len(np.unique(values)) > min(_FEW_VALUES, len(values) / 2)


def _kind(distinct: Rows, measured: Array) -> Kind:
    if distinct.time is not None or distinct.groups is not None:
        return "groups" if distinct.time is None else "time"
    continuous = (
        j
        for j in measured[:: 1 + len(measured) // _MOST_COLUMNS]
        if _is_continuous(dense(distinct.X[:, [j]]))
    )
    return "replicates" if len(list(islice(continuous, _CONTINUOUS_INPUTS))) == _CONTINUOUS_INPUTS else "rows"


def _is_table_of_counts(rows: Rows) -> bool:
    """Whether the rows are the cells of a table, and so their weights count separate observations.

    Such a table lists the same inputs with each response in turn. Unweighted, its responses are then spread
    over the inputs more evenly than chance would spread them, which the lower tail of Pearson's chi-square
    shows. Sampled rows with survey or class weights are not. The more rows, the more evidence it takes.
    """
    if rows.weights is None or (rows.weights % 1).any() or (rows.y % 1).any():
        return False
    cells, labels = (np.unique(own, return_inverse=True)[1] for own in (rows.input_hashes, hashes(rows.y)))
    if labels.max() >= _MOST_LABELS:
        return False
    _, pairs, alike = np.unique(cells * rows.count + labels, return_inverse=True, return_counts=True)
    margins = np.bincount(cells)[cells] * np.bincount(labels)[labels]
    statistic, freedom = rows.count * max((alike[pairs] / margins).sum() - 1, 0), cells.max() * labels.max()
    return bool(freedom and chdtr(freedom, statistic) < min(0.5, _TABLE_ROWS / rows.count))


@dataclass(frozen=True, eq=False)
class HoldOut:
    """The rule that divides one data set into independent units, and those into folds.

    A unit is one of the user's "groups"; or with three or more continuous inputs, the "replicates" that have
    the same inputs in float32; or else one of the "rows". There, the weights of a table of counts are
    `frequencies`, and each unit of weight is held out on its own. In "time", the units are rows, the folds
    are periods, and a fold is predicted from those before it.
    """

    kind: Kind
    frequencies: bool
    observations_per_row: float
    sample: Rows  # The rows that decided all this.

    @staticmethod
    def of(rows: RowSet, measured: Array) -> HoldOut:
        """The rule for these rows. `measured` lists the columns of X that are separate measurements."""
        return HoldOut.of_sample(RowSample.of(rows, SAMPLED_ROWS), measured)

    @staticmethod
    def of_sample(sample: RowSample, measured: Array) -> HoldOut:
        """The rule for the rows that this sample stands for."""
        rows, inclusion = sample.rows, sample.inclusion
        _, first, copies = np.unique(rows.row_hashes, return_index=True, return_counts=True)
        kind = _kind(rows[first], measured)
        frequencies = kind == "rows" and _is_table_of_counts(rows)
        if kind == "rows":
            observations = ((rows.row_weights if frequencies else 1) / inclusion).sum()
        else:  # Copies count once. A row that was sampled only once also stands for rows that were not.
            observations = np.where(copies > 1, 1, 1 / inclusion[first]).sum()
        return HoldOut(kind, frequencies, observations / sample.count, rows)

    @property
    def needs_folds(self) -> bool:
        """Whether rows with different inputs leave together, so that leave-one-out formulas will not do."""
        return self.kind in ("groups", "time")

    def keys(self, rows: Rows, first: int = 0) -> Array:
        """A pseudo-random 64-bit key for each row's unit. `first` is the position of the first row."""
        # A sample takes the lowest keys of positions, so those are mixed once more here.
        if rows.time is not None:
            return rows.row_hashes
        if rows.groups is not None:
            return mixed(rows.groups.view(np.uint64))
        return (
            rows.input_hashes
            if self.kind == "replicates"
            else mixed(position_keys(first + np.arange(rows.count)))
        )

    def periods(self, count: int) -> Folds:
        """At most `count` periods, which each have equally many of the distinct times."""
        times = np.unique(np.asarray(self.sample.time))
        return Folds(self, np.setdiff1d(times[np.arange(count) * len(times) // count], times[0]))

    def required_folds(self, count: int = FOLDS) -> Folds:
        """The `folds`, where a fit cannot do without holding one out."""
        if (folds := self.folds(count)).count < 2:
            raise ValueError(
                f"{self.kind} must have at least two different values, so that one can be held out."
            )
        return folds

    def units(self, rows: Rows) -> Array:
        """Number the units from 0, in an order that looks random."""
        return np.unique(self.keys(rows), return_inverse=True)[1]

    def folds(self, count: int = FOLDS) -> Folds:
        """At most `count` folds of whole units; fewer if there are fewer units."""
        if self.kind == "time":
            return self.periods(min(count, _PERIODS))
        keys = np.unique(self.keys(self.sample))
        count = min(count, len(keys))
        return Folds(self, keys[np.arange(1, count) * len(keys) // count])

    def leaving(self, rows: Rows) -> Rows:
        """For each row, the weight that leaves the fit when it is held out, and that weight's mean y."""
        if self.kind == "rows":
            return replace(rows, weights=rows.row_weights.clip(max=1)) if self.frequencies else rows
        units, weights = self.units(rows), rows.row_weights
        total = np.bincount(units, weights)
        sums = np.column_stack([np.bincount(units, weights * column) for column in rows.y.T])
        return replace(rows, weights=total[units], y=(sums / np.where(total > 0, total, 1)[:, None])[units])

    def observations(self, rows: Rows) -> Rows:
        """One row for each observation, in an order that looks random but is decided by their values.

        Copies within a unit are merged, and frequencies are spelled out, so that both equal repeated rows.
        """
        if self.kind != "rows":
            _, first, copy_of = np.unique(rows.row_hashes, return_index=True, return_inverse=True)
            return replace(rows[first], weights=np.bincount(copy_of, rows.row_weights))
        weights, pieces = rows.row_weights, np.ones(rows.count, np.intp)
        if self.frequencies:
            pieces = np.ceil(weights / max(1, weights.sum() / _MOST_OBSERVATIONS)).astype(np.intp)
        order = np.argsort(rows.row_hashes, kind="stable")
        order = order.repeat(pieces[order])
        shuffled = order[np.argsort(position_keys(np.arange(len(order))))]
        return replace(rows[shuffled], weights=weights[shuffled] / pieces[shuffled])


@dataclass(frozen=True, eq=False)
class Folds:
    """Folds that each take a range of the units' keys, or of the times."""

    hold_out: HoldOut
    edges: Array

    @property
    def count(self) -> int:
        return len(self.edges) + 1

    @property
    def first(self) -> int:
        """The first fold that is predicted. In time, the earlier ones have too little before them."""
        return self.count // 2 if self.hold_out.kind == "time" else 0

    def __call__(self, rows: Rows, first: int = 0) -> Array:
        """Each row's fold."""
        keys = self.hold_out.keys(rows, first) if rows.time is None else rows.time
        return np.searchsorted(self.edges, keys, "right")
