"""Random and quasi-random hidden weights, drawn in R's order."""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._utils import Array
from ..data.rows import Rows, RowSet
from ..random import current
from .layers import Network
from .scaling import OVERFLOW

QUASI_RANDOM = ("halton", "sobol", "torus")
_SOBOL_DIMENSIONS = 21201


class Distribution(NamedTuple):
    """Where weights come from: a function of their number, or a named scheme on [low, high]."""

    source: str | Callable[[int], Array]
    low: float = -1.0
    high: float = 1.0


class RandomWeights(NamedTuple):
    """All that one network takes from the random stream, so that the rest can run in any thread."""

    matrices: list[Array]
    unused_inputs: Array


def _primes(count: int) -> Array:
    """The first `count` primes, by a sieve up to Rosser's bound."""
    limit = 15 + int(count * (math.log(count + 1) + math.log(math.log(count + 2))))
    is_prime = np.ones(limit, bool)
    for factor in range(2, math.isqrt(limit) + 1):
        is_prime[factor * factor :: factor] = False
    return np.flatnonzero(is_prime)[2 : 2 + count]


def _points(scheme: str, first: int, count: int, dimensions: int) -> Array:
    """`count` points of a quasi-random sequence in the unit cube, (count, dimensions), from point `first`."""
    if scheme == "torus":
        return np.outer(np.arange(first, first + count), np.sqrt(_primes(dimensions))) % 1
    from scipy.stats import qmc

    if scheme == "sobol" and dimensions > _SOBOL_DIMENSIONS:
        raise ValueError(
            f"rng='sobol' has at most {_SOBOL_DIMENSIONS} dimensions; a layer needs {dimensions}."
        )
    sequence = (qmc.Halton if scheme == "halton" else qmc.Sobol)(dimensions, scramble=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The balance properties")  # Any number of neurons is fine.
        return sequence.random(first + count)[first:]


def draw(
    distribution: Distribution,
    inputs: int,
    n_hidden: Sequence[int],
    biases: Sequence[bool],
    n_features: int,
    r_compat: bool,
    feed_input: bool,
) -> RandomWeights:
    """Draw each layer's matrix, (bias + inputs, neurons), and the inputs that the first layer ignores.

    A quasi-random point is a neuron, and points 0 and 1 are skipped because they are degenerate. With
    `r_compat`, a point is a row of the matrix and none is skipped.
    """
    source, low, high = distribution.source, distribution.low, distribution.high
    matrices: list[Array] = []
    unused = np.empty(0, np.intp)
    point = 0 if r_compat else 2
    belows = [inputs, *(size + inputs * feed_input for size in n_hidden)]
    shapes = [(below + bias, neurons) for below, neurons, bias in zip(belows, n_hidden, biases)]
    for rows, neurons in shapes:
        if callable(source):
            matrix = source(rows * neurons).reshape(neurons, rows).T
        elif source == "orthogonal":
            matrix = current().uniform(rows * neurons).reshape(rows, neurons)
        elif r_compat:
            matrix = low + (high - low) * _points(source, point, rows, neurons)
            point += rows
        else:
            matrix = low + (high - low) * _points(source, point, neurons, rows).T
            point += neurons
        matrices.append(np.asfortranarray(matrix))
        if len(matrices) == 1 and n_features < inputs:
            kept = set(current().without_replacement(inputs, n_features).tolist())
            unused = np.array([k for k in range(inputs) if k not in kept])
    return RandomWeights(matrices, unused)


def orthogonalised(matrix: Array, distribution: Distribution, below: Network, rows: RowSet) -> Array:
    """Orthogonal weights from a uniform draw. A narrowing layer lies in its input's leading directions."""
    incoming, neurons = matrix.shape
    weights = np.linalg.svd(matrix.T, full_matrices=False)[0]
    if incoming > neurons:

        def input_gram(block: Rows) -> Array:
            with np.errstate(all="ignore"):  # Overflow is found in the total.
                signal = below.features(block.X)[-incoming:] * np.sqrt(block.row_weights)
                return signal @ signal.T

        products = rows.total(input_gram, below.values_per_row)
        if not np.isfinite(products).all():
            raise ValueError(OVERFLOW)
        directions = np.linalg.eigh(products)[1][:, : -neurons - 1 : -1]
        # An eigenvector's sign is arbitrary; fixing it keeps the model the same however rows are split.
        directions *= np.sign(directions[np.abs(directions).argmax(axis=0), np.arange(neurons)])
        weights = weights @ directions.T
    return weights.T * ((distribution.high - distribution.low) / 2)
