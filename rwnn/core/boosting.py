"""The boosting chain, shared by fitting, retraining after pruning, and held-out folds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from . import Array
from .problem import Fit
from .rows import Rows, RowSet, fill_blocks, plain_cost
from .threads import stage


def _without_constant(constant: Array, rows: Rows) -> Rows:
    return replace(rows, y=rows.y - constant)


def _without_member(fit: Fit, weight: float, rows: Rows) -> Rows:
    def residual(block: slice) -> Array:
        return rows.y[block] - weight * fit.predict(rows.X[block])

    return Rows(rows.X, fill_blocks(np.empty(rows.y.shape), residual, fit.network.cost), rows.weights)


def chain(
    rows: RowSet, weights: Sequence[float], fit_member: Callable[[int, RowSet], Fit], from_mean: bool
) -> list[Fit]:
    """Fit each member to the residual that the weighted members before it leave.

    With `from_mean` the chain starts at the response's mean, which the first member then carries.
    """
    mean = np.zeros(rows.targets)
    if from_mean:
        cost = plain_cost(rows.targets)
        sums, weight = rows.total(lambda block: (block.row_weights @ block.y, block.row_weights.sum()), cost)
        mean = sums / (weight or 1)
        rows = rows.transform(partial(_without_constant, mean), keep=True)
    fits: list[Fit] = []
    with stage(len(weights)) as advance:
        for member in range(len(weights)):
            if fits:
                rows = rows.transform(partial(_without_member, fits[-1], weights[member - 1]), keep=True)
            fits.append(fit_member(member, rows))
            advance()
    fits[0].coefficients[0] += mean / weights[0]
    return fits
