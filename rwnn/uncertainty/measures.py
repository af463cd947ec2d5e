"""Measures of error, for a model's predictions and for the best constant's."""

import numpy as np
from scipy.special import xlogy

from .._utils import Array
from ..data.rows import Rows
from ..solvers.families import Family, class_shares, with_offset

_SCORING_STEPS = 50


def row_errors(predictions: Array, y: Array, are_classes: bool) -> Array:
    """Each row's squared errors, (rows, responses), or whether it is misclassified, (rows, 1)."""
    if are_classes:
        return (class_shares(predictions).argmax(axis=1) != class_shares(y).argmax(axis=1))[:, None]
    with np.errstate(over="ignore"):
        return (y - predictions) ** 2


def error_of(predictions: Array, y: Array, weights: Array | None, are_classes: bool) -> Array:
    """The RMSE of each response, or the share of rows that are misclassified, as an array of one."""
    return np.average(row_errors(predictions, y, are_classes), 0, weights) ** (1 if are_classes else 0.5)


def log_losses(probabilities: Array, y: Array) -> Array:
    """Minus the log of the probability of each row's class, (rows,)."""
    return -xlogy(class_shares(y), probabilities.clip(min=1e-300)).sum(axis=1)


def roc_curve(probabilities: Array, truths: Array, weights: Array) -> tuple[Array, Array]:
    """The false and the true positive rates as the threshold falls. The arguments are (rows,)."""
    order = np.argsort(-probabilities)
    ends = np.flatnonzero(np.diff(probabilities[order], append=-1))  # A threshold cannot split a tie.
    false, true = (np.append(0, np.cumsum((weights * own)[order])[ends]) for own in (1 - truths, truths))
    return false / false[-1], true / true[-1]


def best_constant(family: Family, rows: Rows) -> Array:
    """The score with the least deviance, (1, targets), to which any offset is added."""
    constant = family.link(np.average(rows.y, 0, rows.weights)[None])
    if rows.offset is not None:
        constant = constant - np.average(rows.offset, weights=rows.weights)
        for _ in range(_SCORING_STEPS):
            working = family.working(rows, np.broadcast_to(constant, rows.y.shape))
            step = np.average(working.y - constant, 0, working.weights)
            constant = constant + step
            if np.allclose(step, 0):
                break
    return constant


def constant_scores(constant: Array, rows: Rows) -> Array:
    """The linear predictor of a constant on these rows, (rows, targets)."""
    return with_offset(np.broadcast_to(constant, rows.y.shape), rows.offset)
