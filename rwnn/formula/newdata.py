"""Turns what the user passes as `newdata` into a design matrix."""

from typing import Any

import numpy as np
import pandas as pd

from .._utils import Array, checks
from .._utils.blocks import all_finite
from .spec import Spec
from .table import Table, columns_of


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__")


def _from_matrix(spec: Spec, newdata: Any) -> Array:
    """Check a bare matrix against the design. A vector as long as the design is wide is one row."""
    if isinstance(newdata, np.ma.MaskedArray):
        newdata = np.where(np.ma.getmaskarray(newdata), np.nan, checks.floats("newdata", newdata.data))
    X = checks.matrix("newdata (a frame, a dict of columns or a matrix)", newdata)
    if np.ndim(newdata) == 1 and len(X) == spec.width:
        X = X.T
    if X.shape[1] != spec.width:
        raise ValueError(
            f"A matrix as newdata must have the design's {spec.width} columns, "
            f"{checks.shown(list(spec.columns))}; got shape {np.shape(newdata)}."
        )
    if spec.raw:
        _require_codes(spec, X)
    if all_finite(X):
        return X
    if np.isinf(X).any():
        row, column = np.argwhere(np.isinf(X))[0]
        raise ValueError(f"newdata is infinite in column {spec.columns[column]!r}, first at row {row}.")
    return X if spec.raw else np.where(np.isnan(X).any(axis=1, keepdims=True), np.nan, X)


def _require_codes(spec: Spec, X: Array) -> None:
    """Refuse a matrix whose factor columns hold anything but level codes, -1 and NaN."""
    for name, levels, column in zip(spec.columns, spec.level_counts, X.T):
        if levels and (odd := column[~np.isin(column, np.arange(-1, levels)) & ~np.isnan(column)]).size:
            raise ValueError(
                f"In a matrix, column {name!r} must hold level codes from 0 to {levels - 1}; got {odd[0]:g}. "
                "Pass a data frame to give the levels themselves."
            )


def design(spec: Spec, newdata: Any) -> Array:
    """Return X for new rows, (rows, width). `Spec.design` says what becomes of missing values."""
    columns = columns_of(newdata)
    return _from_matrix(spec, newdata) if columns is None else spec.design(Table(columns))[0]


def design_and_offset(spec: Spec, newdata: Any) -> tuple[Array, Array | None]:
    """Return X for new rows, (rows, width), and their offset, (rows,), or None if the formula has none."""
    columns = columns_of(newdata)
    if columns is not None:
        return spec.design(Table(columns))
    if spec.offsets:
        raise ValueError(
            f"The formula has {spec.offsets[0].label}, which a matrix as newdata does not hold. "
            f"Pass a frame or a dict with the columns {checks.shown(list(spec.inputs))}."
        )
    return _from_matrix(spec, newdata), None


def index_of(newdata: Any) -> pd.Index | None:
    """Return the index that predictions for `newdata` carry, if it has one."""
    return newdata.index if isinstance(newdata, pd.DataFrame) else None
