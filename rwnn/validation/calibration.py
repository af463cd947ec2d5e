"""All that a model keeps of its held-out predictions: its errors, and its intervals or probabilities."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from .._utils import Array
from .._utils.blocks import fill_blocks
from ..data.rows import Rows, dense
from ..data.sample import RowSample
from ..network.fallback import Fallback
from ..solvers.families import family_of, with_offset
from .intervals import Intervals, fit_intervals
from .probabilities import Probabilities, fit_probabilities
from .units import Units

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

    `to_probabilities` is None where a binomial family's own probabilities stand. Rows that the model
    gives to its `fallback` have a calibration of their own, `for_new_subjects`.
    """

    error: Array  # As `error_of` gives it, of the held-out predictions.
    training_error: Array
    intervals: tuple[Intervals, ...] = ()
    to_probabilities: Probabilities | None = None
    log_loss: float | None = None
    class_shares: Array | None = None
    fallback: Fallback | None = None
    for_new_subjects: Calibration | None = None

    def bounds(self, X: Array, fit: Array, level: float) -> tuple[Array, Array]:
        """The lower and upper bounds around the predictions `fit`, all (rows, responses)."""

        def of_block(block: slice) -> Array:
            inputs = dense(X[block])
            return np.transpose(
                [own.bounds(inputs, f, level) for own, f in zip(self.intervals, fit[block].T)]
            )

        both = fill_blocks(np.empty((len(fit), 2, fit.shape[1])), of_block, 20 + X.shape[1] // 20)
        if self.fallback and self.for_new_subjects and len(new := self.fallback.new_rows(X)):
            both[new] = np.stack(self.for_new_subjects.bounds(X[new], fit[new], level), axis=1)
        return both[:, 0], both[:, 1]

    def probabilities(self, X: Array, scores: Array) -> Array:
        """The probabilities of the classes from their scores, both (rows, classes)."""
        mapping = self.to_probabilities
        if mapping is None:
            return family_of("binomial").mean(scores)
        width = 10 * scores.shape[1] + X.shape[1] // 20
        result = fill_blocks(np.empty(scores.shape), lambda b: mapping.predict(dense(X[b]), scores[b]), width)
        if self.fallback and self.for_new_subjects and len(new := self.fallback.new_rows(X)):
            result[new] = self.for_new_subjects.probabilities(X[new], scores[new])
        return result

    def is_consistent(self, inputs: int, outputs: int, are_classes: bool) -> bool:
        """Whether this fits a model of these sizes."""
        if self.for_new_subjects and not self.for_new_subjects.is_consistent(inputs, outputs, are_classes):
            return False
        if not self.error.shape == self.training_error.shape == (1 if are_classes else outputs,):
            return False
        if not are_classes:
            return len(self.intervals) == outputs and all(own.is_consistent(inputs) for own in self.intervals)
        mapping = self.to_probabilities
        return getattr(self.class_shares, "shape", ()) == (outputs,) and (
            not mapping or mapping.is_consistent(inputs, outputs)
        )


def calibrate(
    rows: Rows,
    fitted: Array,
    held_out: Array,
    units: Units,
    is_code: Array,
    family: str | None,
    are_classes: bool,
    is_tuned: bool,
    are_logits: bool = False,
) -> Calibration:
    """Calibrate on the rows' `fitted` and `held_out` scores, (rows, targets), which leave out any offset.

    `is_code` marks the columns of X that hold level codes. `is_tuned` says that these rows chose lambda, and
    `are_logits` says that class scores are logits which still need calibrating.
    """
    fitted, held_out = (with_offset(scores, rows.offset) for scores in (fitted, held_out))
    if not are_classes:
        fitted, held_out = map(family_of(family).mean, (fitted, held_out))
    errors = [error_of(scores, rows.y, rows.weights, are_classes) for scores in (held_out, fitted)]
    sample = RowSample.of(rows, min(_MOST_ROWS, _MOST_VALUES // rows.inputs + 100), are_classes)
    rows, held_out = sample.expanded, held_out[sample.positions]
    X, weights, ids = dense(rows.X), rows.row_weights, units.ids(rows)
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
