"""Held-out predictions of fitted members on their own training rows.

A member's held-out prediction is its own prediction less its optimism, which is by how much a refit's
prediction moves when the row's unit is left out. A difference also serves members that were pruned and
not retrained, and models that keep only a sample of their rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._utils import Array
from .._utils.blocks import fill_blocks
from .._utils.parallel import ordered_map, threads_suit_members
from ..data.holdout import HoldOut
from ..data.rows import Rows
from ..data.sample import RowSample
from ..predictor import Predictor
from ..random import Stream
from ..solvers.boosting import refitted_chain
from ..solvers.fit import NO_PENALTY, Fit
from ..solvers.problem import Problem
from ..solvers.regression import FoldSummaries, Regression
from ..solvers.reweighting import working_rows
from ..solvers.spectrum import GRAM_RANGE, Spectrum


class HeldOut(NamedTuple):
    """Training rows, the scores (rows, targets) that they got unseen, and how they were held out."""

    rows: Rows
    scores: Array  # These leave out any offset.
    hold_out: HoldOut


def as_drawn(rows: Rows, state: Array | None) -> Rows:
    """All the rows, weighted as the bootstrap that is drawn from `state` weighted them."""
    return rows if state is None else rows.weighted(rows.bootstrap(Stream(state)))


def _leave_one_out(fit: Fit, rows: Rows, hold_out: HoldOut, problem: Problem | None) -> Array:
    """A ridge's optimism, (rows, targets). `problem` is the one on all its rows, if these are only some.

    Rows with the same inputs act as one row with their total weight and mean response. If r is that row's
    residual and h its leverage, holding them out adds ``r h / (1 - h)`` to each of their residuals.
    """
    leaving = working_rows(fit, hold_out.leaving(rows))
    problem = problem or Problem.of(fit.network, fit.objective, working_rows(fit, rows.without_weightless()))
    spectrum, regression, lambda_ = Spectrum.of(problem), problem.regression, fit.objective.lambda_ or 0.0
    if lambda_ < max(GRAM_RANGE * spectrum.top / 2, NO_PENALTY):
        spectrum = Spectrum.of(problem, precise=True)
        lambda_ = max(lambda_ * (lambda_ >= NO_PENALTY), 1e-10 * spectrum.bottom)

    def of_block(block: slice) -> Array:
        own = leaving[block]
        residuals, complement = spectrum.residuals(regression.columns(own), own.row_weights, lambda_)
        return (residuals * (1 / complement - 1)).T

    return fill_blocks(np.empty(rows.y.shape), of_block, regression.values_per_row)


def _fold_refits(fit: Fit, rows: Rows, folds: int, forward: bool) -> list[Fit]:
    """The output layer refitted without each fold, and last on all rows. A family takes one scoring step."""
    own = working_rows(fit, rows.without_weightless())
    regression = Regression.of(fit.network, fit.objective, own)
    summaries = FoldSummaries(regression, own, max(folds, 2), first=int(forward))
    whole = Problem(regression, fit.objective, own, summaries.whole)
    return [problem.solve(fit.objective.lambda_ or 0) for problem in (*whole.without_each(summaries), whole)]


def member_refits(predictor: Predictor, rows: Rows, forward: bool = False) -> Iterator[Sequence[Fit]]:
    """For each member in turn, its refits without each fold in `rows.fold`, and last on all rows.

    Going `forward` in time, every fold but the first takes the later ones with it.
    A boosted member builds on others that saw every row, so there each fold refits the whole chain.
    """
    assert rows.fold is not None
    fits, own, folds = predictor.fits, rows.fold, int(rows.fold.max()) + 1
    threaded = threads_suit_members(rows.count * fits[0].network.width)

    def of_member(fit: Fit) -> list[Fit]:
        return _fold_refits(fit.parent or fit, as_drawn(rows, fit.bootstrap), folds, forward)

    def of_chain(fold: int) -> list[Fit]:
        part = rows.weighted(np.where(own >= fold if forward and fold else own == fold, 0.0, 1.0))
        bootstraps = (
            None if fit.bootstrap is None else part.bootstrap(Stream(fit.bootstrap)) for fit in fits
        )
        return refitted_chain(
            [fit.parent or fit for fit in fits], predictor.weights.tolist(), part, bootstraps
        )

    if predictor.is_boosted:
        return zip(*list(ordered_map(of_chain, range(folds + 1), folds + 1, threaded)))
    return ordered_map(of_member, fits, len(fits), threaded)


def _growth(refits: Sequence[Fit], rows: Rows) -> Array:
    """By how much each row's residual is larger under the refit without its fold, (rows, targets)."""
    growth, whole = np.empty(rows.y.shape), refits[-1]
    for fold, without in enumerate(refits[:-1]):
        held_out = np.flatnonzero(rows.fold == fold)
        change = replace(whole, coefficients=whole.coefficients - without.coefficients)
        growth[held_out] = change.predict(rows[held_out].X)
    return growth


def member_predictions(
    predictor: Predictor, sample: RowSample, hold_out: HoldOut, problems: Sequence[Problem] = ()
) -> Iterator[Array]:
    """Each member's held-out predictions of the sampled rows, (rows, targets), in turn.

    `problems` are the members' problems on all the rows, where their summaries were kept. They give exact
    leave-one-out if rows seldom share a unit. Otherwise the sample is refitted, and since optimism falls
    with the number of units, it is scaled by the share of them that the sample has.
    """
    fits, units, inclusion = predictor.fits, hold_out.units(sample.rows), sample.inclusion
    # By Good and Turing, an unsampled row is in a sampled unit as often as a sampled row shares its unit.
    share = (inclusion + (1 - inclusion) * np.mean(np.bincount(units)[units] > 1))[:, None]
    by_folds = predictor.is_boosted or fits[0].objective.is_l1 or hold_out.needs_folds
    is_exact = bool(problems) and not by_folds and share.mean() < 1.5 * inclusion.mean()
    rows = sample.rows if is_exact else sample.expanded

    def by_formula(member: int) -> Array:
        fit, known = fits[member], problems[member] if is_exact else None
        return _leave_one_out(fit.parent or fit, as_drawn(rows, fit.bootstrap), hold_out, known)

    if by_folds:
        rows = replace(rows, fold=hold_out.folds()(rows))
        each: Iterator[Array] = (_growth(refits, rows) for refits in member_refits(predictor, rows))
    else:
        threaded = threads_suit_members(4 * rows.count * fits[0].network.width)
        each = ordered_map(by_formula, range(len(fits)), len(fits), threaded)
    for fit, growth in zip(fits, each, strict=True):
        yield fit.predict(rows.X) - (growth if is_exact else share * growth)
