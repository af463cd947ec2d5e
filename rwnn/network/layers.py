"""Hidden layers and the forward pass. This is the one place that knows the output layer's column order.

Values are laid out (features, rows), because each neuron's values are then contiguous in memory.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._utils import Array, Matrix
from ..data.rows import dense
from .activations import activated_product
from .preprocessing import Preprocessing
from .ramps import RAMPS, Products, RampLayer
from .scaling import Scaling


@dataclass(frozen=True, eq=False)
class Layer:
    """A hidden layer. `weights` is (bias + inputs, neurons), with any bias in the first row."""

    weights: Array
    bias: bool
    activation: str

    @property
    def neurons(self) -> int:
        return self.weights.shape[1]

    @property
    def incoming(self) -> Array:
        """The weights without the bias row."""
        return self.weights[int(self.bias) :]

    @cached_property
    def _ramps(self) -> RampLayer:
        return RampLayer.of_matrix(self.weights)

    def forward(self, signal: Array, out: Array) -> None:
        """Write ``activation(W' signal)`` into `out`, (neurons, rows).

        `signal` is (1 + inputs, rows) and starts with a row of ones, so one product also adds the bias.
        """
        if self.activation == RAMPS:
            self._ramps.apply(signal[1:].astype(np.float32), out)
            return
        # One memory order makes the rounding the same however the weights were made.
        weights = np.ascontiguousarray(self.weights.T, out.dtype)
        activated_product(self.activation, weights, signal[int(not self.bias) :], out)

    def apply(self, inputs: Array, out: Array | None = None) -> Array:
        """From (inputs, rows) to (neurons, rows), in the inputs' dtype, and in `out` if that is given."""
        out = np.empty((self.neurons, inputs.shape[1]), inputs.dtype) if out is None else out
        with np.errstate(all="ignore"):
            self.forward(np.vstack([np.ones((1, inputs.shape[1]), inputs.dtype), inputs]), out)
        return out


@dataclass(frozen=True, eq=False)
class Network:
    """The map from inputs to the features ``[1, inputs, layers]`` that the output layer sees.

    The constant is always there, whether or not the output layer uses it. The inputs are there with
    `combine_input`. All layers are there with `combine_hidden`, and otherwise only the last. With
    `feed_input`, each later layer sees ``[1, inputs, previous layer]``. The inputs' output weights are
    divided by `link_gain` before they are penalised. Any `products` of the last layer's neurons add up
    to one last feature for each target.
    """

    inputs: int
    layers: tuple[Layer, ...]
    combine_input: bool = False
    combine_hidden: bool = True
    preprocessing: Scaling | Preprocessing | None = None
    feed_input: bool = False
    link_gain: float = 1.0
    products: tuple[Products, ...] = ()

    @cached_property
    def direct_links(self) -> slice:
        """Where the inputs are among the features."""
        return slice(1, 1 + self.inputs * self.combine_input)

    @cached_property
    def layer_features(self) -> list[slice | None]:
        """Where each layer's neurons are among the features; None if the output layer does not see them."""
        places: list[slice | None] = []
        start = self.direct_links.stop
        for depth, layer in enumerate(self.layers, 1):
            place = None
            if self.combine_hidden or depth == len(self.layers):
                place = slice(start, start + layer.neurons)
                start = place.stop
            places.append(place)
        return places

    @cached_property
    def width(self) -> int:
        """The number of features."""
        seen = self.layers if self.combine_hidden else self.layers[-1:]
        sums = len(self.products[0].weights) if self.products else 0
        return self.direct_links.stop + sum(layer.neurons for layer in seen) + sums

    @property
    def gains(self) -> Array:
        """What divides each feature's output weights in the penalty, (width, 1)."""
        gains = np.ones((self.width, 1))
        gains[self.direct_links] = self.link_gain
        return gains

    @cached_property
    def values_per_row(self) -> int:
        """How many values the forward pass computes for one row."""
        return 1 + self.inputs + sum(layer.neurons for layer in self.layers)

    def up_to(self, depth: int, combine_input: bool = False) -> Network:
        """The first `depth` layers, showing the last; and the inputs, if asked or if `depth` is 0."""
        return replace(
            self,
            layers=self.layers[:depth],
            combine_input=combine_input or not depth,
            combine_hidden=False,
            products=(),
        )

    def features(self, X: Matrix, extra: int = 0, dtype: type = np.float64) -> Array:
        """The features (width + extra, rows) of a block X (rows, inputs). The `extra` ones are left unset."""
        rows = X.shape[0]
        out: Array = np.empty((self.width + extra, rows), dtype)
        signal = out[: 1 + self.inputs] if self.combine_input else np.empty((1 + self.inputs, rows), dtype)
        out[0] = signal[0] = 1
        carried = 1 + self.inputs * self.feed_input
        with np.errstate(all="ignore"):
            if self.preprocessing is None:
                signal[1:] = dense(X).T
            elif isinstance(self.preprocessing, Preprocessing):
                signal[1:] = self.preprocessing.apply(X)
            else:
                self.preprocessing.apply(dense(X).T, signal[1:])
            for layer, place in zip(self.layers[:-1], self.layer_features):
                if (
                    place and place.start == carried == self.direct_links.stop
                ):  # The features so far are the next layer's signal.
                    layer.forward(signal, out[place])
                    signal = out[: place.stop]
                    continue
                signal, below = np.empty((carried + layer.neurons, rows), dtype), signal
                signal[:carried] = below[:carried]
                layer.forward(below, signal[carried:])
                if place:
                    out[place] = signal[carried:]
            for layer, place in zip(self.layers[-1:], self.layer_features[-1:]):
                layer.forward(signal, out[place])
            if self.products and place:
                inputs = signal[1:].astype(np.float32)
                out[place.stop : self.width] = sum(own.apply(inputs, out[place]) for own in self.products)
        return out

    def signals(self, X: Matrix) -> Iterator[Array]:
        """The scaled inputs of a block, and then each layer's output."""
        everything = replace(self, combine_input=True, combine_hidden=True)
        features = everything.features(X)
        return (features[place] for place in (everything.direct_links, *everything.layer_features))
