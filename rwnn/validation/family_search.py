"""The search for lambda under a family: the held-out deviance along a path of warm-started fits."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..data.rows import RowSet
from ..data.sample import RowSample
from ..network.layers import Network
from ..solvers.families import family_of, with_offset
from ..solvers.fit import Fit, Objective
from ..solvers.reweighting import constant_fit, reweighted, working_problem
from ..solvers.spectrum import Spectrum, lambda_grid
from .heldout import fold_optimism, member_optimism
from .plan import Plan
from .search import Curve, Search
from .units import FOLDS

_MOST_ROWS = 20_000
_PATIENCE = 3
_TOLERANCE = 1e-5


def deviance_path(
    network: Network, objective: Objective, data: RowSet, plan: Plan
) -> tuple[Curve, list[Fit]]:
    """The mean held-out deviance at two lambdas per decade, until it has risen for a while, and those fits.

    A row is held out by one scoring step from the fit (approximate leave-one-out). Large data are sampled.
    A penalty acts as a prior, so the sample's best lambda serves all the rows.
    """
    sample = RowSample.of(data, _MOST_ROWS, by_class=plan.are_classes)
    rows = (
        sample.rows if sample.is_complete else sample.rows.weighted(sample.inclusion.min() / sample.inclusion)
    )
    rows = replace(rows, fold=plan.folds(rows) if plan.folds else plan.units.ids(rows) % FOLDS)
    family, fit = family_of(objective.family), constant_fit(network, replace(objective, lambda_=0), rows)
    problem = working_problem(fit, rows)
    if objective.lnorm == "l1":
        top = 4 * np.abs(problem.reduced().features.T @ problem.reduced().targets).max(initial=0)
    else:
        top = 10 * Spectrum.of(problem).top
    lambdas = lambda_grid(top, 1e-10 * top)[::2]
    fits, errors = [], []
    for lambda_ in lambdas.tolist():
        fit = reweighted(replace(fit, objective=replace(objective, lambda_=lambda_)), rows, _TOLERANCE)
        growth = fold_optimism(fit, rows) if plan.folds else member_optimism(fit, rows, plan.units)
        held_out = with_offset(fit.predict(rows.X) - growth, rows.offset)
        fits.append(replace(fit, summary=None))
        errors.append(np.average(family.deviance(rows.y, held_out), weights=rows.weights))
        if len(errors) - np.argmin(errors) > _PATIENCE and errors[-1] != errors[0]:
            break
    return Curve(lambdas[: len(errors)], np.array(errors)[:, None], np.array(errors)), fits


def solve_family(network: Network, objective: Objective, rows: RowSet, plan: Plan | None) -> Fit:
    """Fit an output layer under a family, choosing lambda first if the objective leaves that open."""
    start = constant_fit(network, objective, rows)
    if objective.lambda_ is None and plan is not None:
        if objective.family == "gaussian":
            best = Search(working_problem(start, rows), plan).curve().best
            start = replace(start, objective=replace(objective, lambda_=best))
        else:
            curve, fits = deviance_path(network, objective, rows, plan)
            start = fits[int(curve.criterion.argmin())]
    return reweighted(start, rows)
