"""Pruning that looks only at the weights."""

import numpy as np

from .._utils import Array
from .._utils.quantiles import quantile
from ..solvers.fit import Fit
from .surgery import keeping, matrices, without_output_bias, zeroed


def _below_common_quantile(fit: Fit, scores: list[Array], p: float) -> Fit:
    threshold = quantile(np.concatenate([score.ravel() for score in scores]), p)
    return zeroed(fit, [score <= threshold for score in scores])


def below_own_quantile(fit: Fit, scores: list[Array], p: float) -> Fit:
    """Zero the weights whose scores are at most the quantile `p` of their own matrix's."""
    return zeroed(fit, [score <= quantile(score, p) for score in scores])


def global_(fit: Fit, p: float) -> Fit:
    """Zero the share `p` of all weights that are smallest."""
    return _below_common_quantile(fit, [np.abs(matrix) for matrix in matrices(fit)], p)


def uniform(fit: Fit, p: float) -> Fit:
    """Zero the share `p` of each matrix's weights that are smallest."""
    return below_own_quantile(fit, [np.abs(matrix) for matrix in matrices(fit)], p)


def _lamp_scores(matrix: Array) -> Array:
    """Each weight's square, over the sum of the squares that are no smaller (Lee et al., 2021)."""
    squares = matrix.ravel("F") ** 2
    order = np.argsort(squares, kind="stable")
    upward = np.cumsum(squares[order][::-1])[::-1]
    squares[order] /= np.where(upward > 0, upward, 1)
    return squares.reshape(matrix.shape, order="F")


def lamp(fit: Fit, p: float) -> Fit:
    """Zero the share `p` of all weights that have the lowest layer-adaptive magnitude."""
    return _below_common_quantile(fit, [_lamp_scores(matrix) for matrix in matrices(fit)], p)


def output(fit: Fit, tolerance: float) -> Fit:
    """Remove the neurons whose output weights are all below `tolerance`, unless a later layer uses them."""
    # Working back from the last layer lets a neuron go once all those that it fed have gone.
    for depth in reversed(range(len(fit.network.layers))):
        if place := fit.network.layer_features[depth]:
            sizes = np.abs(fit.coefficients[place]).max(axis=1)
            keep = sizes >= tolerance
            if depth + 1 < len(fit.network.layers) and not fit.objective.r_compat:
                keep |= fit.network.layers[depth + 1].weights[-len(keep) :].any(axis=1)
            fit = keeping(fit, depth, keep, sizes)
    direct = fit.coefficients[fit.network.direct_links]  # This is a view of the copy that `keeping` made.
    direct[np.abs(direct) < tolerance] = 0
    is_idle = fit.objective.bias and np.abs(fit.coefficients[0]).max() < tolerance
    return without_output_bias(fit) if is_idle else fit
