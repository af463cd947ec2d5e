"""Small networks of one shape, run as one: alone, each would spend its time between NumPy's calls.

A bundle is a `Network` or a `Fit` whose arrays have the members as their second axis.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from . import Array
from .network import Layer, Network
from .problem import Fit

_VALUES_PER_ROW = 600  # of a bundle that will see any number of rows
_MOST_WEIGHTS = 200_000  # a bundle is a copy


def runs(networks: Sequence[Network], values_per_row: int = _VALUES_PER_ROW) -> Iterator[slice]:
    """Cut the networks into runs that can each be a bundle."""
    start = 0
    for _, alike in groupby(networks, lambda network: network.form):
        first, *others = alike
        weights = sum(layer.weights.size for layer in first.layers)
        size = max(min(values_per_row // first.cost.values, _MOST_WEIGHTS // weights), 1)
        stop = start + 1 + len(others)
        yield from (slice(k, min(k + size, stop)) for k in range(start, stop, size))
        start = stop


def side_by_side(matrices: Sequence[Array]) -> Array:
    """(rows, members, columns), in the memory order that a network multiplies in."""
    if len(matrices) == 1:
        return matrices[0][:, None]
    return np.asfortranarray(np.array(matrices).swapaxes(0, 1))


def bundled(networks: Sequence[Network]) -> Network:
    first = networks[0]
    layers = (
        Layer(side_by_side([n.layers[depth].weights for n in networks]), layer.bias, layer.activation)
        for depth, layer in enumerate(first.layers)
    )
    return replace(first, layers=tuple(layers))


def bundled_fits(fits: Sequence[Fit]) -> list[Fit]:
    """The same members in the same order, in as few bundles as suit."""
    networks = [fit.network for fit in fits]
    return [
        replace(
            fits[run.start],
            network=bundled(networks[run]),
            coefficients=side_by_side([fit.coefficients for fit in fits[run]]),
        )
        for run in runs(networks)
    ]
