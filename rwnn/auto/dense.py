"""Members with one layer of random dense neurons, drawn along the gradients of an earlier member."""

from dataclasses import replace

import numpy as np

from .._utils import Array
from ..network.layers import Layer
from ..tuning.neighbourhoods import Neighbourhoods, have_leverage, least
from .candidate import Candidate
from .folds import Fold
from .newton import Newton, factored

_REFERENCE_ROWS = 300  # These place the neurons and give the gradients.
_LAMBDA_STEP = 4
_MIN_LAMBDA = 1e-8  # This is a share of the Gram matrix's trace, and float32 resolves no less.


def linear_layer(inputs: int) -> Layer:
    return Layer(np.eye(1 + inputs, dtype=np.float32)[:, 1:], True, "identity")


def random_layer(
    inputs: Array,
    neurons: int,
    activation: str,
    gradients: Array,
    random: np.random.Generator,
) -> Layer:
    """Draw normal weights with the covariance gradients.T @ gradients, or diag(gradients^2) for a vector.

    They are scaled so that the neurons' signals have a set spread, and each neuron bends near some row.
    """
    draws = random.standard_normal((len(gradients), neurons), np.float32)
    weights = gradients[:, None] * draws if gradients.ndim == 1 else gradients.T @ draws
    signals = weights.T @ inputs[:, :_REFERENCE_ROWS]
    spread = 1.0 if activation == "relu" else 0.7
    gain = spread / (np.sqrt(signals.var(axis=1, dtype=float).mean()) or np.inf)
    anchors = signals[np.arange(neurons), random.integers(signals.shape[1], size=neurons)]
    bias = spread / 2 * random.standard_normal(neurons) - gain * anchors
    return Layer(np.vstack([bias, gain * weights], dtype=np.float32), True, activation)


def input_gradients(inputs: Array, layer: Layer, coefficients: Array) -> Array:
    """The gradient of each target by the inputs at some rows, (samples, inputs)."""
    rows = max(10, _REFERENCE_ROWS // len(coefficients))
    nudge = np.eye(len(layer.weights), 1, dtype=np.float32) / 100  # It moves every bias, and so every signal.
    up, down = (
        replace(layer, weights=layer.weights + step).apply(inputs[:, :rows]) for step in (nudge, -nudge)
    )
    slopes = (up - down).T / 0.02
    return np.vstack([(slopes * target[1:]) @ layer.incoming.T for target in coefficients.astype(np.float32)])


def fit_dense(folds: list[Fold], layers: list[Layer], near: Neighbourhoods | None) -> Candidate:
    """Fit each layer on its fold, and lower lambda until the pooled held-out loss rises.

    Rows in tight clusters reward a fit that swings between the clusters, so lambda is raised again as far as
    holding out the neighbourhoods `near` in the first fold asks.
    """

    def start(number: int) -> Newton:
        solver = Newton(folds[number], layers[number].neurons)
        solver.add(layers[number])
        return solver

    def solve(solver: Newton) -> None:
        if path and not solver.fold.is_quadratic:
            solver.reweight()
        solver.solve(lambda_, steps=4)

    solvers = folds[0].each(start, range(len(folds)))
    trace = max(float(solver.gram.diagonal()[1:].sum()) for solver in solvers) + 1e-6
    lambda_, path = trace * 30 / len(folds[0].order), list[Candidate]()
    while lambda_ > _MIN_LAMBDA * trace:
        folds[0].each(solve, solvers)
        candidate = Candidate.of(solvers, layers, lambda_)
        if path and candidate.loss() >= (1 - 1e-4) * path[-1].loss():
            break
        lambda_, path = lambda_ / _LAMBDA_STEP, [*path, candidate]
    return (
        _guarded(path[::-1], near) if near and have_leverage(folds[0].train, layers[0].neurons) else path[-1]
    )


def _guarded(path: list[Candidate], near: Neighbourhoods) -> Candidate:
    """Of fits with rising lambdas, the one that neighbourhood cross-validation chooses on the first fold."""
    solver = path[0].solvers[0]
    fold, features = solver.fold, solver.features[:, near.rows].astype(float)
    offset = fold.offset[:, near.rows]
    roots = np.sqrt(solver.derivatives()[1][near.rows])

    def error(candidate: Candidate) -> float:
        gradient = fold.derivatives(candidate.coefficients[0] @ features + offset, near.rows)[0]
        factor = factored(solver.gram, candidate.lambda_).whitened(features * roots)
        return near.error(factor.T, (gradient / roots).T)

    linear = path[0].coefficients[0] @ features
    working = (linear - linear.mean(axis=1, keepdims=True)) * roots
    working += fold.derivatives(linear + offset, near.rows)[0] / roots
    return path[least(map(error, path), near.error(features[:0].T, working.T))]
