"""Pruning by how active the neurons are on the rows."""

from collections.abc import Callable

import numpy as np

from .._utils import Array
from .._utils.quantiles import quantile
from ..data.rows import Rows
from ..solvers.fit import Fit
from .magnitude import below_own_quantile
from .surgery import keeping, matrices


def _totals(fit: Fit, rows: Rows, function: Callable[[Array], Array]) -> list[Array]:
    """Sum `function` over the weighted rows, for the inputs and then for each layer's output."""

    def of_block(block: Rows) -> list[Array]:
        return [function(signal) @ block.row_weights for signal in fit.network.signals(block.X)]

    return rows.total(of_block, fit.network.values_per_row)


def _lowest(scores: Array, p: float) -> Array:
    """Mark the share ``1 - p`` of the scores that are lowest."""
    keep = np.zeros(len(scores), bool)
    keep[np.argsort(scores, kind="stable")[: round((1 - p) * len(scores))]] = True
    return keep


def apoz(fit: Fit, rows: Rows, p: float, tolerance: float, type: str) -> Fit:
    """Remove the share `p` of neurons with the highest average percentage of zeros (Hu et al., 2016)."""
    # Rounding makes neurons that are silent on the same rows tie, whatever the order of summation.
    totals = _totals(fit, rows, lambda signal: np.abs(signal) <= tolerance)[1:]
    shares = [np.round(total / rows.row_weights.sum(), 12) for total in totals]
    if type == "global":
        kept = np.split(_lowest(np.concatenate(shares), p), np.cumsum([len(share) for share in shares])[:-1])
    else:
        kept = [_lowest(share, p) for share in shares]
    for depth, (keep, share) in enumerate(zip(kept, shares)):
        fit = keeping(fit, depth, keep, -share)
    return fit


def relief(fit: Fit, rows: Rows, p: float, type: str) -> Fit:
    """Remove the share `p` of neurons or weights that carry the least signal (Dekhovich et al., 2024).

    A weight's signal is its size times the sum, over the rows, of the size of its input.
    """
    network = fit.network
    sizes = _totals(fit, rows, lambda signal: np.abs(signal, out=signal))
    seen = [size for size, place in zip(sizes, (network.combine_input, *network.layer_features)) if place]
    biases = [*(layer.bias for layer in network.layers), fit.objective.bias]
    fed = [sizes[0], *(np.append(sizes[0], size) if network.feed_input else size for size in sizes[1:-1])]
    importances = [
        np.abs(matrix) * np.concatenate([np.ones(int(bias)), size])[:, None]
        for matrix, bias, size in zip(matrices(fit), biases, [*fed, np.concatenate(seen)])
    ]
    totals = [importance.sum(axis=0) for importance in importances]
    if type == "weight":
        shares = [
            importance / np.where(total > 0, total, 1) for importance, total in zip(importances, totals)
        ]
        return below_own_quantile(fit, shares, p)
    for depth, total in enumerate(totals[:-1]):
        fit = keeping(fit, depth, total >= quantile(total, p), total)
    return fit
