"""The families of generalised linear models: how a linear predictor becomes a mean, and what it costs.

The linear predictor, the mean and y are all (rows, targets).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit, softmax, xlogy

from .._utils import Array
from ..data.rows import Rows

_LEAST_WEIGHT = 1e-10
_LARGEST_LOG = {4: 30, 8: 300}  # By the bytes of a float. Squares of such a mean still fit.


@dataclass(frozen=True)
class Family:
    """A distribution of the response, with its link."""

    mean: Callable[[Array], Array]  # The inverse of the link.
    link: Callable[[Array], Array]
    deviance: Callable[[Array, Array], Array]  # Of each row, (rows,), from y and the linear predictor.
    scoring: Callable[[Array, Array], tuple[Array, Array]]  # The working weights and residuals.
    allows: Callable[[Array], Array]
    allowed: str

    def working(self, rows: Rows, scores: Array) -> Rows:
        """The weighted least-squares problem of one Fisher scoring step, from scores without the offset."""
        weights, residuals = self.scoring(rows.y, self.mean(with_offset(scores, rows.offset)))
        return replace(rows, y=scores + residuals, offset=None).weighted(weights)


def with_offset(scores: Array, offset: Array | None) -> Array:
    return scores if offset is None else scores + offset[:, None]


def as_shares(y: Array) -> Array:
    """A binomial response as shares. Classes come as columns of +1 and -1, and one column is a share."""
    return (y + 1) / 2 if y.shape[-1] > 1 else y


def class_shares(y: Array) -> Array:
    """A response of classes, or a share of successes, as the share of each class: (rows, classes)."""
    return as_shares(y) if y.shape[-1] > 1 else np.concatenate([1 - y, y], axis=-1)


def _exp(linear: Array) -> Array:
    largest = _LARGEST_LOG[linear.itemsize]
    return np.exp(linear.clip(-largest, largest))


def _log(mean: Array) -> Array:
    return np.log(mean.clip(min=1e-100))


def _probabilities(linear: Array) -> Array:
    return softmax(linear, axis=-1) if linear.shape[-1] > 1 else expit(linear)


def _logits(y: Array) -> Array:
    shares = as_shares(y).clip(1e-6, 1 - 1e-6)
    return np.log(shares) - np.log(shares).mean() if y.shape[1] > 1 else logit(shares)


def _binomial_deviance(y: Array, linear: Array) -> Array:
    if y.shape[1] > 1:
        # This runs thousands of times on few rows, where SciPy's checks would cost more than the sums.
        linear = linear - linear.max(axis=1, keepdims=True)
        return 2 * (np.log(_exp(linear).sum(axis=1)) - (linear * (y > 0)).sum(axis=1))
    y, linear = y[:, 0], linear[:, 0]
    losses = np.log1p(_exp(-np.abs(linear))) + np.maximum(linear, 0) - y * linear
    return 2 * (losses + xlogy(y, y) + xlogy(1 - y, 1 - y) if (y * (1 - y)).any() else losses)


def _binomial_scoring(y: Array, mean: Array) -> tuple[Array, Array]:
    # The classes share one weight, and so one Gram matrix. It is Gershgorin's bound on the softmax's
    # curvature, which is exact for two classes.
    weights = ((mean * (1 - mean)).max(axis=1) * min(y.shape[1], 2)).clip(min=_LEAST_WEIGHT)
    return weights, (as_shares(y) - mean) / weights[:, None]


def _poisson_deviance(y: Array, linear: Array) -> Array:
    return 2 * (xlogy(y, y) - y * linear - y + _exp(linear))[:, 0]


def _poisson_scoring(y: Array, mean: Array) -> tuple[Array, Array]:
    weights = mean.clip(min=_LEAST_WEIGHT * mean.max(initial=0))
    return weights[:, 0], (y - mean) / weights


def _gamma_deviance(y: Array, linear: Array) -> Array:
    return 2 * (linear - np.log(y) + y * _exp(-linear) - 1)[:, 0]


FAMILIES = {
    "gaussian": Family(
        lambda linear: linear,
        lambda mean: mean,
        lambda y, linear: ((y - linear) ** 2).sum(axis=1),
        lambda y, mean: (np.ones(len(y), mean.dtype), y - mean),
        np.isfinite,
        "finite",
    ),
    "binomial": Family(
        _probabilities,
        _logits,
        _binomial_deviance,
        _binomial_scoring,
        lambda y: (y >= 0) & (y <= 1),
        "labels, shares from 0 to 1, or cbind(successes, failures). "
        "For numbered classes, pass type='classification'",
    ),
    "poisson": Family(_exp, _log, _poisson_deviance, _poisson_scoring, lambda y: y >= 0, "at least 0"),
    "gamma": Family(
        _exp,
        _log,
        _gamma_deviance,
        lambda y, mean: (np.ones(len(y), mean.dtype), y / mean - 1),
        lambda y: y > 0,
        "above 0",
    ),
}


def family_of(name: str | None) -> Family:
    """The family of this name. Plain least squares, which has none, behaves as the Gaussian."""
    return FAMILIES[name or "gaussian"]


def response_range(name: str | None, rows: Rows) -> Array:
    """The least and the greatest response, (2, targets), as they would be without any offset."""
    y = rows.y
    if rows.offset is not None:
        y = family_of(name).mean(with_offset(family_of(name).link(y), -rows.offset))
    return np.array([y.min(axis=0), y.max(axis=0)])


def checked_response(name: str | None, are_classes: bool, rows: Rows) -> Rows:
    """Refuse a response that the family cannot have.

    Every binary outcome becomes one column: two classes as 0 and 1, and counts as a share with a weight.
    """
    if name in (None, "gaussian"):
        return rows
    if are_classes:
        if rows.offset is not None and rows.targets > 2:
            raise ValueError(f"offset() would move all {rows.targets} classes alike. It needs two classes.")
        return replace(rows, y=as_shares(rows.y)[:, 1:]) if rows.targets == 2 else rows
    if name == "binomial" and rows.targets == 2 and (rows.y >= 0).all():
        trials = rows.y.sum(axis=1)
        shares = rows.y[:, :1] / np.where(trials > 0, trials, 1)[:, None]
        rows = replace(rows, y=shares, trials=trials).weighted(trials)
    elif name == "binomial" or rows.offset is None:
        rows = replace(rows, trials=rows.weights)
    family = family_of(name)
    if rows.targets > 1 and name != "binomial":
        raise ValueError(f"family={name!r} needs one response; got {rows.targets}.")
    wrong = rows.y[~family.allows(rows.y)] if rows.targets == 1 else rows.y.min(keepdims=True)[0]
    if len(wrong):
        raise ValueError(
            f"The response holds {wrong[0]:g}, and with family={name!r} it must be {family.allowed}."
        )
    return rows
