"""Guards for repeated measures that come without `groups=`.

Leave-one-out rewards a network for threading through each subject's rows, and it then swings wildly
between subjects. So the search for lambda also holds out ranges of a column that marks the subjects, and
looks at how well the fit is determined between the training rows.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._utils import Array
from ..data.duplicates import hashes, is_grid
from ..data.rows import Rows, dense

_MOST_BINS, _FEWEST_BINS = 60, 8
_FOLDS = 5
_ROWS_BETWEEN = 256


@dataclass(frozen=True, eq=False)
class ColumnFolds:
    """Folds that take turns at ranges of one column, or at the combinations of values of several."""

    columns: Array
    edges: Array
    count: int = _FOLDS

    def __call__(self, rows: Rows) -> Array:
        return np.searchsorted(self.edges, _marker(rows, self.columns), "right") % self.count


def _marker(rows: Rows, columns: Array) -> Array:
    values = dense(rows.X[:, columns])
    return values[:, 0] if len(columns) == 1 else hashes(values)


def _binned(rows: Rows, columns: Array, residuals: Array) -> tuple[float, ColumnFolds]:
    """Cut the rows into bins along these columns, and say how roughly the residuals' means change.

    Bins hold about equally many rows, and never split a tie. The roughness is by how many standard errors
    the means jump between neighbouring bins more than by chance (von Neumann's test). A smooth effect
    hardly moves it, and subjects do.
    """
    values = _marker(rows, columns)
    order, bins = np.argsort(values), min(_MOST_BINS, len(values) // 4)
    values = values[order]
    starts = np.unique(np.searchsorted(values, values[np.arange(bins) * len(values) // bins]))
    folds = ColumnFolds(columns, values[starts[1:]])
    if len(starts) < _FEWEST_BINS:
        return 0.0, folds
    counts = np.append(starts[1:], len(values)) - starts
    means = np.add.reduceat(residuals[order], starts) / counts[:, None]
    within = (np.vdot(residuals, residuals) - counts @ (means**2).sum(axis=1)) / (len(values) - len(counts))
    jumps = ((means[1:] - means[:-1]) ** 2).sum(axis=1) / (1 / counts[1:] + 1 / counts[:-1])
    return float((jumps.mean() / max(within, 1e-12) - 1) * np.sqrt(len(counts) / 3.5)), folds


def subject_folds(rows: Rows, points: Array) -> ColumnFolds | None:
    """Folds by the column that marks subjects most clearly, or None if no column does.

    `points` are the standardised inputs of these distinct rows. Rows of one subject share a value in such a
    column, and their residuals from a linear model are alike.
    """
    if rows.count < 4 * _FEWEST_BINS:
        return None
    y = rows.y[:, :10] / np.abs(rows.y[:, :10]).max(axis=0).clip(min=1e-300)
    y = (y - y.mean(axis=0)) / y.std(axis=0).clip(min=1e-150)
    penalty = np.eye(points.shape[1]) * 4
    residuals = y - points @ np.linalg.solve(points.T @ points + penalty, points.T @ y)
    columns = np.arange(0, rows.inputs, -(-rows.inputs // points.shape[1]))[:, None]
    candidates = [_binned(rows, column, residuals) for column in columns]
    # Columns of few values can mark the subjects together, unless they merely form a grid.
    coarse = np.array([own.columns[0] for _, own in candidates if len(own.edges) + 1 < _FEWEST_BINS], np.intp)
    if len(coarse) > 1:
        combinations = rows[np.unique(_marker(rows, coarse), return_index=True)[1]].X[:, coarse]
        if not is_grid(combinations):
            candidates.append(_binned(rows, coarse, residuals))
    roughness, folds = max(candidates, key=lambda candidate: candidate[0])
    # The more columns are tried, the rougher the roughest is by chance.
    return folds if roughness > max(3, 2 + 0.7 * np.log(len(candidates))) else None


def rows_between(X: Array) -> Array:
    """Made-up inputs between random pairs of rows. Each value then moves to the nearest that occurs."""
    random = np.random.default_rng(0)
    first, second = X[random.integers(len(X), size=(2, _ROWS_BETWEEN))]
    share = random.random((_ROWS_BETWEEN, 1))
    between = share * first + (1 - share) * second
    for column, values in zip(between.T, np.sort(X, axis=0).T):
        column[:] = values[np.searchsorted(values[1:] / 2 + values[:-1] / 2, column)]
    return between
