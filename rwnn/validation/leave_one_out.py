"""Exact leave-one-out residuals of a ridge problem, from its spectrum."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._utils import Array
from .._utils.blocks import fill_blocks
from ..data.rows import Rows
from ..solvers.problem import Problem
from ..solvers.regression import Regression
from ..solvers.spectrum import GRAM_RANGE, Spectrum

# The weight that leaves the fit with each row, (rows,), and its mean response, (rows, targets).
HeldOut = tuple[Array, Array]


def leave_one_out(
    spectrum: Spectrum, regression: Regression, rows: Rows, held_out: HeldOut, lambdas: Array
) -> Callable[[slice], tuple[Array, Array, Array]]:
    """A function that gives a block's residuals, their growth when held out, and one minus the leverages.

    The first two are (lambdas, targets, rows), and the last is (lambdas, rows). Rows with the same inputs
    act as one row with their total weight and mean response. If r is that row's residual and h its leverage,
    holding them out adds ``r h / (1 - h)`` to each of their residuals.
    """
    weights, means = held_out

    def of_block(block: slice) -> tuple[Array, Array, Array]:
        Z = regression.columns(replace(rows[block], y=means[block]))
        shared, complement = spectrum.residuals(Z, weights[block], lambdas)
        own = shared if means is rows.y else shared + (rows.y[block] - means[block]).T
        return own, shared * (1 / complement - 1)[:, None], complement

    return of_block


def optimism(problem: Problem, rows: Rows, held_out: HeldOut, lambda_: float) -> Array:
    """By how much each row's residual grows when it is held out of the problem, (rows, targets)."""
    spectrum = Spectrum.of(problem)
    if lambda_ <= GRAM_RANGE * spectrum.top / 2:
        spectrum = Spectrum.of(problem, precise=True)
        lambda_ = max(lambda_, 1e-10 * spectrum.bottom)
    of_block = leave_one_out(spectrum, problem.regression, rows, held_out, np.array([lambda_]))
    width = problem.regression.values_per_row
    return fill_blocks(np.empty(rows.y.shape), lambda block: of_block(block)[1][0].T, width)
