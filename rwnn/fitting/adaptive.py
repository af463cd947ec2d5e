"""The method that needs no settings: a small stack of networks, drawn in three rounds.

Each round looks at the gradients of the stack so far, and draws its hidden weights along the inputs and
directions that matter. Every member chooses its lambda by leave-one-out, and the same held-out
residuals give the stack's weights. Nothing depends on the order of the rows.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from .._utils import Array
from .._utils.memory import require_memory
from .._utils.parallel import ordered_map, stage, threads_suit_members
from ..data import duplicates
from ..data.rows import Rows, dense
from ..network.activations import activate
from ..network.layers import Layer, Network
from ..network.scaling import Scaling, standardizing
from ..random import current
from ..solvers.fit import Fit, Objective
from ..solvers.problem import Problem
from ..solvers.stacking import simplex_weights
from ..validation.search import Search, independent_rows, with_held_out_weights


@dataclass(frozen=True)
class _Kind:
    activation: str
    spread: float  # the standard deviation of a neuron's input
    sees: Literal["one", "two", "all", "directions"]
    bent: bool = True  # whether long tails of the inputs are pulled in
    direct_links: bool = False


_ROUNDS = (
    (
        _Kind("silu", 0.7, "all", bent=False, direct_links=True),
        _Kind("relu", 1, "two"),
        _Kind("gaussian", 0.7, "all"),
        _Kind("softsign", 3, "one"),
    ),
    (_Kind("relu", 1, "two"), _Kind("gaussian", 0.7, "all")),
    (_Kind("silu", 0.7, "directions", bent=False), _Kind("relu", 1, "directions")),
)
_KNEE = 1.5  # in mean absolute deviations from the median
_EVENNESS = 30  # the stack's pull towards equal weights, in rows' worth of squared error
_REFERENCE_ROWS = 300  # rows that place the neurons and give the gradients
_FEWEST_REFERENCE_ROWS = 20
_VALIDATION_ROWS = 5000  # rows whose held-out residuals weigh the members
_STEP = 1e-4


def _neurons(rows: int) -> int:
    """Few rows make many neurons cheap, since the dual is solved; many rows can support them."""
    return int(np.clip(max(min(90_000 / rows, 700), rows / 8), 300, 1000))


def _scalings(rows: Rows) -> dict[bool, Scaling]:
    """Straight and bent. A column of two values is scaled by their gap, so a rare one is not blown up."""
    X = dense(rows.X[: max(_REFERENCE_ROWS, min(_VALIDATION_ROWS, 5_000_000 // rows.inputs))])
    low, high, origin = X.min(axis=0), X.max(axis=0), np.median(X, axis=0)
    is_binary = ((low == X) | (high == X)).all(axis=0)
    knee = np.where(is_binary, 0, _KNEE * np.abs(X - origin).mean(axis=0))
    both = {False: standardizing(rows), True: standardizing(rows, origin, knee)}
    gap = np.where(is_binary, high - low, 0)
    return {bent: replace(scaling, scale=np.maximum(scaling.scale, gap)) for bent, scaling in both.items()}


def _layer(kind: _Kind, neurons: int, reference: Array, gradients: Array | None, seed: int) -> Layer:
    """`reference` are scaled inputs (inputs, rows); `gradients` are the stack's (samples, inputs)."""
    random, inputs = np.random.default_rng(seed), len(reference)
    sizes = np.ones(inputs) if gradients is None else np.linalg.norm(gradients, axis=0)
    sizes = (sizes + (1e-3 * sizes.mean() or 1)) * reference.any(axis=1) + 1e-300
    if kind.sees == "directions" and gradients is not None:
        weights = gradients.T @ random.standard_normal((len(gradients), neurons))
    elif kind.sees in ("one", "two"):
        weights = np.zeros((inputs, neurons))
        for count in (neurons, neurons // 2 * (kind.sees == "two")):
            weights[random.choice(inputs, count, p=sizes / sizes.sum()), np.arange(count)] = (
                random.standard_normal(count)
            )
    else:
        weights = sizes[:, None] / sizes.max() * random.standard_normal((inputs, neurons))
    signals = weights.T @ reference
    variances = (
        signals.var(axis=1) if kind.sees in ("one", "two") else np.full(neurons, signals.var(axis=1).mean())
    )
    factors = kind.spread / np.sqrt(
        np.where(variances > 1e-20 * (signals**2).mean(axis=1), variances, np.inf)
    )
    # Each neuron bends near some row, and so where the data are.
    anchors = factors * signals[np.arange(neurons), random.integers(reference.shape[1], size=neurons)]
    biases = kind.spread / 2 * random.standard_normal(neurons) - anchors
    return Layer(np.asfortranarray(np.vstack([biases, weights * factors])), True, kind.activation)


def _gradients(fit: Fit, reference: Array) -> Array:
    """Of each target by the scaled inputs, at some of the reference: (samples, inputs)."""
    (layer,), network, targets = fit.network.layers, fit.network, fit.coefficients.shape[1]
    signals = reference[:, : max(10, _REFERENCE_ROWS // targets)].T @ layer.incoming + layer.weights[0]
    ends = np.array([signals + _STEP, signals - _STEP])
    with np.errstate(over="ignore"):
        activate(layer.activation, ends)
    slopes = (ends[0] - ends[1]) / (2 * _STEP)
    per_target = []
    for coefficients in fit.coefficients.T:
        direct = coefficients[network.direct_links] if network.combine_input else 0
        per_target.append((slopes * coefficients[network.layer_features[0]]) @ layer.incoming.T + direct)
    return np.vstack(per_target)


def merged(rows: Rows) -> Rows:
    """Each distinct row once, with its total weight, in an order that looks random but is the data's own."""
    first, group = duplicates.distinct(rows.X, rows.y)
    return Rows(rows.X[first], rows.y[first], np.bincount(group, rows.row_weights))


def adaptive(rows: Rows, objective: Objective, expect_more: bool) -> tuple[list[Fit], Array, float]:
    """Fit on `merged` rows. A constant input gets no weight, unless we `expect_more` rows to vary it."""
    neurons, scalings = _neurons(rows.count), _scalings(rows)
    require_memory(f"The default network on {rows.inputs:,} inputs", 15 * rows.inputs * neurons)
    inputs = dense(
        rows.X[np.arange(min(_REFERENCE_ROWS, max(rows.count, _FEWEST_REFERENCE_ROWS))) % rows.count]
    ).T
    reference = {bent: scaling.apply(inputs, np.empty(inputs.shape)) for bent, scaling in scalings.items()}
    if expect_more:
        for scaled in reference.values():
            constant = ~scaled.any(axis=1)
            scaled[constant] = np.random.default_rng(0).standard_normal(scaled[constant].shape)
    validation_rows = with_held_out_weights(rows)[:_VALIDATION_ROWS]
    gradients = None

    def member(plan: tuple[_Kind, int]) -> tuple[Fit, Array, Array]:
        kind, seed = plan
        layer = _layer(kind, neurons, reference[kind.bent], gradients, seed)
        network = Network(
            rows.inputs, (layer,), kind.direct_links and rows.inputs <= 1000, True, scalings[kind.bent]
        )
        problem = Problem.of(network, objective, rows)
        search = Search(problem)
        fit = problem.solve(search.best() if objective.lambda_ is None else objective.lambda_, True)
        errors = (
            validation_rows.y
            - fit.predict(validation_rows.X)
            + search.optimism(validation_rows, fit.objective.lambda_ or 0)
        )
        errors = errors[: validation_rows.count] * np.sqrt(validation_rows.row_weights)[:, None]
        return fit, errors.ravel(), _gradients(fit, reference[kind.bent])

    results: list[tuple[Fit, Array, Array]] = []
    misfits = []
    threaded = threads_suit_members(rows.count * neurons)
    with stage(len(_ROUNDS)) as advance:
        for kinds in _ROUNDS:
            seeds = current().with_replacement(2**31, len(kinds)).tolist()
            results += ordered_map(member, zip(kinds, seeds), len(kinds), threaded)
            errors = np.column_stack([result[1] for result in results])
            least = np.linalg.norm(errors, axis=0).min()
            weights = simplex_weights(errors / (least or 1), _EVENNESS / independent_rows(validation_rows))
            gradients = np.tensordot(weights, [result[2] for result in results], 1)
            gradients = gradients if gradients.any() else None
            misfits.append(float(np.linalg.norm(errors @ weights)))
            advance()
    # Later rounds have seen y, at a cost of about a degree of freedom per input. The first round has not.
    inflation = np.clip(misfits[0] / (misfits[-1] or np.inf), 1, 1 + rows.inputs / rows.count)
    return [result[0] for result in results], weights, float(inflation)
