"""Permutation importance: how much a model's held-out loss rises when a column of the data is shuffled."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from .._utils import Array
from ..data.rows import Rows
from ..data.sample import RowSample
from ..formula.program import columns_read
from ..network.preprocessing import DUMMY_LEVELS
from ..predictor import Predictor
from ..trained import Trained
from ..uncertainty.heldout import member_refits
from ..uncertainty.measures import log_losses
from .columns import Columns, training_columns, with_response

_MOST_ROWS, _FEWEST_ROWS, _MOST_VALUES = 5000, 200, 1_000_000
_REFITTED_VALUES = 20_000_000
_MOST_SHUFFLES, _FIRST_GROUPS = 300, 32
# A predictor gives the loss of each row, from the rows' design, offset and response.
RowLosses = Callable[[Rows], Array]


def _screened(count: int, shuffle: Callable[[Array], tuple[float, float]]) -> Array:
    """The rise for each of very many columns, by group screening.

    `shuffle` gives the rise for some columns together, and how much the rows' losses moved. The group that
    moves them most for its size is halved again and again. Columns that stay in a group share its rise.
    """
    rises, waiting = np.zeros(count), list[tuple[float, int, int]]()

    def measure(start: int, stop: int) -> None:
        rise, movement = shuffle(np.arange(start, stop))
        rises[start:stop] = rise / (stop - start)
        if stop - start > 1 and movement > 0:
            heapq.heappush(waiting, (-movement / (stop - start) ** 0.5, start, stop))

    for k in range(_FIRST_GROUPS):
        measure(count * k // _FIRST_GROUPS, count * (k + 1) // _FIRST_GROUPS)
    for _ in range((_MOST_SHUFFLES - _FIRST_GROUPS) // 2):
        if waiting:
            _, start, stop = heapq.heappop(waiting)
            measure(start, (start + stop) // 2)
            measure((start + stop) // 2, stop)
    return rises


def _permuted(columns: Columns, rows: Rows, parts: Sequence[tuple[Array, RowLosses]]) -> pd.Series:
    """The mean rise in the loss for each column that is more than an offset.

    Each of the `parts` is some of the rows, and the losses of a model that has not seen them. A shuffle
    draws its values in proportion to the rows' weights. Rows that the formula cannot code are left out.
    """
    random, weights, everyone = np.random.default_rng(0), rows.row_weights, np.arange(rows.count)
    in_terms = {
        column.name for variable in columns.spec.variables for column in columns_read(variable.program)
    }
    names = pd.Index(list(columns.values), name="variable")
    places = np.flatnonzero(names.isin(in_terms))

    def losses(X: Array, wanted: Array, result: Array) -> Array:
        for positions, row_losses in parts:
            if len(own := positions[wanted[positions]]):
                result[own] = row_losses(replace(rows, X=X)[own])
        return result

    baseline = losses(columns.X, np.ones(rows.count, bool), np.empty(rows.count))

    def shuffle(group: Array) -> tuple[float, float]:
        donors, taken = (
            random.choice(rows.count, rows.count, p=weights / weights.sum()),
            np.zeros(len(names), bool),
        )
        taken[places[group]] = True
        X = columns.mixed(everyone, donors, taken[None])[0]
        # Shuffling a column of few values leaves many rows as they were, and those need no prediction.
        moved = ~((X == columns.X) | (np.isnan(X) & np.isnan(columns.X))).all(axis=1)
        change = losses(X, moved, baseline.copy()) - baseline
        if not (known := ~np.isnan(change)).any():
            return np.nan, 0.0
        shares = weights[known] / weights[known].sum()
        return float(shares @ change[known]), float(shares @ change[known] ** 2)

    if len(places) > _MOST_SHUFFLES:
        return pd.Series(_screened(len(places), shuffle), names[places])
    repeats = int(np.clip(200_000 // (len(places) * rows.count), 1, 5))
    each = [[shuffle(np.array([k]))[0] for _ in range(repeats)] for k in range(len(places))]
    return pd.Series(np.mean(each, axis=1), names[places])


def _row_losses(model: Trained, predictor: Predictor, scales: Array, rows: Rows) -> Array:
    linear = predictor.scores(rows.X, rows.offset)
    if model.is_classifier:
        return log_losses(model.calibration().probabilities(rows.X, linear), rows.y)
    return predictor.family.deviance(rows.y / scales, linear / scales)


def importance(model: Trained, newdata: object, y: object) -> pd.Series:
    """What `importance` returns: on `newdata`, or else on the training rows, fold by fold."""
    predictors, purpose, width = [model.predictor], "Without newdata, importance", model.spec.width
    if newdata is not None:
        columns, rows = with_response(model, newdata, y)
    else:
        columns, sample = training_columns(model, max(_REFITTED_VALUES // width, _MOST_ROWS), purpose)
        rows = sample.expanded
        # A refit would learn to read each row's own response from its level's mean, or from products.
        has_products = any(fit.network.products for fit in model.predictor.fits)
        if max(model.spec.level_counts) <= DUMMY_LEVELS and not has_products:
            rows = replace(rows, fold=model.sample(purpose)[1].folds()(rows))
            refits = list(zip(*member_refits(model.predictor, model.predictor.detrended(rows))))[:-1]
            predictors = [replace(model.predictor, fits=fits) for fits in refits]
    sample = RowSample.of(
        rows, int(np.clip(_MOST_VALUES // width, _FEWEST_ROWS, _MOST_ROWS)), model.is_classifier
    )
    rows, columns = sample.expanded, columns[sample.positions]
    spread = rows.y.std(axis=0) if rows.targets > 1 else np.ones(1)
    scales, folds = np.where(spread > 0, spread, 1), np.zeros(rows.count) if rows.fold is None else rows.fold
    parts = [
        (np.flatnonzero(folds == fold), partial(_row_losses, model, predictor, scales))
        for fold, predictor in enumerate(predictors)
    ]
    is_squared = model.predictor.family_name in (None, "gaussian")
    loss = "log loss" if model.is_classifier else "squared error" if is_squared else "deviance"
    return _permuted(columns, rows, parts).rename(loss).sort_values(ascending=False, kind="stable")
