"""Hidden layers and the forward pass. This is the one place that knows the output layer's column order."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import Array
from .activations import TAKE_NEGATIVES, activate
from .caching import cached_property
from .rows import Cost, dense
from .scaling import Scaling


@dataclass(frozen=True, eq=False)
class Layer:
    weights: Array  # (bias + inputs, neurons), or (bias + inputs, members, neurons); see `bundles`
    bias: bool
    activation: str

    @property
    def neurons(self) -> int:
        return self.weights.shape[-1]

    @property
    def incoming(self) -> Array:
        """The weights without the bias row."""
        return self.weights[int(self.bias) :]


@dataclass(frozen=True, eq=False)
class Network:
    """The map from inputs to the features ``[1, inputs, layers]`` that the output layer sees.

    The constant is always there, whether or not the output layer uses it; the inputs are there with
    `combine_input`; all layers are there with `combine_hidden`, and otherwise the last.
    """

    inputs: int
    layers: tuple[Layer, ...]
    combine_input: bool = False
    combine_hidden: bool = True
    scaling: Scaling | None = None

    @cached_property
    def direct_links(self) -> slice:
        return slice(1, 1 + self.inputs * self.combine_input)

    @cached_property
    def layer_features(self) -> tuple[slice | None, ...]:
        """Where each layer's neurons are among the features; None if the output layer does not see them."""
        places: list[slice | None] = []
        start = self.direct_links.stop
        for depth, layer in enumerate(self.layers, 1):
            place = None
            if self.combine_hidden or depth == len(self.layers):
                place = slice(start, start + layer.neurons)
                start = place.stop
            places.append(place)
        return tuple(places)

    @cached_property
    def width(self) -> int:
        last = self.layer_features[-1] if self.layers else None
        return (last or self.direct_links).stop

    @cached_property
    def cost(self) -> Cost:
        """Of a forward pass."""
        neurons = sum(layer.weights[0].size for layer in self.layers)
        products = sum(layer.weights.size for layer in self.layers)
        return Cost(1 + self.inputs + neurons, 2e-9 * self.inputs + 6e-9 * neurons + 5e-11 * products)

    @property
    def form(self) -> tuple[Any, ...]:
        """All but the values of the weights."""
        layers = [(layer.weights.shape, layer.bias, layer.activation) for layer in self.layers]
        return layers, self.combine_input, self.combine_hidden, self.scaling

    def up_to(self, depth: int, combine_input: bool = False) -> Network:
        """The first `depth` layers, showing the last; and the inputs, if asked or if `depth` is 0."""
        return Network(self.inputs, self.layers[:depth], combine_input or not depth, False, self.scaling)

    def features(self, X: Any, extra: int = 0, dtype: Any = np.float64, apart: bool = False) -> Array:
        """The features of a block of rows, laid out features by rows, with `extra` unset features after.

        A bundle's members all see every row; or, if `apart`, each sees its own equal run of them.
        """
        members = self.layers[0].weights.shape[1:-1] if self.layers else ()
        shape = (*members, X.shape[0] // members[0] if apart else X.shape[0])
        out = np.empty((self.width + extra, *shape), dtype)
        in_place = self.combine_input and not members
        signal = out[: 1 + self.inputs] if in_place else np.empty((1 + self.inputs, X.shape[0]), dtype)
        out[0] = signal[0] = 1
        with np.errstate(all="ignore"):
            if self.scaling is None:
                signal[1:] = dense(X).T
            else:
                self.scaling.apply(dense(X).T, signal[1:])
            if members:
                signal = signal.reshape(len(signal), members[0] if apart else 1, shape[-1])
                out[self.direct_links] = signal[self.direct_links]
            for layer, place in zip(self.layers, self.layer_features):
                size = 1 + layer.neurons
                hidden = out[place.stop - size : place.stop] if place else np.empty((size, *shape), dtype)
                # One memory order, so that the rounding is the same however the weights were made.
                weights = np.ascontiguousarray(layer.weights.T, dtype)
                # With few rows, the weights are more to negate than the sums.
                negated = layer.activation in TAKE_NEGATIVES and shape[-1] > 2 * len(signal)
                # The row before a signal is borrowed for ones, which saves a pass to add the bias.
                borrowed, signal[0] = signal[0].copy(), 1
                _multiply(-weights if negated else weights, signal[int(not layer.bias) :], hidden[1:])
                signal[0] = borrowed
                activate(layer.activation, hidden[1:], negated)
                signal = hidden
        return out

    def signals(self, X: Any) -> Iterator[Array]:
        """The scaled inputs of a block, then each layer's output."""
        everything = replace(self, combine_input=True, combine_hidden=True)
        features = everything.features(X)
        return (features[place] for place in (everything.direct_links, *everything.layer_features))

    def predict(self, X: Any, coefficients: Array) -> Array:
        return outputs(self.features(X), coefficients)


def _multiply(weights: Array, signal: Array, out: Array) -> None:
    if signal.ndim == 2:
        np.matmul(weights, signal, out=out)
    elif signal.shape[1] == 1:  # members that share their input share one product
        weights = weights.reshape(-1, len(signal))
        np.matmul(weights, signal[:, 0], out=out.reshape(len(weights), out.shape[-1]))
    else:
        np.matmul(weights.swapaxes(0, 1), signal.swapaxes(0, 1), out=out.swapaxes(0, 1))


def outputs(features: Array, coefficients: Array) -> Array:
    """From a coefficient per feature and target, (rows, targets); of a bundle, (members, rows, targets)."""
    return (np.ascontiguousarray(coefficients.T).swapaxes(0, -2) @ features.swapaxes(0, -2)).mT
