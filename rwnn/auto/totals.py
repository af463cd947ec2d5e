"""What the stack takes from a last pass over all the rows: its level, and errors that stand for them all."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._utils import Array
from ..data.rows import Rows, RowSet
from ..predictor import Predictor
from ..solvers.families import class_shares, with_offset
from ..uncertainty.calibration import Calibration, row_errors
from ..uncertainty.heldout import HeldOut


def balanced(predictor: Predictor, data: RowSet) -> Predictor:
    """Move a log-linear stack so that its predictions add up to the responses' total, as a GLM's do.

    The mean of the members' logs is the log of their geometric mean, which is too low.
    """

    def totals(block: Rows) -> Array:
        return block.row_weights @ np.hstack([block.y, predictor.means(block.X, block.offset)])

    observed, predicted = data.total(totals, predictor.values_per_row)
    for fit in predictor.fits if observed else ():
        fit.coefficients[0] += np.log(observed / predicted)
    return predictor


def for_all_rows(
    calibration: Calibration, predictor: Predictor, held_out: HeldOut, data: RowSet
) -> Calibration:
    """The calibration with the errors and class shares of all the rows, of which only some were held out.

    A few large responses can decide a squared error. So the held-out one is moved by how much a constant's is
    larger on all rows, times the slope between the two: the regression estimator of survey sampling.
    """
    has_labels, rows = calibration.class_shares is not None, held_out.rows
    mean = np.average(rows.y, 0, rows.row_weights)

    def totals(block: Rows) -> tuple[Array, ...]:
        errors = row_errors(predictor.means(block.X, block.offset), block.y, has_labels)
        parts = (
            errors,
            class_shares(block.y) if has_labels else (block.y - mean) ** 2,
            np.ones((block.count, 1)),
        )
        return tuple(block.row_weights @ part for part in parts)

    training, of_constant, weight = data.total(totals, predictor.values_per_row)
    if has_labels:
        return replace(calibration, training_error=training / weight, class_shares=of_constant / weight)
    own = row_errors(predictor.family.mean(with_offset(held_out.scores, rows.offset)), rows.y, False)
    constant, shares = (rows.y - mean) ** 2, rows.row_weights / rows.row_weights.sum()
    with np.errstate(all="ignore"):
        centred = constant / (shares @ constant) - 1
        slope = np.nan_to_num(shares @ (centred * own) / (shares @ (centred * constant))).clip(0, 1)
        squares = shares @ own + slope * (of_constant / weight - shares @ constant)
    return replace(calibration, error=np.sqrt(squares.clip(min=0)), training_error=np.sqrt(training / weight))
