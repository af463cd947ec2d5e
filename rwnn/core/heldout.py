"""Honest held-out predictions of fitted members on their own training rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from . import Array, twins
from .boosting import refitted_chain
from .calibration import Calibration, calibrate
from .problem import Fit, Problem
from .rows import Rows, fill_blocks
from .solvers import penalty
from .stream import Stream, seed_state
from .threads import ordered_map, threads_suit_members
from .tuning import Tuning, refit

FOLDS = 10


class Origin(NamedTuple):
    """What must be refitted to hold a row out of a member."""

    fit: Fit  # the member itself, or what it was before neurons were chosen by their output weights
    bootstrap: Array | None


def predictions(fit: Fit, rows: Rows) -> Array:
    return fill_blocks(np.empty(rows.y.shape), lambda block: fit.predict(rows.X[block]), fit.network.cost)


def as_drawn(rows: Rows, state: Array | None) -> Rows:
    """All the rows, weighted as the bootstrap drawn from `state` weighted them."""
    return rows if state is None else rows.weighted(rows.bootstrap(Stream(state)))


def _fold_masks(rows: Rows) -> list[Array]:
    """Folds that keep identical rows together, from a stream of their own."""
    group = twins.groups(rows.X, rows.y)
    group = np.arange(rows.count) if group is None else group
    count = int(group.max()) + 1
    fold = (Stream(seed_state(0)).without_replacement(count, count) % FOLDS)[group]
    return [fold == k for k in range(min(FOLDS, count))]


def _optimism(origin: Origin, rows: Rows, known: Problem | None) -> Array:
    """By how much each row's residual grows when the member's output layer is refitted without it.

    A difference, so that it also serves a member that was pruned and not retrained. `known` is the
    member's problem where `rows` are only a sample of what it was fitted on.
    """
    fit, rows = origin.fit, as_drawn(rows, origin.bootstrap)
    if not fit.objective.is_l1:
        lambda_ = fit.objective.lambda_ or 0.0
        problem = known or Problem.of(fit.network, fit.objective, rows.without_weightless())
        return Tuning(problem).optimism(rows.with_leaving(), penalty(lambda_))
    optimism = predictions(refit(fit, rows.without_weightless()), rows)
    for mask in _fold_masks(rows):
        if rows.row_weights[~mask].any():
            optimism[mask] -= predictions(
                refit(fit, rows.weighted(1.0 * ~mask).without_weightless()), rows[np.flatnonzero(mask)]
            )
    return optimism


def _refit_chain(origins: Sequence[Origin], weights: Array, rows: Rows) -> list[Fit]:
    bootstraps = (None if state is None else rows.bootstrap(Stream(state)) for _, state in origins)
    return refitted_chain([origin.fit for origin in origins], weights.tolist(), rows, bootstraps)


def member_predictions(
    fits: Sequence[Fit],
    weights: Array,
    rows: Rows,
    origins: Sequence[Origin],
    boosted: bool,
    problems: Sequence[Problem] | None = None,
) -> Iterator[Array]:
    """Each member's held-out predictions of the rows, in turn."""
    if not boosted:

        def held_out(member: int) -> Array:
            known = problems[member] if problems else None
            return predictions(fits[member], rows) - _optimism(origins[member], rows, known)

        threaded = threads_suit_members(rows.count * 4 * fits[0].network.cost.seconds)
        yield from ordered_map(held_out, range(len(fits)), len(fits), threaded)
        return
    # Earlier members saw every row, so each fold refits the whole chain.
    masks = _fold_masks(rows)
    kept = [rows, *(rows.weighted(1.0 * ~mask) for mask in masks)]
    chains = ordered_map(lambda part: _refit_chain(origins, weights, part), kept, len(kept), False)
    for fit, whole, *partial in zip(fits, *list(chains)):
        result = predictions(fit, rows) - predictions(whole, rows)
        for mask, without in zip(masks, partial):
            result[mask] += predictions(without, rows[np.flatnonzero(mask)])
        yield result


def can_hold_out(rows: Rows) -> bool:
    """Whether any weight stays behind when a row leaves."""
    first = rows[:1000].with_leaving()
    return rows.count > first.count or (rows.count > 1 and first.independent() > 1.5)


def calibration(
    members: Iterable[Array], weights: Array, rows: Rows, classes: bool, widening: float
) -> Calibration:
    """From the held-out predictions of each member."""
    if not can_hold_out(rows):
        raise ValueError("Held-out errors need at least two different training rows.")
    held_out = np.zeros(rows.y.shape)
    for member, weight in zip(members, weights, strict=True):
        held_out += weight * member
    held_out += (widening - 1) * (held_out - rows.y)
    return calibrate(held_out, rows.y, rows.row_weights, rows.with_leaving().independent(), classes)
