"""The search for lambda under a family: the held-out deviance along a path of warm-started fits."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..data.rows import Rows, RowSet
from ..data.sample import RowSample
from ..network.layers import Network
from ..solvers.families import as_shares, family_of, with_offset
from ..solvers.fit import Fit, Objective
from ..solvers.reweighting import constant_fit, reweighted, working_problem
from ..solvers.spectrum import Spectrum, lambda_grid
from .heldout import fold_optimism, member_optimism
from .plan import Plan, has_many_rows
from .search import Curve, Search
from .units import FOLDS

_MOST_ROWS = 20_000
_TOLERANCE = 1e-4
_EVENTS_PER_WEIGHT = 3


def _events(family: str | None, rows: Rows) -> float:
    """The number of rows with a count above 0, or of outcomes other than the commonest."""
    weights = rows.row_weights * max(1, 1 / rows.row_weights.mean())
    if family == "poisson":
        return float(weights @ (rows.y[:, 0] > 0))
    if family != "binomial":
        return np.inf
    totals = weights @ as_shares(rows.y)
    return float(weights.sum() - max(totals.max(), weights.sum() - totals.sum()))


def _outnumbers_events(fit: Fit, rows: Rows, events: float) -> bool:
    """Whether the fit has too many effective weights for so few events.

    It can then separate each event from the other rows. Approximate leave-one-out takes only one scoring
    step, which does not undo that, and so underestimates the error.
    """
    most = 1 + events / _EVENTS_PER_WEIGHT
    if fit.network.width <= most:
        return False
    if fit.objective.is_l1:
        return bool(np.count_nonzero(fit.coefficients) / fit.targets > most)
    spectrum = Spectrum.of(working_problem(fit, rows))
    return bool(spectrum.degrees_of_freedom(np.array([fit.objective.lambda_]))[0] > most)


def deviance_path(
    network: Network, objective: Objective, data: RowSet, plan: Plan, patience: int
) -> tuple[Curve, list[Fit]]:
    """The mean held-out deviance at two lambdas per decade, and those fits.

    The path starts at the best lambda of the first scoring step, and goes each way until it is `patience`
    steps past its lowest point. A row is held out by one scoring step from the fit (approximate
    leave-one-out). Large data are sampled. A penalty acts as a prior, so the sample's best lambda serves all
    the rows.
    """
    sample = RowSample.of(data, _MOST_ROWS, by_class=plan.are_classes)
    rows = (
        sample.rows if sample.is_complete else sample.rows.weighted(sample.inclusion.min() / sample.inclusion)
    )
    rows = replace(rows, fold=plan.folds(rows) if plan.folds else plan.units.ids(rows) % FOLDS)
    family, fit = family_of(objective.family), constant_fit(network, replace(objective, lambda_=0), rows)
    problem = working_problem(fit, rows)
    first = Search(problem, plan).curve
    # The first step's weights are far from the last, so its grid may end too early.
    lambdas = lambda_grid(first.lambdas[0], 1e-11 * first.lambdas[0])[::2]
    middle = int(np.abs(np.log(lambdas / first.best)).argmin())
    events = _events(objective.family, sample.rows)
    fits: dict[int, Fit] = {}
    errors: dict[int, float] = {}
    for steps in (range(middle, len(lambdas)), range(middle - 1, -1, -1)):
        for k in steps:
            best = min(errors, key=errors.__getitem__, default=k)
            if abs(k - best) > patience and errors.get(k - steps.step, 0) > errors[best]:
                break
            start = replace(
                fits.get(k - steps.step, fit), objective=replace(objective, lambda_=float(lambdas[k]))
            )
            fits[k] = own = replace(reweighted(start, rows, _TOLERANCE), summary=None)
            if k and _outnumbers_events(own, rows, events):
                if steps.step > 0:
                    break
                continue
            growth = fold_optimism(own, rows) if plan.folds else member_optimism(own, rows, plan.units)
            held_out = with_offset(own.predict(rows.X) - growth, rows.offset)
            errors[k] = np.average(family.deviance(rows.y, held_out), weights=rows.weights)
    tried = sorted(errors)
    curve = np.array([errors[k] for k in tried])
    return Curve(lambdas[tried], curve[:, None], curve), [fits[k] for k in tried]


def solve_family(network: Network, objective: Objective, rows: RowSet, plan: Plan | None) -> Fit:
    """Fit an output layer under a family, choosing lambda first if the objective leaves that open."""
    start = constant_fit(network, objective, rows)
    if objective.lambda_ is None and plan is not None:
        if objective.family == "gaussian":
            best = Search(working_problem(start, rows), plan).curve.best
            start = replace(start, objective=replace(objective, lambda_=best))
        else:
            # Few rows, or folds, give a rough curve.
            patience = 1 if has_many_rows(rows.count, network.width) and not plan.folds else 2
            curve, fits = deviance_path(network, objective, rows, plan, patience)
            start = fits[int(curve.criterion.argmin())]
    return reweighted(start, rows)
