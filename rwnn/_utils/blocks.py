"""Walks rows in blocks, so that memory never grows with rows x neurons.

The blocks depend on the shape of the work and not on the machine, so sums round the same way everywhere.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import Array, checks
from .parallel import FEWEST_VALUES_PER_TASK, ordered_map

_USUAL_VALUES = 500_000
_MOST_VALUES = 12_000_000


def block_slices(count: int, width: int) -> list[slice]:
    """Cut `count` rows of `width` values each into blocks of about equal size."""
    if count * width < 2 * FEWEST_VALUES_PER_TASK:
        return [slice(0, count)]
    # Matrix products need a few thousand rows to reach full speed, and more the wider they are.
    size = max(_USUAL_VALUES // width, min(max(2000, 4 * width), _MOST_VALUES // width), 1)
    worth_sharing = count >= 2 * min(width, 500)
    blocks = max(math.ceil(count / size), 1 + worth_sharing)
    blocks += blocks % 2 if 1 < blocks < count else 0
    return [slice(count * k // blocks, count * (k + 1) // blocks) for k in range(blocks)]


def map_blocks[Result](function: Callable[[slice], Result], count: int, width: int) -> Iterator[Result]:
    """Yield `function` of each block of rows, in order, on the current call's threads."""
    slices = block_slices(count, width)
    if len(slices) == 1:
        return iter([function(slices[0])])
    return ordered_map(function, slices, len(slices), values_each=width * slices[0].stop + 1)


def fill_blocks(out: Array, function: Callable[[slice], Array], width: int) -> Array:
    """Fill `out` along its first axis with `function` of each block of rows."""

    def fill(block: slice) -> None:
        out[block] = function(block)

    for _ in map_blocks(fill, len(out), width):
        pass
    return out


def add(left: Any, right: Any) -> Any:
    """Merge the summaries of two blocks. Tuples and lists merge entry by entry."""
    if isinstance(left, tuple | list):
        return type(left)(map(add, left, right))
    with np.errstate(all="ignore"):  # Overflow is found in the totals.
        return left + right


def all_finite(matrix: Array) -> bool:
    """Whether a matrix has no missing or infinite value. A large one is read on several threads."""
    if matrix.size <= _USUAL_VALUES:
        return checks.all_finite(matrix)
    return all(list(map_blocks(lambda block: checks.all_finite(matrix[block]), *matrix.shape)))
