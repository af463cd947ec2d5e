"""Shrinks the inputs where a linear model beats the network.

Random neurons only approximate a linear function, and where the noise is small, what they miss is most of
the error. On small inputs every neuron is nearly linear, so the network can do what a ridge regression does.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..data.rows import RowSet
from ..network.draws import RandomWeights
from ..network.layers import Network
from ..random import seeded
from ..solvers.fit import Fit
from ..solvers.problem import Problem
from ..validation.calibration import error_of
from ..validation.search import Search
from .settings import Settings, response_scales

_SHRINKAGE = 64
_MOST_UNEXPLAINED = 0.1  # Shrinking is tried only if a linear model leaves less than this share of y.
_CLEARLY_BETTER = 0.7  # It must bring the held-out squared error below this share of what it was.
_ROWS_PER_NEURON = 4  # On fewer rows, a trial would favour the simpler model.
_TINY_PENALTY = 1e-9  # For each unit of weight. It only keeps collinear inputs from failing.


def _unexplained(settings: Settings) -> float:
    """The share of each response's variance that a linear model leaves in the sample, added up.

    It is infinite where shrinking is not to be tried. Only a ridge regression on random neurons, whose
    lambda is ours to choose, is changed. It needs a neuron for every two inputs.
    """
    plan, scaling, objective = settings.plan, settings.scaling, settings.objective
    if plan is None or scaling is None or scaling.low is None or settings.expect_more:
        return np.inf
    rows, control = plan.sample, settings.control
    is_ridge = (objective.lnorm, objective.family, objective.dtype) == ("l2", None, "float64")
    is_plain = control.include_estimate and settings.pretraining is None
    if not (is_ridge and is_plain) or plan.are_classes or rows.inputs > 2 * settings.n_hidden[0]:
        return np.inf
    linear = Network(rows.inputs, (), combine_input=True, scaling=scaling)
    fit = Problem.of(linear, objective, rows).solve(_TINY_PENALTY * rows.row_weights.sum())
    shares = (error_of(fit.predict(rows.X), rows.y, rows.weights, False) / response_scales(rows)) ** 2
    return float(shares.sum()) if shares.mean() < _MOST_UNEXPLAINED else np.inf


def _search(settings: Settings, drawn: RandomWeights, rows: RowSet) -> Search:
    assert settings.plan is not None
    return Search(Problem.of(settings.network(drawn, rows), settings.objective, rows), settings.plan)


def _better_scaled(
    settings: Settings, drawn: RandomWeights, rows: RowSet, unexplained: float
) -> tuple[Settings, Search]:
    """The settings under which these weights predict held-out rows best, and their search for lambda.

    The trial is made on the plan's sample of the rows, if that is large enough to be fair to the network.
    """
    assert settings.scaling is not None and settings.plan is not None
    if _ROWS_PER_NEURON * sum(settings.n_hidden) <= settings.plan.sample.count < rows.count:
        rows = settings.plan.sample
    usual = _search(settings, drawn, rows)
    to_beat = _CLEARLY_BETTER * usual.curve.criterion.min()
    if unexplained < to_beat:
        scaling = replace(settings.scaling, scale=_SHRINKAGE * settings.scaling.scale)
        shrunk = settings._replace(scaling=scaling)
        search = _search(shrunk, drawn, rows)
        if search.curve.criterion.min() < to_beat:
            return shrunk, search
    return settings, usual


def fit_network(settings: Settings, rows: RowSet) -> Fit:
    """Draw and fit one network, on shrunken inputs if that is clearly better."""
    drawn, unexplained = settings.draw(rows.inputs), _unexplained(settings)
    if np.isfinite(unexplained):
        settings, search = _better_scaled(settings, drawn, rows, unexplained)
        if search.problem.count == rows.count:
            return search.best_fit(keep_summary=True)
    return settings.fit(settings.network(drawn, rows), rows, keep_summary=True)


def for_members(settings: Settings, rows: RowSet) -> Settings:
    """The settings of an ensemble, with shrunken inputs if those are clearly better for one trial member."""
    # A user's own rng may have a stream that we cannot shield from the trial.
    if not isinstance(settings.control.rng, str) or np.isinf(unexplained := _unexplained(settings)):
        return settings
    with seeded(0):  # The trial must not move the stream that the members are drawn from.
        drawn = settings.draw(rows.inputs)
    return _better_scaled(settings, drawn, rows, unexplained)[0]
