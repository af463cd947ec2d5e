"""`auto_rwnn`, and the steps from rows to its model."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from .._utils import Array, Matrix
from .._utils.parallel import ordered_map, working
from ..data.holdout import HoldOut
from ..data.rows import Rows, RowSet
from ..data.sample import RowSample
from ..data.times import time_column
from ..fitting.call import Call
from ..fitting.settings import checked_family
from ..formula.spec import Spec
from ..formula.values import Level
from ..model.objects import ERWNN, as_ensemble
from ..network.preprocessing import DUMMY_LEVELS
from ..predictor import Predictor
from ..random import current, seeded
from ..solvers.families import FAMILIES, class_shares
from ..solvers.fit import Fit
from ..trained import Trained
from ..uncertainty.bounds import with_horizon
from ..uncertainty.calibration import Calibration, for_all_rows
from ..uncertainty.forecasts import Forecasts, from_origins, in_time
from ..uncertainty.heldout import HeldOut
from .candidate import Candidate
from .folds import Fold, Standard, are_few, in_folds, sampled
from .inputs import MANY_COLUMNS, preprocessings
from .stacking import stack
from .totals import balanced
from .trend import around_trend

_MANY_ROWS, _VERY_MANY_ROWS = 10_000, 100_000
_FORECAST_ROWS = 10_000  # With `time`, refits also give the reported error, and take three times as many.
_ROWS_PER_EVENT = 20  # A row outside the commonest class tells about as much as this many of a regression.


def _fold_counts(data: RowSet, standard: Standard, spec: Spec) -> tuple[int, int]:
    """Into how many folds the rows are cut, and how many of those get members.

    Few rows need every fold to judge a member. Of many, a small fold will do, and leaves more to train on.
    """
    rows = float(data.count)
    if standard.family == "binomial":
        rows *= min(1, _ROWS_PER_EVENT * (1 - class_shares(standard.mean).max()))
    if rows >= _MANY_ROWS:
        return 10, 1 if rows > _VERY_MANY_ROWS else 2
    count = 6 if max(spec.level_counts) > DUMMY_LEVELS else 4  # Level means leave out two folds.
    return count, count


def _chosen(
    spec: Spec, family: str | None, hold_out: HoldOut, random: np.random.Generator | None, data: RowSet
) -> tuple[Predictor, HeldOut]:
    """The stack of these rows, and its held-out scores."""
    standard = Standard.of(data, family or "gaussian")
    count, used = _fold_counts(data, standard, spec)
    data = in_folds(data, hold_out, count, family == "binomial")
    original = sampled(data, used, family == "binomial")
    sample, rows = standard.apply(original), data.transform(partial(standard.apply, members=used))
    sample = sample if are_few(data) else replace(sample, weights=original.weights)
    labels = np.unique(np.asarray(sample.fold))[:used].tolist()
    views = preprocessings(rows, sample, spec, labels, family in ("poisson", "gamma"))

    def folds(k: int) -> tuple[Fold, ...]:
        made = {id(own): Fold.of(sample, FAMILIES[standard.family], labels[k], own) for own in set(views[k])}
        return tuple(made[id(own)] for own in views[k])

    plain, linear, bent = map(list, zip(*ordered_map(folds, range(len(labels)), len(labels))))
    is_complete = are_few(data)
    chosen, places, scores = stack(plain, linear, bent, None if is_complete else rows, random)
    # The folds' preprocessings differ only on training rows, so a prediction applies each kind once.
    is_shared = spec.width <= MANY_COLUMNS
    first = {own: own.for_new_rows() for own in views[0]}
    for_new_rows = {
        own: first[same] if is_shared else own.for_new_rows()
        for view in views
        for own, same in zip(view, views[0])
    }

    def as_fit(task: tuple[Candidate, int]) -> Fit:
        candidate, member = task
        fit = candidate.as_fit(
            member, standard, for_new_rows[candidate.folds[member].preprocessing], is_complete
        )
        return replace(fit, objective=replace(fit.objective, family=family))

    fits = bent[0].each(as_fit, [(own, member) for own, _ in chosen for member in range(len(own.solvers))])
    weights = np.array([share / len(own.solvers) for own, share in chosen for _ in own.solvers])
    predictor = Predictor(fits, weights, "stacking")
    held_out = HeldOut(original[places], scores * standard.scale + standard.shift, hold_out)
    return predictor if family == "binomial" else predictor.limited_by(data), held_out


def _fitted(
    data: RowSet, spec: Spec, family: str | None, hold_out: HoldOut, seed: Array
) -> tuple[Predictor, HeldOut]:
    """The whole model of these rows, and its held-out scores."""
    if are_few(data):
        data = hold_out.observations(RowSample.of(data, data.count).rows)
    chosen = partial(_chosen, spec, family, hold_out)
    predictor, held_out = around_trend(
        data, spec, partial(chosen, None), partial(chosen, np.random.default_rng(seed))
    )
    return balanced(predictor, data) if family in ("poisson", "gamma") else predictor, held_out


def _forecasts(rows: Rows, spec: Spec, family: str | None, seed: Array) -> Forecasts | None:
    """Later rows as they are predicted by models that are fitted afresh to the earlier ones."""
    timed, folds = in_time(rows, time_column(spec, rows))

    def forecaster(fold: int) -> Callable[[Matrix], Array]:
        earlier = timed[np.flatnonzero(np.asarray(timed.fold) < fold)]
        known = replace(earlier, fold=None, time=earlier.time if spec.time else None)
        return _fitted(known, spec, family, HoldOut.of(known, spec.measured), seed)[0].scores

    return from_origins(timed, folds, forecaster) if folds else None


def self_tuned(data: RowSet, spec: Spec, classes: tuple[Level, ...] | None, family: str | None) -> Trained:
    """The calibrated model of these rows."""
    family, hold_out = "binomial" if classes else family, HoldOut.of(data, spec.measured)
    seed = current().with_replacement(2**31, 1)
    predictor, held_out = _fitted(data, spec, family, hold_out, seed)
    model, trend = Trained(predictor, spec, classes), predictor.trend
    if (hold_out.required_folds if spec.time else hold_out.folds)().count < 2:
        return model
    if spec.time or trend:
        rows = RowSample.of(data, _FORECAST_ROWS * (3 if spec.time else 1), bool(classes)).expanded
        # The rows are copied, since the caller may change their arrays before the refits are needed.
        forecasts = cache(partial(_forecasts, rows[np.arange(rows.count)], spec, family, seed))
    if spec.time and (own := forecasts()):
        held_out = own.held_out(hold_out)
    model.evidence.calibration = for_all_rows(model.calibrate(held_out), predictor, held_out, data)
    model.evidence.held_out = held_out if isinstance(data, Rows) else None
    if trend and not classes:

        def finished(calibration: Calibration) -> Calibration:
            own, ends = forecasts(), np.array([trend.first, trend.last])
            return with_horizon(predictor, calibration, trend.column, ends, own) if own else calibration

        model.evidence.pending = finished
    return model


def auto_rwnn(
    formula: str,
    data: Any = None,
    type: str | None = None,
    *,
    family: str | None = None,
    groups: Any = None,
    time: str | None = None,
    sample_weight: Any = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> ERWNN:
    """Fit a stack of networks that chooses its own neurons, from a formula and a frame as it comes.

    Missing predictors are used and not dropped, a new level counts as an average one, and a factor may have
    thousands of levels. Classes are fitted with the binomial family, so `predict` gives probabilities.

    Parameters
    ----------
    formula, data, type, family, groups, time, sample_weight, seed, n_jobs, progress
        As for `rwnn`.

    Returns
    -------
    ERWNN

    Examples
    --------
    >>> model = rw.auto_rwnn("y ~ .", rw.example_data[:500], seed=1)
    >>> bool((model.predict(rw.example_data[500:]) - rw.example_data.y[500:]).std() < 0.05)
    True
    """
    call = Call("auto_rwnn", formula, data, type, groups, time, sample_weight, seed, n_jobs, progress)
    family = checked_family(family)
    with seeded(seed), working(call.name, n_jobs, progress):
        spec, classes, rows, stored = call.design(family, keep_variables=True, raw=True)
        return as_ensemble(replace(self_tuned(rows, spec, classes, family), data=stored))
