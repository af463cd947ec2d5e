"""The boosting chain, which fitting, retraining after pruning, and held-out folds all share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from .._utils import Array
from .._utils.parallel import stage
from ..data.rows import Rows, RowSet
from .fit import Fit
from .reweighting import refit


def _without_constant(constant: Array, rows: Rows) -> Rows:
    return replace(rows, y=rows.y - constant)


def _without_member(fit: Fit, weight: float, rows: Rows) -> Rows:
    return replace(rows, y=rows.y - weight * fit.predict(rows.X))


def chain(
    rows: RowSet, weights: Sequence[float], fit_next: Callable[[RowSet], Fit], from_mean: bool
) -> list[Fit]:
    """Fit one member per weight, each to the residual that the weighted members before it leave.

    With `from_mean` the chain starts at the response's mean, which the first member then carries.
    """
    mean = np.zeros(rows.targets)
    if from_mean:
        sums, total = rows.total(lambda block: (block.row_weights @ block.y, block.row_weights.sum()), 1)
        mean = sums / (total or 1)
        rows = rows.transform(partial(_without_constant, mean), keep=True)
    fits: list[Fit] = []
    with stage(len(weights)) as advance:
        for weight in weights:
            fits.append(fit_next(rows))
            if len(fits) < len(weights):
                rows = rows.transform(partial(_without_member, fits[-1], weight), keep=True)
            advance()
    fits[0].coefficients[0] += mean / weights[0]
    return fits


def refitted_chain(
    fits: Sequence[Fit], weights: Sequence[float], rows: Rows, bootstraps: Iterable[Array | None]
) -> list[Fit]:
    """The chain of the same networks and lambdas on these rows, each member with its bootstrap counts."""
    members: Iterator[tuple[Fit, Array | None]] = zip(fits, bootstraps)

    def fit_next(residuals: RowSet) -> Fit:
        fit, bootstrap = next(members)
        return refit(fit, residuals.resampled(bootstrap))

    return chain(rows, weights, fit_next, fits[0].objective.free_constant)
