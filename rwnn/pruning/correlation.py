"""Pruning of neurons that repeat an earlier one."""

import math

import numpy as np

from .._utils import Array
from .._utils.blocks import fill_blocks
from .._utils.memory import require_memory
from .._utils.moments import Moments
from .._utils.parallel import ordered_map
from ..data.rows import Rows
from ..network.layers import Network
from ..solvers.fit import Fit
from .surgery import keeping

_ROUNDING = 1e-12  # With this margin, rho=1 finds exact copies.


def _correlations(moments: Moments) -> Array:
    """The correlation matrix. A constant neuron has NaN, which passes no threshold."""
    spread = np.sqrt(moments.squares.diagonal())
    spread = np.where(moments.varies(spread / math.sqrt(moments.weight)), spread, np.nan)
    return moments.squares / spread / spread[:, None]


def _pearson(network: Network, rows: Rows) -> Array:
    """Pearson's correlations between the last layer's neurons, (neurons, neurons)."""

    def moments(block: Rows) -> Moments:
        return Moments.of(network.features(block.X)[1:], block.weights, products=True)

    return _correlations(rows.total(moments, network.values_per_row))


def _ranks(network: Network, rows: Rows) -> tuple[Array, Array]:
    """Each neuron's mid-ranks over the rows, and the share of its pairs of rows that tie."""
    neurons = network.width - 1
    require_memory("A rank correlation", rows.count * neurons)
    ranks = np.empty((neurons, rows.count))
    fill_blocks(ranks.T, lambda block: network.features(rows.X[block])[1:].T, network.values_per_row)
    weights = rows.row_weights

    def rank(values: Array) -> float:
        _, group, counts = np.unique(values, return_inverse=True, return_counts=True)
        sizes = np.bincount(group, weights)
        values[:] = (np.cumsum(sizes) - sizes / 2)[group]
        return (counts * (counts - 1.0)).sum() / max(1, len(values) * (len(values) - 1))

    threaded = rows.count > 10_000
    return ranks, np.array(list(ordered_map(rank, ranks, neurons, threaded)))


def _spearman(ranks: Array, weights: Array | None) -> Array:
    """Spearman's correlations, (neurons, neurons), from the ranks (neurons, rows)."""
    indexed = Rows(ranks.T, ranks[:1].T, weights)
    return _correlations(
        indexed.total(lambda block: Moments.of(block.X.T, block.weights, products=True), len(ranks))
    )


def _kendall_redundant(network: Network, rows: Rows, threshold: float, absolute: bool) -> Array:
    """Kendall's tau costs a sort per pair, so Spearman's correlation rules out the pairs that it can."""
    from scipy.stats import kendalltau

    if rows.weights is not None:
        if (rows.weights % 1).any():
            raise ValueError("type='kendall' needs whole-number sample weights; use 'spearman'.")
        require_memory("type='kendall' with these sample weights", rows.weights.sum() * rows.inputs)
        repeated = np.repeat(np.arange(rows.count), rows.weights.astype(np.intp))
        rows = Rows(rows.X[repeated], rows.y[repeated])
    ranks, tied = _ranks(network, rows)
    spearman = _spearman(ranks, None)
    spearman = np.abs(spearman) if absolute else spearman
    # Daniels' inequality, 3 tau <= 1 + 2 rho, holds on average over ways of breaking the ties;
    # tau-b is that average tau over the root of the untied shares.
    untied = np.sqrt(np.maximum(1 - tied, _ROUNDING))
    ceiling = (1 + 2 * np.maximum(spearman, 0)) / 3 / untied / untied[:, None]

    def is_redundant(neuron: int) -> bool:
        candidates = np.flatnonzero(ceiling[neuron, :neuron] >= threshold)
        for earlier in candidates[np.argsort(-spearman[neuron, candidates])]:
            tau = kendalltau(
                ranks[earlier], ranks[neuron], method="asymptotic" if rows.count > 2 else "auto"
            )[0]
            if (abs(tau) if absolute else tau) >= threshold:
                return True
        return False

    return np.array(list(ordered_map(is_redundant, range(len(ranks)), len(ranks), rows.count > 5000)))


def correlation(fit: Fit, rows: Rows, type: str, rho: float, absolute: bool) -> Fit:
    """Remove each neuron whose correlation with an earlier one in its layer is at least `rho`."""
    threshold = rho - _ROUNDING
    for depth in range(len(fit.network.layers)):
        network = fit.network.up_to(depth + 1)
        if type == "kendall":
            redundant = _kendall_redundant(network, rows, threshold, absolute)
        else:
            r = (
                _pearson(network, rows)
                if type == "pearson"
                else _spearman(_ranks(network, rows)[0], rows.weights)
            )
            redundant = np.tril((np.abs(r) if absolute else r) >= threshold, -1).sum(axis=1) > 0
        fit = keeping(fit, depth, ~redundant)
    return fit


def correlation_test(fit: Fit, rows: Rows, type: str, rho: float, alpha: float, absolute: bool) -> Fit:
    """Fisher's test is monotone in r, so it is a lower threshold on r."""
    from scipy.special import ndtri

    size = rows.count if rows.weights is None else max(rows.count, rows.weights.sum())
    if size <= 3:
        raise ValueError(f"The correlation test needs more than 3 rows; there are {rows.count}.")
    threshold = 1.0 if rho == 1 else math.tanh(math.atanh(rho) + ndtri(alpha) / math.sqrt(size - 3))
    return correlation(fit, rows, type, threshold, absolute)
