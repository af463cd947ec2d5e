"""Partial dependence: the mean prediction when all rows get one value of a column, and its uncertainty.

The band is made on the link's scale, from two parts. The variance is the grouped jackknife's, for which the
output layers are refitted without each fold. The bias is the mean held-out residual of the rows near that
value, since a network that cannot follow a curve is wrong in the same way on every fold.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax, stdtrit

from .._utils import Array, checks
from .._utils.blocks import fill_blocks
from ..data.rows import Rows
from ..formula.values import Level, Value
from ..predictor import Predictor
from ..solvers.families import Family, class_shares, family_of
from ..trained import Trained
from ..uncertainty.heldout import member_refits
from .columns import Columns, chosen_output, spread_evenly, training_columns
from .grids import as_series, checked_variable, count_of, grid, is_continuous

_SAMPLED_ROWS, _SAMPLED_VALUES = 10_000, 10_000_000
_POINTS, _MAP_POINTS, _MOST_LEVELS, _MOST_LINES = 50, 20, 500, 25
_PREDICTIONS, _FEWEST_PROFILES = 50_000, 50
_OTHER_LEVEL = 100.0  # The squared distance, in bandwidths, between two levels or a value and a gap.


class _Means(NamedTuple):
    """One output on the response's scale, under the model and then under each of its refits."""

    model: Trained
    output: int
    changes: Predictor | None = None  # Its targets are those of each refit in turn, less the model's.

    @property
    def family(self) -> Family:
        return family_of("binomial") if self.model.is_classifier else self.model.predictor.family

    def __call__(self, X: Array, offset: Array | None) -> Array:
        """The means, (rows, 1 + refits)."""
        linear, model = self.model.predictor.scores(X, offset), self.model
        changes = np.zeros((len(X), 0)) if self.changes is None else self.changes.scores(X)
        each = [
            linear,
            *(linear + own for own in changes.reshape(len(X), -1, linear.shape[1]).swapaxes(0, 1)),
        ]
        means = (
            model.calibration().probabilities(X, own) if model.is_classifier else self.family.mean(own)
            for own in each
        )
        return np.column_stack([own[:, self.output] for own in means])

    def link(self, means: Array) -> Array:
        return self.family.link(means.reshape(-1, 1)).reshape(means.shape)


def _changes(predictor: Predictor, rows: Rows) -> Predictor:
    """The refits without each of the rows' folds, side by side, so that one pass computes them all."""
    fits = [
        replace(whole, coefficients=np.hstack([own.coefficients - whole.coefficients for own in others]))
        for *others, whole in member_refits(predictor, predictor.detrended(rows))
    ]
    return Predictor(fits, predictor.weights)


def _averaged(
    means: _Means, columns: Columns, profiles: Array, weights: Array, points: dict[str, Value], width: int
) -> Array:
    """The mean over the `profiles` at each point, (points, width). Rows that cannot be coded are left out."""
    count = count_of(points)

    def of_block(block: slice) -> Array:
        at, rows = np.divmod(np.arange(block.start, block.stop), len(profiles))
        return means(*columns.with_values(profiles[rows], {name: own[at] for name, own in points.items()}))

    values = fill_blocks(np.empty((count * len(profiles), width)), of_block, 3 * columns.spec.width + 100)
    values = values.reshape(count, len(profiles), width)
    with np.errstate(invalid="ignore"):
        return weights @ np.nan_to_num(values) / (weights @ ~np.isnan(values))


def _squared_distances(points: Value, rows: Value, column: Value) -> Array:
    """From each point to each row, (points, rows), in the `column`'s bandwidths by Silverman's rule."""
    if not is_continuous(column):
        is_same = (points.data[:, None] == rows.data) | (points.missing[:, None] & rows.missing)
        return _OTHER_LEVEL * ~is_same
    bandwidth = 0.9 * np.nanstd(column.data) * len(column.data) ** -0.2
    gaps = np.where(points.missing[:, None] & rows.missing, 0, _OTHER_LEVEL)
    return np.where(
        np.isnan(differences := points.data[:, None] - rows.data), gaps, (differences / bandwidth) ** 2
    )


def _squared_bias(means: _Means, columns: Columns, rows: Rows, points: dict[str, Value]) -> Array:
    """The square of the mean held-out working residual near each point, smoothed once more: (points,)."""
    held_out = means(rows.X, rows.offset)[np.arange(rows.count), 1 + np.asarray(rows.fold), None]
    y = (class_shares(rows.y) if means.model.is_classifier else rows.y)[:, [means.output]]
    weights, residuals = means.family.scoring(y, held_out)
    weights = weights * rows.row_weights

    def kernel(block: slice, others: dict[str, Value]) -> Array:
        each = (
            _squared_distances(points[name][block], others[name], columns.values[name]) for name in points
        )
        return softmax(-sum(each) / 2, axis=1)

    def of_block(block: slice) -> Array:
        near = kernel(block, columns.values)
        return near @ (weights * residuals[:, 0]) / (near @ weights)

    return (
        kernel(slice(None), points) @ fill_blocks(np.empty(count_of(points)), of_block, 10 * rows.count) ** 2
    )


def crossed_points(columns: Columns, variable: object, by: object) -> dict[str, Value]:
    """The values of the variable, once for each value of `by`."""
    name = checked_variable(columns, "variable", variable)
    if by is None:
        return {name: grid(columns, name, _POINTS, _MOST_LEVELS)}
    if (other := checked_variable(columns, "by", by)) == name:
        raise checks.refusal("by", by, "another column than the variable")
    first = grid(columns, name, _MAP_POINTS if is_continuous(columns.values[other]) else _POINTS, _MOST_LINES)
    second = grid(columns, other, _MAP_POINTS, _MOST_LINES)
    slow, fast = np.divmod(np.arange(len(first.data) * len(second.data)), len(first.data))
    return {name: first[fast], other: second[slow]}


def effect_frame(columns: Columns, points: dict[str, Value], bounds: Array) -> pd.DataFrame:
    """The points in the user's terms, beside `bounds`, which is (3, points)."""
    values = [as_series(columns.spec.inputs[name], own) for name, own in points.items()]
    return pd.concat([*values, pd.DataFrame(bounds.T, columns=["fit", "lwr", "upr"])], axis=1)


def effect_rows(model: Trained, background: object) -> tuple[Columns, Rows | None, float]:
    """The rows to average over; and if they are training rows, those with their share of them all."""
    if background is not None:
        return Columns.of(model.spec, background, "background"), None, 1.0
    most = int(np.clip(_SAMPLED_VALUES // model.spec.width, 1000, _SAMPLED_ROWS))
    columns, sample = training_columns(model, most, "Without background=, an effect")
    return columns, replace(sample.expanded, X=columns.X), sample.rows.count / sample.count


def effect(
    model: Trained,
    variable: object,
    by: object,
    confidence: object,
    response: Level | None,
    background: object,
) -> pd.DataFrame:
    """What `effect` returns."""
    confidence = checks.number("confidence", confidence, 0, 1, strict=True)
    means, (columns, rows, share) = (
        _Means(model, chosen_output(model, response)[0]),
        effect_rows(model, background),
    )
    points, refits = crossed_points(columns, variable, by), 0
    if rows is not None and model.can_hold_out:
        fold = np.unique(model.sample("")[1].folds()(rows), return_inverse=True)[1]
        rows, refits = replace(rows, fold=fold), int(fold.max()) + 1
        means = means._replace(changes=_changes(model.predictor, rows))
    count = max(_PREDICTIONS // count_of(points), _FEWEST_PROFILES)
    everyone = rows or Rows(columns.X, np.zeros((columns.count, 1)))
    whole = np.arange(columns.count), everyone.row_weights
    profiles, weights = whole if columns.count <= count else (spread_evenly(everyone, count), np.ones(count))
    curves = means.link(_averaged(means, columns, profiles, weights, points, 1 + refits))
    if columns.count > count:  # Some rows give the shape, and all of them the level at one point.
        anchor = np.argsort(curves[:, 0])[[np.isfinite(curves[:, 0]).sum() // 2]]
        at = {name: own[anchor] for name, own in points.items()}
        curves += means.link(_averaged(means, columns, *whole, at, 1 + refits)) - curves[anchor]
    half_width = np.full(len(curves), np.nan)
    if rows is not None and refits:
        variance = share * (refits - 1) * curves[:, 1:].var(axis=1) + _squared_bias(
            means, columns, rows, points
        )
        half_width = stdtrit(refits - 1, (1 + confidence) / 2) * np.sqrt(variance)
    linear = curves[:, 0] + np.array([0 * np.nan_to_num(half_width), -half_width, half_width])
    return effect_frame(columns, points, means.family.mean(linear[..., None])[..., 0])
