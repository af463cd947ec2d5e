"""Shapley contributions of the data's columns, where a column that is left out comes from a background row.

With few columns, every subset is evaluated. Otherwise the columns are switched from a background row to the
explained row one by one, in random orders and their reverses. Such a pair is exact for sums and for
interactions of two columns, and the changes along any order add up to the prediction.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import comb

from .._utils import Array
from .._utils.blocks import fill_blocks
from ..formula.newdata import index_of
from ..formula.values import Level
from ..trained import Trained
from .columns import Columns, chosen_output, spread_evenly, training_columns

BASELINE = "baseline"
_BACKGROUND_ROWS, _SAMPLED_ROWS = 50, 2000
# For each explained row: the predictions to aim at, and the most that exact values may take.
_PREDICTIONS, _MOST_EXACT = 2000, 8000
_VALUES_AT_ONCE = 1_000_000


class _Plan(NamedTuple):
    """The made-up rows that explain one row, and how their scores become contributions."""

    backgrounds: Array  # (predictions,): the background row of each
    taken: Callable[[Array], Array]  # For some of them, which columns are the explained row's.
    contributions: Callable[[Array], Array]  # From scores, (rows, predictions), to (rows, columns).


def _every_subset(columns: int, backgrounds: int) -> _Plan:
    subsets = (np.arange(2**columns)[:, None] >> np.arange(columns)) % 2 == 1
    others = subsets.sum(axis=1, keepdims=True) - subsets
    weights = np.where(subsets, 1, -1) / (columns * comb(columns - 1, others))
    return _Plan(
        np.tile(np.arange(backgrounds), len(subsets)),
        lambda made_up: subsets[made_up // backgrounds],
        lambda scores: scores.reshape(len(scores), len(subsets), backgrounds).mean(axis=2) @ weights,
    )


def _some_orders(columns: int, backgrounds: int) -> _Plan:
    pairs = backgrounds * max(_PREDICTIONS // (2 * columns * backgrounds), 1)
    ranks = np.random.default_rng(0).permuted(np.tile(np.arange(columns, dtype=np.int32), (pairs, 1)), axis=1)
    ranks, steps = np.vstack([ranks, columns - 1 - ranks]), columns + 1

    def contributions(scores: Array) -> Array:
        changes = np.diff(scores.reshape(len(scores), len(ranks), steps))
        return np.take_along_axis(changes, ranks[None], axis=2).mean(axis=1)

    return _Plan(
        np.arange(len(ranks)).repeat(steps) % backgrounds,
        lambda made_up: ranks[made_up // steps] < (made_up % steps)[:, None],
        contributions,
    )


def _background(model: Trained, background: object) -> Columns:
    if background is not None:
        return Columns.of(model.spec, background, "background")
    if model.data is None and model.evidence.state is None:
        raise ValueError("This model keeps no training rows. Pass some typical rows as background=.")
    columns, sample = training_columns(model, _SAMPLED_ROWS, "Without background=, explain")
    rows = sample.expanded
    is_small = rows.count <= _BACKGROUND_ROWS and rows.weights is None
    return columns if is_small else columns[spread_evenly(rows, _BACKGROUND_ROWS)]


def contributions(model: Trained, rows: Columns, background: object, response: Level | None) -> Array:
    """Each column's contribution to each row's score, and last the baseline: (rows, columns + 1)."""
    output, predictor = chosen_output(model, response)[0], model.predictor

    def scores(X: Array, offset: Array | None) -> Array:
        linear = predictor.scores(X, offset)
        # Of two classes with one logit, the first has its negative.
        return (
            linear[:, 0] * (2 * output - 1)
            if model.is_classifier and predictor.targets == 1
            else linear[:, output]
        )

    others = _background(model, background)
    baselines = scores(others.X, others.offset)
    if not len(known := np.flatnonzero(~np.isnan(baselines))):
        raise ValueError("background has no row that the model can predict.")
    both, baselines, columns = others[known] + rows, baselines[known], len(rows.values)
    is_exact = 2**columns <= max(_MOST_EXACT / len(known), 4 * columns)
    plan = (_every_subset if is_exact else _some_orders)(columns, len(known))
    size = len(plan.backgrounds)

    def of_rows(explained: Array) -> Array:
        def of_block(block: slice) -> Array:
            row, made_up = np.divmod(np.arange(block.start, block.stop), size)
            own = plan.backgrounds[made_up]
            values = scores(*both.mixed(own, len(known) + explained[row], plan.taken(made_up)))
            # A mixture that the formula cannot code counts as its background row.
            return np.where(np.isnan(values), baselines[own], values)

        values = fill_blocks(np.empty(len(explained) * size), of_block, 3 * model.spec.width + 100)
        return plan.contributions(values.reshape(len(explained), size))

    result, step = np.full((rows.count, columns + 1), np.nan), max(_VALUES_AT_ONCE // size, 1)
    complete = np.flatnonzero(~np.isnan(scores(rows.X, rows.offset)))
    for start in range(0, len(complete), step):
        result[complete[start : start + step], :-1] = of_rows(complete[start : start + step])
    result[complete, -1] = baselines.mean()
    return result


def explain(model: Trained, newdata: object, background: object, response: Level | None) -> pd.DataFrame:
    """What `explain` returns."""
    names = [f"`{name}`" if name == BASELINE else name for name in model.spec.inputs]
    values = contributions(model, Columns.of(model.spec, newdata), background, response)
    return pd.DataFrame(values, index_of(newdata), [*names, BASELINE])
