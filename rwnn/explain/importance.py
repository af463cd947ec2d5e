"""Permutation importance: how much a model's held-out loss rises when a column of the data is shuffled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from .._utils import Array, checks
from ..data.rows import Rows, dense
from ..data.sample import RowSample
from ..formula.program import errors_about, run
from ..formula.response import targets
from ..formula.spec import Spec
from ..formula.syntax import locating
from ..formula.table import Table, columns_of
from ..formula.values import Value, number
from ..network.preprocessing import DUMMY_LEVELS
from ..predictor import Predictor
from ..trained import Data, Trained
from ..uncertainty.calibration import log_losses
from ..uncertainty.heldout import member_refits

_MOST_ROWS = 5000
# A predictor gives the loss of each row, from the rows' design, offset and response.
RowLosses = Callable[[Rows], Array]


def stored_columns(spec: Spec, data: Data, purpose: str) -> dict[str, Value]:
    """The data's own columns behind a model's design, on the rows that have weight."""
    rows = slice(None) if data.sample_weight is None else np.flatnonzero(data.sample_weight)
    if spec.is_plain:
        return {name: number(column) for name, column in zip(spec.inputs, dense(data.X[rows]).T)}
    if not data.variables:
        raise ValueError(
            f"{purpose} needs the data's own columns, and this model has only its design matrix."
        )
    return {name: value[rows] for name, value in data.variables.items()}


def new_columns(model: Trained, newdata: object, y: object) -> tuple[dict[str, Value], Rows]:
    """The columns that the formula reads from `newdata`, and its rows, both where the response is known."""
    spec, classes, columns = model.spec, model.classes, columns_of(newdata)
    if columns is None:
        raise checks.refusal("newdata", newdata, "a data frame in memory or a dict of columns")
    table = Table(columns)
    X, offset = spec.design(table)
    if y is not None:
        response = Table({"y": y}).column("y")
    elif spec.response is not None:
        with locating(spec.formula):
            response = run(spec.response.program, table)
    else:
        raise ValueError("This model does not know how to read its response from newdata. Pass it as y=.")
    if len(response.data) != len(X) or response.missing.all():
        raise ValueError(f"The response must have a value for each of the {len(X):,} rows of newdata.")
    known = np.flatnonzero(~response.missing)
    with errors_about("The response"):
        coded = targets(response[known] if classes else number(response[known].numbers()), classes)
    rows = Rows(X[known], coded, offset=None if offset is None else offset[known])
    inputs = {name: column.read(table)[known] for name, column in spec.inputs.items()}
    return inputs, model.coded(rows)


def _permuted(
    spec: Spec, columns: dict[str, Value], rows: Rows, parts: Sequence[tuple[Array, RowLosses]], name: str
) -> pd.Series:
    """The mean rise in the loss for each column, largest first.

    Each of the `parts` is some of the rows, and the losses of a model that has not seen them. A shuffle
    draws its values in proportion to the rows' weights. Rows that the formula cannot code are left out.
    """
    random, weights = np.random.default_rng(0), rows.row_weights

    def design(changed: dict[str, Value]) -> Rows:
        X, offset = spec.design_where_possible(Table(columns | changed))
        return Rows(X, rows.y, offset=offset)

    def losses(made_up: Rows, wanted: Array, result: Array) -> Array:
        for positions, row_losses in parts:
            if len(own := positions[wanted[positions]]):
                result[own] = row_losses(made_up[own])
        return result

    original = design({})
    baseline = losses(original, np.ones(rows.count, bool), np.empty(rows.count))

    def rise(column: str) -> float:
        donors = random.choice(rows.count, rows.count, p=weights / weights.sum())
        shuffled = design({column: columns[column][donors]})
        # Shuffling a column of few values leaves many rows as they were, and those need no prediction.
        moved = ~((shuffled.X == original.X) | (np.isnan(shuffled.X) & np.isnan(original.X))).all(axis=1)
        change = losses(shuffled, moved | (shuffled.offset != original.offset), baseline.copy()) - baseline
        known = ~np.isnan(change)
        return float(np.average(change[known], weights=weights[known])) if known.any() else np.nan

    repeats = int(np.clip(200_000 // (len(columns) * rows.count), 1, 5))
    rises = {column: np.mean([rise(column) for _ in range(repeats)]) for column in columns}
    return pd.Series(rises, name=name).rename_axis("variable").sort_values(ascending=False, kind="stable")


def _row_losses(model: Trained, predictor: Predictor, scales: Array, rows: Rows) -> Array:
    linear = predictor.scores(rows.X, rows.offset)
    if model.is_classifier:
        return log_losses(model.calibration().probabilities(rows.X, linear), rows.y)
    return predictor.family.deviance(rows.y / scales, linear / scales)


def importance(model: Trained, newdata: object, y: object) -> pd.Series:
    """What `importance` returns: on `newdata`, or else on the training rows, fold by fold."""
    predictors, purpose = [model.predictor], "Without newdata, importance"
    if newdata is not None:
        columns, rows = new_columns(model, newdata, y)
    else:
        sample, hold_out = model.sample(purpose)
        rows = sample.expanded
        columns = stored_columns(model.spec, model.data or Data(rows.X, rows.y), purpose)
        # A refit would learn to read each row's own response from its level's mean, or from products.
        has_products = any(fit.network.products for fit in model.predictor.fits)
        if max(model.spec.level_counts) <= DUMMY_LEVELS and not has_products:
            rows = replace(rows, fold=hold_out.folds()(rows))
            refits = list(zip(*member_refits(model.predictor, model.predictor.detrended(rows))))[:-1]
            predictors = [replace(model.predictor, fits=fits) for fits in refits]
    sample = RowSample.of(rows, _MOST_ROWS, model.is_classifier)
    rows, columns = sample.expanded, {name: value[sample.positions] for name, value in columns.items()}
    spread = rows.y.std(axis=0) if rows.targets > 1 else np.ones(1)
    scales, folds = np.where(spread > 0, spread, 1), np.zeros(rows.count) if rows.fold is None else rows.fold
    parts = [
        (np.flatnonzero(folds == fold), partial(_row_losses, model, predictor, scales))
        for fold, predictor in enumerate(predictors)
    ]
    is_squared = model.predictor.family_name in (None, "gaussian")
    loss = "log loss" if model.is_classifier else "squared error" if is_squared else "deviance"
    return _permuted(model.spec, columns, rows, parts, loss)
