"""`auto_rwnn`, and the steps from rows to its model: order them, choose on a sample, then fit on all."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from ..._utils import Array
from ..._utils.memory import require_memory
from ..._utils.parallel import ordered_map, working
from ...data.duplicates import with_response
from ...data.rows import Rows, RowSet, dense
from ...data.sample import RowSample, reservoir_keys
from ...formula.spec import Spec
from ...formula.values import Level
from ...model.objects import ERWNN, as_model
from ...network.fallback import subject_keys
from ...network.preprocessing import Preprocessing
from ...random import current, seeded
from ...solvers.families import response_range
from ...solvers.fit import Fit
from ...solvers.incremental import IncrementalState
from ...validation.heldout import can_hold_out
from ...validation.units import Units
from ..call import Call
from ..settings import checked_family
from .losses import Family
from .members import Member, refitted
from .repeats import as_fallback, find_repeats
from .stacking import Stack, choose

_ROWS_FROM_DASK = 100_000
_FEWEST_ROWS_FOR_THREADS = 600  # With fewer, the threads mostly wait for the interpreter.
_MOST_COUNTED = 1_000_000


def _keys(rows: Rows) -> Array:
    """A hash of everything that is known of each row but its weight."""
    extra = [part for part in (rows.groups, rows.offset) if part is not None]
    return with_response(rows.input_hashes, np.column_stack([rows.y, *extra]))


def _shuffled(rows: Rows) -> Rows:
    """Each distinct row once with its total weight, in an order that looks random but is the data's own.

    On a small grid of inputs, identical rows are separate observations, so they stay apart.
    """
    _, first, group = np.unique(_keys(rows), return_index=True, return_inverse=True)
    weights = np.bincount(group, rows.row_weights)
    merged = replace(rows[first], weights=weights)
    is_counted = not (weights % 1).any() and merged.count < weights.sum() <= _MOST_COUNTED
    if is_counted and Units.of(merged[:20_000], find_near=False).kind == "grid":
        repeated = np.repeat(np.arange(merged.count), weights.astype(np.intp))
        merged = replace(merged, weights=None)[repeated[np.argsort(reservoir_keys(np.arange(len(repeated))))]]
    return replace(merged, X=dense(merged.X))


def _as_two_classes(rows: Rows) -> tuple[Rows, Array]:
    """Shares as weighted rows of failures and of successes, and the row that each came from."""
    source, is_success = np.repeat(np.arange(rows.count), 2), np.tile([False, True], rows.count)
    weights = np.where(is_success, rows.y[source, 0], 1 - rows.y[source, 0])
    y = np.where(is_success[:, None], [-1.0, 1.0], [1.0, -1.0])
    kept = np.flatnonzero(weights)
    return replace(rows[source], y=y).weighted(weights)[kept], source[kept]


def _on_threads(rows: int, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    listed = list(items)
    return iter(list(ordered_map(function, listed, len(listed), threaded=rows >= _FEWEST_ROWS_FOR_THREADS)))


def _with_folds(known: Array, folds: Array, are_shares: bool, part: Rows) -> Rows:
    """The rows in the folds that they had in the sample. Any fold will do for a row that was not in it."""
    part = replace(part, fold=folds[np.searchsorted(known, _keys(part)).clip(max=len(known) - 1)])
    return _as_two_classes(part)[0] if are_shares else part


def self_tuned(
    data: RowSet, spec: Spec, classes: tuple[Level, ...] | None, family: str | None, keep_state: bool = False
) -> Any:
    """The calibrated model of these rows. With `keep_state`, it can go on to learn from more."""
    require_memory(f"The self-tuning model on {data.inputs:,} inputs", 30_000 * data.inputs)
    sample = RowSample.of(data, data.count if isinstance(data, Rows) else _ROWS_FROM_DASK)
    ordered = _shuffled(sample.rows)
    units, family = Units.of(ordered), "binomial" if classes else family
    are_shares = family == "binomial" and not classes
    if are_shares and spec.offsets:
        raise ValueError(
            "auto_rwnn cannot use offset() with family='binomial'. Use rwnn, or make it a predictor."
        )
    rows, source = _as_two_classes(ordered) if are_shares else (ordered, np.arange(ordered.count))
    loss: Any = "classes" if family == "binomial" else family or "gaussian"
    random = np.random.default_rng(current().with_replacement(2**31, 1))
    levels, is_date = np.array(spec.level_counts), np.array(spec.is_date)
    offset = None if classes else rows.offset

    def chosen(groups: Array, alone: bool = False) -> Stack:
        arrays = rows.X, levels, is_date, rows.y, rows.row_weights, groups[source]
        return choose(*arrays, loss, offset, random, partial(_on_threads, rows.count), alone)

    marking, clusters = find_repeats(ordered, units, bool(classes), levels > 0)
    stack = chosen(units.ids(ordered) if clusters is None else clusters.clusters(ordered))

    members = stack.members
    if not sample.is_complete:
        keys = _keys(ordered)[source]
        order = np.argsort(keys)
        everything = data.transform(partial(_with_folds, keys[order], stack.folds[order], are_shares))
        members = refitted(members, everything, Family(loss))
    elif stack.sample_rows < rows.count:
        members = refitted(members, replace(rows, fold=stack.folds, offset=offset), Family(loss))

    # A share's logit is the difference of its two classes' scores.
    def outputs(scores: Array) -> Array:
        return np.diff(scores) if are_shares else scores

    # The folds' preprocessings differ only on training rows, so members with one scaling can share one.
    shared: dict[int, Preprocessing] = {}

    def as_fit(member: Member) -> Fit:
        preprocessing = shared.setdefault(id(member.preprocessing.knee), member.preprocessing.for_new_rows())
        return replace(member, coefficients=outputs(member.coefficients)).as_fit(family, preprocessing)

    def held_out(stack: Stack, rows: Rows) -> tuple[Rows, Array]:
        positions, first = np.unique(source[stack.held_out_rows], return_index=True)
        scores = outputs(stack.held_out_scores[first])
        return rows[positions], scores if offset is None else scores - offset[positions, None]

    fallback = calibration = None
    if marking is not None:
        by_subject = replace(ordered, groups=subject_keys(ordered.X, marking))
        cautious = chosen(cast(Array, by_subject.groups), alone=True)
        fallback = as_fallback(as_fit(cautious.members[0]), by_subject, marking)
    ends = None if family == "binomial" else response_range(family, ordered)
    fits = list(map(as_fit, members))
    model: Any = as_model(
        fits, stack.weights, "stacking", spec, classes, None, fallback=fallback, response_range=ends
    )
    seen, scores = held_out(stack, ordered)
    if seen.count and can_hold_out(seen):
        calibration = model._calibrate(seen, scores, units, are_logits=bool(classes))
        if classes:  # The held-out rows are only some of them all.
            calibration = replace(calibration, class_shares=np.average(ordered.y > 0, 0, ordered.weights))
        if fallback is not None:
            own = model._calibrate(*held_out(cautious, by_subject), Units("groups"), are_logits=bool(classes))
            calibration = replace(calibration, fallback=fallback, for_new_subjects=own)
        vars(model)["_chosen_without"] = (seen, scores, units) if isinstance(data, Rows) else None
    model._attach(
        calibration, IncrementalState.of(model._fits()[0], data, 0.0, bool(classes)) if keep_state else None
    )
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
        return self_tuned(rows, spec, classes, family)._with_data(stored)
