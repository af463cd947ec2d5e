"""The values at which a column's effect is shown, and their form in a frame."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .._utils import Array, checks
from ..formula.program import Column
from ..formula.values import DATE_UNITS, Value, sorted_levels
from ..network.preprocessing import PERIODS
from .columns import Columns

_FEW_VALUES = 12
_DENSER_DATES = 4  # A date's effect has seasons to show.
_TRIMMED = 0.005  # This share of the rows at each end would stretch an axis and show little.


def checked_variable(columns: Columns, argument: str, name: object) -> str:
    """The name of a column that has an effect to show. None stands for the first."""
    usable = [key for key, value in columns.values.items() if not (value.names or value.missing.all())]
    if not usable:
        raise ValueError("An effect needs a variable that is a single column, and this formula has none.")
    if name is not None and str(name) not in usable:
        advice = checks.nearest(str(name), usable)
        raise ValueError(f"{argument} must be one of {checks.shown(usable)}; got {name!r}.{advice}")
    return usable[0] if name is None else str(name)


def is_continuous(value: Value) -> bool:
    return value.kind == "number" and len(np.unique(value.data[~value.missing])) > _FEW_VALUES


def count_of(points: dict[str, Value]) -> int:
    return len(next(iter(points.values())).data)


def _outpaced(step: float) -> float:
    """The longest cycle that dates at such steps cannot follow, or 0."""
    return max((own for own in PERIODS if own < 4 * step), default=0)


def skipped_cycle(columns: Columns, name: str, points: Value) -> float:
    """The period of the cycle that a date's `points` step over, or 0."""
    distinct = np.unique(points.data[~points.missing])
    if columns.spec.inputs[name].unit not in DATE_UNITS or len(distinct) < 2:
        return 0
    values = columns.values[name]
    is_whole = np.isin(values.data[~values.missing], distinct).all()
    return 0 if is_whole else _outpaced(float(np.median(np.diff(distinct))))


def _spread(known: Array, points: int, is_date: bool) -> Array:
    """About so many of these sorted values, at equal steps."""
    cut = int(_TRIMMED * len(known))
    first, last = known[cut], known[-1 - cut]
    step = (last - first) / (points - 1) or 1
    # Steps that nearly match a cycle would show it as a slow wave, so they keep to one day or season.
    if is_date and (period := _outpaced(step)):
        step = period * np.ceil(step / period)
    wanted = np.arange(first, last + step / 2, step)
    return np.unique(known[np.searchsorted((known[1:] + known[:-1]) / 2, wanted)])


def grid(columns: Columns, name: str, points: int, most_levels: int) -> Value:
    """Numbers spread over the range, or the commonest levels in their order; and last a gap, if any occur.

    All are values that occur, in case the formula makes a factor of them.
    """
    value = columns.values[name]
    gap = np.flatnonzero(value.missing)[:1]
    if value.kind == "number":
        known, is_date = np.sort(value.data[~value.missing]), columns.spec.inputs[name].unit in DATE_UNITS
        points *= _DENSER_DATES if is_date else 1
        distinct = np.unique(known)
        distinct = distinct if len(distinct) <= points else _spread(known, points, is_date)
        return replace(value, data=np.append(distinct, value.data[gap]))
    coded, common = value.coded(), {level for level, _ in value.counts().most_common(most_levels)}
    levels = [
        own for own in (sorted_levels(common) if value.kind == "text" else coded.levels) if own in common
    ]
    return value[np.array([*(np.argmax(coded.data == coded.levels.index(own)) for own in levels), *gap])]


def as_series(column: Column, value: Value) -> pd.Series:
    """A column's values in the user's terms. Times with a zone are as its clocks show them."""
    if value.kind != "number":
        return pd.Series(value.tolist(), name=column.name, dtype=object if value.missing.any() else None)
    if column.unit not in (*DATE_UNITS, "duration"):
        return pd.Series(value.data, name=column.name)
    milliseconds = (value.data * 86_400_000).round()
    dtype = "timedelta64[ms]" if column.unit == "duration" else "datetime64[ms]"
    times = pd.Series(np.nan_to_num(milliseconds).astype(np.int64).astype(dtype), name=column.name).mask(
        value.missing
    )
    return (
        times
        if column.unit in ("duration", "naive")
        else times.dt.tz_localize(column.zone or "UTC", ambiguous=False, nonexistent="shift_forward")
    )
