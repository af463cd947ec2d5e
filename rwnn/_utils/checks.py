"""Argument checks. Each error names the argument, the value and what is allowed."""

import difflib
import math
import numbers
import reprlib
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from . import Array

_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 80


def shown(value: Any) -> str:
    """A value as a message shows it: short, and without NumPy's wrappers."""
    return _BRIEF.repr(value.item() if isinstance(value, np.generic) else value)


def refusal(name: str, value: Any, allowed: str) -> ValueError:
    return ValueError(f"{name} must be {allowed}; got {shown(value)}.")


def nearest(name: str, names: Iterable[str]) -> str:
    """A sentence that suggests which of the `names` was meant, or an empty string."""
    known = {other.strip().casefold(): other for other in names}
    close = difflib.get_close_matches(name.casefold(), list(known), n=1, cutoff=0.5)
    return f" Did you mean {known[close[0]]!r}?" if close else ""


def is_number(value: Any) -> bool:
    return isinstance(value, (int, float, numbers.Real)) and not isinstance(value, bool)


def whole(name: str, value: Any, low: float = 1, high: float = math.inf) -> int:
    if not (is_number(value) and abs(value) < math.inf and value == int(value) and low <= value <= high):
        span = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise refusal(name, value, f"a whole number {span}")
    return int(value)


def number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, strict: bool = False
) -> float:
    """A finite number in [low, high], or in (low, high) if `strict`."""
    valid = is_number(value) and abs(value) <= sys.float_info.max
    if not (valid and (low < value < high if strict else low <= value <= high)):
        above, below = ("above", "below") if strict else ("at least", "at most")
        bounds = [f"{word} {end:g}" for word, end in ((above, low), (below, high)) if math.isfinite(end)]
        raise refusal(name, value, ", ".join(["a finite number", *bounds]))
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise refusal(name, value, "True or False")
    return bool(value)


def choice(name: str, value: Any, options: Iterable[str], short: Mapping[str, str] | None = None) -> str:
    """One of `options` in any letter case, or one of R's `short` spellings of them."""
    if isinstance(value, str):
        full = (short or {}).get(value.lower(), value.lower())
        if full in options:
            return full
    raise refusal(name, value, "one of " + ", ".join(map(repr, options)))


def entries(value: Any) -> list[Any]:
    """The entries of a sequence, or a lone value as a list of one."""
    if isinstance(value, np.ndarray):
        return np.atleast_1d(value).tolist()
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | set):
        return list(value)
    return [value]


def floats(name: str, value: Any, shape: str = "an array") -> Array:
    try:
        array = np.asarray(value)
        if value is None or array.dtype.kind not in "fiubO":
            raise TypeError
        return array.astype(np.float64, copy=False)
    except TypeError, ValueError:
        raise refusal(name, value, f"{shape} of numbers") from None


def matrix(name: str, value: Any, columns: int | None = None) -> Array:
    """A 2-D float array; a vector becomes one column."""
    array = floats(name, value, "a matrix")
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or columns not in (None, array.shape[1]):
        wanted = "" if columns is None else f" with {columns} column{'s' * (columns != 1)}"
        raise ValueError(f"{name} must be a matrix{wanted}; got shape {np.shape(value)}.")
    return array


def all_finite(array: Array) -> bool:
    # A sum is one pass with no temporary; only its overflow needs the second look.
    with np.errstate(all="ignore"):
        return math.isfinite(array.sum()) or bool(np.isfinite(array).all())


def finite_matrix(name: str, value: Any, columns: int | None = None) -> Array:
    array = matrix(name, value, columns)
    if not array.size:
        raise ValueError(f"{name} is empty: its shape is {array.shape}.")
    if not all_finite(array):
        row, column = np.argwhere(~np.isfinite(array))[0]
        raise ValueError(f"{name} must be finite; got {array[row, column]} at row {row}, column {column}.")
    return array


def row_weights(value: Any, rows: int, kept: Array | slice = slice(None)) -> Array:
    """One weight per row, of which only the `kept` ones must be usable."""
    weights = matrix("sample_weight", value, 1)[:, 0]
    if len(weights) != rows:
        raise ValueError(
            f"sample_weight must have one entry for each of the {rows} rows; got {len(weights)}."
        )
    weights = weights[kept].copy()
    for weight in weights[~((weights >= 0) & (weights < math.inf))][:1]:
        raise refusal("sample_weight", weight, "finite and at least 0 in every row")
    return weights
