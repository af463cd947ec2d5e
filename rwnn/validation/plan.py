"""How one data set is validated. It is worked out once, and serves every member of an ensemble."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._utils import Array
from ..data.duplicates import hashes
from ..data.rows import Rows, RowSet, dense
from ..data.sample import RowSample
from .subjects import ClusterFolds, ColumnFolds, find_subjects
from .units import UnitFolds, Units

# With more rows than this, and ten per feature, leverages are small and nearly equal.
MANY_ROWS = 5000
_FEW_ROWS = 300
_UNITS_PER_FEATURE = 3
SAMPLED_ROWS = 2000
_ROWS_BETWEEN = 256
# Where subjects are only suspected, folds that keep them whole give this share of the held-out error.
_SUBJECTS_SHARE = 0.8
_LEAST_SHARE = 0.2  # A grid's cells get folds only for a larger share than this.


def has_many_rows(count: int, features: int) -> bool:
    return count > max(MANY_ROWS, 10 * features)


def coverage(sample: RowSample, ids: Array) -> Array:
    """For each sampled row, the estimated share of all rows whose unit has a row in the sample.

    `ids` numbers the units. This is Good and Turing's estimate: a row that was not sampled belongs to a
    sampled unit as often as a sampled row shares its unit.
    """
    inclusion = sample.inclusion
    return inclusion + (1 - inclusion) * np.mean(np.bincount(ids)[ids] > 1)


def _rows_between(X: Array) -> Array:
    """Made-up inputs between random pairs of rows. A discrete value moves to the nearest that occurs."""
    random = np.random.default_rng(0)
    first, second = X[random.integers(len(X), size=(2, _ROWS_BETWEEN))]
    share = random.random((_ROWS_BETWEEN, 1))
    between = share * first + (1 - share) * second
    ordered = np.sort(X.T)
    for j in np.flatnonzero((np.diff(ordered) == 0).any(axis=1)):
        between[:, j] = ordered[j, np.searchsorted(ordered[j, 1:] / 2 + ordered[j, :-1] / 2, between[:, j])]
    return between


def _clustered_share(distinct: Rows, between: Array) -> float:
    """By how much more often made-up rows fall in an empty cell of a grid than fresh rows would by chance.

    By chance that is as often as a row is alone in its cell (Good and Turing). Any excess suggests that the
    rows came in batches, such as litters, and that the next batch may fill an empty cell.
    """
    cells, counts = np.unique(distinct.input_hashes, return_counts=True)
    is_empty = ~np.isin(hashes(between), cells, kind="sort")  # NumPy 2.0's other kind overflows on hashes.
    return float(is_empty.mean() - np.count_nonzero(counts == 1) / distinct.count)


@dataclass(frozen=True, eq=False)
class Plan:
    """What the search for lambda needs to know of the data, whatever the network and the response."""

    sample: Rows
    units: Units
    folds: UnitFolds | ColumnFolds | ClusterFolds | None
    between: Array  # Made-up inputs between the training rows, (rows, inputs).
    units_per_row: float
    are_classes: bool  # Class scores share one scale, and other responses each have their own.
    folds_share: float = _SUBJECTS_SHARE  # Leave-one-out has the rest, unless the folds are of units.

    @staticmethod
    def of(data: RowSet, features: int, is_lasso: bool = False) -> Plan:
        # A network cannot learn more subjects than it has features, and a few rows of each will show them.
        sampled = min(max(SAMPLED_ROWS // 2, 4 * features), SAMPLED_ROWS)
        sample = RowSample.of(data, sampled if has_many_rows(data.count, features) else data.count)
        return Plan.of_sample(sample, features, is_lasso)

    @staticmethod
    def of_sample(sample: RowSample, features: int, is_lasso: bool = False) -> Plan:
        """The plan for the data that this sample stands for."""
        # Near copies are seldom sampled together. Where they are many, they show as subjects.
        rows, units = sample.rows, Units.of(sample.rows, find_near=sample.is_complete)
        ids = units.ids(rows)
        units_per_row = (ids.max() + 1) / coverage(sample, ids).mean() / sample.count
        are_classes = bool((np.abs(rows.y) == 1).all())
        if units.kind == "groups" and not ids.any():
            raise ValueError("groups must have at least two different labels, so that one can be held out.")
        # Distinct rows in the order of their hashes make weights equal to repeats, and the order irrelevant.
        distinct = rows[np.unique(rows.row_hashes, return_index=True)[1]]
        between = _rows_between(dense(distinct.X[:500]))
        if units.kind == "grid":
            share = min(2 * _clustered_share(distinct, between), _SUBJECTS_SHARE)
            by_cell = ColumnFolds(np.arange(rows.inputs), np.unique(rows.input_hashes)[1:])
            return Plan(
                rows, units, by_cell if share > _LEAST_SHARE else None, between, 1.0, are_classes, share
            )
        folds: UnitFolds | ColumnFolds | ClusterFolds | None
        # Generalised cross-validation is thrown by the least error in counting units that can all be fitted.
        has_few_units = units_per_row * sample.count < _UNITS_PER_FEATURE * features
        if units.needs_folds or (has_few_units and not sample.is_complete):
            folds = UnitFolds.of(units, rows)
        else:
            subjects = find_subjects(distinct, are_classes)
            folds = subjects.folds if subjects else None
        if is_lasso and folds is None and ids.max() < _FEW_ROWS:
            # The lasso has no leave-one-out formula, and on few rows its stand-in misses wild fits.
            folds = UnitFolds.of(units, rows, 5)
        return Plan(rows, units, folds, between, units_per_row, are_classes)
