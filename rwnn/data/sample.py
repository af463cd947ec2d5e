"""A reservoir sample of the training rows, for models that cannot keep them all."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._utils import Array
from .duplicates import mixed
from .rows import Rows, dense


def reservoir_keys(positions: Array) -> Array:
    return mixed(mixed(positions.astype(np.uint64) + 1))


def joined(first: Rows, second: Rows) -> Rows:
    """The rows of both, one after the other."""
    if sparse.issparse(first.X):
        X = sparse.vstack([first.X, second.X], "csr")
    else:
        X = np.vstack([first.X, dense(second.X)])
    return Rows(X, np.vstack([first.y, second.y]), np.concatenate([first.row_weights, second.row_weights]))


@dataclass(frozen=True, eq=False)
class RowSample:
    """At most `size` of `count` rows: those whose positions have the lowest pseudo-random keys.

    No pattern in the rows can bias that choice, and the samples of two batches merge with `+`.
    """

    rows: Rows
    positions: Array
    count: int
    size: int

    @staticmethod
    def of(rows: Rows, size: int, first: int = 0) -> RowSample:
        """Sample a batch of rows that follows `first` others."""
        return RowSample(rows, np.arange(first, first + rows.count), rows.count, size)._thinned()

    @property
    def is_complete(self) -> bool:
        return self.rows.count == self.count

    def _thinned(self) -> RowSample:
        kept = np.arange(self.rows.count)
        if len(kept) > self.size:
            kept = np.sort(np.argpartition(reservoir_keys(self.positions), self.size)[: self.size])
        return RowSample(self.rows[kept], self.positions[kept], self.count, self.size)

    def __add__(self, other: RowSample) -> RowSample:
        positions = np.concatenate([self.positions, other.positions])
        return RowSample(
            joined(self.rows, other.rows), positions, self.count + other.count, self.size
        )._thinned()
