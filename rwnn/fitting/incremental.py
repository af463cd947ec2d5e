"""Learning from one more batch of rows."""

from dataclasses import replace

import numpy as np

from .._utils import Array
from .._utils.parallel import ordered_map, threads_suit_members
from ..data.holdout import HoldOut
from ..data.rows import Rows, joined
from ..data.sample import RowSample
from ..network.scaling import Scaling
from ..predictor import Predictor
from ..solvers.fit import Fit
from ..solvers.incremental import IncrementalState
from ..solvers.regression import own_pass
from ..solvers.reweighting import reweighted, working_problem
from ..solvers.summaries import QRFactor
from ..tuning.rule import fit_output_layer, solve


def _approximate_summary(fit: Fit, sample: Rows) -> QRFactor:
    """A summary whose solution is this fit, and whose curvature is estimated from a weighted sample."""
    width, penalty = fit.network.width, (fit.objective.lambda_ or 0) * (np.arange(fit.network.width) > 0)
    gram = working_problem(fit, sample).summarise("gram")[:width, :width]
    gram = gram + np.diag(penalty + 1e-10 * gram.diagonal() + 1e-12)
    lower = np.linalg.cholesky(gram)
    coefficients = fit.coefficients / fit.network.gains
    targets = np.linalg.solve(lower, gram @ coefficients + penalty[:, None] * coefficients)
    return QRFactor(np.hstack([lower.T, targets]))


def extended(
    predictor: Predictor, state: IncrementalState, batch: Rows, measured: Array
) -> tuple[list[Fit], IncrementalState]:
    """The same hidden layers, with output layers that are fitted to the rows so far and to `batch`.

    While every row is kept, they are simply fitted again. After that, the batch is added to the summaries.
    Under a family those are the quadratic approximation of the earlier rows' deviance, and lambda stays.
    """
    fits = predictor.fits
    if isinstance(scaling := fits[0].network.preprocessing, Scaling):
        # The earlier rows lie within the old range, so widening it leaves their summaries right.
        scaling = scaling.covering(batch)
        fits = [replace(fit, network=replace(fit.network, preprocessing=scaling)) for fit in fits]
    old, width, by_class = state.sample, fits[0].network.width, len(state.sample.counts) > 1
    threaded = threads_suit_members((batch.count + 10 * width) * width)
    objectives = [replace(fit.objective, dtype="float64") for fit in fits]
    is_searched = state.lambda_ is None
    # A refit on rows that chose the neurons would overfit, so a self-tuning model only ever adds the batch.
    if not state.summaries and (not old.is_complete or predictor.is_self_tuned):
        state = replace(
            state,
            summaries=tuple(_approximate_summary(fit, predictor.detrended(old.expanded)) for fit in fits),
        )
    if not state.summaries:
        rows = joined(old.rows, batch)
        hold_out = HoldOut.of(rows, measured) if is_searched else None

        def refitted(member: int) -> Fit:
            objective = replace(objectives[member], lambda_=None) if is_searched else objectives[member]
            return fit_output_layer(fits[member].network, objective, rows, hold_out, keep_summary=True)

        new = list(ordered_map(refitted, range(len(fits)), len(fits), threaded))
        return new, IncrementalState.of(new, rows, state.lambda_, by_class)
    sample = old + RowSample.of_batch(batch, old.size, by_class, old.count)
    hold_out = HoldOut.of_sample(sample, measured) if is_searched else None
    batch = predictor.detrended(batch)

    def updated(member: int) -> Fit:
        fit, objective, earlier = fits[member], objectives[member], state.factor(member)
        if objective.family is not None:
            return reweighted(replace(fit, objective=objective), batch, earlier=earlier, count=old.count)
        factor = earlier + own_pass(state.regression(fit), batch)("factor")
        objective = replace(objective, lambda_=None) if is_searched else objective
        grown = replace(state, sample=sample, summaries=(factor,))
        return solve(grown.problem(0, replace(fit, objective=objective)), hold_out, keep_summary=True)

    new = list(ordered_map(updated, range(len(fits)), len(fits), threaded))
    return new, replace(
        state, sample=sample, summaries=tuple(fit.summary for fit in new if fit.summary is not None)
    )
