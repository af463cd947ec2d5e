"""What is regressed on what, and the passes over the rows that summarise it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Literal

import numpy as np

from . import Array
from .caching import cached_property
from .network import Network
from .rows import Cost, Rows, RowSet
from .summaries import Factor, gram

Kind = Literal["gram32", "gram", "factor"]
# A summary of the asked kind, or None where that kind is not to be had.
Summarise = Callable[[Kind], Any]


@dataclass(frozen=True, eq=False)
class Regression:
    """The columns Z = ``[1, features, targets]`` of one least-squares problem.

    They are the network's features and ``y - level``, or those of them that `pick` lists.
    """

    network: Network
    targets: int
    level: Array | float = 0.0
    pick: Array | None = None

    @property
    def width(self) -> int:
        """The number of features, with the constant."""
        return self.network.width if self.pick is None else len(self.pick) - self.targets

    @cached_property
    def cost(self) -> Cost:
        """Of summarising."""
        forward, columns = self.network.cost, self.width + self.targets
        seconds = forward.seconds + 3e-11 * columns**2
        return Cost(forward.values + self.targets, seconds, min(2 * columns, 1000), columns**2)

    def columns(self, block: Rows, dtype: Any = np.float64) -> Array:
        Z = self.network.features(block.X, block.targets, dtype)
        np.subtract(block.y, self.level, out=Z[self.network.width :].T)
        return Z if self.pick is None else Z[self.pick]

    def weighted(self, block: Rows, dtype: Any = np.float64) -> Array:
        Z = self.columns(block, dtype)
        if block.weights is not None:
            Z *= np.sqrt(block.weights).astype(dtype, copy=False)
        return Z


def shared_pass(
    regression: Regression, rows: RowSet, split: Callable[[Array, Rows], Iterable[Array]]
) -> Callable[[Kind], list[Any]]:
    """Summaries of the parts that `split` cuts from each block. Each kind costs one pass, on first use."""
    known: dict[Kind, list[Any]] = {}

    def summaries(kind: Kind) -> list[Any]:
        if kind not in known:
            dtype = np.float32 if kind == "gram32" else np.float64
            summary, cost = (Factor.of if kind == "factor" else gram), regression.cost
            if kind == "factor":  # merging triangles is slow, so there should be few
                cost = cost._replace(seconds=4 * cost.seconds, least_rows=min(8 * regression.width, 4000))

            def of_block(block: Rows) -> list[Any]:
                with np.errstate(all="ignore"):  # overflow is found in the totals
                    return [summary(part) for part in split(regression.weighted(block, dtype), block)]

            known[kind] = rows.total(of_block, cost)
        return known[kind]

    return summaries


def own_pass(regression: Regression, rows: RowSet) -> Summarise:
    summaries = shared_pass(regression, rows, lambda Z, block: [Z])
    return lambda kind: summaries(kind)[0]


def fold_passes(regression: Regression, rows: RowSet, folds: int) -> list[Summarise]:
    """From one pass over folded rows, the summaries without each fold, and last the one of all rows."""
    per_fold = shared_pass(regression, rows, lambda Z, block: (Z[:, s] for s in block.fold_slices(folds)))

    known: dict[Kind, list[Any]] = {}

    def merged(kind: Kind) -> list[Any]:
        # Adding the other folds, where subtracting one from the total could cancel.
        with np.errstate(all="ignore"):  # overflow is found in the totals
            before = list(accumulate(per_fold(kind)))
            after = list(accumulate(reversed(per_fold(kind))))[::-1]
            known[kind] = [after[1], *(a + b for a, b in zip(before, after[2:])), before[-2], before[-1]]
        return known[kind]

    def without(fold: int) -> Summarise:
        return lambda kind: (known.get(kind) or merged(kind))[fold]

    return [without(fold) for fold in range(folds + 1)]
