"""The rows' times: the user's `time` column, or the date that a design has."""

import numpy as np

from .._utils import Array, checks
from .._utils.moments import Range
from ..formula.spec import Spec
from ..formula.table import Table
from .rows import Rows, RowSet, dense


def checked_time(time: object, groups: object) -> str | None:
    if not isinstance(time, str | None):
        raise checks.refusal("time", time, "the name of a column")
    if time is not None and groups is not None:
        raise ValueError("Pass time= to predict later rows, or groups= to predict new groups, but not both.")
    return time


def times_of(name: str, table: Table, kept: Array | slice = slice(None)) -> Array:
    """The time of each `kept` row, from a column of dates or numbers."""
    column = table.column(name)
    if column.is_coded or column.data.ndim > 1:
        raise ValueError(
            f"time={name!r} must name a column of dates or numbers. pd.to_datetime converts text."
        )
    if missing := int((~np.isfinite(column.data[kept])).sum()):
        raise ValueError(
            f"time={name!r} is missing in {missing:,} rows. Give those rows times, or drop them."
        )
    return column.data[kept].copy()


def time_column(spec: Spec, sample: Rows) -> int | None:
    """The column of X that a forecast goes along: the user's `time`, or else the latest of the dates."""
    if spec.time is not None:
        return spec.plain_columns.get(spec.time)
    dates = {j: dense(sample.X[:, [j]]) for j in np.flatnonzero(spec.is_date).tolist()}
    medians = {j: np.nanmedian(own) for j, own in dates.items() if not np.isnan(own).all()}
    return max(medians, key=medians.__getitem__, default=None)


def time_range(rows: RowSet, column: int) -> tuple[float, float]:
    """The first and the last time in a column of X."""

    def of_block(block: Rows) -> Range:
        times = dense(block.X[:, [column]])
        return Range(np.fmin.reduce(times, initial=np.inf), np.fmax.reduce(times, initial=-np.inf))

    first, last = rows.total(of_block, 1).ends[:, 0].tolist()
    return first, last
