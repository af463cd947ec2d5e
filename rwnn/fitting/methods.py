"""The ways of fitting one network or many, on rows that are already arrays.

The calling thread draws in R's order; other threads only compute.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..core import Array, checks
from ..core.boosting import chain
from ..core.draws import Draw
from ..core.network import Network
from ..core.problem import Fit, Objective, Problem, output_regression
from ..core.regression import fold_passes, shared_pass
from ..core.rows import Cost, Rows, RowSet
from ..core.solvers import simplex_weights
from ..core.stream import current
from ..core.summaries import Factor
from ..core.threads import ordered_map, threads_suit_members
from ..core.tuning import solve
from .recipe import Recipe

Plan = TypeVar("Plan")
Result = TypeVar("Result")


class Member(NamedTuple):
    network: Network
    objective: Objective
    fit: Fit | None  # None with include_estimate=False
    bootstrap: Array | None = None
    summary: Any = None  # of the rows; only where members are few, as it is the square of the network's width


@dataclass(frozen=True, eq=False)
class Fitted:
    members: list[Member]
    weights: Array
    method: str | None
    widening: float = 1.0  # as in ERWNN


Method = Callable[[Recipe, RowSet], Fitted]


def solved(problem: Problem) -> Member:
    fit = solve(problem)
    return Member(fit.network, fit.objective, fit, summary=problem.summary)


def _member(recipe: Recipe, drawn: Draw, rows: RowSet) -> Member:
    network = recipe.network(drawn, rows)
    if not recipe.control.include_estimate:
        return Member(network, recipe.objective, None)
    return solved(Problem.of(network, recipe.objective, rows))


def _each(
    recipe: Recipe, rows: RowSet, function: Callable[[Plan], Result], plans: Iterable[Plan], B: int
) -> list[Result]:
    threaded = isinstance(rows, Rows) and threads_suit_members(recipe.seconds_per_row * rows.count)
    return list(ordered_map(function, plans, B, threaded))


def single(recipe: Recipe, rows: RowSet) -> Fitted:
    recipe = recipe.for_rows(rows)
    return Fitted([_member(recipe, recipe.draw(rows.inputs), rows)], np.ones(1), None)


def _resampled(rows: RowSet) -> tuple[Array, RowSet]:
    """A bootstrap sample, after the state of the stream that replays it."""
    stream = current()
    with stream.lock:
        return stream.state, rows.bootstrap(stream)


def _bag(recipe: Recipe, rows: RowSet, B: int) -> Fitted:
    recipe = recipe.for_rows(rows, B)

    def plan() -> tuple[Array, RowSet, Draw]:
        return *_resampled(rows), recipe.draw(rows.inputs, r_takes_a_third=True)

    def member(planned: tuple[Array, RowSet, Draw]) -> Member:
        state, resample, drawn = planned
        return _member(recipe, drawn, resample)._replace(bootstrap=state, summary=None)

    return Fitted(_each(recipe, rows, member, (plan() for _ in range(B)), B), np.full(B, 1 / B), "bagging")


def _boost(recipe: Recipe, rows: RowSet, B: int, epsilon: float) -> Fitted:
    recipe.require_estimates("boosting")
    recipe = recipe.for_rows(rows, B)
    states = []

    def fit_member(member: int, residuals: RowSet) -> Fit:
        state, resample = _resampled(residuals)
        states.append(state)
        return solve(
            Problem.of(recipe.network(recipe.draw(rows.inputs), resample), recipe.objective, resample)
        )

    fits = chain(rows, [epsilon] * B, fit_member, recipe.objective.free_constant)
    members = [Member(fit.network, fit.objective, fit, state) for fit, state in zip(fits, states)]
    return Fitted(members, np.full(B, epsilon), "boosting")


def _stack(recipe: Recipe, rows: RowSet, B: int) -> Fitted:
    recipe = recipe.for_rows(rows, B)
    draws = (recipe.draw(rows.inputs, r_takes_a_third=True) for _ in range(B))
    members = _each(recipe, rows, lambda drawn: _member(recipe, drawn, rows)._replace(summary=None), draws, B)
    return Fitted(members, np.full(B, 1 / B), "stacking")


def _optimised_stack(recipe: Recipe, rows: RowSet, B: int, folds: int) -> Fitted:
    recipe.require_estimates("an optimised stack")
    recipe = recipe.for_rows(rows, B)
    checks.whole("folds", folds, 2, rows.count)
    width = 1 + rows.inputs + sum(recipe.n_hidden) + rows.targets
    checks.require_memory(
        f"folds={folds:,} with B={B:,}", folds * width * (4 * width + B * rows.targets) + 4 * B * B
    )
    folded = rows.folded(current(), folds)

    def member(drawn: Draw) -> tuple[Member, Array]:
        regression = output_regression(recipe.network(drawn, folded), recipe.objective, folded)
        *parts, whole = fold_passes(regression, folded, folds)
        problem = Problem(regression, recipe.objective, folded, whole)
        fit = solve(problem)
        refits = problem.refits(parts, rows.count - rows.count // folds, fit.objective.lambda_ or 0)
        return Member(fit.network, fit.objective, fit), refits

    draws = (recipe.draw(rows.inputs, r_takes_a_third=True) for _ in range(B))
    results = _each(recipe, rows, member, draws, B)

    def held_out_errors(block: Rows) -> Factor:
        errors = np.empty((B, block.targets, block.count))
        present = [
            (fold, part) for fold, part in enumerate(block.fold_slices(folds)) if part.stop > part.start
        ]
        for own, (fitted, refits) in zip(errors, results):
            features = fitted.network.features(block.X)
            for fold, part in present:
                own[:, part] = refits[fold].T @ features[:, part]
        errors -= block.y.T
        errors *= np.sqrt(block.row_weights)
        return Factor.of(errors.reshape(B, -1))

    forward = results[0][0].network.cost
    errors = folded.total(
        held_out_errors, Cost(forward.values + B * rows.targets, B * forward.seconds, 1000, B * B)
    )
    return Fitted([fitted for fitted, _ in results], simplex_weights(errors.matrix), "stacking")


def ensemble_deep(recipe: Recipe, rows: RowSet) -> Fitted:
    if (recipe.control.given or {}).get("combine_hidden"):
        checks.warn("combine_hidden=True is ignored: each member of an ensemble deep network sees one layer.")
    recipe = replace(recipe, control=replace(recipe.control, combine_hidden=False))
    recipe = recipe.for_rows(rows, every_layer=True)
    deep = replace(recipe.network(recipe.draw(rows.inputs), rows), combine_hidden=True)
    depths = range(len(deep.layers))
    networks = [replace(deep, layers=deep.layers[: depth + 1], combine_hidden=False) for depth in depths]
    weights = np.full(len(networks), 1 / len(networks))
    if not recipe.control.include_estimate:
        return Fitted([Member(network, recipe.objective, None) for network in networks], weights, "ed")
    columns = np.arange(deep.width + rows.targets)
    shared, targets = columns[: deep.direct_links.stop], columns[deep.width :]
    picks = [np.concatenate([shared, columns[place], targets]) for place in deep.layer_features]
    summaries = shared_pass(
        output_regression(deep, recipe.objective, rows), rows, lambda Z, _: (Z[p] for p in picks)
    )

    def member(depth: int) -> Member:
        regression = output_regression(networks[depth], recipe.objective, rows)
        return solved(Problem(regression, recipe.objective, rows, lambda kind: summaries(kind)[depth]))

    return Fitted(list(map(member, depths)), weights, "ed")


def ensemble(name: str, B: Any, epsilon: Any = None, optimise: Any = False, folds: Any = None) -> Method:
    """The method of a bagged, boosted or stacked ensemble, with its arguments checked."""
    B = checks.whole("B", 100 if B is None else B)
    if name == "bagging":
        return partial(_bag, B=B)
    if name == "boosting":
        if not (epsilon is None or (checks.is_number(epsilon) and 0 < epsilon <= 1)):
            raise checks.refusal("epsilon", epsilon, "a number above 0 and at most 1")
        return partial(_boost, B=B, epsilon=float(epsilon or 0.1))
    folds = checks.whole("folds", 10 if folds is None else folds, 2)
    return (
        partial(_optimised_stack, B=B, folds=folds)
        if checks.flag("optimise", optimise)
        else partial(_stack, B=B)
    )
