"""Learning from one more batch of rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .._utils.parallel import ordered_map, threads_suit_members
from ..data.rows import Rows
from ..data.sample import RowSample
from ..solvers.fit import Fit
from ..solvers.incremental import KEPT_ROWS, IncrementalState
from ..solvers.regression import own_pass
from ..solvers.summaries import QRFactor
from ..validation.search import solve


def extended(fits: Sequence[Fit], state: IncrementalState, batch: Rows) -> tuple[list[Fit], IncrementalState]:
    """The same hidden layers, with output layers that are fitted to the rows so far and to `batch`."""
    width = fits[0].network.width
    threaded = threads_suit_members((batch.count + 10 * width) * width)

    def summary(member: int) -> QRFactor:
        fit = fits[member]
        return state.factor(member, fit) + own_pass(state.regression(fit), batch)("factor")

    summaries = tuple(ordered_map(summary, range(len(fits)), len(fits), threaded))
    sample = replace(state.sample, size=KEPT_ROWS) + RowSample.of(batch, KEPT_ROWS, state.sample.count)
    grown = replace(state, sample=sample, summaries=summaries)

    def refitted(member: int) -> Fit:
        objective = replace(fits[member].objective, lambda_=state.lambda_, dtype="float64")
        return solve(grown.problem(member, replace(fits[member], objective=objective)))

    return list(ordered_map(refitted, range(len(fits)), len(fits), threaded)), grown
