"""The boosting chain, shared by fitting, retraining after pruning, and held-out folds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from . import Array
from .bundles import runs
from .prepared import Prepared, Task, prepared, values_per_row
from .problem import Fit
from .rows import Rows, RowSet, fill_blocks, plain_cost
from .threads import stage


def _without_constant(constant: Array, rows: Rows) -> Rows:
    return replace(rows, y=rows.y - constant)


def _without_member(fit: Fit, predicted: Array | None, weight: float, rows: Rows) -> Rows:
    if predicted is not None:
        return Rows(rows.X, rows.y - weight * predicted, rows.weights)

    def residual(block: slice) -> Array:
        return rows.y[block] - weight * fit.predict(rows.X[block])

    return Rows(rows.X, fill_blocks(np.empty(rows.y.shape), residual, fit.network.cost), rows.weights)


def chain(rows: RowSet, weights: Sequence[float], members: Iterable[Prepared], from_mean: bool) -> list[Fit]:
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
    for member, weight in zip(members, weights):
        fit, predicted = member.fit(rows)
        fits.append(fit)
        if len(fits) < len(weights):
            rows = rows.transform(partial(_without_member, fit, predicted, weight), keep=True)
    fits[0].coefficients[0] += mean / weights[0]
    return fits


def refitted_chain(
    fits: Sequence[Fit], weights: Sequence[float], rows: Rows, bootstraps: Iterator[Array | None]
) -> list[Fit]:
    """The chain of the same networks and objectives, on these rows."""
    objective = fits[0].objective
    batches = runs([fit.network for fit in fits], values_per_row(rows, objective))

    def members(advance: Callable[[], None]) -> Iterator[Prepared]:
        for run in batches:
            yield from prepared([Task(f.network, f.objective, next(bootstraps)) for f in fits[run]], rows)
            advance()

    with stage(len(batches)) as advance:
        return chain(rows, weights, members(advance), objective.free_constant)
