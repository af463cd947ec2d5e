"""All that a model keeps of its held-out predictions: its errors, and its intervals or probabilities."""

from dataclasses import dataclass, replace

import numpy as np

from .._utils import Array, Matrix
from .._utils.blocks import fill_blocks
from ..data.holdout import HoldOut
from ..data.rows import Rows, RowSet, dense
from ..data.sample import RowSample
from ..predictor import Predictor
from ..solvers.families import class_shares, family_of, with_offset
from .exposure import Exposure, exposure_kind, exposures
from .forecasts import Horizon
from .heldout import HeldOut
from .intervals import Intervals, fit_intervals
from .measures import best_constant, constant_scores, error_of, log_losses, roc_curve, row_errors
from .probabilities import Probabilities, fit_probabilities
from .unknowns import Unknowns
from .weighted import are_positions

# A lambda that was chosen on these rows flatters them, by about as much as this many rows would.
_OPTIMISM = 3
_MOST_COLUMNS = 1000
_MOST_ROWS = 50_000
_MOST_VALUES = 40_000_000


def _for_each_class(scores: Array) -> Array:
    """Scores with a column for each class. A single logit is the difference of two."""
    return scores if scores.shape[1] > 1 else scores * [-0.5, 0.5]


@dataclass(frozen=True, eq=False)
class Calibration:
    """A regression has `intervals`, one per response. A classification has the fields after those,
    and a binomial response of 0 and 1 has both.

    `to_probabilities` is None where a binomial family's own probabilities stand.
    """

    error: Array  # As `error_of` gives it, of the held-out predictions.
    training_error: Array | None = None
    intervals: tuple[Intervals, ...] = ()
    to_probabilities: Probabilities | None = None
    log_loss: float | None = None
    class_shares: Array | None = None
    columns: Array | None = None  # Of very many columns, those that the intervals and probabilities see.
    exposure: Exposure | None = None  # With this, the intervals are those of rates on a common scale.
    horizon: Horizon | None = None
    unknowns: Unknowns | None = None
    constant_errors: Array | None = None  # The best constant's `error` and `training_error`, stacked.
    deviances: Array | None = None  # Under a family: the held-out mean deviance, and the constant's.
    auc: float | None = None

    def seen(self, X: Matrix) -> Array:
        return dense(X if self.columns is None else X[:, self.columns])

    def bounds(self, X: Matrix, fit: Array, level: float) -> tuple[Array, Array]:
        """The lower and upper bounds around the predictions `fit`, all (rows, responses)."""

        def of_block(block: slice) -> Array:
            inputs = self.seen(X[block])
            return np.transpose(
                [own.bounds(inputs, f, level) for own, f in zip(self.intervals, fit[block].T)]
            )

        both = fill_blocks(
            np.empty((len(fit), 2, fit.shape[1])), of_block, 20 + min(X.shape[1], _MOST_COLUMNS) // 20
        )
        return both[:, 0], both[:, 1]

    def probabilities(self, X: Matrix, scores: Array) -> Array:
        """The probabilities of the classes from their scores, both (rows, classes)."""
        mapping, scores = self.to_probabilities, _for_each_class(scores)
        if mapping is None:
            return family_of("binomial").mean(scores)
        width = 10 * scores.shape[1] + min(X.shape[1], _MOST_COLUMNS) // 20
        return fill_blocks(
            np.empty(scores.shape), lambda b: mapping.predict(self.seen(X[b]), scores[b]), width
        )

    def is_consistent(self, inputs: int, outputs: int, are_classes: bool) -> bool:
        """Whether this fits a model of these sizes."""
        if self.columns is not None and not are_positions(self.columns, inputs):
            return False
        if self.horizon and not self.horizon.is_consistent(inputs, outputs):
            return False
        inputs = inputs if self.columns is None else len(self.columns)
        if self.unknowns and not self.unknowns.is_consistent(inputs):
            return False
        if (
            not self.error.shape
            == getattr(self.training_error, "shape", ())
            == (1 if are_classes else outputs,)
        ):
            return False
        shapes = ((self.constant_errors, (2, *self.error.shape)), (self.deviances, (2,)))
        if any(own is not None and own.shape != shape for own, shape in shapes):
            return False
        has_intervals = len(self.intervals) == outputs and all(
            own.is_consistent(inputs) for own in self.intervals
        )
        if not are_classes and self.class_shares is None:
            return has_intervals
        mapping, classes = self.to_probabilities, max(outputs, 2)
        has_shares = getattr(self.class_shares, "shape", ()) == (classes,)
        return (
            (are_classes or has_intervals)
            and has_shares
            and (not mapping or mapping.is_consistent(inputs, classes))
        )


def _with_intervals(
    result: Calibration,
    predictor: Predictor,
    rows: Rows,
    fit: Array,
    is_code: Array,
    units: Array,
    hold_out: HoldOut,
) -> Calibration:
    """The calibration with intervals around the held-out predictions `fit`."""
    X, y, weights, exposure, family = dense(rows.X), rows.y, rows.row_weights, None, predictor.family_name
    kind, sizes = (
        exposure_kind(family, rows, hold_out.frequencies),
        exposures(family, rows.offset, rows.trials),
    )
    if kind and sizes is not None:
        weights = weights if rows.trials is None else weights / rows.trials
        exposure = Exposure.of(family, kind, fit[:, 0], y[:, 0], sizes, weights)
        fit, residuals = exposure.rates(fit, sizes[:, None]), exposure.residuals(fit, y, sizes[:, None])
        y = fit + residuals
    optimism, are_groups = _OPTIMISM * predictor.fits[0].objective.tuned, rows.groups is not None
    may_count = hold_out.frequencies or hold_out.kind != "rows"
    intervals = (
        fit_intervals(X, is_code, *own, weights, units, optimism, are_groups=are_groups, may_count=may_count)
        for own in zip(fit.T, y.T)
    )
    return replace(
        result,
        intervals=tuple(replace(own, floor=-np.inf) if exposure else own for own in intervals),
        exposure=exposure,
        unknowns=Unknowns.of(X, is_code, weights, units) if predictor.is_self_tuned else None,
    )


def calibrate(predictor: Predictor, scored: HeldOut, is_code: Array, are_classes: bool) -> Calibration:
    """Calibrate a predictor on its held-out scores. `is_code` marks the columns of X that hold codes."""
    rows, family, is_binomial = scored.rows, predictor.family, predictor.family_name == "binomial"
    has_labels = are_classes or (is_binomial and not (rows.y % 1).any())
    scores = with_offset(scored.scores, rows.offset)
    means = family.mean(scores), predictor.means(rows.X, rows.offset)
    error, training_error = (error_of(own, rows.y, rows.weights, has_labels) for own in means)
    constant = constant_scores(best_constant(family, rows), rows)
    of_constant = error_of(family.mean(constant), rows.y, rows.weights, has_labels)
    result = Calibration(error, training_error, constant_errors=np.array([of_constant] * 2))
    if predictor.family_name:
        deviances = [family.deviance(rows.y, own) for own in (scores, constant)]
        result = replace(result, deviances=np.average(deviances, 1, rows.weights))
    sample = RowSample.of(rows, min(_MOST_ROWS, _MOST_VALUES // min(rows.inputs, _MOST_COLUMNS)), has_labels)
    rows, scores = sample.expanded, scores[sample.positions]
    columns, weights, units = None, rows.row_weights, scored.hold_out.units(rows)
    if rows.inputs > _MOST_COLUMNS:  # The fullest columns are taken, since sparse ones have to be made dense.
        columns = np.sort(np.argsort(-np.ravel((rows.X != 0).sum(axis=0)), kind="stable")[:_MOST_COLUMNS])
    result = replace(result, columns=columns)
    X, is_code = result.seen(rows.X), result.seen(is_code[None])[0]
    if not are_classes:
        result = _with_intervals(
            result, predictor, replace(rows, X=X), family.mean(scores), is_code, units, scored.hold_out
        )
    if not has_labels:
        return result
    shares, mapping = class_shares(rows.y), None
    # One binomial network gives its own probabilities, as glm does. A stack's mean logit needs calibrating.
    if not is_binomial or predictor.method:
        mapping = fit_probabilities(X, is_code, _for_each_class(scores), shares, weights, units, is_binomial)
    result = replace(result, to_probabilities=mapping, class_shares=np.average(shares, 0, weights))
    probabilities = result.probabilities(rows.X, scores)
    if shares.shape[1] == 2 and shares.any(axis=0).all():
        result = replace(
            result, auc=float(np.trapezoid(*roc_curve(probabilities[:, 1], shares[:, 1], weights)[::-1]))
        )
    return replace(result, log_loss=float(np.average(log_losses(probabilities, rows.y), weights=weights)))


def for_all_rows(
    calibration: Calibration, predictor: Predictor, held_out: HeldOut, data: RowSet
) -> Calibration:
    """The calibration with the errors and class shares of all the rows, of which only some were held out.

    A few large responses can decide a squared error. So the held-out one is moved by how much a constant's is
    larger on all rows, times the slope between the two: the regression estimator of survey sampling. Later
    rows are no sample of all the rows, so their error stands as it is.
    """
    has_labels, rows, family = calibration.class_shares is not None, held_out.rows, predictor.family
    is_later = held_out.hold_out.kind == "time"
    level = best_constant(family, held_out.hold_out.sample if is_later else rows)

    def constant_errors(block: Rows) -> Array:
        return row_errors(family.mean(constant_scores(level, block)), block.y, has_labels)

    def totals(block: Rows) -> list[Array]:
        errors = row_errors(predictor.means(block.X, block.offset), block.y, has_labels)
        parts = errors, constant_errors(block), class_shares(block.y), np.ones((block.count, 1))
        return [block.row_weights @ part for part in parts]

    *sums, weight = data.total(totals, predictor.values_per_row)
    training, of_constant, classes = (own / weight for own in sums)
    assert calibration.constant_errors is not None
    power, errors = 1 if has_labels else 0.5, [calibration.error, calibration.constant_errors[0]]
    if not (has_labels or is_later):
        own = row_errors(family.mean(with_offset(held_out.scores, rows.offset)), rows.y, False)
        constant, shares = constant_errors(rows), rows.row_weights / rows.row_weights.sum()
        with np.errstate(all="ignore"):
            centred = constant / (shares @ constant) - 1
            slope = np.nan_to_num(shares @ (centred * own) / (shares @ (centred * constant))).clip(0, 1)
            squares = shares @ own + slope * (of_constant - shares @ constant)
        errors = [np.sqrt(squares.clip(min=0)), np.sqrt(of_constant)]
    return replace(
        calibration,
        error=errors[0],
        training_error=training**power,
        constant_errors=np.array([errors[1], of_constant**power]),
        class_shares=classes if has_labels else None,
    )
