"""Predictions of weighted networks on a design matrix, block by block."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from .._utils import Array
from .._utils.blocks import fill_blocks
from .._utils.parallel import working
from ..network.fallback import Fallback
from ..solvers.families import family_of, with_offset
from ..solvers.fit import Fit
from .labels import answer_codes, majority

_NEGLIGIBLE_WEIGHT = 1e-8
# BLAS starts no threads for this few values, so a prediction of a row or two need not limit it.
_FEW_VALUES = 2000


def on_threads(values: int) -> AbstractContextManager[None]:
    """The setting for a prediction that computes this many values."""
    return nullcontext() if values < _FEW_VALUES else working("predict")


def _as_one_network(fits: Sequence[Fit]) -> Fit | None:
    """One network whose targets are all the members' outputs, if member k is the last one's first k layers.

    That holds for `ed_rwnn` until it is pruned, and saves computing the early layers again and again.
    """
    deepest = fits[-1].network
    for depth, fit in enumerate(fits, 1):
        network = fit.network
        is_prefix = len(network.layers) == depth and all(
            own.activation == other.activation and np.array_equal(own.weights, other.weights)
            for own, other in zip(network.layers, deepest.layers)
        )
        if network.combine_hidden or network.combine_input != deepest.combine_input or not is_prefix:
            return None
    network, shared = replace(deepest, combine_hidden=True), deepest.direct_links.stop
    coefficients = np.zeros((network.width, len(fits), fits[0].targets))
    for member, (fit, place) in enumerate(zip(fits, network.layer_features)):
        coefficients[:shared, member], coefficients[place, member] = np.split(fit.coefficients, [shared])
    return replace(fits[-1], network=network, coefficients=coefficients.reshape(network.width, -1))


def _fill(
    out: Array,
    fits: Sequence[Fit],
    X: Any,
    combine: Callable[[Iterator[Array], slice], Array],
    all_at_once: bool = True,
) -> Array:
    """Fill `out` with `combine` of each block's outputs, which come as (rows, targets) for each member.

    `all_at_once` says that `combine` holds every member's outputs together.
    """
    merged, fallback = _as_one_network(fits), fits[0].fallback
    scaled_networks = [fit.network for fit in fits if fit.network.scaling and len(fits) > 1]
    scalings = {id(network.scaling): network.up_to(0) for network in scaled_networks}
    unscaled = (
        [replace(fit, network=replace(fit.network, scaling=None)) for fit in fits] if scalings else fits
    )

    def outputs(X: Any) -> Iterator[Array]:
        if merged:
            return iter(np.split(merged.predict_block(X), len(fits), axis=1))
        # Members share their scalings, so each is applied once.
        scaled = {key: network.features(X)[1:].T for key, network in scalings.items()}
        return (own.predict_block(scaled.get(id(fit.network.scaling), X)) for fit, own in zip(fits, unscaled))

    def with_fallback(fallback: Fallback, X: Any) -> Iterator[Array]:
        new = fallback.new_rows(X)
        stand_in = fallback.outputs(X[new])
        for output in outputs(X):
            output[new] = stand_in
            yield output

    def of_block(block: slice) -> Array:
        each = outputs(X[block]) if fallback is None else with_fallback(fallback, X[block])
        limits = fits[0].limits
        return combine(each if limits is None else (output.clip(*limits) for output in each), block)

    width = (
        max(fit.network.values_per_row for fit in fits) + (len(fits) if all_at_once else 1) * fits[0].targets
    )
    with on_threads(len(out) * width):
        return fill_blocks(out, of_block, width)


def weighted_sum(fits: Sequence[Fit], weights: Array, X: Any) -> Array:
    """The members' outputs times their weights, added up: (rows, targets)."""
    kept = np.flatnonzero(weights).tolist() or [0]

    def combine(outputs: Iterator[Array], block: slice) -> Any:
        return sum(weights[member] * output for member, output in zip(kept, outputs))

    return _fill(
        np.empty((X.shape[0], fits[0].targets)),
        [fits[member] for member in kept],
        X,
        combine,
        all_at_once=False,
    )


def standard_deviation(fits: Sequence[Fit], weights: Array, X: Any, offset: Array | None) -> Array:
    """The weighted standard deviation of the members' predictions, (rows, targets).

    The divisor is ``(K - 1) / K`` times the total weight, where K counts the members that have weight.
    """
    count = np.count_nonzero(weights > _NEGLIGIBLE_WEIGHT)
    if count < 2:
        return np.full((X.shape[0], fits[0].targets), np.nan)

    def combine(outputs: Iterator[Array], block: slice) -> Array:
        linear = with_offset(np.array(list(outputs)), None if offset is None else offset[block])
        members = family_of(fits[0].objective.family).mean(linear)
        members -= np.tensordot(weights, members, 1)
        members *= members
        return np.sqrt(np.tensordot(weights, members, 1) / ((count - 1) / count * weights.sum()))

    # A fallback would stand in for every member, and so show no spread where the least is known.
    return _fill(
        np.empty((X.shape[0], fits[0].targets)),
        [replace(fit, fallback=None) for fit in fits] if fits[0].fallback else fits,
        X,
        combine,
    )


def each_member(fits: Sequence[Fit], X: Any) -> Array:
    """Every member's outputs, (members, rows, targets)."""
    out = np.empty((len(fits), X.shape[0], fits[0].targets))
    _fill(out.swapaxes(0, 1), fits, X, lambda outputs, _: np.stack(list(outputs), axis=1))
    return out


def votes(fits: Sequence[Fit], X: Any, t: float | None, b: float | None) -> Array:
    """The code of each row's commonest answer among the members, (rows,)."""

    def combine(outputs: Iterator[Array], block: slice) -> Array:
        return majority(answer_codes(np.array(list(outputs)), t, b), fits[0].targets)

    return _fill(np.empty(X.shape[0], np.intp), fits, X, combine)
