"""Neurons that are products of ramps, which `auto_rwnn` selects."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._utils import Array
from ..data.hashing import hashes

RAMPS = "ramps"  # The activation that a model records for such a layer.
_STRIP_ROWS = 256  # The ramps of this many rows stay in the cache.


@dataclass(frozen=True)
class RampLayer:
    """Each neuron is a product of ramps clip((x - start) / (end - start), 0, 1) on single inputs x.

    A ramp falls if its end is below its start. A product of ramps is a soft AND of thresholds.
    """

    inputs: Array  # (ramps,)
    starts: Array  # (ramps,)
    ends: Array  # (ramps,)
    products: Array  # (neurons, depth): each neuron's ramps, padded with -1

    def ramps(self, inputs: Array) -> Array:
        """From (inputs, rows) to (ramps, rows)."""
        values = inputs[self.inputs]
        values -= self.starts[:, None]
        values /= (self.ends - self.starts)[:, None]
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
