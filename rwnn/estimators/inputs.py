"""From an estimator's X to a design: numbers pass scikit-learn's checks, and other frames a formula."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import validate_data

from .._utils import Array, checks
from ..data.groups import group_keys
from ..formula.spec import Spec, numeric_spec
from ..formula.table import Table, columns_of
from ..formula.training import Predictors, learn_predictors


def _has_only_numbers(X: Any) -> bool:
    """Whether X is a matrix, or a pandas frame that is as good as one."""
    if isinstance(X, pd.DataFrame):
        return all(dtype.kind in "fiub" for dtype in X.dtypes)
    return columns_of(X) is None


def _matrix(estimator: Any, X: Any, reset: bool, allows_missing: bool) -> Any:
    finite = "allow-nan" if allows_missing else True
    X = validate_data(
        estimator, X, reset=reset, accept_sparse="csr", dtype=np.float64, ensure_all_finite=finite
    )
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _table(estimator: Any, X: Any, reset: bool) -> Table:
    """X as named columns. Those of a matrix are x0, x1 and so on, or have the names of the first frame."""
    columns = columns_of(X)
    if columns is None:
        matrix = X.toarray() if sparse.issparse(X) else np.asarray(X)
        if matrix.ndim != 2:
            raise checks.refusal("X", X, "a data frame or a matrix")
        validate_data(estimator, matrix, reset=reset, skip_check_array=True)
        names = getattr(estimator, "feature_names_in_", [f"x{k}" for k in range(matrix.shape[1])])
        return Table(dict(zip(names, matrix.T)))
    table = Table(columns)
    if reset:
        validate_data(estimator, pd.DataFrame(columns=list(table.position)), skip_check_array=True)
    return table


def learned(estimator: Any, X: Any, groups: Any, raw: bool) -> Predictors:
    """The design of the first rows, with the spec that codes later ones. `raw` keeps missing values."""
    formula = estimator.formula
    if not isinstance(formula, str | None):
        raise checks.refusal("formula", formula, "a one-sided formula such as '~ log(a) + g'")
    if formula is None and _has_only_numbers(X) and not isinstance(groups, str):
        matrix = _matrix(estimator, X, True, raw)
        names = getattr(estimator, "feature_names_in_", [f"x{k}" for k in range(matrix.shape[1])])
        return Predictors(numeric_spec(list(names), ["y"], matrix.shape[0], raw), matrix, None, {})
    excluded = (groups,) if isinstance(groups, str) else ()
    table, offsets = _table(estimator, X, True), estimator.family is not None
    return learn_predictors(formula or "~ .", table, {}, raw, offsets=offsets, excluded=excluded)


def coded(estimator: Any, spec: Spec, X: Any) -> tuple[Any, Array | None]:
    """The design and the offset of later rows."""
    is_matrix = estimator.formula is None and spec.is_plain and spec.width == estimator.n_features_in_
    if is_matrix and _has_only_numbers(X) and not any(spec.is_date):
        return _matrix(estimator, X, False, spec.raw), None
    design, offset = spec.design(_table(estimator, X, False))
    if not spec.raw and (missing := np.isnan(design).any(axis=1)).any():
        raise ValueError(
            f"X has a missing value in row {missing.argmax()}. Only the self-tuning model takes those."
        )
    return design, offset


def groups_of(groups: Any, X: Any, rows: int) -> Array | None:
    """A key for each row's group, from labels or from the name of one of X's columns."""
    if groups is None:
        return None
    columns = columns_of(X) if isinstance(groups, str) else None
    table = Table({} if columns is None else columns)
    table.rows = rows
    return group_keys(groups, table)
