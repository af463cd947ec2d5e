"""Small networks of one shape, run as one: alone, each would spend its time between NumPy's calls.

A bundle is a `Network` whose weights, features and coefficients have the members as their second axis.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from . import Array
from .network import Layer, Network

_VALUES_PER_ROW = 600  # of a bundle that will see any number of rows
_MOST_WEIGHTS = 200_000  # a bundle is a copy


def bundle_size(values: int, weights: int, values_per_row: int) -> int:
    """How many networks to bundle, of these values per row and this many weights each."""
    return max(min(values_per_row // values, _MOST_WEIGHTS // weights), 1)


def runs(networks: Sequence[Network], values_per_row: int = _VALUES_PER_ROW) -> list[slice]:
    """Cut the networks into runs that can each be a bundle."""
    found, start = [], 0
    for _, alike in groupby(networks, lambda network: network.form):
        first, *others = alike
        weights = sum(layer.weights.size for layer in first.layers)
        size, stop = bundle_size(first.cost.values, weights, values_per_row), start + 1 + len(others)
        found += [slice(k, min(k + size, stop)) for k in range(start, stop, size)]
        start = stop
    return found


def side_by_side(matrices: Sequence[Array]) -> Array:
    """(rows, members, columns), in the memory order that a network multiplies in."""
    if len(matrices) == 1:
        return matrices[0][:, None]
    rows, columns = matrices[0].shape
    return np.concatenate([matrix.T for matrix in matrices], axis=1).reshape(columns, len(matrices), rows).T


def bundled(networks: Sequence[Network]) -> Network:
    first = networks[0]
    layers = (
        Layer(side_by_side([n.layers[depth].weights for n in networks]), layer.bias, layer.activation)
        for depth, layer in enumerate(first.layers)
    )
    return Network(first.inputs, tuple(layers), first.combine_input, first.combine_hidden, first.scaling)
