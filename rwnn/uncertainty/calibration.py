"""All that a model keeps of its held-out predictions: its errors, and its intervals or probabilities."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from .._utils import Array, Matrix
from .._utils.blocks import fill_blocks
from ..data.rows import dense
from ..data.sample import RowSample
from ..predictor import Predictor
from ..solvers.families import family_of, with_offset
from .heldout import HeldOut
from .intervals import Intervals, fit_intervals
from .probabilities import Probabilities, fit_probabilities

# A lambda that was chosen on these rows flatters them, by about as much as this many rows would.
_OPTIMISM = 3
_MOST_ROWS = 50_000
_MOST_VALUES = 40_000_000


def error_of(predictions: Array, y: Array, weights: Array | None, are_classes: bool) -> Array:
    """The RMSE of each response, or the share of rows that are misclassified, as an array of one."""
    if are_classes:
        return np.average((predictions.argmax(axis=1) != y.argmax(axis=1))[:, None], axis=0, weights=weights)
    with np.errstate(over="ignore"):
        return np.sqrt(np.average((y - predictions) ** 2, axis=0, weights=weights))


def log_losses(probabilities: Array, y: Array) -> Array:
    """Minus the log of the probability of each row's class, (rows,)."""
    return -xlogy(y > 0, probabilities.clip(min=1e-300)).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Calibration:
    """A regression has `intervals`, one per response. A classification has the fields after those.

    `to_probabilities` is None where a binomial family's own probabilities stand.
    """

    error: Array  # As `error_of` gives it, of the held-out predictions.
    training_error: Array | None = None
    intervals: tuple[Intervals, ...] = ()
    to_probabilities: Probabilities | None = None
    log_loss: float | None = None
    class_shares: Array | None = None

    def bounds(self, X: Matrix, fit: Array, level: float) -> tuple[Array, Array]:
        """The lower and upper bounds around the predictions `fit`, all (rows, responses)."""

        def of_block(block: slice) -> Array:
            inputs = dense(X[block])
            return np.transpose(
                [own.bounds(inputs, f, level) for own, f in zip(self.intervals, fit[block].T)]
            )

        both = fill_blocks(np.empty((len(fit), 2, fit.shape[1])), of_block, 20 + X.shape[1] // 20)
        return both[:, 0], both[:, 1]

    def probabilities(self, X: Matrix, scores: Array) -> Array:
        """The probabilities of the classes from their scores, both (rows, classes)."""
        mapping = self.to_probabilities
        if mapping is None:
            return family_of("binomial").mean(scores)
        width = 10 * scores.shape[1] + X.shape[1] // 20
        return fill_blocks(np.empty(scores.shape), lambda b: mapping.predict(dense(X[b]), scores[b]), width)

    def is_consistent(self, inputs: int, outputs: int, are_classes: bool) -> bool:
        """Whether this fits a model of these sizes."""
        if (
            not self.error.shape
            == getattr(self.training_error, "shape", ())
            == (1 if are_classes else outputs,)
        ):
            return False
        if not are_classes:
            return len(self.intervals) == outputs and all(own.is_consistent(inputs) for own in self.intervals)
        mapping = self.to_probabilities
        return getattr(self.class_shares, "shape", ()) == (outputs,) and (
            not mapping or mapping.is_consistent(inputs, outputs)
        )


def calibrate(
    predictor: Predictor, scored: HeldOut, is_code: Array, are_classes: bool, are_logits: bool = False
) -> Calibration:
    """Calibrate a predictor on its held-out scores.

    `is_code` marks the columns of X that hold level codes. `are_logits` says that class scores are logits
    which still need calibrating.
    """
    rows, family, is_tuned = scored.rows, predictor.family_name, predictor.fits[0].objective.tuned
    fitted, held_out = predictor.scores(rows.X, rows.offset), with_offset(scored.scores, rows.offset)
    if not are_classes:
        fitted, held_out = map(predictor.family.mean, (fitted, held_out))
    errors = [error_of(scores, rows.y, rows.weights, are_classes) for scores in (held_out, fitted)]
    sample = RowSample.of(rows, min(_MOST_ROWS, _MOST_VALUES // rows.inputs + 100), are_classes)
    rows, held_out = sample.expanded, held_out[sample.positions]
    X, weights, ids = dense(rows.X), rows.row_weights, scored.hold_out.units(rows)
    if not are_classes:
        intervals = (
            fit_intervals(X, is_code, f, y, weights, ids, _OPTIMISM * is_tuned)
            for f, y in zip(held_out.T, rows.y.T)
        )
        return Calibration(errors[0], errors[1], tuple(intervals))
    mapping = (
        None
        if family == "binomial" and not are_logits
        else fit_probabilities(X, is_code, held_out, rows.y, weights, ids, are_logits)
    )
    probabilities = family_of("binomial").mean(held_out) if mapping is None else mapping.predict(X, held_out)
    log_loss = float(np.average(log_losses(probabilities, rows.y), weights=weights))
    return Calibration(errors[0], errors[1], (), mapping, log_loss, np.average(rows.y > 0, 0, weights))
