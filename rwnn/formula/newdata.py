"""Turns what the user passes as `newdata` into a design matrix."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._utils import Array, checks
from .spec import Spec
from .table import Table, columns_of


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__")


def _from_matrix(spec: Spec, newdata: Any) -> Array:
    """Check a bare matrix against the design's width. A vector of that length is one row."""
    X = checks.matrix("newdata (a frame, a dict of columns or a matrix)", newdata)
    if np.ndim(newdata) == 1 and len(X) == spec.width:  # one row
        X = X.T
    if X.shape[1] != spec.width:
        raise ValueError(
            f"A matrix as newdata must have the design's {spec.width} columns, "
            f"{checks.shown(list(spec.columns))}; got shape {np.shape(newdata)}."
        )
    return X


def design(spec: Spec, newdata: Any) -> Array:
    """Return X for new rows, (rows, width). A row that misses a value is NaN throughout."""
    columns = columns_of(newdata)
    if columns is not None:
        X, incomplete = spec.design(Table(columns))
        return X if incomplete is None else np.where(incomplete[:, None], np.nan, X)
    X = _from_matrix(spec, newdata)
    if checks.all_finite(X):
        return X
    if np.isinf(X).any():
        row, column = np.argwhere(np.isinf(X))[0]
        raise ValueError(f"newdata is infinite in column {spec.columns[column]!r}, first at row {row}.")
    return np.where(np.isnan(X).any(axis=1, keepdims=True), np.nan, X)


def index_of(newdata: Any) -> pd.Index | None:
    """Return the index that predictions for `newdata` carry, if it has one."""
    return newdata.index if isinstance(newdata, pd.DataFrame) else None
