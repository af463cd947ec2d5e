"""Converts a column from any container to a `Value`, so that the same values give the same model."""

import datetime
import decimal
import numbers
from dataclasses import replace
from typing import Any

import narwhals.stable.v1 as nw
import numpy as np
import pandas as pd

from .._utils import Array, checks
from .values import Value, as_level, logical, number, text


def _zone_unit(zone: Any) -> str:
    """Return the unit of times in this time zone, which is None for naive times."""
    return "naive" if zone is None else "utc" if str(zone).upper() in ("UTC", "+00:00") else "zoned"


def _zone_name(zone: Any) -> str | None:
    """Return a name that pandas takes for this time zone, if it has one or a fixed offset."""
    name, offset = getattr(zone, "key", None) or getattr(zone, "zone", None), zone.utcoffset(None)
    return name or (None if offset is None else str(datetime.timezone(offset)))


def on_the_clock(days: Array, zone: str) -> Array:
    """Convert days since 1970 in UTC to what a clock in the `zone` shows."""
    instants = pd.DatetimeIndex(np.nan_to_num(days * 86400).round().astype("datetime64[s]"))
    shift = instants.tz_localize("UTC").tz_convert(zone).tz_localize(None) - instants
    return days + _days(shift).data


def _days(times: pd.Index) -> Value:
    """Convert times to days since 1970 in UTC, and durations to days, whatever their resolution."""
    unit, zone = "duration", None
    if isinstance(times, pd.DatetimeIndex):
        unit = _zone_unit(times.tz)
        zone = _zone_name(times.tz) if unit == "zoned" else None
        times = times - pd.Timestamp(0, unit="s", tz=None if times.tz is None else "UTC").as_unit(times.unit)
    return replace(number(times / pd.Timedelta(days=1).as_unit("s"), unit=unit), zone=zone)


def _from_objects(objects: Any) -> Value:
    """Convert Python objects by the type that they all share. Any mixture of types is text."""
    try:
        codes, uniques = pd.factorize(objects)
    except TypeError, NotImplementedError:
        raise ValueError("its cells hold lists or other containers, not single values") from None
    distinct = uniques.tolist()
    coded = Value("text", codes)

    def all_are(*kinds: Any) -> bool:
        return all(isinstance(value, kinds) for value in distinct)

    if all_are(bool, np.bool_):  # This also holds when all are missing, and R's NA is a logical too.
        return Value("logical", coded.per_level(distinct, np.nan))
    if all_are(datetime.time):  # A time of day is the time since midnight.
        distinct = [pd.Timedelta(value.replace(tzinfo=None).isoformat()) for value in distinct]
    if all_are(datetime.timedelta, np.timedelta64):  # NumPy's durations would also pass for integers.
        return number(coded.per_level(_days(pd.to_timedelta(distinct)).data, np.nan), unit="duration")
    if all_are(numbers.Real, decimal.Decimal):
        return number(coded.per_level(distinct, np.nan), unit="number")
    if all_are(datetime.date, np.datetime64):
        units = {_zone_unit(getattr(value, "tzinfo", None)) for value in distinct}
        if "naive" in units and len(units) > 1:
            raise ValueError("it mixes times that have a time zone with times that have none")
        # Microseconds reach the year 9999, which pandas' own conversion may not.
        instants = [
            v.astimezone(datetime.UTC).replace(tzinfo=None) if getattr(v, "tzinfo", 0) else v
            for v in distinct
        ]
        days = _days(pd.Index(np.array(instants, "datetime64[us]"))).data
        zones = {_zone_name(value.tzinfo) for value in distinct} if units == {"zoned"} else set()
        result = number(coded.per_level(days, np.nan), unit=units.pop() if len(units) == 1 else "zoned")
        return replace(result, zone=zones.pop() if len(zones) == 1 else None)
    if all_are(numbers.Complex):
        raise ValueError("it holds complex numbers")
    return text(codes, [value.decode() if isinstance(value, bytes) else str(value) for value in distinct])


def _from_extension(column: Any) -> Value:
    """Convert a pandas column whose dtype is not NumPy's: categorical, nullable, Arrow, period or zoned."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = np.asarray(pd.Categorical(column).codes, np.intp)
        return Value("ordered" if dtype.ordered else "factor", codes, tuple(map(as_level, dtype.categories)))
    if dtype.kind in "fiub":
        data = column.to_numpy(np.float64, na_value=np.nan)
        return Value("logical", data) if dtype.kind == "b" else number(data, unit="number")
    if isinstance(dtype, pd.PeriodDtype):
        return _days(pd.PeriodIndex(column).to_timestamp())
    return _days(pd.Index(column)) if isinstance(dtype, pd.DatetimeTZDtype) else _from_objects(column)


def _from_array(column: Any) -> Value:
    """Convert anything that NumPy can make an array of. A matrix's columns are named 1, 2 and so on."""
    if isinstance(column, np.ma.MaskedArray):
        # A masked entry is missing. Times keep their dtype, because as objects they may be integers.
        is_time = column.dtype.kind in "mM"
        column = (
            np.where(column.mask, np.array("NaT", column.dtype), column.data) if is_time else column.tolist()
        )
    # A list goes in as objects, or one NaN among strings would become the string "nan".
    array = np.atleast_1d(np.asarray(column, object if isinstance(column, list | tuple) else None))
    if array.ndim > 1:
        data = checks.matrix("it", array)
        return number(data, [str(k + 1) for k in range(data.shape[1])])
    if array.dtype.kind in "fiu":
        return number(array, unit="number")
    if array.dtype.kind == "b":
        return logical(array)
    if array.dtype.kind in "mM":
        return _days(pd.Index(array))
    return _from_objects(array.astype(object, copy=False))


def _in_pandas_or_numpy(column: Any) -> Any:
    """Convert a polars or Arrow column, keeping the order of its levels. Others are returned as they are."""
    if nw.dependencies.is_polars_series(column):
        series = nw.from_native(column, series_only=True)
        if series.dtype == nw.Enum:
            return pd.Categorical(series.to_numpy(), series.cat.get_categories().to_list(), ordered=True)
        if isinstance(series.dtype, nw.Datetime) and series.dtype.time_zone:
            return pd.DatetimeIndex(series.to_numpy(), tz="UTC").tz_convert(series.dtype.time_zone)
        return (series.cast(nw.Float64) if series.dtype.is_integer() else series).to_numpy()
    arrow, dtype = nw.dependencies.get_pyarrow(), getattr(column, "dtype", None)
    if isinstance(dtype, pd.ArrowDtype) and (
        dtype.kind in "mM" or arrow.types.is_dictionary(dtype.pyarrow_dtype)
    ):
        column = arrow.array(column)
    if arrow is not None and isinstance(column, arrow.Array | arrow.ChunkedArray):
        if arrow.types.is_dictionary(column.type):  # pandas takes only signed indices.
            column = column.cast(arrow.dictionary(arrow.int64(), column.type.value_type, column.type.ordered))
        return column.to_pandas(date_as_object=False)
    return column


def as_value(column: Any) -> Value:
    """Convert a column, a matrix or a constant. A data frame counts as a matrix with named columns."""
    if isinstance(column, pd.DataFrame) or nw.dependencies.is_polars_dataframe(column):
        parts = [part for _, part in column.items()] if isinstance(column, pd.DataFrame) else column
        return number(np.column_stack([as_value(part).numbers() for part in parts]), map(str, column.columns))
    column = _in_pandas_or_numpy(column)
    if isinstance(getattr(column, "dtype", None), pd.api.extensions.ExtensionDtype):
        return _from_extension(column)
    return _from_array(column)
