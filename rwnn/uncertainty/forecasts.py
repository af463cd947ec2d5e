"""Errors of predicting later rows, from refits at several origins, and how intervals allow for them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from .._utils import Array, Matrix
from ..data.holdout import HoldOut
from ..data.rows import Rows, dense, joined
from ..predictor import Predictor
from .heldout import HeldOut, member_refits
from .weighted import HUGE, quantiles

LEVEL = 0.9  # The allowance is measured at this level, and scaled to others as the rest of the interval is.
_FEW_ORIGINS = 2  # Four origins estimate it, and Student's t with four degrees has this variance.
# From the first fold that is unknown: a function that gives later rows' scores.
Forecaster = Callable[[int], Callable[[Matrix], Array]]


class Forecasts(NamedTuple):
    """Each row once for every origin before it, with the scores that it got from there."""

    rows: Rows
    scores: Array  # These leave out any offset.
    origins: Array  # The last time that was known.
    is_next: Array  # Whether the row is in the fold just after the origin.

    def held_out(self, hold_out: HoldOut) -> HeldOut:
        """Each row as predicted from the latest origin before it."""
        return HeldOut(self.rows[np.flatnonzero(self.is_next)], self.scores[self.is_next], hold_out)


def in_time(rows: Rows, column: int | None) -> tuple[Rows, range]:
    """The rows that have a time, in its folds, and the folds that are forecast. `column` holds the time."""
    if rows.time is None and column is not None:
        time = dense(rows.X[:, [column]])[:, 0]
        rows = replace(rows, time=time, groups=None)[np.flatnonzero(~np.isnan(time))]
    if rows.time is None or not rows.count:
        return rows, range(0)
    folds = HoldOut("time", False, 1, rows).folds()
    return rows.with_folds(folds), range(max(folds.first, 1), folds.count)


def from_origins(rows: Rows, folds: range, forecaster: Forecaster) -> Forecasts:
    """Predict all later rows from the start of each of the `folds`."""
    fold, time = np.asarray(rows.fold), np.asarray(rows.time)
    later = [rows[np.flatnonzero(fold >= k)] for k in folds]
    return Forecasts(
        reduce(joined, later),
        np.vstack([forecaster(k)(own.X) for k, own in zip(folds, later)]),
        np.repeat([time[fold < k].max() for k in folds], [own.count for own in later]),
        np.concatenate([own.fold == k for k, own in zip(folds, later)]),
    )


def refitted(predictor: Predictor, rows: Rows) -> Forecaster:
    """A model's scores, moved as those of its output layers move when they are refitted on earlier rows."""
    refits = member_refits(predictor, predictor.detrended(rows), forward=True)
    *before, whole = (replace(predictor, fits=fits) for fits in zip(*refits))
    return lambda fold: lambda X: predictor.scores(X) + before[fold].scores(X) - whole.scores(X)


def _terms(distances: Array) -> Array:
    """A forecast's variance has a constant part, and one that grows as a random walk with drift does."""
    return np.column_stack([np.ones(len(distances)), distances * (1 + distances)])


@dataclass(frozen=True, eq=False)
class Horizon:
    """How intervals widen with the distance from the training times, which is in units of their range."""

    column: int
    ends: Array  # (2,) the first and the last time
    growth: Array  # (2, responses): the coefficients of the `_terms` in the square of the widening

    @staticmethod
    def of(column: int, ends: Array, forecasts: Forecasts, errors: Array) -> Horizon:
        """From the forecasts and their errors, (rows, responses), in half-widths of ordinary intervals."""
        from scipy.optimize import nnls

        terms = _terms((forecasts.rows.time - forecasts.origins) / np.ptp(ends))
        weights, level = forecasts.rows.row_weights, np.array(LEVEL)
        origins, roots = forecasts.origins == np.unique(forecasts.origins)[:, None], np.sqrt(weights)
        growth = []
        for squares in errors.T.clip(-HUGE, HUGE) ** 2:
            shape = nnls(terms * roots[:, None], squares * roots)[0] + 1e-12
            # The errors from one origin persist, so the origins are the units, and the worst sets the scale.
            scaled = squares / (terms @ shape)
            growth.append(shape * max(quantiles(scaled[own], weights[own], level) for own in origins))
        return Horizon(column, ends, np.transpose(growth))

    def variances(self, X: Matrix) -> Array:
        """What is added to each variance, in units of the ordinary one: (rows, responses)."""
        time = dense(X[:, [self.column]])[:, 0]
        distances = np.fmax(np.fmax(time - self.ends[1], self.ends[0] - time), 0) / np.ptp(self.ends)
        return _FEW_ORIGINS * (_terms(distances) @ self.growth - 1).clip(min=0) * (distances > 0)[:, None]

    def is_consistent(self, inputs: int, responses: int) -> bool:
        return 0 <= self.column < inputs and (self.ends.shape, self.growth.shape) == ((2,), (2, responses))
