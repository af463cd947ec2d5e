"""From an estimator's X to a design: numbers pass scikit-learn's checks, and other frames a formula."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .._utils import Array, Matrix, checks
from .._utils.caller import warn
from ..data.groups import group_keys
from ..data.rows import Rows, dense
from ..data.times import times_of
from ..formula.program import EMPTY
from ..formula.screening import FEW_LEVELS, screen_extremes
from ..formula.spec import Spec, numeric_spec
from ..formula.table import Table, columns_of
from ..formula.training import Predictors, learn_predictors
from ..network.trend import Trend


def _has_only_numbers(X: Any) -> bool:
    """Whether X is a matrix, or a pandas frame that is as good as one."""
    if isinstance(X, pd.DataFrame):
        return all(dtype.kind in "fiub" for dtype in X.dtypes)
    return columns_of(X) is None


def _matrix(estimator: BaseEstimator, X: Any, reset: bool, allows_missing: bool) -> Matrix:
    finite = "allow-nan" if allows_missing else True
    X = validate_data(
        estimator, X, reset=reset, accept_sparse="csr", dtype=np.float64, ensure_all_finite=finite
    )
    if sparse.issparse(X):
        X = sparse.csr_array(X, copy=not X.has_canonical_format)  # A sparse matrix has other arithmetic.
        X.sum_duplicates()
    return X


def _names(estimator: BaseEstimator, count: int) -> list[str]:
    """The names of the columns of the first X. Those of a matrix are x0, x1 and so on."""
    known = getattr(estimator, "_columns", getattr(estimator, "feature_names_in_", None))
    return [f"x{k}" for k in range(count)] if known is None else list(known)


def _table(estimator: BaseEstimator, X: Any, reset: bool) -> Table:
    """X as named columns. They are taken by position if it has no names, or if the first X had none."""
    columns = columns_of(X)
    if columns is None:
        matrix = X.toarray() if sparse.issparse(X) else np.asarray(X)
        if matrix.ndim != 2:
            raise checks.refusal("X", X, "a data frame or a matrix")
        validate_data(estimator, matrix, reset=reset, skip_check_array=True)
        return Table(dict(zip(_names(estimator, matrix.shape[1]), matrix.T)))
    table = Table(columns)
    if reset:
        validate_data(estimator, pd.DataFrame(columns=list(table.position)), skip_check_array=True)
    elif not hasattr(estimator, "_columns") and not hasattr(estimator, "feature_names_in_"):
        names, given = _names(estimator, estimator.n_features_in_), list(table.position)
        if len(given) == len(names) and set(given) != set(names):
            numbers = list(map(str, range(len(names))))
            return Table(
                dict(zip(names, map(table.column, numbers if set(given) == set(numbers) else given)))
            )
    return table


def learned(estimator: BaseEstimator, X: Any, groups: Any, raw: bool) -> Predictors:
    """The design of the first rows, with the spec that codes later ones. `raw` keeps missing values."""
    formula = estimator.formula
    vars(estimator).pop("_columns", None)
    if not isinstance(formula, str | None):
        raise checks.refusal("formula", formula, "a one-sided formula such as '~ log(a) + g'")
    if formula is None and _has_only_numbers(X) and not isinstance(groups, str):
        matrix = _matrix(estimator, X, True, raw)
        if isinstance(X, pd.DataFrame) and not isinstance(X.columns, pd.RangeIndex):
            # scikit-learn keeps the names only if they are strings.
            estimator._columns = list(map(str, X.columns))
        empty = () if sparse.issparse(matrix) or not raw else np.flatnonzero(np.isnan(matrix).all(axis=0))
        spec = numeric_spec(_names(estimator, matrix.shape[1]), ["y"], matrix.shape[0], raw, empty)
        return Predictors(spec, matrix, None, {})
    excluded = (groups,) if isinstance(groups, str) else ()
    table, offsets = _table(estimator, X, True), estimator.family is not None
    return learn_predictors(formula or "~ .", table, {}, raw, offsets=offsets, excluded=excluded)


def coded(estimator: BaseEstimator, spec: Spec, X: Any) -> tuple[Matrix, Array | None]:
    """The design and the offset of later rows."""
    is_matrix = estimator.formula is None and spec.is_plain and spec.width == estimator.n_features_in_
    if is_matrix and columns_of(X) is None and not any(spec.is_date):
        return _matrix(estimator, X, False, spec.raw), None
    design, offset = spec.design(_table(estimator, X, False))
    if not spec.raw and (missing := np.isnan(design).any(axis=1)).any():
        raise ValueError(
            f"X has a missing value in row {missing.argmax()}. Only the self-tuning model takes those."
        )
    return design, offset


def screen_blank(estimator: BaseEstimator, spec: Spec, X: Any) -> None:
    """Refuse a later batch with values that would be ignored, in a column that the first had blank."""
    blank = [v.column for v in spec.variables if v.column and (v.column.unit == EMPTY or v.levels == ())]
    if not blank or columns_of(X) is None:
        return
    table = _table(estimator, X, False)
    for column in blank:
        value = table.column(column.name)
        if not (value.missing.all() or (column.unit, value.unit) == (EMPTY, "number")):
            raise ValueError(
                f"Column {column.name!r} was blank in the first batch, which fixes its kind and any levels. "
                "Start with a batch that has values there, or leave the column out."
            )


def screen_times(spec: Spec, trend: Trend, design: Matrix) -> None:
    """Warn of a placeholder among a later batch's times. Even steps stand for the earlier ones."""
    earlier = np.linspace(trend.first, trend.last, FEW_LEVELS)
    times = {
        name: replace(own, data=np.r_[own.data, earlier])
        for name, own in spec.times(design, spec.time).items()
        if spec.plain_columns[name] == trend.column
    }
    for finding in screen_extremes({}, None, times, int):
        warn(finding)


def groups_of(groups: Any, X: Any, rows: int) -> Array | None:
    """A key for each row's group, from labels or from the name of one of X's columns."""
    if groups is None:
        return None
    columns = columns_of(X) if isinstance(groups, str) else None
    table = Table({} if columns is None else columns)
    table.rows = rows
    return group_keys(groups, table)


def timed(estimator: BaseEstimator, spec: Spec, X: Any, rows: Rows) -> Rows:
    """The rows with their times, if the spec names a column of X for them."""
    if spec.time is None:
        return rows
    column = spec.plain_columns.get(spec.time)  # Taking it from the design leaves a sparse X sparse.
    table = (
        _table(estimator, X, False)
        if column is None
        else Table({spec.time: dense(rows.X[:, [column]])[:, 0]})
    )
    return replace(rows, time=times_of(spec.time, table))
