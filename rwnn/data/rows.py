"""Training rows in memory, and the interface that they share with rows in Dask partitions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from .._utils import Array, Matrix
from .._utils.blocks import add, map_blocks
from ..random import Stream
from .hashing import hashes, joint_hashes


def dense(X: Matrix) -> Array:
    return X if isinstance(X, np.ndarray) else X.toarray()


def random_folds(stream: Stream, count: int, folds: int) -> Array:
    """R's folds: runs of a random order, and then the leftover rows one each."""
    fold = np.concatenate([np.repeat(np.arange(folds), count // folds), np.arange(count % folds)])
    return fold[np.argsort(stream.without_replacement(count, count))]


class RowSet(Protocol):
    """Rows that can be summarised block by block, wherever they are kept."""

    @property
    def count(self) -> int: ...
    @property
    def inputs(self) -> int: ...
    @property
    def targets(self) -> int: ...
    @property
    def y_mean(self) -> Array:
        """Roughly the mean of y, (targets,). Taking it off keeps sums of squares from cancelling."""

    def total[Sum](self, function: Callable[[Rows], Sum], width: int) -> Sum:
        """The sum of `function` over blocks of the rows. It works with `width` values per row."""

    def total_of_parts[Sum](self, function: Callable[[Rows, int], Sum]) -> Sum:
        """The sum of `function` of each part and its first row's position. Rows in memory are one part."""

    def transform(self, function: Callable[[Rows], Rows], *, keep: bool = False) -> RowSet:
        """The rows that `function` makes of each part. With `keep`, its y and scores are stored."""

    def bootstrap(self, stream: Stream) -> Array:
        """Draw what decides a resample with replacement. That is a count for every row."""

    def resampled(self, bootstrap: Array | None) -> RowSet:
        """The rows that have any weight, once that is multiplied by their counts in the bootstrap."""

    def folded(self, stream: Stream, folds: int) -> RowSet:
        """The same rows, each in a random fold."""

    def with_folds(self, fold_of: Callable[[Rows, int], Array]) -> RowSet:
        """The same rows, in the folds that `fold_of` gives for each part and its first row's position."""


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows in memory: the design X (rows, inputs), the targets y (rows, targets), and a value per row."""

    X: Matrix
    y: Array
    weights: Array | None = None
    fold: Array | None = None
    groups: Array | None = None  # A key for each row's group, if the user gave groups.
    offset: Array | None = None
    scores: Array | None = None  # (rows, members, targets): the linear predictors of a fit in stages, so far.
    time: Array | None = None  # Each row's time, if the user named a column for it.
    trials: Array | None = None  # What a share, a rate or a mean is taken over. The weights include them.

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

    @property
    def labels(self) -> Array:
        """The position of each row's class, in a response of classes or of 0 and 1."""
        return self.y.argmax(axis=1) if self.targets > 1 else (self.y[:, 0] > 0.5).astype(np.intp)

    @property
    def y_mean(self) -> Array:
        return self.y.sum(axis=0) / max(self.count, 1)

    @cached_property
    def input_hashes(self) -> Array:
        """A hash of each row's inputs, which a copy in float32 shares."""
        return hashes(self.X, np.float32)

    @cached_property
    def row_hashes(self) -> Array:
        """A hash of everything that is known of each row but its weight."""
        others = [part for part in (self.groups, self.offset, self.time) if part is not None]
        return joint_hashes(hashes(self.X), np.column_stack([self.y, *others]))

    def __getitem__(self, index: slice | Array) -> Rows:
        """The rows in a slice, or at the given positions."""
        if not isinstance(index, slice):
            index = np.arange(self.count)[index]  # This checks the positions once, for all the columns.

        def taken(part: Matrix | None) -> Matrix | None:
            if isinstance(index, slice) or not isinstance(part, np.ndarray):
                return None if part is None else part[index]
            # Taking along the contiguous axis, unchecked, is several times faster than indexing.
            if part.flags.f_contiguous:
                return part.T.take(index, -1, mode="clip").T
            return part.take(index, 0)

        parts: list[Any] = [taken(getattr(self, name)) for name in self.__dataclass_fields__]
        return Rows(*parts)

    def weighted(self, weights: Array) -> Rows:
        """These rows with their weights multiplied by `weights`."""
        return replace(self, weights=weights * self.row_weights)

    def without_weightless(self) -> Rows:
        if self.weights is None or self.weights.all():
            return self
        return self[np.flatnonzero(self.weights > 0)]

    def total[Sum](self, function: Callable[[Rows], Sum], width: int) -> Sum:
        def of_block(block: slice) -> Sum:
            return function(self if block.stop - block.start == self.count else self[block])

        return reduce(add, map_blocks(of_block, self.count, width))

    def total_of_parts[Sum](self, function: Callable[[Rows, int], Sum]) -> Sum:
        return function(self, 0)

    def transform(self, function: Callable[[Rows], Rows], *, keep: bool = False) -> Rows:
        return function(self)

    def bootstrap(self, stream: Stream) -> Array:
        return stream.counts_with_replacement(self.count)

    def resampled(self, bootstrap: Array | None) -> Rows:
        return (self if bootstrap is None else self.weighted(bootstrap)).without_weightless()

    def folded(self, stream: Stream, folds: int) -> Rows:
        return self.in_folds(random_folds(stream, self.count, folds))

    def with_folds(self, fold_of: Callable[[Rows, int], Array], first: int = 0) -> Rows:
        return replace(self, fold=fold_of(self, first))

    def in_folds(self, fold: Array) -> Rows:
        """These rows with a fold each, and sorted by it."""
        rows = replace(self, fold=fold)
        return rows if (np.diff(fold) >= 0).all() else rows[np.argsort(fold, kind="stable")]

    def fold_slices(self, folds: int) -> list[slice]:
        """Where each fold's rows are, in rows that are sorted by fold."""
        assert self.fold is not None
        edges = np.searchsorted(self.fold, np.arange(folds + 1)).tolist()
        return [slice(start, stop) for start, stop in pairwise(edges)]


def joined(first: Rows, second: Rows) -> Rows:
    """The rows of both, one after the other."""
    if sparse.issparse(first.X):
        X = sparse.vstack([first.X, second.X], "csr")
    else:
        X = np.vstack([first.X, dense(second.X)])
    is_weighted = first.weights is not None or second.weights is not None

    def both(name: str) -> Array | None:
        one, other = getattr(first, name), getattr(second, name)
        return None if one is None or other is None else np.concatenate([one, other])

    per_row = {name: both(name) for name in ("fold", "groups", "offset", "time")}
    if first.trials is not None or second.trials is not None:
        per_row["trials"] = np.hstack(
            [np.ones(r.count) if r.trials is None else r.trials for r in (first, second)]
        )
    return Rows(X, np.vstack([first.y, second.y]), both("row_weights") if is_weighted else None, **per_row)
