"""The one rule for lambda: the larger of the choices of restricted maximum likelihood and cross-validation.

The likelihood is the more accurate when rows are independent, and cross-validation keeps the fit from going
wild when they are not. A family applies the rule to its working problems, and the lasso follows the ridge.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from .._utils import Array
from .._utils.caller import warn
from ..data.holdout import HoldOut
from ..data.rows import Rows, RowSet
from ..data.sample import RowSample
from ..network.layers import Network
from ..solvers.fit import NO_PENALTY, Fit, Objective
from ..solvers.problem import Problem
from ..solvers.regression import FoldSummaries
from ..solvers.reweighting import constant_fit, reweighted, working_rows
from ..solvers.spectrum import GRAM_RANGE, Spectrum, lambda_grid
from ..solvers.summaries import EPS
from .folds import fold_error
from .neighbourhoods import Neighbourhoods, have_leverage, least, nearest_rows

_MOST_GATHERED = 50_000  # Neighbourhoods are found in memory.
Finder = Callable[[], tuple[Neighbourhoods, Rows]]


def _restricted_likelihood(spectrum: Spectrum, lambdas: Array, count: float, floor: float) -> Array:
    """Minus twice the restricted log likelihood at each lambda, up to a constant.

    For n observations it is ``(n - 1) log(s) + P / s + sum log(1 + d^2 / lambda)``, summed over the targets.
    P is the penalised sum of squares, d are the singular values, and the dispersion s is ``P / (n - 1)`` or
    `floor` if that is more.
    """
    freedom, varies = max(count - spectrum.has_free_constant, 1), spectrum.target_squares > 0
    squares = np.maximum(spectrum.penalised_squares(lambdas), EPS * spectrum.target_squares)[:, varies]
    dispersion = np.maximum(squares / freedom, floor)
    complexity = np.log1p(spectrum.values / lambdas[:, None]).sum(axis=1, keepdims=True)
    return (freedom * np.log(dispersion) + squares / dispersion + complexity).sum(axis=1)


def _likeliest(problem: Problem, count: float, dispersion: float) -> tuple[Spectrum, Array]:
    """The problem's spectrum, and lambdas that rise by half decades from the one of greatest likelihood.

    A Gram matrix gives them, unless the best may be smaller than that can resolve.
    """
    for precise in (False, True):
        spectrum = Spectrum.of(problem, precise)
        floor = 0 if precise else GRAM_RANGE * spectrum.top
        # Where the rows can be interpolated, nothing changes far below the least singular value.
        lowest = spectrum.bottom * (0.01 if len(spectrum.values) + 1 >= count else GRAM_RANGE)
        lambdas = lambda_grid(100 * spectrum.top, max(floor, lowest))
        best = int(_restricted_likelihood(spectrum, lambdas, count, dispersion).round(6).argmin())
        # Beside very large inputs, a Gram matrix cannot see what the ordinary ones explain.
        may_be_lower = lambdas[best] < 2 * floor or floor > 1e-6 * spectrum.weight
        if not may_be_lower or floor < NO_PENALTY:
            break
    return spectrum, lambdas[best::-2]


def _as_close_as_ridge(problem: Problem, ridge_squares: Array, scales: Array) -> float:
    """The largest lambda whose lasso fits the rows as closely as the ridge (the discrepancy principle)."""
    small, factors = problem.reduced(), problem.objective.penalty_scales
    largest = 2 * np.abs(small.features.T @ small.targets / (1 if factors is None else factors)).max(
        initial=0
    )
    beta = None
    for lambda_ in lambda_grid(2 * largest, 1e-12 * largest)[::2]:
        beta = problem.solve_reduced(lambda_, beta)
        if (((small.targets - small.features @ beta) ** 2).sum(axis=0) - ridge_squares) @ scales <= 0:
            break
    return float(lambda_)


def _least_dispersion(family: str | None, hold_out: HoldOut) -> float:
    """The dispersion that outcomes of 0 and 1 have by nature. Fitting them exactly does not lower it."""
    rows = hold_out.sample
    if family not in ("binomial", "poisson") or (rows.y % 1).any():
        return 0.0
    at_limit = 1 if family == "binomial" else np.mean(rows.y == 0)
    weight = rows.row_weights.mean() / hold_out.observations_per_row
    return float(at_limit * weight * (1 - 1 / rows.targets or 1))


def _neighbourhoods(hold_out: HoldOut, rows: RowSet) -> tuple[Neighbourhoods, Rows]:
    """Some neighbourhoods, and the units that lie in them."""
    observations = hold_out.observations(RowSample.of(rows, rows.count).rows)
    first = np.unique(hold_out.keys(observations), return_index=True)[1]
    near = nearest_rows(observations[first].X, observations.targets)
    return near, hold_out.leaving(observations)[first[near.rows]]


def _by_neighbourhoods(
    problem: Problem, spectrum: Spectrum, lambdas: Array, near: Neighbourhoods, units: Rows
) -> float:
    """The least of the rising `lambdas` that neighbourhood cross-validation allows."""
    roots = np.sqrt(units.row_weights)[:, None]
    basis, targets = (part.T * roots for part in spectrum.whitened(problem.regression.columns(units)))
    basis = np.hstack([basis, roots * np.sqrt(spectrum.has_free_constant / spectrum.weight)])

    scales = np.sqrt(spectrum.precisions)

    def error(lambda_: float) -> float:
        kept = spectrum.values / (spectrum.values + lambda_)
        residuals = targets - basis[:, :-1] @ (kept[:, None] * spectrum.projections)
        residuals *= scales
        # The training error of all rows is known, so the sample need only tell what holding out adds to it.
        optimism = near.error(basis * np.sqrt(np.append(kept, 1)), residuals) - near.apparent(residuals)
        return float(2 * spectrum.residual_squares(lambda_) @ spectrum.precisions + optimism)

    return lambdas[least(map(error, lambdas), 2 * float(np.count_nonzero(scales)))]


def _finder(hold_out: HoldOut, rows: RowSet | None) -> Finder | None:
    """What finds the rows' neighbourhoods, once for all of a family's steps."""
    if rows is None or rows.count >= _MOST_GATHERED:
        return None
    return cache(partial(_neighbourhoods, hold_out, rows))


def _tuned(hold_out: HoldOut, find: Finder | None, problem: Problem, current: Fit | None = None) -> Fit:
    """Choose lambda and solve. Under a family, it is the working problem at the `current` fit."""
    folds = None
    if hold_out.needs_folds and problem.rows is not None:
        fold_of = hold_out.required_folds()
        folds = FoldSummaries(problem.regression, problem.rows, fold_of.count, fold_of, fold_of.first)
        problem = Problem(problem.regression, problem.objective, problem.rows, folds.whole)
    count = hold_out.observations_per_row * problem.count
    spectrum, lambdas = _likeliest(problem, count, _least_dispersion(problem.objective.family, hold_out))
    best = lambdas[0]
    if folds is not None:
        best = min(lambdas, key=fold_error(problem, folds, spectrum))
    elif find is not None and have_leverage(count, spectrum.freedom(best)):
        near, units = find()
        working = units if current is None else working_rows(current, units)
        best = _by_neighbourhoods(problem, spectrum, lambdas, near, working)
    if problem.objective.lnorm == "l1":
        best = _as_close_as_ridge(problem, spectrum.residual_squares(best), spectrum.precisions)
    scale = min(spectrum.top, spectrum.target_squares.max() if problem.objective.is_l1 else np.inf)
    if best < 10 * NO_PENALTY and 0 < scale < 100 * NO_PENALTY and hold_out.sample.y.any():
        warn(
            f"The best lambda is below {NO_PENALTY:g}, the least there is, because the inputs, the "
            "response or the weights are tiny. Rescale them."
        )
    return problem.solve(float(best), keep_summary=True)


def solve(problem: Problem, hold_out: HoldOut | None, keep_summary: bool = False) -> Fit:
    """Solve a least-squares problem, choosing lambda if its objective leaves that open."""
    if problem.objective.lambda_ is not None:
        return problem.solve(problem.objective.lambda_, keep_summary)
    assert hold_out is not None
    fit = _tuned(hold_out, _finder(hold_out, problem.rows), problem)
    return fit if keep_summary else replace(fit, summary=None)


def fit_output_layer(
    network: Network, objective: Objective, rows: RowSet, hold_out: HoldOut | None, keep_summary: bool = False
) -> Fit:
    """Fit an output layer by least squares or under a family, choosing lambda if that is left open."""
    if objective.family is None:
        return solve(Problem.of(network, objective, rows), hold_out, keep_summary)
    choose = (
        partial(_tuned, hold_out, _finder(hold_out, rows)) if hold_out and objective.lambda_ is None else None
    )
    return reweighted(constant_fit(network, objective, rows), rows, choose)
