"""Predictions of weighted networks on a design matrix, block by block."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np

from .._utils import Array
from .._utils.blocks import fill_blocks
from .._utils.parallel import working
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


def _member_outputs(fits: Sequence[Fit]) -> Callable[[Any], Iterator[Array]]:
    """A function from a block of rows to each member's outputs, (rows, targets), with no work repeated."""
    if merged := _as_one_network(fits):
        return lambda X: iter(np.split(merged.predict_block(X), len(fits), axis=1))
    scalings = {id(fit.network.scaling): fit.network for fit in fits if fit.network.scaling}
    if not 0 < len(scalings) < len(fits):
        return lambda X: (fit.predict_block(X) for fit in fits)
    unscaled = [replace(fit, network=replace(fit.network, scaling=None)) for fit in fits]

    def outputs(X: Any) -> Iterator[Array]:
        scaled = {key: network.up_to(0).features(X)[1:].T for key, network in scalings.items()}
        return (own.predict_block(scaled.get(id(fit.network.scaling), X)) for fit, own in zip(fits, unscaled))

    return outputs


def _guarded(fit: Fit, X: Any, outputs: Iterator[Array]) -> Iterator[Array]:
    """The members' outputs with a self-tuning model's fallback for new subjects, and within its limits."""
    if fit.fallback is not None:
        new = fit.fallback.new_rows(X)
        stand_in = fit.fallback.outputs(X[new])
    for output in outputs:
        if fit.fallback is not None:
            output[new] = stand_in
        yield output if fit.limits is None else output.clip(*fit.limits)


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
    outputs = _member_outputs(fits)

    def of_block(block: slice) -> Array:
        rows = X[block]
        return combine(_guarded(fits[0], rows, outputs(rows)), block)

    held = (len(fits) if all_at_once else 1) * fits[0].targets
    width = max(fit.network.values_per_row for fit in fits) + held
    with on_threads(len(out) * width):
        return fill_blocks(out, of_block, width)


def weighted_sum(fits: Sequence[Fit], weights: Array, X: Any) -> Array:
    """The members' outputs times their weights, added up: (rows, targets)."""
    kept = np.flatnonzero(weights).tolist() or [0]

    def combine(outputs: Iterator[Array], block: slice) -> Any:
        return reduce(iadd, (weights[member] * output for member, output in zip(kept, outputs)))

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
