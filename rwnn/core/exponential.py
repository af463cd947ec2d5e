"""The exponential of many values, which is most of the time that a small network takes."""

from __future__ import annotations

from functools import cache

import numpy as np
from numpy.lib.introspect import opt_func_info

from . import Array
from .threads import is_calls_own_work

# With AVX2 and no more, NumPy's float64 exp goes value by value, and its tanh is slower still.
_KERNEL = opt_func_info("^tanh$", "float64").get("tanh", {}).get("dd", {}).get("current", "")
NUMPY_IS_SLOW = "AVX2" in _KERNEL or "X86_V3" in _KERNEL

# The table takes many short calls. Threads need them longer, or they would queue for the interpreter.
_FEWEST_VALUES = 12_000
_FEWEST_VALUES_IN_THREADS = 80_000
_STEPS_PER_UNIT = 2048
_REACH = 48
# Adding this rounds a value to a whole step, and leaves the number of steps in its low bits.
_ROUNDER = 1.5 * 2**52 / _STEPS_PER_UNIT
_FIRST_ENTRY = int(np.float64(_ROUNDER - _REACH).view(np.int64))


@cache
def _sixths() -> Array:
    return np.exp(np.arange(-_REACH, _REACH, 1 / _STEPS_PER_UNIT)) / 6


def tabulated_exp(x: Array, out: Array) -> None:
    """For float64 values within the table's reach, to a few units in the last place.

    With x = step + r and s = 1 + r, exp(x) is exp(step) (s^3 + 3 s + 2) / 6: Taylor's cubic in r.
    """
    rounded = x + _ROUNDER
    cubic = rounded - (_ROUNDER + 1)
    s = np.subtract(x, cubic, out=out)
    np.square(s, out=cubic)
    cubic += 3
    cubic *= s
    cubic += 2
    entries = rounded.view(np.int64)
    entries -= _FIRST_ENTRY
    _sixths().take(entries, out=out, mode="clip")  # the one mode that does not buffer and check
    out *= cubic


def exp(x: Array, out: Array) -> None:
    """`out` may be `x`."""
    fewest = _FEWEST_VALUES if is_calls_own_work() else _FEWEST_VALUES_IN_THREADS
    is_worth_it = NUMPY_IS_SLOW and x.size >= fewest and x.itemsize == 8
    if is_worth_it and x.max() < _REACH - 1 and x.min() > -_REACH:
        tabulated_exp(x, out)
    else:
        np.exp(x, out=out)
