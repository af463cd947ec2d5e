"""A reservoir sample of the training rows, for the work that need not or cannot see them all."""

from dataclasses import dataclass, replace

import numpy as np

from .._utils import Array
from .hashing import position_keys
from .rows import Rows, RowSet, joined


def _strata(rows: Rows, count: int) -> Array:
    return rows.labels if count > 1 else np.zeros(rows.count, np.intp)


@dataclass(frozen=True, eq=False)
class RowSample:
    """At most `size` rows: those whose positions have the lowest keys, which no pattern in the rows can bias.

    A sample by class takes equally many rows of each class while they last, so that rare classes are kept.
    `counts` has the number of all rows in each such stratum. The samples of two batches merge with `+`.
    """

    rows: Rows
    positions: Array
    counts: Array
    size: int

    @staticmethod
    def of_batch(rows: Rows, size: int, by_class: bool, first: int = 0) -> RowSample:
        """Sample a batch of rows whose positions start at `first`."""
        strata = max(rows.targets, 2) if by_class else 1
        counts = np.bincount(_strata(rows, strata), minlength=strata)
        return RowSample(rows, np.arange(first, first + rows.count), counts, size).thinned()

    @staticmethod
    def of(rows: RowSet, size: int, by_class: bool = False) -> RowSample:
        """Sample rows wherever they are kept."""
        return rows.total_of_parts(lambda part, first: RowSample.of_batch(part, size, by_class, first))

    @property
    def count(self) -> int:
        return int(self.counts.sum())

    @property
    def is_complete(self) -> bool:
        return self.rows.count == self.count

    @property
    def inclusion(self) -> Array:
        """Each sampled row's chance of being sampled."""
        strata = _strata(self.rows, len(self.counts))
        return np.bincount(strata)[strata] / self.counts[strata]

    @property
    def expanded(self) -> Rows:
        """The sampled rows, weighted so that they stand for all the rows."""
        return self.rows if self.is_complete else self.rows.weighted(1 / self.inclusion)

    def thinned(self) -> RowSample:
        """Keep `size` rows, taking the lowest keys from each stratum in turn."""
        if self.rows.count <= self.size:
            return self
        keys, strata = position_keys(self.positions), _strata(self.rows, len(self.counts))
        candidates, ranks = [], []
        for stratum in np.flatnonzero(self.counts):
            own = np.flatnonzero(strata == stratum)
            if len(own) > self.size:
                own = own[np.argpartition(keys[own], self.size)[: self.size]]
            candidates.append(own[np.argsort(keys[own])])
            ranks.append(np.arange(len(own)))
        kept = np.sort(
            np.concatenate(candidates)[np.argsort(np.concatenate(ranks), kind="stable")[: self.size]]
        )
        return replace(self, rows=self.rows[kept], positions=self.positions[kept])

    def __add__(self, other: RowSample) -> RowSample:
        positions = np.concatenate([self.positions, other.positions])
        return RowSample(
            joined(self.rows, other.rows), positions, self.counts + other.counts, self.size
        ).thinned()
