"""Held-out predictions of fitted members on their own training rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from .._utils import Array
from .._utils.parallel import ordered_map, threads_suit_members
from ..data import duplicates
from ..data.rows import Rows
from ..random import Stream, seed_state
from ..solvers.boosting import refit, refitted_chain
from ..solvers.fit import NO_PENALTY, Fit
from ..solvers.problem import Problem
from .search import Search, independent_rows, with_held_out_weights

FOLDS = 10


def as_drawn(rows: Rows, state: Array | None) -> Rows:
    """All the rows, weighted as the bootstrap that is drawn from `state` weighted them."""
    return rows if state is None else rows.weighted(rows.bootstrap(Stream(state)))


def _fold_masks(rows: Rows) -> list[Array]:
    """Folds that keep identical rows together, from a stream of their own."""
    group = duplicates.groups(rows.X, rows.y)
    group = np.arange(rows.count) if group is None else group
    count = int(group.max()) + 1
    fold = (Stream(seed_state(0)).without_replacement(count, count) % FOLDS)[group]
    return [fold == k for k in range(min(FOLDS, count))]


def _optimism(member: Fit, rows: Rows, known: Problem | None) -> Array:
    """By how much each row's residual grows when the member's output layer is refitted without it."""
    fit, rows = member.parent or member, as_drawn(rows, member.bootstrap)
    if not fit.objective.is_l1:
        lambda_ = fit.objective.lambda_ or 0.0
        problem = known or Problem.of(fit.network, fit.objective, rows.without_weightless())
        return Search(problem).optimism(with_held_out_weights(rows), lambda_ * (lambda_ >= NO_PENALTY))
    optimism = refit(fit, rows.without_weightless()).predict(rows.X)
    for mask in _fold_masks(rows):
        if rows.row_weights[~mask].any():
            without = refit(fit, rows.weighted(1.0 * ~mask).without_weightless())
            optimism[mask] -= without.predict(rows.X[np.flatnonzero(mask)])
    return optimism


def _refit_chain(fits: Sequence[Fit], weights: Array, rows: Rows) -> list[Fit]:
    bootstraps = (None if fit.bootstrap is None else rows.bootstrap(Stream(fit.bootstrap)) for fit in fits)
    return refitted_chain([fit.parent or fit for fit in fits], weights.tolist(), rows, bootstraps)


def member_predictions(
    fits: Sequence[Fit], weights: Array, rows: Rows, boosted: bool, problems: Sequence[Problem] | None = None
) -> Iterator[Array]:
    """Each member's held-out predictions of the rows, in turn."""
    if not boosted:

        def held_out(member: int) -> Array:
            known = problems[member] if problems else None
            return fits[member].predict(rows.X) - _optimism(fits[member], rows, known)

        threaded = threads_suit_members(4 * rows.count * fits[0].network.width)
        yield from ordered_map(held_out, range(len(fits)), len(fits), threaded)
        return
    masks = _fold_masks(rows)
    kept = [rows, *(rows.weighted(1.0 * ~mask) for mask in masks)]
    chains = ordered_map(lambda part: _refit_chain(fits, weights, part), kept, len(kept), False)
    for fit, whole, *partial in zip(fits, *list(chains)):
        result = fit.predict(rows.X) - whole.predict(rows.X)
        for mask, without in zip(masks, partial):
            result[mask] += without.predict(rows.X[np.flatnonzero(mask)])
        yield result


def can_hold_out(rows: Rows) -> bool:
    """Whether any weight stays behind when a row is held out."""
    return rows.count > 1000 or (rows.count > 1 and independent_rows(with_held_out_weights(rows)) > 1.5)
