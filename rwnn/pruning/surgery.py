"""Changes to a network's shape. This is the one place that deletes neurons."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._utils import Array
from ..solvers.fit import Fit

_NOTHING = 1e-8


def matrices(fit: Fit) -> list[Array]:
    """Each hidden layer's weights, and then the output layer's."""
    return [*(layer.weights for layer in fit.network.layers), fit.beta]


def zeroed(fit: Fit, masks: Sequence[Array]) -> Fit:
    """Set the weights to zero where the masks, one for each of `matrices`, are true."""
    *hidden, beta = (np.where(mask, 0.0, matrix) for matrix, mask in zip(matrices(fit), masks))
    layers = tuple(replace(layer, weights=weights) for layer, weights in zip(fit.network.layers, hidden))
    coefficients = np.vstack([fit.coefficients[: int(not fit.objective.bias)], beta])
    return replace(fit, network=replace(fit.network, layers=layers), coefficients=coefficients)


def keeping(fit: Fit, depth: int, keep: Array, scores: Array | None = None) -> Fit:
    """Keep only the `keep` neurons of one layer. If that is none, keep the one of highest score."""
    if not keep.any():
        keep = np.arange(len(keep)) == (0 if scores is None else scores.argmax())
    layers = list(fit.network.layers)
    layers[depth] = replace(layers[depth], weights=layers[depth].weights[:, keep])
    if depth + 1 < len(layers):
        following = layers[depth + 1]
        inputs = np.concatenate([np.ones(len(following.weights) - len(keep), bool), keep])
        layers[depth + 1] = replace(following, weights=following.weights[inputs])
    features = np.ones(len(fit.coefficients), bool)
    if place := fit.network.layer_features[depth]:
        features[place] = keep
    return replace(
        fit, network=replace(fit.network, layers=tuple(layers)), coefficients=fit.coefficients[features]
    )


def without_output_bias(fit: Fit) -> Fit:
    coefficients = fit.coefficients.copy()
    coefficients[0] = 0
    return replace(fit, objective=replace(fit.objective, bias=False), coefficients=coefficients)


def tidied(fit: Fit) -> Fit:
    """Drop the biases that are zero, and every layer from the first that is all zero."""
    layers = []
    for layer in fit.network.layers:
        if layer.bias and np.abs(layer.weights[0]).sum() < _NOTHING:
            layer = replace(layer, weights=layer.incoming, bias=False)
        if not layer.weights.any():
            break
        layers.append(layer)
    if not layers:
        raise ValueError("Pruning has left the first hidden layer all zero, so no network remains.")
    network = replace(fit.network, layers=tuple(layers))
    coefficients = fit.coefficients[: network.width]
    if len(layers) < len(fit.network.layers) and not network.combine_hidden:
        # The new last layer has had no output weights.
        coefficients = np.zeros((network.width, coefficients.shape[1]))
        coefficients[: network.direct_links.stop] = fit.coefficients[: network.direct_links.stop]
    fit = replace(fit, network=network, coefficients=coefficients)
    return (
        without_output_bias(fit) if fit.objective.bias and np.abs(coefficients[0]).sum() < _NOTHING else fit
    )
