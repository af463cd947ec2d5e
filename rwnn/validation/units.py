"""Decides which rows are held out together: the user's groups, or rows with nearly the same inputs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._utils import Array
from ..data.duplicates import FEW_VALUES, hashes, is_grid, mixed, near_duplicates
from ..data.rows import Rows, dense
from ..network.scaling import Scaling, standardizing

FOLDS = 10
_MOST_COLUMNS = 200
_MOST_ROWS_COMPARED = 20_000


def standardized_points(X: Any) -> tuple[Array, Array, Scaling]:
    """A dense, standardised copy of X without missing values, the columns that it has, and their scaling.

    It has at most 200 columns, which are evenly spaced.
    """
    step = -(-X.shape[1] // _MOST_COLUMNS)
    points = np.array(dense(X[:, ::step]), order="F")
    if (missing := np.isnan(points)).any():
        np.copyto(points, np.nansum(points, axis=0) / (~missing).sum(axis=0).clip(min=1), where=missing)
    points.clip(-1e150, 1e150, out=points)  # This keeps the squares from overflowing.
    scaling = standardizing(Rows(points, points[:, :0]))
    return scaling.apply(points.T, points.T).T, np.arange(0, X.shape[1], step), scaling


@dataclass(frozen=True, eq=False)
class Units:
    """The rule by which one data set's rows form independent units.

    `kind` is "groups" for the user's groups, "near" if some inputs are nearly the same, "same" if some
    are the same, "grid" if inputs repeat by chance, and "rows" if none repeat. For "near", `known` has
    the sorted hashes of the inputs, and `leaders` the hash that stands for each one's set.
    """

    kind: str
    known: Array | None = None
    leaders: Array | None = None

    @staticmethod
    def of(rows: Rows, find_near: bool = True) -> Units:
        """Find how these rows repeat. Looking for near copies needs `find_near`, and at most 20,000 rows."""
        if rows.groups is not None:
            return Units("groups")
        known, first = np.unique(rows.input_hashes, return_index=True)
        if is_grid(rows.X, first):
            return Units("grid")
        find_near = find_near and len(first) <= _MOST_ROWS_COMPARED
        sets = near_duplicates(standardized_points(rows[first].X)[0]) if find_near else None
        if sets is not None:
            return Units("near", known, known[np.unique(sets, return_index=True)[1]][sets])
        return Units("same" if len(known) < rows.count else "rows")

    @property
    def needs_folds(self) -> bool:
        """Whether a unit's rows differ in their inputs, so that leave-one-out formulas cannot hold it out."""
        return self.kind in ("groups", "near")

    def keys(self, rows: Rows) -> Array:
        """A pseudo-random 64-bit key for each row's unit, which depends on that row alone."""
        if rows.groups is not None:
            return mixed(rows.groups.view(np.uint64))
        if self.kind == "grid":
            return rows.row_hashes
        keys = rows.input_hashes
        if self.known is None or self.leaders is None:
            return keys
        places = np.searchsorted(self.known, keys).clip(max=len(self.known) - 1)
        return np.where(self.known[places] == keys, self.leaders[places], keys)

    def ids(self, rows: Rows) -> Array:
        """Number the units from 0, in an order that looks random but is decided by the rows' values."""
        if self._are_counts(rows):
            return np.argsort(np.argsort(mixed(np.arange(1, rows.count + 1, dtype=np.uint64))))
        return np.unique(self.keys(rows), return_inverse=True)[1]

    def _are_counts(self, rows: Rows) -> bool:
        """Whether even the responses repeat by chance, so that weights count separate observations."""
        return self.kind == "grid" and len(np.unique(hashes(rows.y[:2000]))) <= FEW_VALUES

    def held_out(self, rows: Rows) -> tuple[Array, Array]:
        """The weight (rows,) that leaves the fit when a row is held out, and its mean y (rows, targets)."""
        weights = rows.row_weights
        if self.kind == "rows":
            return weights, rows.y
        if self._are_counts(rows):
            return np.minimum(weights, 1), rows.y
        ids = self.ids(rows)
        total = np.bincount(ids, weights)
        sums = np.column_stack([np.bincount(ids, weights * column) for column in rows.y.T])
        return total[ids], (sums / np.where(total > 0, total, 1)[:, None])[ids]

    def count(self, rows: Rows) -> float:
        """The number of independent observations among rows that all have weight."""
        return float((rows.row_weights / self.held_out(rows)[0]).sum())


@dataclass(frozen=True, eq=False)
class UnitFolds:
    """Folds of whole units: each takes an equal range of the units' keys."""

    units: Units
    edges: Array

    @staticmethod
    def of(units: Units, sample: Rows, folds: int = FOLDS) -> UnitFolds:
        """At most `folds` folds; fewer if the sample has fewer units."""
        keys = np.unique(units.keys(sample))
        folds = min(folds, len(keys))
        return UnitFolds(units, keys[np.arange(1, folds) * len(keys) // folds])

    @property
    def count(self) -> int:
        return len(self.edges) + 1

    def __call__(self, rows: Rows) -> Array:
        return np.searchsorted(self.edges, self.units.keys(rows), "right")
