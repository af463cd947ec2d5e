"""Members with one layer of random dense neurons, drawn along the gradients of an earlier member."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..._utils import Array
from ...network.layers import Layer
from .growing_ridge import Candidate, Fold, Map, Ridge

_REFERENCE_ROWS = 300  # These place the neurons and give the gradients.
_MAX_LINEAR = 1000
_LAMBDA_STEP = 4
_MAX_SWING = 0.02  # The variance between the rows may be this share of a constant's loss.
_MIN_LAMBDA = 1e-8  # This is a share of the Gram matrix's trace, and float32 resolves no less.


def linear_layer(inputs: Array) -> Layer:
    """The inputs themselves or, if they are very many, an orthonormal basis of the leading rows."""
    weights = np.eye(len(inputs)) if len(inputs) <= _MAX_LINEAR else np.linalg.qr(inputs[:, :_MAX_LINEAR])[0]
    return Layer(np.vstack([np.zeros(weights.shape[1]), weights], dtype=np.float32), True, "identity")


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


def fit_dense(inputs: list[Array], layers: list[Layer], folds: list[Fold], map_: Map) -> Candidate:
    """Fit each layer on its fold, and lower lambda until the pooled held-out loss rises.

    When rows come in tight clusters, as repeated measures do, held-out rows reward a fit that swings wildly
    between the clusters. The loss times the leverage estimates that variance, so lambda also stops falling
    once it is large at points between the rows.
    """

    def start(number: int) -> Ridge:
        ridge = Ridge(folds[number], layers[number].neurons)
        ridge.add(layers[number].apply(inputs[number]))
        return ridge

    def solve(ridge: Ridge) -> None:
        if best is not None and ridge.fold.family.name != "gaussian":
            ridge.reweight()
        ridge.solve(lambda_, steps=4)

    ridges = list(map_(start, range(len(folds))))
    trace = max(float(ridge.gram.diagonal()[1:].sum()) for ridge in ridges) + 1e-6
    first = folds[0]
    constant = first.family.intercept(first.Y, first.weights, first.offset)[:, None] + first.offset
    null_loss = first.family.loss(first.Y, constant) @ first.weights / len(first.order)
    held_out_rows = sum(len(fold.order) - fold.train for fold in folds)
    between = layers[0].apply(_between(inputs[0][:, :_REFERENCE_ROWS]))
    held_out = layers[0].apply(inputs[0][:, min(first.train, len(first.order) - 1) :][:, :_REFERENCE_ROWS])
    lambda_, best = trace * max(30 / len(first.order), min(30 / first.units, 1)), None
    while lambda_ > _MIN_LAMBDA * trace:
        list(map_(solve, ridges))
        candidate = Candidate.of(ridges, layers, lambda_)
        if best is not None:
            loss = candidate.loss()
            if loss >= (1 - 1e-4) * best.loss():
                break
            excess = ridges[0].leverage(between, lambda_) - ridges[0].leverage(held_out, lambda_)
            if excess * loss / held_out_rows > _MAX_SWING * null_loss:
                break
        best, lambda_ = candidate, lambda_ / _LAMBDA_STEP
    assert best is not None
    return best


def _between(inputs: Array) -> Array:
    """The midpoints of pairs of rows. An input with two values has nothing between them, and stays."""
    is_extreme = (inputs == inputs.min(axis=1, keepdims=True)) | (inputs == inputs.max(axis=1, keepdims=True))
    return np.where(is_extreme.all(axis=1, keepdims=True), inputs, (inputs + np.roll(inputs, 1, axis=1)) / 2)
