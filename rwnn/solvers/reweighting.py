"""Iteratively reweighted least squares: minimises a family's deviance plus the penalty.

Each step solves the ordinary problem on working rows, so it runs on the same summaries, in memory or on Dask.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from .._utils import Array
from .._utils.caller import warn
from ..data.rows import Rows, RowSet
from ..network.layers import Network
from .families import family_of, with_offset
from .fit import Fit, Objective
from .problem import Problem
from .regression import Kind, Regression, own_pass
from .spectrum import Spectrum
from .summaries import QRFactor

_MOST_STEPS = 200
_MOST_HALVINGS = 30
_REMEMBERED_STEPS = 10
_TOLERANCE = 1e-11
_NEARLY = 1e-4  # A fit whose objective falls by less than this share is settled enough to choose lambda.


def working_rows(fit: Fit, rows: Rows) -> Rows:
    """The rows of the least-squares problem that the family gives at this fit."""
    return (
        rows
        if fit.objective.family is None
        else family_of(fit.objective.family).working(rows, fit.predict(rows.X))
    )


def working_problem(fit: Fit, rows: RowSet, earlier: QRFactor | None = None, count: int = 0) -> Problem:
    """That problem. `earlier` summarises `count` more working rows, which are no longer at hand."""
    regression, working = Regression(fit.network, rows.targets), rows.transform(partial(working_rows, fit))
    if earlier is None:
        return Problem(regression, fit.objective, working)
    factor = earlier + own_pass(regression, working)("factor")

    def summarise(kind: Kind) -> QRFactor | None:
        return factor if kind == "factor" else None

    return Problem(regression, fit.objective, None, summarise, count + rows.count)


def constant_fit(network: Network, objective: Objective, rows: RowSet) -> Fit:
    """The fit that predicts about the mean response everywhere, which is where the iteration starts."""

    def sums(block: Rows) -> tuple[Array | float, ...]:
        weights = block.row_weights
        return weights @ block.y, 0.0 if block.offset is None else weights @ block.offset, weights.sum()

    y, offset, weight = rows.total(sums, rows.targets)
    coefficients = np.zeros((network.width, rows.targets))
    if weight and not objective.first_used:
        coefficients[0] = family_of(objective.family).link(np.atleast_2d(y / weight)) - offset / weight
    return Fit(network, objective, coefficients, np.zeros(rows.targets))


def _block_deviance(fit: Fit, block: Rows) -> float:
    linear = with_offset(fit.predict_block(block.X), block.offset)
    return float(block.row_weights @ family_of(fit.objective.family).deviance(block.y, linear))


def _deviance(fit: Fit, rows: RowSet, earlier: QRFactor | None) -> float:
    total = rows.total(partial(_block_deviance, fit), fit.network.values_per_row)
    if earlier is not None:
        contrasts = np.vstack([fit.coefficients / fit.network.gains, -np.eye(fit.targets)])
        total += ((earlier.matrix @ contrasts) ** 2).sum()
    return total


def _penalty(fit: Fit) -> float:
    penalised = (fit.coefficients / fit.network.gains)[int(fit.objective.free_constant) :]
    return (fit.objective.lambda_ or 0) * (np.abs(penalised) if fit.objective.is_l1 else penalised**2).sum()


def _extrapolated(solutions: list[Array], steps: list[Array]) -> Array:
    """Anderson's acceleration: the mix of the last solutions whose steps come closest to cancelling."""
    changes = np.diff(np.reshape(steps, (len(steps), -1)), axis=0)
    mix = np.linalg.lstsq(changes.T, steps[-1].ravel(), rcond=1e-10)[0]
    return solutions[-1] - np.tensordot(mix, np.diff(solutions, axis=0), 1)


def _with_dispersion(fit: Fit, problem: Problem) -> Fit:
    """The last step's fit, whose sigma is the root of Pearson's statistic over its degrees of freedom."""
    if fit.objective.is_l1:
        used = int(np.count_nonzero(fit.coefficients)) / fit.targets
    else:
        used = Spectrum.of(problem, isinstance(fit.summary, QRFactor)).freedom(fit.objective.lambda_ or 0)
    spare = problem.count - used
    return replace(fit, sigma=fit.sigma * np.sqrt(problem.count / spare if spare > 1e-6 else np.nan))


def reweighted(
    start: Fit,
    rows: RowSet,
    choose: Callable[[Problem, Fit], Fit] | None = None,
    earlier: QRFactor | None = None,
    count: int = 0,
) -> Fit:
    """Iterate from `start` until the penalised deviance stops falling.

    A step that would raise it is halved. With over two classes the steps are too short, since the classes
    share their weights, so they are extrapolated. The result keeps the summary of its last working rows.

    `choose` solves a working problem at a lambda of its choice (performance iteration; Gu, 1992). It is asked
    while its answers are new, and again once the fit has settled, until it repeats itself there.
    """
    fit, deviance = start, _deviance(start, rows, earlier)
    solutions: list[Array] = []
    steps: list[Array] = []
    tried, is_new, is_settled = set(), True, False
    for _ in range(_MOST_STEPS):
        problem = working_problem(fit, rows, earlier, count)
        if choose is not None and (is_new or is_settled):
            solved = choose(problem, fit)
            is_new = solved.objective.lambda_ not in tried
            tried.add(solved.objective.lambda_)
            choose = choose if is_new or not is_settled else None
            fit, solutions, steps = replace(fit, objective=solved.objective), [], []
        else:
            solved = problem.solve(fit.objective.lambda_ or 0, keep_summary=True)
        if fit.objective.family == "gaussian":
            fit, is_settled = solved, True
            break
        step, loss = solved.coefficients - fit.coefficients, deviance + _penalty(fit)
        solutions = [*solutions[-_REMEMBERED_STEPS:], solved.coefficients]
        steps = [*steps[-_REMEMBERED_STEPS:], step]
        trials = [solved.coefficients, *(fit.coefficients + step / 2**k for k in range(1, _MOST_HALVINGS))]
        if fit.targets > 2 and len(steps) > 1:
            trials.insert(0, _extrapolated(solutions, steps))
        for coefficients in trials:
            trial = replace(solved, coefficients=coefficients)
            deviance = _deviance(trial, rows, earlier)
            if (fall := loss - deviance - _penalty(trial)) >= -_TOLERANCE * loss:
                break
        else:
            fit, is_settled = replace(solved, coefficients=fit.coefficients), True
            break
        fit, is_settled = trial, fall <= _NEARLY * loss
        # The small constant ends the iteration where the classes separate, and the deviance tends to 0.
        if choose is None and fall <= _TOLERANCE * (loss + 1e3):
            fit, is_settled = solved if fit.objective.is_l1 else fit, True  # Only a solution has exact zeros.
            break
    if not is_settled:
        warn(f"The fit had not converged after {_MOST_STEPS} reweightings. A larger lambda_ would help.")
    return _with_dispersion(fit, problem)


def refit(fit: Fit, rows: RowSet) -> Fit:
    """The same network and lambda, with an output layer that is fitted to `rows`."""
    if fit.objective.family is None:
        return Problem.of(fit.network, fit.objective, rows).solve(fit.objective.lambda_ or 0)
    return replace(reweighted(constant_fit(fit.network, fit.objective, rows), rows), summary=None)
