"""Conformal prediction intervals whose width and skew follow the row.

The interval is [fit - d(x) c_0 s_0(x), fit + d(x) c_1 s_1(x)]. The logarithms of the tails' scales s are
additive and piecewise linear in the prediction and a few inputs. The multipliers c come from one conformal
quantile of the cross-fitted, scaled residuals. The factor d >= 1 grows with the distance from the training
data, and with gaps that made errors larger there. Beyond an input's training range, both sides also get room
for a trend to go on.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._utils import Array
from .unknowns import FEWEST_GAPS
from .weighted import (
    HUGE,
    ROWS_AT_ONCE,
    Support,
    are_positions,
    design_gain,
    effective_size,
    filled,
    fit_support,
    quantiles,
    screening_stride,
    standardised,
    strongest,
)

LEVELS = np.concatenate([np.arange(999) / 1000, np.arange(9990, 10001) / 10000])
_FIT_KNOTS = np.array([0, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 1])
_INPUT_KNOTS = np.array([0.01, 0.25, 0.5, 0.75, 0.99])
_BLOCK = len(_INPUT_KNOTS) - 1  # Ramps enter the model in blocks: one for an input, two for the prediction.
_PRIOR_VARIANCES = np.array([0.05, 0.1, 0.2, 0.4, 0.8]) ** 2
_SIGNIFICANT, _LARGEST_SIZE, _GAP_STEPS = 2.5, 100, 30
_CANDIDATES, _MOST_BLOCKS, _FOLDS = 16, 6, 5
_TAIL = 0.05  # The scales aim at this share of misses on each side.
_DENSITY = 0.2  # The typical density of a log residual at that quantile.
_SMOOTHING = 0.5  # A miss counts in part over this range of the log residual.
_PLAINLY_NON_NEGATIVE = 20  # This many units without a negative response make zero a floor.
_SKEW_UNITS = 100  # For n units, the prior variance of each tail's intercept shrinks by n / (n + this).
_PRIOR_INDEX, _PRIOR_MISSES = 0.3, 20  # Each tail index is shrunk as if by this many imagined misses.


@dataclass(frozen=True, eq=False)
class Intervals:
    """All that is kept of one response's held-out residuals. Pairs are (lower tail, upper tail)."""

    columns: Array  # (used,) integer positions of the inputs that the scales depend on
    fill: Array  # (used,) the values that stand in for missing ones
    sources: Array  # (ramps,) integers: 0 for the prediction, and 1 + j for columns[j]
    knots: Array  # (2, ramps) the values at which each ramp starts and stops rising
    slopes: Array  # (2, ramps) the slopes of the log scales along each ramp
    intercepts: Array  # (2,)
    multipliers: Array  # (2, len(LEVELS))
    highest_level: float  # G / (G + 1) for G independent units
    floor: float  # 0 or -inf
    support: Support
    gaps: Array | None = None  # (inputs,) the log of the factor by which a gap in each widens the interval

    def bounds(self, X: Array, fit: Array, level: float) -> tuple[Array, Array]:
        """The lower and upper bounds, each (rows,), around the predictions `fit` of the rows of `X`."""
        fit = np.maximum(fit, self.floor)
        widths = np.full((2, len(fit)), np.inf)
        if level <= self.highest_level + 1e-12:
            multipliers = self.multipliers[:, [np.searchsorted(LEVELS, level - 1e-12)]]
            for start in range(0, len(fit), ROWS_AT_ONCE):
                rows = slice(start, start + ROWS_AT_ONCE)
                factor, addition = self.support.inflation(X[rows], fit[rows])
                factor *= 1 if self.gaps is None else _gap_factors(np.isnan(X[rows]), self.gaps)
                widths[:, rows] = multipliers * self._scales(X[rows], fit[rows]) * factor + addition
        with np.errstate(invalid="ignore"):  # An infinite prediction has no bound on its other side.
            return np.maximum(fit - widths[0], self.floor), fit + widths[1]

    def _scales(self, X: Array, fit: Array) -> Array:
        ramps = np.vstack([fit, filled(X, self.columns, self.fill)])[self.sources]
        ramps.clip(*self.knots[:, :, None], out=ramps)
        return np.exp(self.slopes @ ramps + self.intercepts[:, None])

    def is_consistent(self, inputs: int) -> bool:
        """Whether the arrays fit each other and a design of `inputs` columns."""
        used, ramps = self.columns.size, self.sources.size
        return (
            self.fill.shape == (used,)
            and self.knots.shape == self.slopes.shape == (2, ramps)
            and self.intercepts.shape == (2,)
            and self.multipliers.shape == (2, len(LEVELS))
            and are_positions(self.columns, inputs)
            and are_positions(self.sources, used + 1)
            and (self.gaps is None or self.gaps.shape == (inputs,))
            and self.support.is_consistent(inputs)
        )


def _log_size(residuals: Array) -> Array:
    """The logarithm of the size of residuals in typical units, bounded so that no row dominates."""
    return np.log(np.abs(residuals).clip(max=20) + 0.2)


def _gap_factors(is_gap: Array, logs: Array) -> Array:
    """Each row's widening. Each gap alone widens by the exponential of its log, and their variances add."""
    return np.sqrt(1 + is_gap @ np.expm1(2 * logs))


def _gap_logs(is_gap: Array, residuals: Array, weights: Array) -> Array:
    """For each input, the log of the factor by which its gaps, (rows, inputs), enlarge the `residuals`.

    The inputs enter one at a time, while the mean size in their gaps is significantly above that elsewhere.
    Damped steps bring those means level.
    """
    logs, columns = np.zeros(is_gap.shape[1]), np.flatnonzero(is_gap.sum(axis=0) >= FEWEST_GAPS)
    gaps, total = is_gap[:, columns].astype(float), weights.sum()
    inside, has_entered = weights @ gaps, np.zeros(len(columns), bool)
    outside = (total - inside).clip(min=1e-9)
    for _ in range(_GAP_STEPS if len(columns) else 0):
        factors = _gap_factors(gaps, logs[columns])
        sizes = weights * (np.abs(residuals) / factors).clip(1e-9, _LARGEST_SIZE)
        sums = sizes @ gaps
        ratios = np.log(sums / inside) - np.log((sizes.sum() - sums).clip(min=1e-9) / outside)
        scores = np.where(has_entered, 0, ratios * np.sqrt(inside * outside / total))
        has_entered[scores.argmax()] |= scores.max() > _SIGNIFICANT  # A size varies by about its own mean.
        if not has_entered.any():
            break
        steps = np.expm1(ratios.clip(-1, 1)) * inside / (weights / factors**2 @ gaps)
        logs[columns] = np.log1p((np.expm1(2 * logs[columns]) + has_entered * steps).clip(min=0)) / 2
    return logs


def _screen(X: Array, is_code: Array, targets: Array, weights: Array, groups: Array) -> tuple[Array, ...]:
    """The inputs whose z-scores, signed or absolute, go most with `targets`, (2, rows), and their means."""
    rows = groups % screening_stride(groups, X.shape[1]) == 0
    z, mean, deviation = standardised(X[rows], weights[rows])
    weighted = standardised(targets.T[rows], weights[rows])[0].T * weights[rows] / weights[rows].sum()
    strength = ((weighted @ z) ** 2 + (weighted @ np.abs(z)) ** 2).sum(axis=0)
    columns = strongest(strength, (deviation > 0) & ~is_code, _CANDIDATES)
    return columns, mean[columns]


def _ramps(values: Array, weights: Array, typical: float) -> tuple[Array, Array, Array]:
    """The source, knots and divisor of each ramp between quantiles of `values`, whose row 0 is the fit."""
    edges = [quantiles(row, weights, _INPUT_KNOTS if j else _FIT_KNOTS) for j, row in enumerate(values)]
    sources = np.repeat(np.arange(len(values)), [len(edge) - 1 for edge in edges])
    knots = np.hstack([[edge[:-1], edge[1:]] for edge in edges])
    # Holding a row out moves its prediction away from its response. Ramps much narrower than a residual would
    # read the residual from that shift, which new rows do not have.
    widths = np.maximum(knots[1] - knots[0], typical / 2 * (sources == 0))
    widths[knots[1] - knots[0] <= 1e-10 * np.abs(knots[0])] = np.inf
    return sources, knots, widths


def _select(grams: Array, moments: Array, inputs: int) -> Array:
    """Each fold's prior variances, (folds, ramps), for a regression of a z-score, by empirical Bayes.

    `grams` is (folds, ramps, ramps) and `moments` is (folds, ramps). Blocks enter one at a time, each at the
    variance that raises the marginal likelihood most. An input must raise it by a margin that grows with the
    number of `inputs` searched, and the blocks that do not enter keep the variance 0.
    """
    folds, blocks = np.arange(_FOLDS)[:, None], np.arange(moments.shape[1]).reshape(-1, _BLOCK)
    # Along a block's principal axes, its marginal likelihood is nearly a product of one-dimensional ones.
    rotation, within = np.zeros(grams.shape[1:]), (blocks[:, :, None], blocks[:, None])
    rotation[within] = np.linalg.eigh(grams.sum(axis=0)[within])[1]
    grams, moments = rotation.T @ grams @ rotation, moments @ rotation
    margins = np.where(np.arange(len(blocks)) < 2, 1, 1 + 0.7 * np.log1p(inputs))
    variances, prior = np.zeros((_FOLDS, len(blocks))), _PRIOR_VARIANCES[:, None, None]
    for _ in range(_MOST_BLOCKS):
        ratios = prior * grams.diagonal(axis1=1, axis2=2)
        gains = (prior * moments**2 / (1 + ratios) - np.log1p(ratios))[:, :, blocks].sum(axis=3) / 2 - margins
        gains = np.where(variances > 0, 0, gains.round(6))
        best = gains.max(axis=0).argmax(axis=1, keepdims=True)
        chosen = (
            _PRIOR_VARIANCES[gains[:, folds, best].argmax(axis=0)] * (gains.max(axis=(0, 2)) > 0)[:, None]
        )
        if not chosen.any():
            break
        variances[folds, best] += chosen
        own = blocks[best[:, 0]]
        rows = chosen[:, :, None] * grams[folds, own]
        explained = np.linalg.solve(np.take_along_axis(rows, own[:, None], axis=2) + np.eye(_BLOCK), rows)
        moments = moments - np.einsum("fij,fi->fj", explained, moments[folds, own])
        grams = grams - explained.mT @ grams[folds, own]
    return variances.repeat(_BLOCK, axis=1)


def _fit_scales(
    features: Array, residuals: Array, weights: Array, groups: Array, inputs: int
) -> tuple[Array, Array]:
    """The coefficients of both log scales, (2, features), and each row's log scales from the other folds.

    A robust gamma regression of the absolute residuals finds what the tails share, from all rows. Smoothed
    quantile regressions, which learn from the few rows in the tails, then add what sets them apart. New
    rows get the folds' average coefficients.
    """
    folds, sizes = groups % _FOLDS, np.abs(residuals)
    own_fold, in_fold = (slice(None), folds, np.arange(len(folds))), folds == np.arange(_FOLDS)[:, None]
    parts = (features.compress(rows, axis=1) * np.sqrt(weights[rows]) for rows in in_fold)
    own_grams = np.array([part @ part.T for part in parts])
    grams, fold_weights = own_grams.sum(axis=0) - own_grams, weights * ~in_fold
    # A small sample cannot tell the skew, and loses by trying, so its intercepts are held more tightly.
    intercept_variances = np.full(_FOLDS, 0.05 * weights.sum() / (weights.sum() + _SKEW_UNITS))

    def regress(
        target: Array, working: Callable[[Array], Array], start: Array, steps: int
    ) -> tuple[Array, Array]:
        """Select ramps by `target`, then update the log scales, (tails, folds, rows), by Fisher scoring."""
        moments = (fold_weights * standardised(target[:, None], weights)[0].T) @ features[1:].T
        variances = np.column_stack([intercept_variances, _select(grams[:, 1:, 1:], moments, inputs)])
        used = np.flatnonzero(variances.any(axis=0))
        design, gram = features[used], grams[:, used[:, None], used]
        prior = variances[:, used, None] * np.eye(len(used))
        covariance = np.linalg.solve(prior @ gram + np.eye(len(used)), prior)
        beta, logs = np.zeros((len(start), _FOLDS, len(used), 1)), start
        # The steps shrink because the curvature is only assumed, and is far larger where residuals pile up.
        for step in np.minimum(1, 3 / np.arange(1, steps + 1)):
            gradient = (working(logs) * fold_weights).reshape(-1, len(folds)) @ design.T
            beta += step * (covariance @ (gradient.reshape(beta.shape) + gram @ beta) - beta)
            logs = start + (beta.reshape(-1, len(used)) @ design).reshape(start.shape)
        return beta.mean(axis=(1, 3)) @ np.eye(len(features))[used], logs

    def excess_sizes(logs: Array) -> Array:
        return np.minimum(sizes * np.exp(-logs), 6) - 1

    shared, logs = regress(_log_size(residuals), excess_sizes, np.zeros((1, *in_fold.shape)), 4)
    scaled = residuals * np.exp(-logs[own_fold][0])
    offset = np.log(quantiles(np.abs(scaled), weights, np.array(1 - 2 * _TAIL)).clip(min=0.01))
    thresholds = np.log(np.maximum([-residuals, residuals], 1 / HUGE))[:, None] + _SMOOTHING / 2

    def excess_misses(logs: Array) -> Array:
        excess = (thresholds - logs).clip(0, _SMOOTHING) - _TAIL * _SMOOTHING
        # Where one tail cannot miss, as at the floor, the other takes over part of its share.
        excess += excess.sum(axis=0) / 2
        return excess / (1.5 * _SMOOTHING * _DENSITY)

    apart, logs = regress(scaled.clip(-4, 4), excess_misses, (logs + offset).repeat(2, axis=0), 6)
    apart[:, 0] += offset
    return shared + apart, logs[own_fold]


def _populations(residuals: Array, weights: Array, groups: Array, may_count: bool) -> list[Array]:
    """The row weights of each population that new rows may come from: the weighted one, and new units.

    Where the groups only count copies of a row, as in a table of factors and counts, new rows come in those
    frequencies. Weighting the groups equally would then stand for nothing, and stress the rarest values.
    """
    totals = np.bincount(groups, weights)[groups]
    means = np.bincount(groups, weights * residuals)[groups] / totals
    are_copies = may_count and (weights % 1 == 0).all() and np.allclose(residuals, means, atol=1e-6)
    return [weights] if are_copies else [weights, weights / totals]


def _multipliers(scaled: Array, weights: Array, populations: list[Array], sizes: list[float]) -> Array:
    """The conformal multipliers, (2, len(LEVELS)), from the residuals over each tail's scale, (2, rows).

    A row's score is scaled ** (1 / index), with a shrunken Hill estimate of each tail's index. One score for
    both tails spares the small samples, and the indices let a long tail grow faster with the level.
    """
    excesses, misses = np.log(scaled.clip(1, 8)) @ weights, (scaled > 1 + 1e-9) @ weights
    indices = (excesses + _PRIOR_MISSES * _PRIOR_INDEX) / (misses + _PRIOR_MISSES)
    with np.errstate(divide="ignore"):
        scores = (np.log(scaled.clip(min=0)) / indices[:, None]).max(axis=0)
    # A new unit is as likely as any other to have the largest score, and so takes a share of the weight.
    cutoffs = [quantiles(scores, shares, LEVELS * (1 + 1 / size)) for shares, size in zip(populations, sizes)]
    # The margin keeps rounding from shutting out responses that tie with the cutoff.
    return np.exp(np.outer(indices, np.max(cutoffs, axis=0)) + 1e-9)


def fit_intervals(
    X: Array,
    is_code: Array,
    held_out: Array,
    y: Array,
    weights: Array,
    groups: Array,
    optimism: float = 3,
    *,
    are_groups: bool = False,
    may_count: bool = True,
) -> Intervals:
    """Calibrate intervals on the held-out predictions of one response.

    `X` is (rows, inputs) and may hold NaN; the columns marked in `is_code`, (inputs,), are ignored. The rest
    are (rows,): `weights` are positive, and `groups` numbers the independent units from 0, in random order.

    A penalty that was chosen by these same predictions makes their residuals too small, so with G units the
    widths are multiplied by 1 + `optimism` / G. Pass 0 if nothing was tuned on them. If the units
    `are_groups` of the user's, each counts for more the less that its rows' residuals have in common.
    Whole weights are taken for numbers of copies only if they `may_count`.
    """
    gain = design_gain((y - held_out) / (np.abs(y - held_out).max() or 1), groups) if are_groups else 1
    units = gain * (int(groups.max()) + 1)
    floor = 0.0 if y.min() >= 0 and units >= _PLAINLY_NON_NEGATIVE else -np.inf
    fit = held_out.clip(max(floor, -HUGE), HUGE)
    sizes = np.abs(y - fit)
    typical = float(quantiles(sizes, weights, np.array(0.9)) or sizes.max() or 1) / 2
    residuals = (y - fit).clip(-typical * HUGE, typical * HUGE) / typical
    populations = _populations(residuals, weights, groups, may_count)
    # The weights now add up to the number of independent observations, which the priors are set against.
    weights = weights * (effective_size(weights, groups) / weights.sum())

    gaps = _gap_logs(is_gap := np.isnan(X), residuals, weights)
    if gaps.any():
        residuals = residuals / _gap_factors(is_gap, gaps)
    targets = np.stack([_log_size(residuals), residuals.clip(-4, 4)])
    columns, fill = _screen(X, is_code, targets, weights, groups)
    values = np.vstack([fit, filled(X, columns, fill)])
    sources, knots, widths = _ramps(values, weights, typical)
    ramps = values[sources].clip(*knots[:, :, None])
    centres = ramps @ weights / weights.sum()
    features = np.vstack([np.ones(len(y)), (ramps - centres[:, None]) / widths[:, None]])

    coefficients, log_scales = _fit_scales(features, residuals, weights, groups, X.shape[1])
    scaled = np.stack([-residuals, residuals]) * np.exp(-log_scales)
    effective = [gain * effective_size(shares, groups) for shares in populations]
    multipliers = _multipliers(scaled, weights, populations, effective)
    slopes = coefficients[:, 1:] / widths
    kept = slopes.any(axis=0)
    used = np.setdiff1d(sources[kept], 0)
    return Intervals(
        columns=columns[used - 1],
        fill=fill[used - 1],
        sources=np.searchsorted(used, sources[kept], side="right"),
        knots=knots[:, kept],
        slopes=slopes[:, kept],
        intercepts=coefficients[:, 0] - slopes @ centres,
        multipliers=typical * (1 + optimism / units) * multipliers,
        highest_level=units / (units + 1),
        floor=floor,
        support=fit_support(X, is_code, fit, typical, weights, groups),
        gaps=gaps if gaps.any() else None,
    )
