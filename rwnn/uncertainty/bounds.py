"""A row's interval: the calibrated one at its exposure, with allowances for a forecast and for unknowns."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from .._utils import Array, Matrix
from .._utils.blocks import fill_blocks
from ..data.rows import dense
from ..predictor import Predictor
from ..solvers.families import with_offset
from .calibration import Calibration
from .exposure import exposures
from .forecasts import LEVEL, Forecasts, Horizon


def _ordinary(calibration: Calibration, X: Matrix, fit: Array, sizes: Array | None, level: float) -> Array:
    """The bounds for rows that are like the training rows, (2, rows, responses)."""
    if (exposure := calibration.exposure) is None:
        return np.array(calibration.bounds(X, fit, level))
    sizes = np.full(fit.shape, exposure.typical) if sizes is None else sizes[:, None]
    sizes = np.where(sizes > 0, sizes, exposure.typical)
    rates = exposure.rates(fit, sizes)
    return exposure.responses(fit, np.array(calibration.bounds(X, rates, level)) - rates, sizes)


def _half_widths(bounds: Array) -> Array:
    return (np.ptp(bounds, axis=0) / 2).clip(min=1e-100)


def prediction_bounds(
    predictor: Predictor,
    calibration: Calibration,
    X: Matrix,
    offset: Array | None,
    trials: Array | None,
    level: float,
) -> Array:
    """The predictions, their lower bounds and their upper bounds: (3, rows, responses)."""
    fit, family = predictor.means(X, offset), predictor.family_name
    bounds = _ordinary(calibration, X, fit, exposures(family, offset, trials), level)
    added = np.zeros(fit.shape)  # This is the square of a further half-width.
    with np.errstate(invalid="ignore", over="ignore"):  # Bounds may be infinite.
        if calibration.horizon is not None:
            added += calibration.horizon.variances(X) * _half_widths(bounds) ** 2
        if calibration.unknowns is not None:
            added += ndtri((1 + level) / 2) ** 2 * _of_unknowns(predictor, calibration, X, offset, fit)
        if (added > 0).any():
            centre, floors = fit.clip(*bounds), [own.floor for own in calibration.intervals]
            widths = np.sqrt((bounds - centre) ** 2 + added)
            bounds = np.where(added > 0, [np.maximum(centre - widths[0], floors), centre + widths[1]], bounds)
    if family not in (None, "gaussian"):
        bounds = bounds.clip(0, 1 if family == "binomial" else np.inf)
    return np.array([fit, *bounds])


def _of_unknowns(
    predictor: Predictor, calibration: Calibration, X: Matrix, offset: Array | None, fit: Array
) -> Array:
    unknowns, columns = (
        calibration.unknowns,
        slice(None) if calibration.columns is None else calibration.columns,
    )
    assert unknowns is not None

    def of_block(block: slice) -> Array:
        def predict(rows: Array, values: Array) -> Array:
            filled = dense(X[block][rows])
            filled[:, columns] = values
            return predictor.means(filled, None if offset is None else offset[block][rows])

        return unknowns.variances(calibration.seen(X[block]), fit[block], predict)

    return fill_blocks(np.empty(fit.shape), of_block, 4 * len(unknowns.for_gaps))


def with_horizon(
    predictor: Predictor, calibration: Calibration, column: int, ends: Array, forecasts: Forecasts
) -> Calibration:
    """The calibration with an allowance for times beyond the `ends`, which `column` of X holds."""
    rows, level = forecasts.rows, min(LEVEL, *(own.highest_level for own in calibration.intervals))
    # The allowance takes the place of the one that any input gets outside its range.
    seen = np.arange(rows.inputs) if calibration.columns is None else calibration.columns
    intervals = tuple(
        replace(own, support=own.support.ignoring(seen[own.support.columns] == column))
        for own in calibration.intervals
    )
    calibration = replace(calibration, intervals=intervals)
    fit = predictor.family.mean(with_offset(forecasts.scores, rows.offset))
    # The model's own prediction sets the width, since a forecast that went astray would widen its own.
    own, sizes = (
        predictor.means(rows.X, rows.offset),
        exposures(predictor.family_name, rows.offset, rows.trials),
    )
    unit = _half_widths(_ordinary(calibration, rows.X, own, sizes, level))
    return replace(calibration, horizon=Horizon.of(column, ends, forecasts, (rows.y - fit) / unit))
