"""Finds the subjects of repeated measures that come without `groups=`.

Leave-one-out rewards a network for threading through each subject's rows, and it then swings wildly
between subjects. A subject shows as rows whose residuals from a linear model are alike, and which either
share the value of some column, or lie in a cluster of their own.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._utils import Array
from ..data.duplicates import hashes, is_grid
from ..data.rows import Rows, dense
from ..network.scaling import Scaling
from .units import standardized_points

_MOST_BINS, _FEWEST_BINS = 60, 8
_FOLDS = 5
_CLUSTERS = 15
_REFERENCE_ROWS = 300
# In fewer dimensions, a cluster cannot be told from a region that a map or a curve has to cover.
_FEWEST_DIMENSIONS = 3
_LEAST_RESEMBLANCE = 0.33
_CLUSTERED = 0.85  # Rows are clustered if their neighbours lie within this share of the distance by chance.
_MOSTLY = 0.8


@dataclass(frozen=True, eq=False)
class ColumnFolds:
    """Bins of one column, or of a hash of several. Bin k goes to fold k mod `count`."""

    columns: Array
    edges: Array
    count: int = _FOLDS

    def __call__(self, rows: Rows) -> Array:
        return np.searchsorted(self.edges, _marker(rows, self.columns), "right") % self.count


@dataclass(frozen=True, eq=False)
class ClusterFolds:
    """A row joins the nearest of the `centres`, (clusters, columns). Cluster k is in fold k mod `count`."""

    columns: Array
    scaling: Scaling
    centres: Array
    count: int = _FOLDS

    def clusters(self, rows: Rows) -> Array:
        values = dense(rows.X[:, self.columns]).T
        points = np.nan_to_num(self.scaling.apply(values, np.empty(values.shape)))
        return ((self.centres**2).sum(axis=1)[:, None] - 2 * self.centres @ points).argmin(axis=0)

    def __call__(self, rows: Rows) -> Array:
        return self.clusters(rows) % self.count


class Subjects(NamedTuple):
    """Folds that keep the suspected subjects whole, with the evidence for those.

    `residuals` are those of a linear model for the standardised responses, (rows, targets). `marking`
    has the columns that mark subjects, if any do. `neighbours` gives the nearest row to each of the first
    rows, if the subjects are clusters.
    """

    folds: ColumnFolds | ClusterFolds
    residuals: Array
    marking: Array | None
    neighbours: Array | None = None


def resemblance(first: Array, second: Array) -> float:
    """The correlation between the residuals of pairs of rows, each (pairs, targets)."""
    return float(2 * np.vdot(first, second) / (np.vdot(first, first) + np.vdot(second, second) + 1e-12))


def _marker(rows: Rows, columns: Array) -> Array:
    values = dense(rows.X[:, columns])
    return values[:, 0] if len(columns) == 1 else hashes(values)


def _linear_residuals(points: Array, y: Array) -> tuple[Array, Array]:
    """What a linear model leaves of each standardised response, and the residuals to look for subjects in.

    The second are those of its logarithm, if that is more nearly linear. Effects that multiply would
    otherwise make neighbours' residuals alike.
    """
    y = y / np.abs(y).max(axis=0).clip(min=1e-300)
    logs = np.log(y.clip(min=0) + np.abs(y).mean(axis=0) / 10 + 1e-300)
    both = np.hstack([y, np.where((y >= 0).all(axis=0), logs, y)])
    both = (both - both.mean(axis=0)) / both.std(axis=0).clip(min=1e-150)
    both -= points @ np.linalg.solve(points.T @ points + 4 * np.eye(points.shape[1]), points.T @ both)
    plain, logged = np.hsplit(both, 2)
    return plain, np.where(logged.var(axis=0) < 0.9 * plain.var(axis=0), logged, plain)


def _roughness(values: Array, residuals: Array) -> tuple[Array, Array, Array]:
    """Cut the rows into bins along each of `values`, (columns, rows), and test the bins' mean residuals.

    Bins hold about equally many rows, and never split a tie. The roughness is by how many standard errors
    the means jump between neighbouring bins more than by chance (von Neumann's test). A smooth effect
    hardly moves it, and subjects do. The results are the roughness and the number of bins, both (columns,),
    and the values at which bins start, (columns, most bins), where ties make some the same.
    """
    (columns, rows), order = values.shape, np.argsort(values)
    most = min(_MOST_BINS, rows // 4)
    edges = np.take_along_axis(values, order[:, np.arange(most) * rows // most], 1)
    starts = np.array([np.searchsorted(v, e, sorter=o) for v, e, o in zip(values, edges, order)])
    # All columns' bins are laid end to end, so that one call sums them all.
    starts = np.unique(starts + rows * np.arange(columns)[:, None])
    column, counts = starts // rows, np.diff(starts, append=values.size)
    means = np.add.reduceat(residuals.take(order.ravel(), 0), starts) / counts[:, None]
    bins = np.bincount(column)
    explained = np.bincount(column, counts * (means**2).sum(axis=1))
    within = np.maximum((np.vdot(residuals, residuals) - explained) / (rows - bins), 1e-12)
    jumps = (np.diff(means, axis=0) ** 2).sum(axis=1) / (1 / counts[1:] + 1 / counts[:-1])
    mean_jump = np.bincount(column[1:], jumps * (np.diff(column) == 0), columns) / np.maximum(bins - 1, 1)
    return (mean_jump / within - 1) * np.sqrt(bins / 3.5) * (bins >= _FEWEST_BINS), bins, edges


def _column_folds(rows: Rows, columns: Array, residuals: Array) -> tuple[ColumnFolds | None, Array]:
    """Folds by the one of `columns` that marks subjects most clearly, if any, and each column's bins."""
    roughness, bins, edges = _roughness(np.ascontiguousarray(dense(rows.X[:, columns]).T), residuals)
    best = int(roughness.argmax())
    candidates = [(roughness[best], columns[[best]], edges[best])]
    # Columns of few values can mark the subjects together, unless they merely form a grid.
    if len(coarse := columns[bins < _FEWEST_BINS]) > 1:
        keys = _marker(rows, coarse)
        if not is_grid(rows.X[:, coarse], np.unique(keys, return_index=True)[1]):
            roughness, _, edges = _roughness(keys[None], residuals)
            candidates.append((roughness[0], coarse, edges[0]))
    roughest, marking, starts = max(candidates, key=lambda candidate: candidate[0])
    # The more columns are tried, the rougher the roughest is by chance.
    is_clear = roughest > max(3, 2 + 0.7 * np.log(len(columns)))
    return ColumnFolds(marking, np.unique(starts)[1:]) if is_clear else None, bins


def _nearest(points: Array) -> tuple[Array, float]:
    """The nearest other row to each of the first rows, and the median distance to it."""
    points = points.astype(np.float32)
    reference = points[:_REFERENCE_ROWS]
    squares = -2 * reference @ points.T
    squares += np.einsum("ij,ij->i", points, points)
    np.fill_diagonal(squares, np.inf)
    nearest = squares.argmin(axis=1)
    return nearest, float(np.median(np.linalg.norm(reference - points[nearest], axis=1)))


def _cluster_folds(columns: Array, scaling: Scaling, points: Array) -> ClusterFolds:
    from scipy.cluster.hierarchy import fcluster, linkage

    labels = fcluster(linkage(points, "ward"), _CLUSTERS, "maxclust")
    centres = np.array([points[labels == label].mean(axis=0) for label in np.unique(labels)])
    return ClusterFolds(columns, scaling, centres, min(_FOLDS, len(centres)))


def find_subjects(rows: Rows, are_classes: bool, is_code: Array | None = None) -> Subjects | None:
    """The subjects that these distinct rows, in random order, seem to come from; or None if there is no sign.

    Columns that `is_code` marks hold level codes, and mark no subjects. Classes form clusters of their own,
    so they are not searched for those.
    """
    if rows.count < 4 * _FEWEST_BINS:
        return None
    points, columns, scaling = standardized_points(rows.X)
    plain, residuals = _linear_residuals(points, rows.y[:, :10])
    tried = np.arange(len(columns)) if is_code is None else np.flatnonzero(~is_code[columns])
    if not len(tried):
        return None
    by_column, bins = _column_folds(rows, columns[tried], residuals)
    marking = None if by_column is None else by_column.columns
    marked = None if by_column is None else Subjects(by_column, plain, marking)
    fine = tried[bins >= _FEWEST_BINS]
    if are_classes or len(fine) < _FEWEST_DIMENSIONS:
        return marked

    points = points[:, fine]
    nearest, distance = _nearest(points)
    if resemblance(residuals[: len(nearest)], residuals[nearest]) < max(
        _LEAST_RESEMBLANCE, 4 / np.sqrt(len(nearest))
    ):
        return marked
    if marking is not None:
        marker = _marker(rows, marking)
        if np.mean(marker[: len(nearest)] == marker[nearest]) > _MOSTLY:
            return marked
    # Shuffling the principal components keeps the rows' spread and correlations, but not their clusters.
    by_chance = np.random.default_rng(0).permuted(points @ np.linalg.eigh(points.T @ points)[1], axis=0)
    if distance > _CLUSTERED * _nearest(by_chance)[1]:
        return marked
    own_scaling = Scaling(scaling.center[fine], scaling.scale[fine])
    folds = _cluster_folds(columns[fine], own_scaling, points[:_REFERENCE_ROWS])
    return Subjects(folds, plain, marking, nearest)
