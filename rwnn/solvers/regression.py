"""What is regressed on what, and the passes over the rows that summarise it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any, Literal

import numpy as np

from .._utils import Array
from .._utils.blocks import add
from ..data.rows import Rows, RowSet
from ..network.layers import Network
from .fit import Objective
from .summaries import QRFactor, gram

Kind = Literal["gram32", "gram", "factor"]
# A function that gives the summary of the asked kind, or None where that kind is not to be had.
Summarise = Callable[[Kind], Any]


@dataclass(frozen=True, eq=False)
class Regression:
    """The columns Z = ``[1, features, targets]`` of one least-squares problem.

    They are the network's features times their gains and ``y - y_mean``, or those of them that `pick` lists.
    """

    network: Network
    targets: int
    y_mean: Array | float = 0.0
    pick: Array | None = None

    @staticmethod
    def of(network: Network, objective: Objective, rows: RowSet) -> Regression:
        """The regression of y on the network's features. Only a free constant lets y be centred."""
        return Regression(network, rows.targets, rows.y_mean if objective.free_constant else 0.0)

    @property
    def width(self) -> int:
        """The number of features, with the constant."""
        return self.network.width if self.pick is None else len(self.pick) - self.targets

    @property
    def values_per_row(self) -> int:
        return self.network.values_per_row + self.targets

    def columns(self, block: Rows, dtype: type = np.float64) -> Array:
        """Z of one block, (width + targets, rows)."""
        Z = self.network.features(block.X, block.targets, dtype)
        if self.network.link_gain != 1:
            Z[self.network.direct_links] *= self.network.link_gain
        np.subtract(block.y, self.y_mean, out=Z[-block.targets :].T)
        return Z if self.pick is None else Z[self.pick]

    def weighted(self, block: Rows, dtype: type = np.float64) -> Array:
        """Z with each row multiplied by the root of its weight, so that its squares are weighted."""
        Z = self.columns(block, dtype)
        if block.weights is not None:
            Z *= np.sqrt(block.weights).astype(dtype, copy=False)
        return Z


def _once_per_kind(function: Callable[[Kind], list[Any]]) -> Callable[[Kind], list[Any]]:
    known: dict[Kind, list[Any]] = {}

    def remembered(kind: Kind) -> list[Any]:
        if kind not in known:
            known[kind] = function(kind)
        return known[kind]

    return remembered


def shared_pass(
    rows: RowSet, width: int, split: Callable[[Rows, type], Iterable[Array]]
) -> Callable[[Kind], list[Any]]:
    """Summaries of the weighted matrices that `split` makes of each block, in the dtype that it is given.

    Each kind of summary costs one pass over the rows, on first use.
    """

    def of_block(kind: Kind, block: Rows) -> list[Any]:
        summary = QRFactor.of if kind == "factor" else gram
        with np.errstate(all="ignore"):  # Overflow is found in the totals.
            return [summary(part) for part in split(block, np.float32 if kind == "gram32" else np.float64)]

    return _once_per_kind(lambda kind: rows.total(partial(of_block, kind), width))


def own_pass(regression: Regression, rows: RowSet) -> Summarise:
    """The summaries of all the rows."""
    summaries = shared_pass(rows, regression.values_per_row, lambda *block: [regression.weighted(*block)])
    return lambda kind: summaries(kind)[0]


class FoldSummaries:
    """From one pass over the rows: the summaries of each fold, without each fold, and of all rows.

    `fold_of` gives the folds of a block's rows. Without it, the rows carry their own. If the folds are
    periods of time, each from `first` on is left out together with those after it, and no earlier one is.
    """

    def __init__(
        self,
        regression: Regression,
        rows: RowSet,
        count: int,
        fold_of: Callable[[Rows], Array] | None = None,
        first: int = 0,
    ) -> None:
        def split(block: Rows, dtype: type) -> list[Array]:
            fold = block.fold if fold_of is None else fold_of(block)
            assert fold is not None
            block = block.in_folds(fold)
            Z = regression.weighted(block, dtype)
            return [Z[:, part] for part in block.fold_slices(count)]

        @_once_per_kind
        def merged(kind: Kind) -> list[Any]:
            # The other folds are added up, because subtracting one from the total could cancel.
            before = list(accumulate(each(kind), add))
            if first:
                return [*[before[-1]] * first, *before[first - 1 :]]
            after = list(accumulate(reversed(each(kind)), add))[::-1]
            return [after[1], *map(add, before, after[2:]), before[-2], before[-1]]

        self.each = each = shared_pass(rows, regression.values_per_row, split)
        self.count, self.first, self._merged = count, first, merged

    def whole(self, kind: Kind) -> Any:
        return self._merged(kind)[-1]

    def without(self, fold: int) -> Summarise:
        return lambda kind: self._merged(kind)[fold]
