"""Fits the preprocessing that each fold's members get."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from .._utils import Array, Matrix
from ..data.rows import Rows, RowSet, dense
from ..formula.spec import Spec
from ..network.preprocessing import (
    FactorEncoding,
    Preprocessing,
    fit_factor,
    fit_scalings,
    level_totals,
    without_gaps,
)
from ..solvers.families import FAMILIES

_ENCODED_DIRECTIONS = 4
MANY_COLUMNS = 1000  # With more, only a linear member sees them all.
_SCREENED_COLUMNS = 200
_KRYLOV_STEPS, _KRYLOV_DIRECTIONS = 20, 120


def _responses(rows: Rows, has_log_link: bool) -> Array:
    """The responses (rows, targets), as rates under a log link."""
    assert rows.scores is not None
    return rows.y / FAMILIES["poisson"].mean(rows.scores[:, 0]) if has_log_link else rows.y


def _encodings(
    data: RowSet, sample: Rows, levels: Array, labels: Sequence[int], has_log_link: bool
) -> list[tuple[FactorEncoding, ...]]:
    """Each fold's encodings of the factors. A rare level needs every row, and not just the sample."""
    y, weights, columns = (
        _responses(sample, has_log_link),
        sample.row_weights,
        np.flatnonzero(levels).tolist(),
    )
    if not columns:
        return [()] * len(labels)
    mean = np.average(y, 0, weights)
    variances, axes = np.linalg.eigh(((y - mean).T * weights) @ (y - mean) / len(y))
    kept = np.flatnonzero(variances > max(1e-9 * variances[-1], 1e-20))[-_ENCODED_DIRECTIONS:]
    assert sample.fold is not None
    folds = int(sample.fold.max()) + 1

    def of_block(block: Rows) -> list[Array]:
        assert block.fold is not None
        targets = (_responses(block, has_log_link) - mean) @ (axes[:, kept] / np.sqrt(variances[kept]))
        values = np.vstack([np.ones(block.count), targets.T, targets.T**2]) * block.row_weights
        return [
            level_totals(block.X[:, j], levels[j], block.fold.clip(max=folds - 1), folds, values)
            for j in columns
        ]

    totals = data.total(of_block, 5)
    return [tuple(fit_factor(j, own, label) for j, own in zip(columns, totals)) for label in labels]


def _screened(X: Matrix, residuals: Array) -> tuple[Array, Array]:
    """The columns that go most with the `residuals`, and the directions in which a ridge's solution lies.

    The directions span a Krylov space, as in partial least squares. Both cost only products with X.
    """
    low, high = (dense(end(axis=0)).ravel() if sparse.issparse(X) else end(axis=0) for end in (X.min, X.max))
    scale, mean = 1 / np.where(high > low, high - low, np.inf)[:, None], X.mean(axis=0)[:, None]
    variances = (X * X).mean(axis=0)[:, None] - mean**2
    block = X.T @ residuals * scale
    strength = (block**2).sum(axis=1) / ((variances * scale**2)[:, 0].clip(min=0) + 1 / X.shape[0])
    basis = np.empty((X.shape[1], 0))
    for _ in range(np.clip(_KRYLOV_DIRECTIONS // residuals.shape[1], 1, _KRYLOV_STEPS)):
        basis = np.linalg.qr(np.hstack([basis, block]))[0]
        newest = basis[:, -residuals.shape[1] :] * scale
        block = X.T @ (X @ newest - mean.T @ newest) * scale
    return np.argsort(-strength, kind="stable")[:_SCREENED_COLUMNS], basis * scale


def preprocessings(
    data: RowSet, sample: Rows, spec: Spec, labels: Sequence[int], has_log_link: bool
) -> list[tuple[Preprocessing, Preprocessing, Preprocessing]]:
    """For each fold: the inputs of a linear member, those on a linear scale, and those with shorter tails."""
    levels, is_date = np.array(spec.level_counts), np.array(spec.is_date)
    numeric, encodings = np.flatnonzero(levels == 0), _encodings(data, sample, levels, labels, has_log_link)
    if len(numeric) <= MANY_COLUMNS:
        linear, bent = fit_scalings(sample.X, numeric, is_date)
        return [
            (own := replace(linear, factors=factors), own, replace(bent, factors=factors))
            for factors in encodings
        ]
    fill = np.asarray(without_gaps(sample.X, np.zeros(spec.width)).mean(axis=0))
    result = []
    for label, factors in zip(labels, encodings):
        # The columns are chosen by the response, and so without the held-out fold.
        rows = sample[np.flatnonzero(sample.fold != label)] if len(labels) > 1 else sample
        y = _responses(rows, has_log_link)
        residuals = (y - np.average(y, 0, rows.row_weights)) * rows.row_weights[:, None]
        chosen, directions = _screened(without_gaps(rows.X, fill)[:, numeric], residuals)
        linear, bent = (
            replace(own, factors=factors) for own in fit_scalings(sample.X, numeric[np.sort(chosen)], is_date)
        )
        projection = np.zeros((spec.width, 1 + directions.shape[1]))
        projection[:, 0], projection[numeric, 1:] = fill, directions
        plain = replace(
            fit_scalings(sample.X, numeric[:0], is_date)[0], factors=factors, projection=projection
        )
        result.append((plain, linear, bent))
    return result
