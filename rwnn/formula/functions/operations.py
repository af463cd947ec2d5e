"""R's operators and its functions that work row by row. Logic is three-valued."""

import operator
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from ..._utils import Array, checks
from ..values import Value, as_level, level_text, logical, number, sorted_levels, text

_LONGEST_SEQUENCE = 1_000_000
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
COMPARISONS = {"==": operator.eq, "!=": operator.ne, **_ORDERINGS}


def _aligned(*values: Value) -> list[Array]:
    """Return the values' numbers, shaped so that a vector beside a matrix stands for every column."""
    arrays = [value.numbers() for value in values]
    if any(array.ndim == 2 for array in arrays):
        arrays = [array if array.ndim == 2 else array[:, None] for array in arrays]
    return arrays


def _widest_names(values: tuple[Value, ...]) -> tuple[str, ...]:
    return max(values, key=lambda value: len(value.names)).names


def elementwise(function: Callable[..., Array]) -> Callable[..., Value]:
    """Turn a function of arrays into a function of values, which keeps a matrix's column names."""

    def apply(*values: Value) -> Value:
        return number(function(*_aligned(*values)), _widest_names(values))

    return apply


def numpy_ufunc(*values: Value, name: str) -> Value:
    """Apply the NumPy ufunc `name`. A logical result is missing where an argument is."""
    ufunc = vars(np).get(name)
    if not isinstance(ufunc, np.ufunc) or len(values) != ufunc.nin:
        raise ValueError("it has the wrong number of arguments")
    arrays = _aligned(*values)
    result = ufunc(*arrays)
    if result.dtype != bool:
        return number(result, _widest_names(values))
    return logical(result, name != "isnan" and np.isnan(sum(map(np.abs, arrays))))


def log(x: Array, base: Array | None = None) -> Array:
    if base is None:
        return np.log(x)
    return np.where(base == 10, np.log10(x), np.where(base == 2, np.log2(x), np.log(x) / np.log(base)))


def round_(x: Array, digits: Array | float = 0) -> Array:
    """Round as R 4 does: to the nearer of the two candidates as doubles, and to the even one in a tie."""
    power = 10.0 ** np.floor(digits + 0.5)
    below = np.floor(x * power)
    down, up = below / power, np.ceil(x * power) / power
    take_down = (x - down < up - x) | ((x - down == up - x) & (below % 2 == 0))
    return np.where(np.abs(x * power) < 1e15, np.where(take_down, down, up), x + 0 * digits)


def parallel(with_missing: np.ufunc, without: np.ufunc) -> Callable[..., Value]:
    """Make `pmin` or `pmax` from the ufunc that passes missing values on and the one that skips them."""

    def apply(*values: Value, na_rm: bool = False) -> Value:
        ufunc = without if checks.flag("na.rm", na_rm) else with_missing
        return elementwise(lambda *arrays: ufunc.reduce(np.broadcast_arrays(*arrays)))(*values)

    return apply


def _truth(value: Value) -> Array:
    """Return 1 for true, 0 for false and NaN for missing, (rows,)."""
    data = value.vector().numbers()
    return np.where(np.isnan(data), np.nan, data != 0)


def negation(value: Value) -> Value:
    return Value("logical", 1 - _truth(value))


def conjunction(left: Value, right: Value) -> Value:
    a, b = _truth(left), _truth(right)
    return Value("logical", np.where((a == 0) | (b == 0), 0.0, a * b))


def disjunction(left: Value, right: Value) -> Value:
    return negation(conjunction(negation(left), negation(right)))


def _require_numerals(plain: Value, coded: Value) -> None:
    """Refuse to match numbers with words: a date against its text would be false in every row."""
    if plain.kind == "number" and coded.kind == "text":
        for level in coded.present():
            if np.isnan(pd.to_numeric(level, errors="coerce")):
                raise ValueError(f"it compares numbers with the text {level!r}. For a date, use as.Date()")


def comparison(symbol: str) -> Callable[[Value, Value], Value]:
    """Make a comparison operator. Text compares in R's sort order, and an ordered factor in its own."""

    def apply(left: Value, right: Value) -> Value:
        left, right = left.vector(), right.vector()
        missing = left.missing | right.missing
        if not (left.is_coded or right.is_coded):
            return logical(COMPARISONS[symbol](left.data, right.data), missing)
        kinds = {left.kind, right.kind}
        _require_numerals(left, right)
        _require_numerals(right, left)
        if symbol in _ORDERINGS and "ordered" in kinds:
            levels = (left if left.kind == "ordered" else right).levels
            first, second = left.known_codes(levels), right.known_codes(levels)
            return logical(_ORDERINGS[symbol](first, second), (first < 0) | (second < 0))
        if symbol in _ORDERINGS and kinds != {"text"}:
            raise ValueError("only numbers, ordered factors, or text against text have an order")
        levels = sorted_levels(map(level_text, left.coded().levels + right.coded().levels))
        return logical(COMPARISONS[symbol](left.codes_in(levels), right.codes_in(levels)), missing)

    return apply


def is_in(x: Value, table: Any) -> Value:
    """Compute `x %in% table`, which is never missing: NA is in the table or it is not."""
    entries = checks.entries(table)
    present = [entry for entry in entries if entry is not None]
    words = [entry for entry in present if isinstance(entry, str)]
    x = x.vector()
    _require_numerals(x, text(np.arange(len(set(words))), list(set(words))))
    found = x.codes_in(list(map(as_level, present))) >= 0 if x.is_coded or words else np.isin(x.data, present)
    return logical(found | (x.missing & (len(present) < len(entries))))


def is_na(x: Value) -> Value:
    return logical(x.vector().missing)


def as_numeric(x: Value) -> Value:
    """Convert as R does: text is parsed, and a factor gives its codes, counted from 1."""
    x = x.vector()
    if x.kind == "text":
        return number(x.per_level(pd.to_numeric(np.array(x.levels, object), errors="coerce"), np.nan))
    return number(np.where(x.missing, np.nan, x.data + 1)) if x.is_coded else number(x.data)


def as_date(x: Value) -> Value:
    """Convert text such as 2020-01-31 or 2020/01/31 to days since 1970, and round numbers down."""
    if not x.is_coded:
        return number(np.floor(x.vector().data))
    return number(
        x.per_level(
            [(date.fromisoformat(str(v).replace("/", "-")) - date(1970, 1, 1)).days for v in x.levels], np.nan
        )
    )


def as_integer(x: Value) -> Value:
    whole = np.trunc(as_numeric(x).data)
    return number(np.where(np.abs(whole) < 2**31, whole, np.nan))


def as_character(x: Value) -> Value:
    coded = x.coded()
    return text(coded.data, list(map(level_text, coded.levels)))


def _common_kind(values: tuple[Value, ...]) -> list[Value]:
    """Coerce as R does: a factor becomes its codes, and then all become text if one of them is text."""
    plain = [as_numeric(v) if v.is_factor else v.vector() for v in values]
    if any(value.kind == "text" for value in plain):
        strings = [as_character(value) for value in plain]
        levels = tuple(dict.fromkeys(level for value in strings for level in value.levels))
        return [Value("text", value.codes_in(levels), levels) for value in strings]
    kind = "logical" if all(value.kind == "logical" for value in plain) else "number"
    return [Value(kind, value.data) for value in plain]


def ifelse(test: Value, yes: Value, no: Value) -> Value:
    """Take `yes` where `test` is true and `no` where it is false. A missing test gives a missing value."""
    truth = _truth(test)
    yes, no = _common_kind((yes, no))
    missing = -1 if yes.is_coded else np.nan
    return replace(yes, data=np.where(np.isnan(truth), missing, np.where(truth == 1, yes.data, no.data)))


def combine(*values: Value) -> Value:
    parts = _common_kind(values)
    return replace(parts[0], data=np.concatenate([part.data for part in parts]))


def cbind(*values: Value, labels: list[str]) -> Value:
    """Join vectors and matrices into one matrix, (rows, columns). A single number fills its column."""
    arrays = [(as_numeric(v) if v.is_factor else v).numbers() for v in values]
    rows = next((len(array) for array in arrays if len(array) != 1), 1)
    names = [name for label, value in zip(labels, values) for name in value.names or [label]]
    return number(np.column_stack([np.broadcast_to(a, (rows, *a.shape[1:])) for a in arrays]), names)


def sequence(from_: float = 1, to: float | None = None, by: Any = None, length_out: Any = None) -> Value:
    """Compute R's `seq` and `from:to`."""
    start = checks.number("from", from_)
    if length_out is not None:
        count = checks.whole("length.out", length_out, 1, _LONGEST_SEQUENCE)
        if to is None:
            return number(start + np.arange(count) * checks.number("by", 1 if by is None else by))
        return number(np.linspace(start, checks.number("to", to), count))
    stop = checks.number("to", to)
    step = checks.number("by", (1 if stop >= start else -1) if by is None else by)
    if not (step and 0 <= (stop - start) / step < _LONGEST_SEQUENCE):
        raise ValueError(f"a sequence must reach its end in under {_LONGEST_SEQUENCE:,} steps")
    steps = start + step * np.arange(int((stop - start) / step + 1e-10) + 1)
    return number(steps.clip(min(start, stop), max(start, stop)))
