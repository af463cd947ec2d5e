"""`auto_rwnn`, and the steps from rows to its model: order them, choose on a sample, then fit on all."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._utils import Array
from .._utils.memory import require_memory
from .._utils.parallel import working
from ..data.holdout import HoldOut
from ..data.rows import Rows, RowSet, dense
from ..data.sample import RowSample
from ..fitting.call import Call
from ..fitting.settings import checked_family
from ..formula.spec import Spec
from ..formula.values import Level
from ..model.objects import ERWNN, as_ensemble
from ..predictor import Predictor
from ..random import current, seeded
from ..solvers.families import class_shares, family_of, response_range
from ..solvers.incremental import IncrementalState
from ..trained import Trained
from ..uncertainty.heldout import HeldOut
from .members import refitted
from .stacking import choose

_ROWS_FROM_DASK = 100_000


def _with_folds(known: Array, folds: Array, part: Rows) -> Rows:
    """The rows in the folds that they had in the sample. Any fold will do for a row that was not in it."""
    return replace(part, fold=folds[np.searchsorted(known, part.row_hashes).clip(max=len(known) - 1)])


def self_tuned(
    data: RowSet, spec: Spec, classes: tuple[Level, ...] | None, family: str | None, keep_state: bool = False
) -> Trained:
    """The calibrated model of these rows. With `keep_state`, it can go on to learn from more."""
    require_memory(f"The self-tuning model on {data.inputs:,} inputs", 30_000 * data.inputs)
    family = "binomial" if classes else family
    sample = RowSample.of(data, data.count if isinstance(data, Rows) else _ROWS_FROM_DASK)
    hold_out = HoldOut.of(sample.rows, spec.measured)
    rows = hold_out.observations(sample.rows)
    rows = replace(rows, X=dense(rows.X))
    random = np.random.default_rng(current().with_replacement(2**31, 1))
    arrays = rows.X, np.array(spec.level_counts), np.array(spec.is_date), rows.y, rows.row_weights
    stack = choose(*arrays, hold_out.units(rows), family or "gaussian", rows.offset, random)

    members = stack.members
    if not sample.is_complete:
        order = np.argsort(rows.row_hashes)
        everything = data.transform(partial(_with_folds, rows.row_hashes[order], stack.folds[order]))
        members = refitted(members, everything, family_of(family))
    elif stack.sample_rows < rows.count:
        members = refitted(members, replace(rows, fold=stack.folds), family_of(family))

    fits = [member.as_fit(family) for member in members]
    ends = None if family == "binomial" else response_range(family, rows)
    model = Trained(Predictor(fits, stack.weights, "stacking", ends), spec, classes)
    if hold_out.folds().count > 1:
        seen = rows[stack.held_out_rows]
        scores = (
            stack.held_out_scores if seen.offset is None else stack.held_out_scores - seen.offset[:, None]
        )
        calibration = model.calibrate(held_out := HeldOut(seen, scores, hold_out))
        if calibration.class_shares is not None:  # The held-out rows are only some of them all.
            shares = np.average(class_shares(rows.y), 0, rows.weights)
            model.evidence.calibration = replace(calibration, class_shares=shares)
        model.evidence.held_out = held_out if isinstance(data, Rows) else None
    if keep_state:
        model.evidence.state = IncrementalState.of(fits, data, 0.0, bool(classes))
    return model


def auto_rwnn(
    formula: str,
    data: Any = None,
    type: str | None = None,
    *,
    family: str | None = None,
    groups: Any = None,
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
    formula, data, type, family, groups, sample_weight, seed, n_jobs, progress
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
    call = Call("auto_rwnn", formula, data, type, groups, sample_weight, seed, n_jobs, progress)
    family = checked_family(family)
    with seeded(seed), working(call.name, n_jobs, progress):
        spec, classes, rows, stored = call.design(family, keep_variables=True, raw=True)
        return as_ensemble(replace(self_tuned(rows, spec, classes, family), data=stored))
