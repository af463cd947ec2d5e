"""Class probabilities from scores, by a penalised multinomial regression on held-out scores.

The logit of class k is a_k + b_k1 f_1(s_k) + b_k2 f_2(s_k) + c_k . x, where the f are increasing transforms
of the class's score s_k, the slopes b are not negative, and x holds a few inputs. Gaussian priors draw the
classes towards one shared map, and empirical Bayes decides how far they may depart from it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._utils import Array
from .weighted import (
    HUGE,
    ROWS_AT_ONCE,
    are_positions,
    effective_size,
    filled,
    quantiles,
    screening_stride,
    standardised,
    strongest,
)

_SHARED = 3  # All classes share the slopes of the two transforms and of the class's log share.
_MOST_INPUTS = 8
_MOST_OWN_TERMS = 100  # Newton's method costs the square of this, so with many classes each has fewer terms.
_LOWEST_LOGIT = -35.0  # Further below the largest logit, the largest probability would round to 1.


@dataclass(frozen=True, eq=False)
class Probabilities:
    """All that is kept of a classifier's held-out scores."""

    are_logits: bool
    shares: Array  # (classes,) the smoothed shares of the classes, which set the scale of their scores
    intercepts: Array  # (classes,)
    slopes: Array  # (classes, 2) of the transforms of each class's score
    columns: Array  # (used,) integer positions of the inputs that have linear terms
    limits: Array  # (3, used) the lowest values that count, the medians, and the highest
    coefficients: Array  # (classes, used)

    def predict(self, X: Array, scores: Array) -> Array:
        """The probabilities, (rows, classes), from `X`, (rows, inputs), and `scores`, (rows, classes)."""
        result = np.empty(scores.shape)
        step = max(64, 4 * ROWS_AT_ONCE // len(self.shares))
        for start in range(0, len(scores), step):
            rows = slice(start, start + step)
            first, second = _transforms(scores[rows], self.shares, self.are_logits, 1e6)
            logits = self.slopes[:, :1] * first + self.slopes[:, 1:] * second + self.intercepts[:, None]
            logits += self.coefficients @ _centred(X[rows], self.columns, self.limits)
            odds = np.exp(np.maximum(logits - logits.max(axis=0), _LOWEST_LOGIT))
            result[rows] = (odds / odds.sum(axis=0)).T
        return result

    def is_consistent(self, inputs: int, classes: int) -> bool:
        """Whether the arrays fit each other, a design of `inputs` columns and the number of classes."""
        return (
            self.shares.shape == self.intercepts.shape == (classes,)
            and self.slopes.shape == (classes, 2)
            and self.limits.shape == (3, self.columns.size)
            and self.coefficients.shape == (classes, self.columns.size)
            and are_positions(self.columns, inputs)
        )


class _Prior(NamedTuple):
    """Independent Gaussian priors, cut off below. Each field is (parameters,)."""

    mean: Array
    deviation: Array
    lowest: Array
    family: Array  # The parameters of a family above 0 share a variance that is estimated from the data.


def _transforms(scores: Array, shares: Array, are_logits: bool, limit: float) -> tuple[Array, Array]:
    """Two increasing transforms of the scores, each (classes, rows).

    Least-squares scores are clipped at -`limit` and `limit`, and log probabilities at -10 `limit`.
    """
    scores = np.ascontiguousarray(scores.T)
    if are_logits:
        logits = scores.clip(-HUGE, HUGE)
        logits -= logits.max(axis=0)
        log_p = np.maximum(logits - np.log(np.exp(logits).sum(axis=0)), -10 * limit)
        return log_p, -np.sqrt(1 - log_p)
    scores = scores.clip(-limit, limit)
    # Least squares on +1 and -1 estimates 2p - 1. The second transform is log p well above the class's share,
    # and it keeps rising through the negative estimates of p.
    ratio = (scores + 1) / (2 * shares[:, None])
    arcsinh = np.copysign(np.log(np.abs(ratio) + np.sqrt(ratio**2 + 1)), ratio)
    return scores, arcsinh + np.log(shares / 2)[:, None]


def _centred(X: Array, columns: Array, limits: Array) -> Array:
    """The chosen inputs, (used, rows), held within their limits and measured from their medians."""
    return filled(X, columns, limits[1]).clip(limits[0, :, None], limits[2, :, None]) - limits[1, :, None]


def _screen(X: Array, is_code: Array, truth: Array, counts: Array, groups: Array, most: int) -> Array:
    """The inputs whose means differ most between the classes, by more than noise would in as many inputs."""
    # Only the common classes are thinned, as a rare one has no rows to spare.
    strides = np.ceil(screening_stride(groups, X.shape[1]) * (truth @ counts) / counts.sum() - 1e-9)
    rows = groups % strides.clip(min=1).astype(int)[truth.argmax(axis=0)] == 0
    z, _, deviation = standardised(X[rows], counts[rows])
    weighted = truth[:, rows] * counts[rows]
    chi_squares = 1 / np.maximum(weighted.sum(axis=1), 1e-12) @ (weighted @ z) ** 2
    # Laurent and Massart's bound: a chi-square exceeds this with a probability of at most exp(-surprise).
    degrees, surprise = len(truth) - 1, np.log1p(X.shape[1])
    is_related = chi_squares > degrees + 2 * np.sqrt(degrees * surprise) + 2 * surprise
    return strongest(chi_squares / counts.sum(), is_related & (deviation > 0) & ~is_code, most)


def _bounded_step(hessian: Array, gradient: Array, lowest: Array) -> tuple[Array, Array]:
    """Newton's step, held at or above `lowest` by an active set, and the free parameters' variances."""
    is_held = (lowest == 0) & (gradient > 0)
    for _ in range(10):
        step, variances, free = np.where(is_held, lowest, 0), np.full(len(lowest), np.inf), ~is_held
        inverse = np.linalg.inv(hessian[np.ix_(free, free)])
        step[free], variances[free] = -inverse @ (gradient + hessian @ step)[free], inverse.diagonal()
        is_held = np.where(is_held, gradient + hessian @ step > 0, step < lowest)
        if np.array_equal(is_held, ~free):
            break
    return np.maximum(step, lowest), variances


def _posterior_mode(terms: Array, offsets: Array, truth: Array, counts: Array, prior: _Prior) -> Array:
    """The coefficients of `terms`, (classes, terms, rows), in a multinomial model, as (classes, terms).

    The parameters are the `_SHARED` first coefficients, and then the others of each class in turn.
    """
    classes, labels = len(truth), (truth.argmax(axis=0), np.arange(len(counts)))
    own = np.arange(_SHARED, len(prior.mean)).reshape(classes, -1)
    positions = np.hstack([np.tile(np.arange(_SHARED), (classes, 1)), own])

    def evaluate(theta: Array) -> tuple[float, Array]:
        logits = (theta[positions][:, None] @ terms)[:, 0] + offsets[:, None]
        logits -= logits.max(axis=0)
        odds = np.exp(logits)
        total = odds.sum(axis=0)
        return counts @ (np.log(total) - logits[labels]), odds / total

    theta, precisions, roots = prior.mean, prior.deviation**-2, np.sqrt(counts)
    loss, p = evaluate(theta)
    for _ in range(30):
        gradient = np.bincount(positions.ravel(), (terms @ (counts * (p - truth))[:, :, None]).ravel())
        gradient += precisions * (theta - prior.mean)
        # The information is the covariance of the terms over the classes, E[t t'] - E[t] E[t]'.
        weighted = terms * (p * roots)[:, None]
        means = np.vstack([weighted[:, :_SHARED].sum(axis=0), *weighted[:, _SHARED:]])
        hessian = np.diag(precisions) - means @ means.T
        weighted *= roots
        np.add.at(hessian, (positions[:, :, None], positions[:, None]), weighted @ terms.transpose(0, 2, 1))
        step, variances = _bounded_step(hessian, gradient, prior.lowest - theta)
        before = loss + precisions @ (theta - prior.mean) ** 2 / 2
        for size in 0.5 ** np.arange(20):
            trial = theta + size * step
            loss, p = evaluate(trial)
            if loss + precisions @ (trial - prior.mean) ** 2 / 2 <= before + 1e-9:
                break
        theta, previous = trial, precisions
        # MacKay's update of the precisions, with one imagined parameter at the prior's own deviation.
        determined = np.bincount(prior.family, np.maximum(1 - precisions * variances, 0))[prior.family]
        squares = np.bincount(prior.family, (theta - prior.mean) ** 2)[prior.family]
        precisions = np.where(prior.family > 0, (determined + 1) / (squares + prior.deviation**2), previous)
        if -gradient @ step < 0.05 and (precisions > 0.9 * previous).all():
            break
    return theta[positions]


def _prior(classes: int, own_slopes: int, inputs: int, are_logits: bool) -> _Prior:
    """Logits are expected to be right as they stand, and least-squares scores to need a map."""
    # Each row gives a parameter's mean, deviation, lowest value and family.
    first, second = ([1, 0.2], [0, 0.15]) if are_logits else ([1, 2], [0.5, 1])
    shared = [[*first, 1e-3, 0], [*second, 0, 0], [0, 0.5, -np.inf, 0]]
    own = [[0, 0.3, -np.inf, 1]] + own_slopes * [[0, 0.15, 0, 2]] + inputs * [[0, 0.15, -np.inf, 3]]
    mean, deviation, lowest, family = np.array(shared + classes * own).T
    return _Prior(mean, deviation * np.where(are_logits & (family > 0), 0.5, 1), lowest, family.astype(int))


def fit_probabilities(
    X: Array, is_code: Array, scores: Array, y: Array, weights: Array, groups: Array, are_logits: bool
) -> Probabilities:
    """Calibrate probabilities on held-out `scores`, which are logits or least-squares fits of `y`.

    `scores` and `y`, which is largest in each row's class, are (rows, classes). `X` is (rows, inputs) and may
    hold NaN; the columns marked in `is_code` are ignored. `weights` are positive, and `groups` numbers the
    independent units from 0, in random order; both are (rows,).
    """
    classes, labels = y.shape[1], y.argmax(axis=1)
    truth = labels == np.arange(classes)[:, None]
    # As in a case-control study, each class counts for its own independent units, and offsets in the logits
    # restore its share. A rare class then keeps its evidence however heavily the others are weighted.
    weights = weights * (effective_size(weights, groups) / weights.sum())
    sizes = np.array([effective_size(weights[rows], groups[rows]) if rows.any() else 0 for rows in truth])
    rates = np.divide(sizes, truth @ weights, out=np.ones(classes), where=sizes > 0)
    counts, shares = weights * rates[labels], (sizes + 0.5) / rates
    shares /= shares.sum()

    room = max(1, _MOST_OWN_TERMS // classes)
    own_slopes = 2 if room >= 3 else 0
    columns = _screen(X, is_code, truth, counts, groups, min(_MOST_INPUTS, room - 1 - own_slopes))
    limits = np.zeros((3, len(columns)))
    for j, values in enumerate(X.T[columns].clip(-HUGE, HUGE)):
        known = ~np.isnan(values)
        limits[:, j] = quantiles(values[known], counts[known], np.array([0.01, 0.5, 0.99]))
    limits += (limits - limits[1]) / 2
    z, centres, deviations = standardised(_centred(X, columns, limits).T, counts)

    # The held-out scores of rows with leverage near 1 are wild, and would flatten everyone's probabilities.
    transforms = np.stack(_transforms(scores, shares, are_logits, 2), axis=1)
    means = transforms[:, :own_slopes] @ counts / counts.sum()
    ones = np.ones((classes, 1, len(y)))
    shared = [transforms, ones * np.log(shares)[:, None, None]]
    own = [ones, transforms[:, :own_slopes] - means[:, :, None], ones * z.T]
    prior = _prior(classes, own_slopes, len(columns), are_logits)
    theta = _posterior_mode(np.concatenate(shared + own, axis=1), np.log(rates), truth, counts, prior)

    slopes, extra, linear = theta[:, :2].copy(), theta[:, 4 : 4 + own_slopes], theta[:, 4 + own_slopes :]
    slopes[:, :own_slopes] += extra
    coefficients = linear / np.where(deviations > 0, deviations, np.inf)
    intercepts = (
        theta[:, 2] * np.log(shares) + theta[:, 3] - (extra * means).sum(axis=1) - coefficients @ centres
    )
    return Probabilities(bool(are_logits), shares, intercepts, slopes, columns, limits, coefficients)
