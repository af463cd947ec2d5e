"""Reads columns from whatever holds them, so that the same values give the same model."""

from __future__ import annotations

import datetime
import decimal
import difflib
import numbers
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ..core import Array, checks
from ..core.caching import cached_property
from ..core.threads import ordered_map
from .values import Value, as_level, logical, number, text

Sum = TypeVar("Sum")

_NUMBER_OBJECTS = ("floating", "integer", "mixed-integer-float", "decimal")
_FEW_CELLS = 5000
_FEW_NUMBERS = 100_000
_ROWS_COPIED = 16_384
NO_NUMBERS = number([])


def _days(times: pd.Index) -> Value:
    if isinstance(times, pd.DatetimeIndex):
        times = times - pd.Timestamp(0, unit="s", tz=None if times.tz is None else "UTC").as_unit(times.unit)
    return number(times / pd.Timedelta(days=1).as_unit("s"))


def _from_objects(objects: Any) -> Value:
    try:
        codes, uniques = pd.factorize(objects)
    except (TypeError, NotImplementedError):
        raise ValueError("its cells hold lists or other containers, not single values") from None
    distinct = list(uniques)
    coded = Value("text", codes)

    def all_are(*kinds: Any) -> bool:
        return all(isinstance(value, kinds) for value in distinct)

    if all_are(bool, np.bool_):  # also when all are missing, as R's NA is a logical
        return Value("logical", coded.per_level(distinct, np.nan))
    if all_are(datetime.timedelta, np.timedelta64):  # NumPy's also count as integers
        return number(coded.per_level(_days(pd.to_timedelta(distinct)).data, np.nan))
    if all_are(numbers.Real, decimal.Decimal):
        return number(coded.per_level(distinct, np.nan))
    if all_are(datetime.date, np.datetime64):
        return number(coded.per_level(_days(pd.to_datetime(distinct, utc=True)).data, np.nan))
    if all_are(numbers.Complex):
        raise ValueError("it holds complex numbers")
    return text(codes, [value.decode() if isinstance(value, bytes) else str(value) for value in distinct])


def _from_polars(series: Any) -> Any:
    if type(series.dtype).__name__ == "Enum":
        return pd.Categorical(series.to_numpy(), series.dtype.categories.to_list())
    return (series.cast(float) if series.dtype.is_integer() else series).to_numpy()


def _library(thing: Any) -> str:
    return type(thing).__module__.partition(".")[0]


def as_value(column: Any) -> Value:
    """A column, a matrix or a constant as a `Value`."""
    if _library(column) == "polars":
        is_frame = hasattr(column, "columns")
        column = pd.DataFrame({s.name: _from_polars(s) for s in column}) if is_frame else _from_polars(column)
    if hasattr(getattr(getattr(column, "dtype", None), "pyarrow_dtype", None), "index_type"):  # a dictionary
        column = pd.array(column).__arrow_array__()
    if _library(column) == "pyarrow":
        column = column.to_pandas()
    if isinstance(column, pd.DataFrame):
        parts = [as_value(part).numbers() for _, part in column.items()]
        return number(np.column_stack(parts), map(str, column.columns))
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, pd.CategoricalDtype):
        kind = "ordered" if dtype.ordered else "factor"
        codes = np.asarray(pd.Categorical(column).codes, np.intp)
        return Value(kind, codes, tuple(map(as_level, dtype.categories)))
    if isinstance(dtype, pd.api.extensions.ExtensionDtype):
        if dtype.kind in "fiub":
            data = column.to_numpy(np.float64, na_value=np.nan)
            return Value("logical" if dtype.kind == "b" else "number", data)
        if isinstance(dtype, pd.PeriodDtype):
            return _days(pd.PeriodIndex(column).to_timestamp())
        return _days(pd.Index(column)) if isinstance(dtype, pd.DatetimeTZDtype) else _from_objects(column)
    if isinstance(column, np.ma.MaskedArray):
        column = column.tolist()  # masked entries become None
    # A list goes in as objects, or one NaN among strings would become the string "nan".
    array = np.atleast_1d(np.asarray(column, object if isinstance(column, list | tuple) else None))
    if array.ndim > 1:
        data = checks.matrix("it", array)
        return number(data, [str(k + 1) for k in range(data.shape[1])])
    if array.dtype.kind in "fiu":
        return number(array)
    if array.dtype.kind == "b":
        return logical(array)
    return (
        _days(pd.Index(array))
        if array.dtype.kind in "mM"
        else _from_objects(array.astype(object, copy=False))
    )


def columns_of(data: Any) -> pd.DataFrame | Mapping[Any, Any] | None:
    """Data with named columns as a frame or a mapping; None for anything else."""
    if isinstance(data, pd.DataFrame | Mapping):
        return data
    if isinstance(data, pd.Series):  # one row, as `frame.iloc[0]` gives it
        return None if pd.api.types.is_integer_dtype(data.index) else dict(data)
    if _library(data) == "polars" and hasattr(data, "get_columns"):
        return {series.name: series for series in data.get_columns()}
    if _library(data) == "pyarrow" and hasattr(data, "column_names"):
        return {
            n: column
            for n, column in zip(data.column_names, data.columns)
            if not n.startswith("__index_level_")
        }
    if isinstance(data, np.ndarray) and data.dtype.names:
        return {name: data[name] for name in data.dtype.names}
    return None


def nearest(name: str, names: Iterable[str]) -> str:
    """A sentence that suggests what was meant, or nothing."""
    known = {other.strip().casefold(): other for other in names}
    close = difflib.get_close_matches(name.casefold(), list(known), n=1, cutoff=0.5)
    return f" Did you mean {known[close[0]]!r}?" if close else ""


class Source(Protocol):
    """A table that may be too large to hold, and so is only ever summarised part by part."""

    @property
    def position(self) -> Mapping[str, int]: ...
    @property
    def whole(self) -> Table | None:
        """All the rows, if they are in memory."""

    def total(self, function: Callable[[Table], Sum]) -> Sum: ...
    def column_levels(self, name: str) -> Value:
        """A value of the column's kind, with all of a categorical's levels."""


class Table:
    """Named columns in memory, each read on first use. New data have `known_kinds`, which the spec holds."""

    def __init__(self, data: pd.DataFrame | Mapping[Any, Any], known_kinds: bool = False) -> None:
        self._frame: Any = data if isinstance(data, pd.DataFrame) else None
        self._columns = list(data.values()) if self._frame is None else []
        names = list(map(str, data if self._frame is None else self._frame.columns.tolist()))
        self.position = dict(zip(names, range(len(names))))
        self.repeated = (
            set() if len(self.position) == len(names) else {n for n, k in Counter(names).items() if k > 1}
        )
        self.rows: int | None = None if self._frame is None else len(self._frame)
        self._values: dict[str, Value] = {}
        self._known_kinds = known_kinds

    @cached_property
    def _cells(self) -> Array | None:
        """All of a small frame as one array, which is quicker to get than its dtypes or one column."""
        cells = (self.rows or 0) * len(self.position)
        if self._frame is None or cells > _FEW_NUMBERS:
            return None
        if cells <= _FEW_CELLS:
            return self._frame.to_numpy()
        return self._frame.to_numpy(np.float64) if len(self.plain) == len(self.position) else None

    @property
    def whole(self) -> Table:
        return self

    def total(self, function: Callable[[Table], Sum]) -> Sum:
        return function(self)

    def column_levels(self, name: str) -> Value:
        return NO_NUMBERS if name in self.plain else self.column(name)

    def __contains__(self, name: str) -> bool:
        return name in self.position or name in self._values

    def add(self, name: str, value: Value) -> Value:
        if self.rows is None:
            self.rows = len(value.data)
        if len(value.data) != self.rows:
            raise ValueError(f"Column {name!r} has {len(value.data)} rows, and the others have {self.rows}.")
        self._values[name] = value
        return value

    @cached_property
    def plain(self) -> set[str]:
        """The columns of a frame that are NumPy arrays of numbers. If any name is repeated, none."""
        if self._frame is None or self.repeated:
            return set()
        dtypes = zip(self.position, self._frame.dtypes.to_numpy())
        return {name for name, dtype in dtypes if isinstance(dtype, np.dtype) and dtype.kind in "fiu"}

    def _find(self, name: str) -> int:
        if name not in self.position:
            raise ValueError(f"The data have no column {name!r}.{nearest(name, self.position)}")
        if name in self.repeated:
            raise ValueError(f"The data have more than one column named {name!r}. Rename or drop one.")
        return self.position[name]

    def column(self, name: str) -> Value:
        if name in self._values:
            return self._values[name]
        position = self._find(name)
        cells = None if self._cells is None else self._cells[:, position]
        if (
            cells is not None
            and cells.dtype == object
            and self._known_kinds
            and set(map(type, cells.tolist())) == {str}
        ):
            codes = {string: code for code, string in enumerate(dict.fromkeys(cells.tolist()))}
            return self.add(name, Value("text", np.array([codes[cell] for cell in cells]), tuple(codes)))
        if cells is not None and cells.dtype == np.float64 and name in self.plain:
            return self.add(name, Value("number", cells))
        raw = self._columns[position] if self._frame is None else self._frame.iloc[:, position]
        try:
            value = raw if isinstance(raw, Value) else as_value(raw)
        except (ValueError, OverflowError) as error:
            raise ValueError(f"Column {name!r} cannot be used: {str(error).rstrip('.')}.") from None
        return self.add(name, value)

    def weights(self, sample_weight: Any, kept: Array | slice) -> Array:
        """The weights of the `kept` rows, from one number per row or the name of a column."""
        if isinstance(sample_weight, str):
            column = self.column(sample_weight)
            if column.is_coded:
                raise checks.refusal("sample_weight", sample_weight, "the name of a numeric column")
            sample_weight = column.data
        return checks.row_weights(sample_weight, self.rows or 0, kept)

    def numbers(self, names: Sequence[str], copy: bool) -> Array | None:
        """Many numeric columns of a frame at once; None if they need reading one by one."""
        frame = self._frame
        if frame is None or self.repeated or not all(map(self.position.__contains__, names)):
            return None
        positions = [self.position[name] for name in names]
        if self._cells is not None:
            cells = self._cells.T[positions].T
            kind = cells.dtype.kind
            are_numbers = kind in "fiu" or (
                kind == "O" and infer_dtype(cells.ravel(), False) in _NUMBER_OBJECTS
            )
            return np.asfortranarray(cells, np.float64) if are_numbers else None
        if not self.plain.issuperset(names):
            return None
        is_range = positions == list(range(positions[0], positions[-1] + 1))
        # With few rows, asking for each column takes longer than copying twice.
        if is_range and (not copy or len(frame) < 100 * len(names)):
            matrix = frame.iloc[:, positions[0] : positions[-1] + 1].to_numpy(np.float64)
            return np.array(matrix, order="F") if copy else matrix
        wanted = set(positions)
        arrays = {k: series.to_numpy() for k, (_, series) in enumerate(frame.items()) if k in wanted}
        columns = [arrays[position] for position in positions]
        out = np.empty((len(frame), len(names)), order="F")

        def copy_rows(rows: slice) -> None:
            for target, column in zip(out[rows].T, columns):
                target[:] = column[rows]

        # A frame that wraps a row-major matrix is only quick to read a few rows at a time.
        step = _ROWS_COPIED if columns[0].flags.contiguous else _ROWS_COPIED // 4
        blocks = [slice(start, start + step) for start in range(0, len(frame), step)]
        list(ordered_map(copy_rows, blocks, len(blocks), threaded=step == _ROWS_COPIED))
        return out
