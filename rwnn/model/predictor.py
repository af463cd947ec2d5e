"""Predictions of weighted members on a design matrix, block by block."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..core import Array
from ..core.bundles import bundled, runs, side_by_side
from ..core.caching import cached_property
from ..core.problem import Fit
from ..core.rows import Cost, fill_blocks
from ..core.threads import working
from .labels import answer_codes, majority

NEGLIGIBLE_WEIGHT = 1e-8
_INSTANT_SECONDS = 3e-5  # too short for BLAS to start threads, or to be worth setting up ours


def _merged(fits: Sequence[Fit]) -> Fit | None:
    """One network that gives every member's output, if member k is the first k layers of the last."""
    deepest = fits[-1].network
    for depth, fit in enumerate(fits, 1):
        network = fit.network
        if (
            len(network.layers) != depth
            or network.combine_hidden
            or network.combine_input != deepest.combine_input
        ):
            return None
        for own, other in zip(network.layers, deepest.layers):
            if own.activation != other.activation or not np.array_equal(own.weights, other.weights):
                return None
    network, shared = replace(deepest, combine_hidden=True), deepest.direct_links.stop
    coefficients = np.zeros((network.width, len(fits), fits[0].coefficients.shape[1]))
    for member, (fit, place) in enumerate(zip(fits, network.layer_features)):
        coefficients[:shared, member], coefficients[place, member] = np.split(fit.coefficients, [shared])
    return replace(fits[-1], network=network, coefficients=coefficients.reshape(network.width, -1))


class Predictor:
    def __init__(self, fits: Sequence[Fit], weights: Array, share_layers: bool = False) -> None:
        self.fits, self.weights = fits, weights
        self.targets = fits[0].coefficients.shape[1]
        self._is_alone = weights.tolist() == [1]
        self._merged = _merged(fits) if share_layers else None

    @cached_property
    def _runs(self) -> list[slice]:
        return runs([fit.network for fit in self.fits])

    @cached_property
    def _cost(self) -> Cost:
        costs = [fit.network.cost for fit in ([self._merged] if self._merged else self.fits)]
        widest = (
            costs[0].values if self._merged else max(sum(c.values for c in costs[run]) for run in self._runs)
        )
        return Cost(widest + len(self.fits) * self.targets, sum(cost.seconds for cost in costs))

    def _outputs(self, X: Any) -> Iterator[Array]:
        """(members, rows, targets) of one block, for one run of the members after another."""
        if self._merged:
            yield self._merged.predict(X).reshape(X.shape[0], len(self.fits), self.targets).swapaxes(0, 1)
            return
        # Bundles are copies. Kept, they would double the model and miss a change to a member's weights.
        for run in self._runs:
            fits = self.fits[run]
            if len(fits) == 1:
                yield fits[0].predict(X)[None]
            else:
                coefficients = side_by_side([fit.coefficients for fit in fits])
                yield bundled([fit.network for fit in fits]).predict(X, coefficients)

    def _members(self, X: Any) -> Array:
        return np.concatenate(list(self._outputs(X)))

    def _mean(self, X: Any) -> Array:
        if self._is_alone:
            return self.fits[0].predict(X)
        total, first = np.zeros(self.targets * X.shape[0]), 0
        for members in self._outputs(X):
            total += self.weights[first : first + len(members)] @ members.mT.reshape(len(members), len(total))
            first += len(members)
        return total.reshape(self.targets, X.shape[0]).T

    def _std(self, X: Any) -> Array:
        members, count = self._members(X), np.count_nonzero(self.weights > NEGLIGIBLE_WEIGHT)
        if count < 2:
            return np.full(members.shape[1:], np.nan)
        members -= np.tensordot(self.weights, members, 1)
        members *= members
        return np.sqrt(np.tensordot(self.weights, members, 1) / ((count - 1) / count * self.weights.sum()))

    def _fill(self, out: Array, X: Any, function: Callable[[Any], Array]) -> Array:
        if len(out) * self._cost.seconds < _INSTANT_SECONDS:
            out[:] = function(X)
            return out
        with working("predict"):
            return fill_blocks(out, lambda block: function(X[block]), self._cost)

    def mean(self, X: Any) -> Array:
        if not (self._is_alone or self._merged or self.weights.all()) and self.weights.any():
            kept = np.flatnonzero(self.weights).tolist()
            return Predictor([self.fits[k] for k in kept], self.weights[kept]).mean(X)
        return self._fill(np.empty((X.shape[0], self.targets)), X, self._mean)

    def std(self, X: Any) -> Array:
        return self._fill(np.empty((X.shape[0], self.targets)), X, self._std)

    def members(self, X: Any) -> Array:
        out = np.empty((len(self.fits), X.shape[0], self.targets))
        self._fill(out.swapaxes(0, 1), X, lambda block: self._members(block).swapaxes(0, 1))
        return out

    def votes(self, X: Any, t: float | None, b: float | None) -> Array:
        def vote(block: Any) -> Array:
            return majority(answer_codes(self._members(block), t, b), self.targets)

        return self._fill(np.empty(X.shape[0], np.intp), X, vote)
