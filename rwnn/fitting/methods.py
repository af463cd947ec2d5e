"""The ways of fitting one network or many, on rows that are already arrays."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..core import Array, checks
from ..core.boosting import chain
from ..core.bundles import bundled, runs, side_by_side
from ..core.network import Network, outputs
from ..core.prepared import Prepared, Task, independent_fits, prepared
from ..core.problem import Fit, Objective, Problem, output_regression
from ..core.regression import fold_passes, shared_pass
from ..core.rows import Cost, Rows, RowSet
from ..core.solvers import simplex_weights
from ..core.stream import current
from ..core.summaries import Factor
from ..core.tuning import solve
from .members import each_member
from .recipe import Recipe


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


def single(recipe: Recipe, rows: RowSet) -> Fitted:
    recipe = recipe.for_rows(rows)
    network = recipe.network(recipe.draw(rows.inputs), rows)
    if not recipe.control.include_estimate:
        return Fitted([Member(network, recipe.objective, None)], np.ones(1), None)
    return Fitted([solved(Problem.of(network, recipe.objective, rows))], np.ones(1), None)


def _averaged(recipe: Recipe, rows: RowSet, B: int, method: str) -> Fitted:
    recipe = recipe.for_rows(rows, B)

    def fitted(tasks: list[Task]) -> list[Member]:
        if not recipe.control.include_estimate:
            return [Member(task.network, task.objective, None) for task in tasks]
        return [Member(fit.network, fit.objective, fit) for fit in independent_fits(tasks, rows)]

    members = [one._replace(bootstrap=state) for one, state in each_member(recipe, rows, B, method, fitted)]
    return Fitted(members, np.full(B, 1 / B), method)


def _boost(recipe: Recipe, rows: RowSet, B: int, epsilon: float) -> Fitted:
    recipe.require_estimates("boosting")
    recipe = recipe.for_rows(rows, B)
    states = []

    def members() -> Generator[Prepared]:
        for ready, state in each_member(recipe, rows, B, "boosting", partial(prepared, rows=rows)):
            states.append(state)
            yield ready

    with closing(members()) as upcoming:  # so that an error cancels the batches that are waiting
        fits = chain(rows, [epsilon] * B, upcoming, recipe.objective.free_constant)
    fitted = [Member(fit.network, fit.objective, fit, state) for fit, state in zip(fits, states)]
    return Fitted(fitted, np.full(B, epsilon), "boosting")


def _optimised_stack(recipe: Recipe, rows: RowSet, B: int, folds: int) -> Fitted:
    recipe.require_estimates("an optimised stack")
    recipe = recipe.for_rows(rows, B)
    checks.whole("folds", folds, 2, rows.count)
    width = 1 + rows.inputs + sum(recipe.n_hidden) + rows.targets
    checks.require_memory(
        f"folds={folds:,} with B={B:,}", folds * width * (4 * width + B * rows.targets) + 4 * B * B
    )
    folded = rows.folded(current(), folds)

    def member(ready: Prepared) -> tuple[Member, Array]:
        network, own = ready.stand_in(folded)
        regression = output_regression(network, recipe.objective, folded)
        *parts, whole = fold_passes(regression, own, folds)
        problem = Problem(regression, recipe.objective, own, whole)
        fit = replace(solve(problem), network=ready.task.network)
        refits = problem.refits(parts, rows.count - rows.count // folds, fit.objective.lambda_ or 0)
        return Member(fit.network, fit.objective, fit), refits.swapaxes(0, 1).reshape(regression.width, -1)

    batches = each_member(
        recipe, folded, B, "stacking", lambda tasks: map(member, prepared(tasks, folded, False))
    )
    members, refits = zip(*(result for result, _ in batches))
    networks = [fitted.network for fitted in members]
    bundles = [(run, bundled(networks[run]), side_by_side(refits[run])) for run in runs(networks)]

    def held_out_errors(block: Rows) -> Factor:
        errors = np.empty((B, block.targets, block.count))
        present = [
            (slice(fold * block.targets, (fold + 1) * block.targets), part)
            for fold, part in enumerate(block.fold_slices(folds))
            if part.stop > part.start
        ]
        for run, network, coefficients in bundles:
            features = network.features(block.X)
            for own, part in present:
                errors[run, :, part] = outputs(features[..., part], coefficients[..., own]).mT
        errors -= block.y.T
        errors *= np.sqrt(block.row_weights)
        return Factor.of(errors.reshape(B, -1))

    values, seconds = bundles[0][1].cost.values + B * rows.targets, B * networks[0].cost.seconds
    errors = folded.total(held_out_errors, Cost(values, seconds, 1000, B * B))
    return Fitted(list(members), simplex_weights(errors.matrix), "stacking")


def ensemble_deep(recipe: Recipe, rows: RowSet) -> Fitted:
    if (recipe.control.given or {}).get("combine_hidden"):
        checks.warn("combine_hidden=True is ignored: each member of an ensemble deep network sees one layer.")
    recipe = recipe.for_rows(rows, layer_by_layer=True)
    deep = replace(recipe.network(recipe.draw(rows.inputs), rows), combine_hidden=True)
    depths = range(len(deep.layers))
    networks = [deep.up_to(depth + 1, deep.combine_input) for depth in depths]
    weights = np.full(len(networks), 1 / len(networks))
    if not recipe.control.include_estimate:
        return Fitted([Member(network, recipe.objective, None) for network in networks], weights, "ed")

    def members_columns(Z: Array, block: Rows) -> Iterator[Array]:
        shared, targets = Z[: deep.direct_links.stop], Z[deep.width :]
        return (np.concatenate([shared, Z[place], targets]) for place in deep.layer_features)

    summaries = shared_pass(output_regression(deep, recipe.objective, rows), rows, members_columns)

    def member(depth: int) -> Member:
        regression = output_regression(networks[depth], recipe.objective, rows)
        return solved(Problem(regression, recipe.objective, rows, lambda kind: summaries(kind)[depth]))

    return Fitted(list(map(member, depths)), weights, "ed")


def ensemble(name: str, B: Any, epsilon: Any = None, optimise: Any = False, folds: Any = None) -> Method:
    """The method of a bagged, boosted or stacked ensemble, with its arguments checked."""
    B = checks.whole("B", 100 if B is None else B)
    if name == "bagging":
        return partial(_averaged, B=B, method=name)
    if name == "boosting":
        if not (epsilon is None or (checks.is_number(epsilon) and 0 < epsilon <= 1)):
            raise checks.refusal("epsilon", epsilon, "a number above 0 and at most 1")
        return partial(_boost, B=B, epsilon=float(epsilon or 0.1))
    folds = checks.whole("folds", 10 if folds is None else folds, 2)
    return (
        partial(_optimised_stack, B=B, folds=folds)
        if checks.flag("optimise", optimise)
        else partial(_averaged, B=B, method=name)
    )
