"""Tables of named columns: `Table` holds them in memory, and `Source` also stands for a Dask frame."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol

import narwhals.stable.v1 as nw
import numpy as np
import pandas as pd

from .._utils import Array, checks
from .._utils.blocks import block_slices
from .._utils.checks import nearest
from .._utils.parallel import ordered_map
from .columns import as_value
from .values import Value, number

_VALUES_PER_COPY = 1_000_000
NO_NUMBERS = number([], unit="number")


def columns_of(data: Any) -> pd.DataFrame | Mapping[Any, Any] | None:
    """Return data that have named columns as a pandas frame or a mapping, and None for anything else."""
    if isinstance(data, pd.DataFrame | Mapping):
        return data
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        return pd.DataFrame(list(data))
    if isinstance(data, pd.Series):  # This is one row, as `frame.iloc[0]` gives it.
        return None if pd.api.types.is_integer_dtype(data.index) else dict(data)
    if isinstance(data, np.ndarray):
        return {name: data[name] for name in data.dtype.names} if data.dtype.names else None
    frame = nw.from_native(data, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return None
    # An Arrow table that was made from a pandas frame holds the index as columns, and lists them.
    metadata = getattr(getattr(data, "schema", None), "pandas_metadata", None) or {}
    index = metadata.get("index_columns", [])
    names = [name for name in frame.columns if name not in index and not name.startswith("__index_level_")]
    return {name: frame.get_column(name).to_native() for name in names}


class Source(Protocol):
    """Training data that may be too large to hold, and so are only ever summarised part by part."""

    @property
    def position(self) -> Mapping[str, int]:
        """The position of each column, by name."""

    @property
    def whole(self) -> Table | None:
        """All the rows if they are in memory, and otherwise None."""

    def total[Sum](self, function: Callable[[Table], Sum]) -> Sum:
        """Apply `function` to each part and add up the results. Lists are added entry by entry."""

    def column_levels(self, name: str) -> Value:
        """Return a value with the column's kind and unit, and all its levels. It may have no rows."""


class Table:
    """Named columns in memory. Each is converted to a `Value` when it is first used.

    `rows` is None for a mapping until one of its columns has been read.
    """

    def __init__(self, data: pd.DataFrame | Mapping[Any, Any]) -> None:
        self._frame: Any = data if isinstance(data, pd.DataFrame) else None
        self._columns = list(data.values()) if self._frame is None else []
        names = list(map(str, data if self._frame is None else self._frame.columns.tolist()))
        self.position = dict(zip(names, range(len(names))))
        self._repeated = {name for k, name in enumerate(names) if self.position[name] != k}
        self.rows: int | None = None if self._frame is None else len(self._frame)
        self._values: dict[str, Value] = {}
        self._first_series: tuple[str, pd.Index] | None = None

    @property
    def whole(self) -> Table:
        return self

    @property
    def labels(self) -> pd.Index:
        """What the user knows each row by."""
        return pd.RangeIndex(self.rows or 0) if self._frame is None else self._frame.index

    def total[Sum](self, function: Callable[[Table], Sum]) -> Sum:
        return function(self)

    def column_levels(self, name: str) -> Value:
        return NO_NUMBERS if name in self._numeric else self.column(name)

    def __contains__(self, name: str) -> bool:
        return name in self.position or name in self._values

    def add(self, name: str, value: Value) -> Value:
        """Keep `value` as the column `name`, which must be as long as the others, and return it."""
        if self.rows is None:
            self.rows = len(value.data)
        if len(value.data) != self.rows:
            raise ValueError(f"Column {name!r} has {len(value.data)} rows, and the others have {self.rows}.")
        self._values[name] = value
        return value

    def require_aligned(self, name: str, column: Any) -> None:
        """Refuse a Series whose index says that its rows are not those of the other columns.

        Rows are paired by position. Loose Series must therefore share one index. Beside a frame, whose own
        index may be anything, a Series is refused only if it has the frame's labels in another order.
        """
        if not isinstance(column, pd.Series):
            return
        if self._frame is None:
            other, index = self._first_series = self._first_series or (repr(name), column.index)
        else:
            other, index = "the data frame", self._frame.index
        if len(index) != len(column) or index.equals(column.index):
            return
        if self._frame is None or set(index) == set(column.index):
            raise ValueError(
                f"The index of {name!r} differs from that of {other}, and rows are paired by position. "
                "Put the columns in one pd.DataFrame to pair them by label, or use .to_numpy() on each to "
                "pair them by position."
            )

    def column(self, name: str) -> Value:
        """Return one column. A name that is absent or repeated is an error."""
        if name in self._values:
            return self._values[name]
        if name not in self.position:
            raise ValueError(f"The data have no column {name!r}.{nearest(name, self.position)}")
        if name in self._repeated:
            raise ValueError(f"The data have more than one column named {name!r}. Rename or drop one.")
        if name in self._numeric and self._is_small:
            return self.add(name, number(self._numeric_matrix[self._numeric[name]], unit="number"))
        position = self.position[name]
        column = self._columns[position] if self._frame is None else self._frame.iloc[:, position]
        if self._frame is None:
            self.require_aligned(name, column)
        try:
            value = column if isinstance(column, Value) else as_value(column)
        except (ValueError, OverflowError) as error:
            raise ValueError(f"Column {name!r} cannot be used: {str(error).rstrip('.')}.") from None
        return self.add(name, value)

    def weights(self, sample_weight: Any, kept: Array | slice) -> Array:
        """Return the weights of the `kept` rows, from one number per row or from the name of a column."""
        if isinstance(sample_weight, str):
            column = self.column(sample_weight)
            if column.is_coded:
                raise checks.refusal("sample_weight", sample_weight, "the name of a numeric column")
            sample_weight = column.data
        self.require_aligned("sample_weight", sample_weight)
        return checks.row_weights(sample_weight, self.rows or 0, kept)

    @cached_property
    def _numeric(self) -> dict[str, int]:
        """The columns of a pandas frame that hold NumPy numbers, each with its position among those."""
        if self._frame is None or self._repeated:
            return {}
        dtypes = zip(self.position, self._frame.dtypes.to_numpy())
        names = [name for name, dtype in dtypes if isinstance(dtype, np.dtype) and dtype.kind in "fiu"]
        return dict(zip(names, range(len(names))))

    @property
    def _is_small(self) -> bool:
        """Whether the `_numeric` columns are few enough to be converted together, needed or not."""
        return len(self._frame) * len(self._numeric) <= _VALUES_PER_COPY

    @cached_property
    def _numeric_matrix(self) -> Array:
        """All the `_numeric` columns, (columns, rows). pandas gives these as quickly as it gives one."""
        frame = self._frame
        if len(self._numeric) < len(self.position):
            frame = frame.take([self.position[name] for name in self._numeric], axis=1)
        return frame.to_numpy(np.float64).T

    def numbers(self, names: Sequence[str], copy: bool) -> Array | None:
        """Return columns of a pandas frame as one matrix, (rows, names), if all hold NumPy numbers.

        Without `copy`, the matrix may be a view of the frame.
        """
        if not names or not all(name in self._numeric for name in names):
            return None
        frame, position = self._frame, self._numeric if self._is_small else self.position
        positions = [position[name] for name in names]
        is_range = positions == list(range(positions[0], positions[-1] + 1))
        columns = slice(positions[0], positions[-1] + 1) if is_range else positions
        if self._is_small:
            return np.array(self._numeric_matrix[columns].T, order="F", copy=(copy and is_range) or None)
        if is_range and not copy:
            return frame.iloc[:, columns].to_numpy(np.float64)
        matrix = np.empty((len(frame), len(names)), order="F")

        def fill(part: tuple[slice, Array]) -> None:
            matrix[part[0]] = part[1]

        # pandas would hold two copies of a large frame at once, so it gives a block of rows at a time.
        blocks = block_slices(len(frame), len(names))
        parts = ((rows, frame.iloc[rows].iloc[:, columns].to_numpy(np.float64)) for rows in blocks)
        list(ordered_map(fill, parts, len(blocks)))
        return matrix
