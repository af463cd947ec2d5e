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
from ..solvers.families import family_of, response_range
from ..solvers.incremental import IncrementalState
from ..trained import Trained
from ..uncertainty.heldout import HeldOut
from .members import refitted
from .stacking import choose

_ROWS_FROM_DASK = 100_000


def _as_two_classes(rows: Rows) -> tuple[Rows, Array]:
    """Shares as weighted rows of failures and of successes, and the row that each came from."""
    source, is_success = np.repeat(np.arange(rows.count), 2), np.tile([False, True], rows.count)
    weights = np.where(is_success, rows.y[source, 0], 1 - rows.y[source, 0])
    y = np.where(is_success[:, None], [-1.0, 1.0], [1.0, -1.0])
    kept = np.flatnonzero(weights)
    return replace(rows[source], y=y).weighted(weights)[kept], source[kept]


def _with_folds(known: Array, folds: Array, are_shares: bool, part: Rows) -> Rows:
    """The rows in the folds that they had in the sample. Any fold will do for a row that was not in it."""
    part = replace(part, fold=folds[np.searchsorted(known, part.row_hashes).clip(max=len(known) - 1)])
    return _as_two_classes(part)[0] if are_shares else part


def self_tuned(
    data: RowSet, spec: Spec, classes: tuple[Level, ...] | None, family: str | None, keep_state: bool = False
) -> Trained:
    """The calibrated model of these rows. With `keep_state`, it can go on to learn from more."""
    require_memory(f"The self-tuning model on {data.inputs:,} inputs", 30_000 * data.inputs)
    sample = RowSample.of(data, data.count if isinstance(data, Rows) else _ROWS_FROM_DASK)
    hold_out, family = HoldOut.of(sample.rows, spec.measured), "binomial" if classes else family
    ordered = hold_out.observations(sample.rows)
    ordered = replace(ordered, X=dense(ordered.X))
    are_shares = family == "binomial" and not classes
    if are_shares and spec.offsets:
        raise ValueError(
            "auto_rwnn cannot use offset() with family='binomial'. Use rwnn, or make it a predictor."
        )
    rows, source = _as_two_classes(ordered) if are_shares else (ordered, np.arange(ordered.count))
    random = np.random.default_rng(current().with_replacement(2**31, 1))
    offset = None if classes else rows.offset
    arrays = rows.X, np.array(spec.level_counts), np.array(spec.is_date), rows.y, rows.row_weights
    stack = choose(*arrays, hold_out.units(ordered)[source], family or "gaussian", offset, random)

    members = stack.members
    if not sample.is_complete:
        keys = ordered.row_hashes[source]
        order = np.argsort(keys)
        everything = data.transform(partial(_with_folds, keys[order], stack.folds[order], are_shares))
        members = refitted(members, everything, family_of(family))
    elif stack.sample_rows < rows.count:
        members = refitted(members, replace(rows, fold=stack.folds, offset=offset), family_of(family))

    # A share's logit is the difference of its two classes' scores.
    def outputs(scores: Array) -> Array:
        return np.diff(scores) if are_shares else scores

    fits = [replace(member, coefficients=outputs(member.coefficients)).as_fit(family) for member in members]
    ends = None if family == "binomial" else response_range(family, ordered)
    model = Trained(Predictor(fits, stack.weights, "stacking", ends), spec, classes)
    positions, first = np.unique(source[stack.held_out_rows], return_index=True)
    scores = outputs(stack.held_out_scores[first])
    if hold_out.folds().count > 1:
        held_out = HeldOut(
            ordered[positions], scores if offset is None else scores - offset[positions, None], hold_out
        )
        calibration = model.calibrate(held_out, are_logits=bool(classes))
        if classes:  # The held-out rows are only some of them all.
            shares = np.average(ordered.y > 0, 0, ordered.weights)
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
