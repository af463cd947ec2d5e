"""Training rows, and the blocks in which every pass walks them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from scipy import sparse

from . import Array, twins
from .caching import cached_property
from .stream import Stream
from .threads import SHORTEST_TASK_SECONDS, ordered_map

Sum = TypeVar("Sum")

_BLOCK_VALUES = 500_000
_LARGEST_BLOCK_VALUES = 8_000_000


class Cost(NamedTuple):
    """What a pass needs per row. It sets the blocks, so it must not depend on the machine."""

    values: int
    seconds: float
    least_rows: int = 1  # a pass that returns a matrix per block wants blocks that outweigh it
    result_values: int = 0


def plain_cost(values: int) -> Cost:
    return Cost(values, 3e-9 * values)


def block_slices(count: int, cost: Cost) -> list[slice]:
    if count * cost.seconds < 2 * SHORTEST_TASK_SECONDS and count * cost.values <= _BLOCK_VALUES:
        return [slice(0, count)]
    size = max(_BLOCK_VALUES // cost.values, min(2000, _LARGEST_BLOCK_VALUES // cost.values), cost.least_rows)
    size = max(size, min(4 * math.isqrt(cost.result_values), 2 * _LARGEST_BLOCK_VALUES // cost.values))
    # A short pass is still cut up, if each piece is worth a thread.
    pieces = min(4, int(count * cost.seconds / SHORTEST_TASK_SECONDS), count // cost.least_rows)
    blocks = max(math.ceil(count / size), pieces, 1)
    blocks += blocks % 2 if 1 < blocks < count else 0
    return [slice(count * k // blocks, count * (k + 1) // blocks) for k in range(blocks)]


def map_blocks(function: Callable[[slice], Sum], count: int, cost: Cost) -> Iterator[Sum]:
    slices = block_slices(count, cost)
    if len(slices) == 1:
        return iter([function(slices[0])])
    return ordered_map(
        function, slices, len(slices), True, cost.values * slices[0].stop + cost.result_values + 1
    )


def fill_blocks(out: Array, function: Callable[[slice], Array], cost: Cost) -> Array:
    """Fill `out` along its first axis with `function` of each block of rows."""

    def fill(block: slice) -> None:
        out[block] = function(block)

    for _ in map_blocks(fill, len(out), cost):
        pass
    return out


def add(left: Any, right: Any) -> Any:
    """Merge two summaries; tuples and lists merge entry by entry."""
    if isinstance(left, tuple | list):
        return type(left)(map(add, left, right))
    with np.errstate(all="ignore"):  # overflow is found in the totals
        return left + right


def dense(X: Any) -> Array:
    return X if isinstance(X, np.ndarray) else X.toarray()


class RowSet(Protocol):
    """Rows that can be summarised block by block, wherever they are kept."""

    @property
    def count(self) -> int: ...
    @property
    def inputs(self) -> int: ...
    @property
    def targets(self) -> int: ...
    @property
    def level(self) -> Array:
        """Roughly the mean of y. Taking it off keeps sums of squares from cancelling."""

    def total(self, function: Callable[[Rows], Sum], cost: Cost) -> Sum:
        """The sum of `function` over blocks of the rows."""

    def transform(self, function: Callable[[Rows], Rows], *, keep: bool = False) -> RowSet:
        """The rows that `function` makes of each part. With `keep`, it changes only y, which is stored."""

    def bootstrap(self, stream: Stream) -> Array:
        """Draw what decides a resample with replacement. In memory, that is a count for every row."""

    def resampled(self, bootstrap: Array | None) -> RowSet:
        """The rows that have any weight, once that is multiplied by their counts in the bootstrap."""

    def folded(self, stream: Stream, folds: int) -> RowSet:
        """The same rows, each in a fold and sorted by it within every block."""


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows in memory."""

    X: Array | sparse.csr_array
    y: Array
    weights: Array | None = None
    fold: Array | None = None
    leaving: Array | None = None  # the weight that goes when a row is left out; see `twins`

    @property
    def count(self) -> int:
        return len(self.y)

    @property
    def inputs(self) -> int:
        return self.X.shape[1]

    @property
    def targets(self) -> int:
        return self.y.shape[1]

    @property
    def row_weights(self) -> Array:
        return np.ones(self.count) if self.weights is None else self.weights

    @cached_property
    def level(self) -> Array:
        return self.y.mean(axis=0)

    def __getitem__(self, index: slice | Array) -> Rows:
        def taken(part: Any) -> Any:
            if isinstance(index, slice) or not isinstance(part, np.ndarray):
                return None if part is None else part[index]
            # Along the axis that is contiguous, which is several times faster than indexing.
            return part.T.take(index, -1).T if part.flags.f_contiguous else part.take(index, 0)

        return Rows(*map(taken, (self.X, self.y, self.weights, self.fold, self.leaving)))

    def weighted(self, weights: Array) -> Rows:
        """These rows with their weights multiplied by `weights`."""
        return replace(self, weights=weights if self.weights is None else weights * self.weights)

    def without_weightless(self) -> Rows:
        if self.weights is None or self.weights.all():
            return self
        return self[np.flatnonzero(self.weights > 0)]

    def with_leaving(self) -> Rows:
        return replace(self, leaving=twins.leaving_weights(self.X, self.y, self.row_weights))

    def independent(self) -> float:
        """How many observations can leave one by one."""
        assert self.leaving is not None
        return float((self.row_weights / self.leaving).sum())

    def total(self, function: Callable[[Rows], Sum], cost: Cost) -> Sum:
        if len(block_slices(self.count, cost)) == 1:
            return function(self)
        return reduce(add, map_blocks(lambda block: function(self[block]), self.count, cost))

    def transform(self, function: Callable[[Rows], Rows], *, keep: bool = False) -> Rows:
        return function(self)

    def bootstrap(self, stream: Stream) -> Array:
        return stream.counts_with_replacement(self.count).astype(np.float64)

    def resampled(self, bootstrap: Array | None) -> Rows:
        return (self if bootstrap is None else self.weighted(bootstrap)).without_weightless()

    def folded(self, stream: Stream, folds: int, first: int = 0) -> Rows:
        """R's folds: runs of a random order, then the leftover rows one each from fold `first` on."""
        order = stream.without_replacement(self.count, self.count)
        runs = np.repeat(np.arange(folds), self.count // folds)
        fold = np.concatenate([runs, (first + np.arange(self.count % folds)) % folds])
        by_fold = np.argsort(fold, kind="stable")
        return replace(self[order[by_fold]], fold=fold[by_fold])

    def fold_slices(self, folds: int) -> list[slice]:
        assert self.fold is not None
        edges = np.searchsorted(self.fold, np.arange(folds + 1)).tolist()
        return [slice(start, stop) for start, stop in pairwise(edges)]
