"""Neurons that are products of ramps, which `auto_rwnn` selects."""

from dataclasses import dataclass

import numpy as np

from .._utils import Array
from ..data.hashing import hashes

RAMPS = "ramps"  # The activation that a model records for such a layer.
_STRIP_ROWS = 512  # The ramps of this many rows stay in the cache.


@dataclass(frozen=True)
class RampLayer:
    """Each neuron is a product of ramps clip((x - start) / (end - start), 0, 1) on single inputs x.

    A ramp falls if its end is below its start. A product of ramps is a soft AND of thresholds.
    """

    inputs: Array  # (ramps,)
    starts: Array  # (ramps,)
    ends: Array  # (ramps,)
    products: Array  # (neurons, depth): each neuron's ramps, padded with -1

    @property
    def neurons(self) -> int:
        return len(self.products)

    def ramps(self, inputs: Array) -> Array:
        """From (inputs, rows) to (ramps, rows)."""
        values = inputs[self.inputs]
        values -= self.starts[:, None]
        values *= 1 / (self.ends - self.starts)[:, None]
        return values.clip(0, 1, out=values)

    def apply(self, inputs: Array, out: Array | None = None) -> Array:
        """From (inputs, rows) to (neurons, rows), which are written into `out` if that is given."""
        # With the deepest neurons first, each further factor multiplies a leading slice.
        order = np.argsort((self.products < 0).sum(axis=1), kind="stable")
        factors = [column[column >= 0] for column in self.products[order].T]
        if out is None:
            out = np.empty((len(order), inputs.shape[1]), inputs.dtype)
        for start in range(0, inputs.shape[1], _STRIP_ROWS):
            ramps = self.ramps(inputs[:, start : start + _STRIP_ROWS])
            values = np.ones((len(order), ramps.shape[1]), inputs.dtype)
            for factor in factors:
                values[: len(factor)] *= ramps[factor]
            out[order, start : start + _STRIP_ROWS] = values
        return out

    def as_matrix(self) -> Array:
        """The layer as weights, (3 depth, neurons): each ramp's input, start and end, or -1, 0, 1."""
        table = np.vstack([np.column_stack([self.inputs, self.starts, self.ends]), [-1, 0, 1]])
        return table[self.products].reshape(len(self.products), -1).T

    @staticmethod
    def of_matrix(weights: Array) -> RampLayer:
        listed = weights.T.reshape(-1, 3)
        _, first, numbers = np.unique(hashes(listed), return_index=True, return_inverse=True)
        table = listed[first]
        products = np.where(table[numbers, 0] < 0, -1, numbers).reshape(weights.shape[1], -1)
        starts, ends = table[:, 1:].T.astype(np.float32)
        return RampLayer(table[:, 0].astype(np.intp), starts, ends, products)


def bilinear(weights: Array, neurons: Array, ramps: Array) -> Array:
    """Each row's ``ramps' weights neurons``, (targets, rows), for `weights` of (targets, ramps, neurons)."""
    combined = (weights.reshape(-1, len(neurons)) @ neurons).reshape(len(weights), *ramps.shape)
    return np.einsum("tkr,kr->tr", combined, ramps)


@dataclass(frozen=True, eq=False)
class Products:
    """The weighted sum of all products of some ramps with a constant and a run of neurons. None is formed."""

    first: int  # The position of the run's first neuron in its layer.
    ramps: Array  # (3, ramps): each one's input, start and end
    weights: Array  # (targets, ramps, 1 + neurons)

    def apply(self, inputs: Array, neurons: Array) -> Array:
        """From (inputs, rows) and the whole layer's (neurons, rows) to (targets, rows)."""
        weights, (starts, ends) = (
            self.weights.astype(np.float32, copy=False),
            self.ramps[1:].astype(np.float32),
        )
        ramps = RampLayer(self.ramps[0].astype(np.intp), starts, ends, self.ramps[:0]).ramps(inputs)
        run = np.empty((weights.shape[2], inputs.shape[1]), np.float32)
        run[0], run[1:] = 1, neurons[self.first : self.first + len(run) - 1]
        return bilinear(weights, run, ramps)
