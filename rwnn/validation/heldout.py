"""Held-out predictions of fitted members on their own training rows.

A member's held-out prediction is its own prediction less its optimism, which is by how much a refit's
prediction moves when the row's unit is left out. A difference also serves members that were pruned and
not retrained, and models that keep only a sample of their rows.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from .._utils import Array
from .._utils.parallel import ordered_map, threads_suit_members
from ..data.rows import Rows
from ..data.sample import RowSample
from ..random import Stream
from ..solvers.boosting import refitted_chain
from ..solvers.fit import NO_PENALTY, Fit
from ..solvers.problem import Problem
from ..solvers.regression import FoldSummaries, Regression
from ..solvers.reweighting import working_rows
from .leave_one_out import optimism
from .plan import coverage
from .units import FOLDS, Units


def as_drawn(rows: Rows, state: Array | None) -> Rows:
    """All the rows, weighted as the bootstrap that is drawn from `state` weighted them."""
    return rows if state is None else rows.weighted(rows.bootstrap(Stream(state)))


def can_hold_out(rows: Rows) -> bool:
    """Whether any row stays behind when a unit is held out."""
    if rows.groups is not None:
        return bool((rows.groups != rows.groups[0]).any())
    return rows.count > 1000 or (rows.count > 1 and Units.of(rows).count(rows) > 1.5)


def _fold_refits(fit: Fit, rows: Rows) -> list[Fit]:
    """The output layer refitted without each fold, and last on all rows. A family takes one scoring step."""
    assert rows.fold is not None
    own, lambda_ = working_rows(fit, rows.without_weightless()), fit.objective.lambda_ or 0
    regression = Regression.of(fit.network, fit.objective, own)
    folds = FoldSummaries(regression, own, max(int(rows.fold.max()) + 1, 2))
    count = own.count - own.count // folds.count
    problems = [Problem(regression, fit.objective, None, folds.without(k), count) for k in range(folds.count)]
    return [
        problem.solve(lambda_)
        for problem in (*problems, Problem(regression, fit.objective, own, folds.whole))
    ]


def _chain_refits(fits: Sequence[Fit], weights: Array, rows: Rows) -> Iterator[Sequence[Fit]]:
    """The same for each boosted member. Earlier ones saw every row, so each fold refits the whole chain."""
    assert rows.fold is not None

    def refitted(part: Rows) -> list[Fit]:
        bootstraps = (
            None if fit.bootstrap is None else part.bootstrap(Stream(fit.bootstrap)) for fit in fits
        )
        return refitted_chain([fit.parent or fit for fit in fits], weights.tolist(), part, bootstraps)

    kept = [*(rows.weighted(1.0 * (rows.fold != fold)) for fold in range(rows.fold.max() + 1)), rows]
    threaded = threads_suit_members(rows.count * fits[0].network.width)
    return zip(*list(ordered_map(refitted, kept, len(kept), threaded)))


def _growth(refits: Sequence[Fit], rows: Rows) -> Array:
    """By how much each row's residual is larger under the refit without its fold, (rows, targets)."""
    growth, whole = np.empty(rows.y.shape), refits[-1]
    for fold, without in enumerate(refits[:-1]):
        held_out = np.flatnonzero(rows.fold == fold)
        change = replace(whole, coefficients=whole.coefficients - without.coefficients)
        growth[held_out] = change.predict(rows[held_out].X)
    return growth


def fold_optimism(fit: Fit, rows: Rows) -> Array:
    """One member's optimism, (rows, targets), by the folds in `rows.fold`."""
    return _growth(_fold_refits(fit, rows), rows)


def member_optimism(fit: Fit, rows: Rows, units: Units, problem: Problem | None = None) -> Array:
    """One member's optimism: by leave-one-out where a formula gives that, and otherwise by `rows.fold`.

    `problem` is the member's problem on all its rows, where `rows` are only some of them.
    """
    if fit.objective.is_l1 or units.needs_folds:
        return fold_optimism(fit, rows)
    lambda_, working = fit.objective.lambda_ or 0.0, working_rows(fit, rows)
    weights, means = units.held_out(rows)
    sets = working if units.kind == "rows" else working_rows(fit, replace(rows, y=means, weights=weights))
    problem = problem or Problem.of(fit.network, fit.objective, working.without_weightless())
    return optimism(problem, working, (sets.row_weights, sets.y), lambda_ * (lambda_ >= NO_PENALTY))


def fold_models(fits: Sequence[Fit], weights: Array, rows: Rows, boosted: bool) -> list[list[Fit]]:
    """For each fold in `rows.fold`, the members with output layers that were refitted without it."""

    def of_member(fit: Fit) -> list[Fit]:
        return _fold_refits(fit.parent or fit, as_drawn(rows, fit.bootstrap))

    threaded = threads_suit_members(rows.count * fits[0].network.width)
    refits = (
        _chain_refits(fits, weights, rows) if boosted else ordered_map(of_member, fits, len(fits), threaded)
    )
    return [list(members) for members in zip(*refits)][:-1]


def member_predictions(
    fits: Sequence[Fit],
    weights: Array,
    sample: RowSample,
    units: Units,
    boosted: bool,
    problems: Sequence[Problem] = (),
) -> Iterator[Array]:
    """Each member's held-out predictions of the sampled rows, (rows, targets), in turn.

    `problems` are the members' problems on all the rows, where their summaries were kept. They give exact
    leave-one-out if rows seldom share a unit. Otherwise the sample is refitted, and since optimism falls
    with the number of units, it is scaled by the share of them that the sample has.
    """
    ids = units.ids(sample.rows)
    share = coverage(sample, ids)[:, None]
    is_exact = problems and not (fits[0].objective.is_l1 or units.needs_folds)
    is_exact = is_exact and (units.kind == "grid" or share.mean() < 1.5 * sample.inclusion.mean())
    rows = replace(sample.rows if is_exact else sample.expanded, fold=ids % FOLDS)

    def of_member(member: int) -> Array:
        fit = fits[member]
        known = problems[member] if is_exact else None
        return member_optimism(fit.parent or fit, as_drawn(rows, fit.bootstrap), units, known)

    threaded = threads_suit_members(4 * rows.count * fits[0].network.width)
    if boosted:
        each: Iterator[Array] = (_growth(refits, rows) for refits in _chain_refits(fits, weights, rows))
    else:
        each = ordered_map(of_member, range(len(fits)), len(fits), threaded)
    for fit, growth in zip(fits, each, strict=True):
        yield fit.predict(rows.X) - (growth if is_exact else share * growth)
