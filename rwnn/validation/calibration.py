"""From held-out predictions to interval widths and class probabilities."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, softmax

from .._utils import Array

LEVELS = np.linspace(0, 1, 1001)
_BEND = 0.05
_MOST_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Calibration:
    """All that is kept of the held-out predictions."""

    error: Array  # RMSE per response, or the share misclassified
    half_widths: Array | None  # regression: (levels, responses) quantiles of the absolute residuals
    slopes: Array | None  # classification: the weights of the two readings of a score

    def bounds(self, fit: Array, level: float) -> tuple[Array, Array]:
        assert self.half_widths is not None
        half_width = np.array([np.interp(level, LEVELS, column) for column in self.half_widths.T])
        return fit - half_width, fit + half_width

    def probabilities(self, scores: Array) -> Array:
        assert self.slopes is not None
        return softmax(_readings(scores) @ self.slopes, axis=1)


def error_of(predictions: Array, y: Array, weights: Array | None, classes: bool) -> Array:
    """RMSE per response, or the share misclassified."""
    if classes:
        return np.average((predictions.argmax(axis=1) != y.argmax(axis=1))[:, None], axis=0, weights=weights)
    return np.sqrt(np.average((y - predictions) ** 2, axis=0, weights=weights))


def _half_widths(residuals: Array, weights: Array, rows: float) -> Array:
    """Conformal quantiles: a fresh row is as likely to take any of the `rows` + 1 ranks."""
    columns = []
    for sizes in np.abs(residuals).T:
        order = np.argsort(sizes)
        covered = np.cumsum(weights[order]) / weights.sum() * rows / (rows + 1)
        columns.append(sizes[order][np.searchsorted(covered, LEVELS - 1e-9).clip(max=len(sizes) - 1)])
    return np.column_stack(columns)


def _readings(scores: Array) -> Array:
    """Two increasing functions of a score: itself, and the log of the probability that it estimates."""
    scores = scores.clip(-1e6, 1e6)
    share = (scores + 1) / (2 * _BEND)
    with np.errstate(invalid="ignore"):  # missing rows
        log_share = np.log(np.logaddexp(0, share.clip(min=-30))) + np.minimum(share + 30, 0)
    return np.stack([scores, log_share], axis=-1)


def _slopes(scores: Array, y: Array, weights: Array, rows: float) -> Array:
    """Maximum likelihood, with slopes shared by the classes so that the largest score stays the likeliest."""
    from scipy.optimize import minimize

    step = 1 + len(y) // _MOST_ROWS
    # Scores of rows with leverage near 1 are wild, and would flatten everyone's probabilities.
    readings = _readings(scores[::step].clip(-2, 2))
    shares = weights[::step, None] / weights[::step].sum()
    # One imagined row of every class keeps the slopes finite when no row is misclassified.
    truth = ((y[::step] > 0) * rows + 1 / y.shape[1]) / (rows + 1)

    def loss(slopes: Array) -> tuple[float, Array]:
        log_p = log_softmax(readings @ slopes, axis=1)
        return -(shares * truth * log_p).sum(), np.tensordot(shares * (np.exp(log_p) - truth), readings)

    options = {"ftol": 1e-15, "gtol": 1e-11}
    bounds = [(1e-3, 1e3), (0, 1e3)]
    return minimize(loss, [1.0, 0.5], jac=True, method="L-BFGS-B", bounds=bounds, options=options).x


def calibrate(held_out: Array, y: Array, weights: Array, rows: float, classes: bool) -> Calibration:
    """`rows` is the number of independent observations among the weighted rows."""
    error = error_of(held_out, y, weights, classes)
    if classes:
        return Calibration(error, None, _slopes(held_out, y, weights, rows))
    return Calibration(error, _half_widths(y - held_out, weights, rows), None)
