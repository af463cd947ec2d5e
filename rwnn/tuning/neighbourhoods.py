"""Neighbourhood cross-validation (Wood, 2024): a row is predicted without the rows nearest to it.

A fit that threads through near copies, or through one subject's rows, passes leave-one-out and fails this.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._utils import Array, Matrix
from .._utils.moments import has_two_values
from ..data.holdout import SAMPLED_ROWS
from ..data.rows import dense

_PREDICTED_ROWS, _OUTLYING_ROWS = 100, 20
_NEIGHBOURS = 24  # Or the root of the number of rows, if that is less.
_LARGEST_SHARE = 1 / 8  # A neighbourhood takes at most this share of the rows, or of an average class.
_MOST_COLUMNS = 200
_MANY_ROWS, _ROWS_PER_FREEDOM = 20_000, 36


class Neighbourhoods(NamedTuple):
    """The `rows` that lie in any neighbourhood, and each one's `places` among those, led by its own row."""

    rows: Array
    places: Array  # (predicted rows, neighbours)
    weights: Array  # (predicted rows,): how many rows each stands for

    def error(self, factor: Array, residuals: Array) -> float:
        """The predicted rows' squared errors without their neighbourhoods, plus those without themselves.

        A fresh row may fall in a gap or beside a training row, so both count. Nothing is refitted.

        The hat matrix H is `factor`, (rows, rank), times its transpose. For the weighted `residuals` r,
        (rows, targets), those of a neighbourhood N that is held out are ``(I - H_NN)^-1 r_N``.
        """
        local = factor[self.places]
        # The addition keeps rounding from making the matrix singular where the rows are interpolated.
        complement = (1 + 1e-12) * np.eye(local.shape[1]) - local @ local.mT
        own = residuals[self.places]
        together, alone = np.linalg.solve(complement, own)[:, 0], own[:, 0] / complement[:, 0, :1]
        return float(self.weights @ (together**2 + alone**2).sum(axis=1))

    def apparent(self, residuals: Array) -> float:
        """What `error` would be if no row had any leverage."""
        return 2 * float(self.weights @ (residuals[self.places[:, 0]] ** 2).sum(axis=1))


def have_leverage(rows: float, freedom: float) -> bool:
    """Whether to look for neighbourhoods that sway a fit with so many rows and degrees of freedom.

    An outlying row can sway the simplest fit, so a few thousand rows are always looked at.
    """
    return rows < min(max(_ROWS_PER_FREEDOM * freedom, SAMPLED_ROWS), _MANY_ROWS)


def least(errors: Iterable[float], of_constant: float) -> int:
    """The position of the least of rising lambdas' errors, read while they fall or exceed a constant's."""
    seen: list[float] = []
    for error in errors:
        seen.append(error)
        if len(seen) > 1 and of_constant > error >= seen[-2]:
            break
    return int(np.argmin(seen))


def nearest_rows(X: Matrix, targets: int) -> Neighbourhoods:
    """The neighbourhoods of the outlying rows of X, and of the first others, which must be in random order.

    The outlying rows are always taken, since a fit swings furthest in the gap before them.
    Columns of two values do not count towards the distance. A level's rows would otherwise leave together,
    although fresh rows will have the levels that these have.
    """
    points = dense(X[:, :: -(-X.shape[1] // _MOST_COLUMNS)]).T
    points = points[~has_two_values(points)]
    points = points - points.mean(axis=1, keepdims=True)
    points /= np.abs(points).max(axis=1, keepdims=True)  # This keeps the squares from overflowing.
    points = (points / points.std(axis=1, keepdims=True)).astype(np.float32)
    squares = np.einsum("ij,ij->j", points, points)
    outlying = np.argsort(-squares, kind="stable")[:_OUTLYING_ROWS]
    predicted = np.r_[outlying, np.delete(np.arange(len(squares)), outlying)][:_PREDICTED_ROWS]
    weights = np.ones(len(predicted))
    weights[len(outlying) :] = (len(squares) - len(outlying)) / max(len(predicted) - len(outlying), 1)
    distances = (-2 * points[:, predicted].T) @ points
    distances += squares
    distances[np.arange(len(predicted)), predicted] = np.inf
    others = int(np.clip(min(_LARGEST_SHARE * X.shape[0] / targets, X.shape[0] ** 0.5), 1, _NEIGHBOURS)) - 1
    nearest = np.column_stack([predicted, np.argpartition(distances, others)[:, :others]])
    rows, places = np.unique(nearest, return_inverse=True)
    return Neighbourhoods(rows, places.reshape(nearest.shape), weights)
