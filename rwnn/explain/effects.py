"""Partial dependence: the mean prediction when all rows get one value of a column, and its uncertainty.

The band is made on the link's scale, from two parts. The variance is the grouped jackknife's, for which the
output layers are refitted without each fold. The bias is the mean held-out residual of the rows near that
value, since a network that cannot follow a curve is wrong in the same way on every fold.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax, stdtrit

from .._utils import Array, checks
from .._utils.blocks import fill_blocks
from ..data.rows import Rows
from ..formula.values import Level, Value
from ..network.preprocessing import DUMMY_LEVELS
from ..predictor import Predictor
from ..solvers.families import Family, class_shares, family_of
from ..trained import Trained
from ..uncertainty.heldout import member_refits
from .columns import Columns, chosen_output, spread_evenly, training_columns
from .grids import as_series, checked_variable, count_of, grid, is_continuous, skipped_cycle

_SAMPLED_ROWS, _SAMPLED_VALUES = 10_000, 10_000_000
_POINTS, _MAP_POINTS, _MOST_LEVELS = 50, 20, 500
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
    means: _Means,
    columns: Columns,
    cycles: dict[str, float],
    width: int,
    profiles: Array,
    weights: Array,
    points: dict[str, Value],
) -> Array:
    """The mean over the `profiles` at each point, (points, width). Rows that cannot be coded are left out."""
    count = count_of(points)

    def placed(name: str, at: Array, rows: Array) -> Value:
        """The points' values. A row keeps its own hour, weekday or season where the points step over that."""
        value = points[name][at]
        if period := cycles[name]:
            lag = (columns.values[name].data[rows] - value.data + period / 2) % period - period / 2
            value = replace(value, data=value.data + np.nan_to_num(lag))
        return value

    def of_block(block: slice) -> Array:
        at, rows = np.divmod(np.arange(block.start, block.stop), len(profiles))
        rows = profiles[rows]
        return means(*columns.with_values(rows, {name: placed(name, at, rows) for name in points}))

    values = fill_blocks(np.empty((count * len(profiles), width)), of_block, 3 * columns.spec.width + 100)
    values = values.reshape(count, len(profiles), width)
    with np.errstate(invalid="ignore"):
        return weights @ np.nan_to_num(values) / (weights @ ~np.isnan(values))


def _squared_distances(points: Value, rows: Value, column: Value) -> Array:
    """From each point to each row, (points, rows), in the `column`'s bandwidths by Silverman's rule."""
    if not is_continuous(column):
        own = points.codes_in(rows.levels) if rows.is_coded else points.data
        is_same = (own[:, None] == rows.data) | (points.missing[:, None] & rows.missing)
        return _OTHER_LEVEL * ~is_same
    bandwidth = 0.9 * np.nanstd(column.data) * len(column.data) ** -0.2
    gaps = np.where(points.missing[:, None] & rows.missing, 0, _OTHER_LEVEL)
    return np.where(
        np.isnan(differences := points.data[:, None] - rows.data), gaps, (differences / bandwidth) ** 2
    )


def _local_variance(means: _Means, columns: Columns, rows: Rows, points: dict[str, Value]) -> Array:
    """What the jackknife cannot see at each point, (points,).

    That is the square of the mean held-out working residual near it, smoothed once more. A level's mean
    response, which the self-tuning model takes as an input and no refit changes, adds its own variance.
    """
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

    bias = fill_blocks(np.empty(count_of(points)), of_block, 10 * rows.count)
    variance = fill_blocks(np.empty(len(bias)), lambda block: kernel(block, points) @ bias**2, 10 * len(bias))
    for name, own in points.items():
        column = columns.values[name]
        if means.model.predictor.is_self_tuned and column.is_coded and len(column.counts()) > DUMMY_LEVELS:
            codes, count = column.data.clip(min=-1) + 1, len(column.levels) + 1
            totals, squares = (
                np.bincount(codes, part, count)[own.codes_in(column.levels).clip(min=-1) + 1]
                for part in (weights, weights * rows.row_weights)
            )
            dispersion = weights @ residuals[:, 0] ** 2 / rows.row_weights.sum()
            variance += dispersion * squares / np.where(totals > 0, totals, np.inf) ** 2
    return variance


def crossed_points(columns: Columns, variable: object, by: object, most: int) -> dict[str, Value]:
    """The values of the variable, once for each value of `by`. Of levels, the `most` commonest are taken."""
    name = checked_variable(columns, "variable", variable)
    if by is None:
        return {name: grid(columns, name, _POINTS, most)}
    if (other := checked_variable(columns, "by", by)) == name:
        raise checks.refusal("by", by, "another column than the variable")
    first = grid(columns, name, _MAP_POINTS if is_continuous(columns.values[other]) else _POINTS, most)
    second = grid(columns, other, _MAP_POINTS, most)
    slow, fast = np.divmod(np.arange(len(first.data) * len(second.data)), len(first.data))
    return {name: first[fast], other: second[slow]}


def effect_frame(columns: Columns, points: dict[str, Value], bounds: Array) -> pd.DataFrame:
    """The points in the user's terms, beside `bounds`, which is (3, points)."""
    values = [as_series(columns.spec.inputs[name], own) for name, own in points.items()]
    return pd.concat([*values, pd.DataFrame(bounds.T, columns=["fit", "lwr", "upr"])], axis=1)


def _training_rows(model: Trained) -> tuple[Columns, Rows, float]:
    """A sample of the training rows, as columns and as rows, and its share of them all."""
    most = int(np.clip(_SAMPLED_VALUES // model.spec.width, 1000, _SAMPLED_ROWS))
    columns, sample = training_columns(model, most, "Without background=, an effect")
    return columns, replace(sample.expanded, X=columns.X), sample.rows.count / sample.count


def effect_columns(model: Trained, background: object) -> Columns:
    """The rows to average over."""
    return (
        _training_rows(model)[0] if background is None else Columns.of(model.spec, background, "background")
    )


def effect(
    model: Trained,
    variable: object,
    by: object,
    confidence: object,
    response: Level | None,
    background: object,
    most_levels: int = _MOST_LEVELS,
) -> pd.DataFrame:
    """What `effect` returns."""
    confidence = checks.number("confidence", confidence, 0, 1, strict=True)
    means, has_rows = _Means(model, chosen_output(model, response)[0]), background is None or model.data
    training, rows, share = _training_rows(model) if has_rows else (None, None, 1.0)
    columns = training if training and background is None else effect_columns(model, background)
    points, refits = crossed_points(columns, variable, by, most_levels), 0
    if rows is not None and model.can_hold_out:
        fold = np.unique(model.sample("")[1].folds()(rows), return_inverse=True)[1]
        rows, refits = replace(rows, fold=fold), int(fold.max()) + 1
        means = means._replace(changes=_changes(model.predictor, rows))
    count = max(_PREDICTIONS // count_of(points), _FEWEST_PROFILES)
    everyone = rows if rows and background is None else Rows(columns.X, np.zeros((columns.count, 1)))
    cycles = {name: skipped_cycle(columns, name, own) for name, own in points.items()}
    averaged = partial(_averaged, means, columns, cycles, 1 + refits)
    whole = np.arange(columns.count), everyone.row_weights
    profiles, weights = whole if columns.count <= count else (spread_evenly(everyone, count), np.ones(count))
    curves = means.link(averaged(profiles, weights, points))
    if columns.count > count:  # Some rows give the shape, and all of them the level at one point.
        anchor = np.argsort(curves[:, 0])[[np.isfinite(curves[:, 0]).sum() // 2]]
        at = {name: own[anchor] for name, own in points.items()}
        curves += means.link(averaged(*whole, at)) - curves[anchor]
    half_width = np.full(len(curves), np.nan)
    if training and rows and refits:
        variance = share * (refits - 1) * curves[:, 1:].var(axis=1)
        variance += _local_variance(means, training, rows, points)
        for name, own in points.items():  # Nothing tells the bias beyond the training range.
            if background is not None and is_continuous(known := training.values[name]):
                variance[(own.data < np.nanmin(known.data)) | (own.data > np.nanmax(known.data))] = np.nan
        half_width = stdtrit(refits - 1, (1 + confidence) / 2) * np.sqrt(variance)
    linear = curves[:, 0] + np.array([0 * np.nan_to_num(half_width), -half_width, half_width])
    return effect_frame(columns, points, means.family.mean(linear[..., None])[..., 0])
