"""The rows as the self-tuning model's members get them: standardised, in folds, and preprocessed.

A sample is held in memory, laid out (targets, rows) as the neurons are. Any further rows enter through sums.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._utils import Array
from .._utils.moments import Moments
from .._utils.parallel import ordered_map
from ..data.hashing import position_keys
from ..data.holdout import HoldOut
from ..data.rows import Rows, RowSet, joined
from ..data.sample import RowSample
from ..network.preprocessing import Preprocessing
from ..solvers.families import FAMILIES, Family, with_offset

_SAMPLE_ROWS, _SAMPLE_CELLS = 40_000, 12_000_000
_PERIODS_PER_FOLD = 4
_LEAST_CURVATURE = 1e-4  # Rows that are classified with certainty would leave a float32 Gram matrix singular.
_FEWEST_ROWS_FOR_THREADS = 600  # With fewer, the threads mostly wait for the interpreter.


@dataclass(frozen=True)
class Fold:
    """Some rows, of which the first `train` are for training and the others are held out."""

    family: Family
    label: int
    preprocessing: Preprocessing
    order: Array  # (rows,): the rows' places in the sample
    train: int
    inputs: Array  # (inputs, rows)
    Y: Array  # (targets, rows)
    weights: Array  # (rows,)
    offset: Array  # (targets, rows): the linear predictor that the neurons add to

    @staticmethod
    def of(rows: Rows, family: Family, label: int, preprocessing: Preprocessing) -> Fold:
        """The sample, with the fold `label` held out."""
        assert rows.scores is not None
        is_held_out = np.asarray(rows.fold == label)
        order = np.argsort(is_held_out, kind="stable")
        own, train = rows[order], max(int(np.count_nonzero(~is_held_out)), 1)  # A lone row has to train.
        arrays = (
            np.ascontiguousarray(a, np.float32) for a in (own.y.T, own.row_weights, rows.scores[order, 0].T)
        )
        return Fold(family, label, preprocessing, order, train, preprocessing.apply(own.X, own.fold), *arrays)

    def of_block(self, block: Rows, member: int) -> Fold:
        """Other rows under the same rules, as this `member` has scored them. Held-out ones have no weight."""
        assert block.scores is not None
        weights = (block.row_weights * (block.fold != self.label)).astype(np.float32)
        inputs, offset = self.preprocessing.apply(block.X, block.fold), block.scores[:, member].T
        return replace(self, train=block.count, inputs=inputs, Y=block.y.T, weights=weights, offset=offset)

    @property
    def is_quadratic(self) -> bool:
        return self.family is FAMILIES["gaussian"]

    @property
    def training(self) -> slice:
        return slice(self.train)

    @property
    def held_out(self) -> slice:
        return slice(self.train, None)

    def loss(self, eta: Array, rows: slice) -> float:
        """Half the deviance of some `rows`, whose linear predictor is `eta`."""
        return float(self.family.deviance(self.Y[:, rows].T, eta.T) @ self.weights[rows]) / 2

    def derivatives(self, eta: Array, rows: slice | Array) -> tuple[Array, Array]:
        """That loss's negative gradient by `eta`, (targets, rows), and its curvature, (rows,)."""
        curvature, residuals = self.family.scoring(self.Y[:, rows].T, self.family.mean(eta.T))
        weights = self.weights[rows]
        gradient, curvature = (
            residuals.T * (curvature * weights),
            curvature.clip(min=_LEAST_CURVATURE) * weights,
        )
        return gradient.astype(np.float32, copy=False), curvature.astype(np.float32, copy=False)

    def each[Item, Result](self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """`function` of each item, on threads if folds of this size repay them."""
        listed = list(items)
        return list(ordered_map(function, listed, len(listed), len(self.order) >= _FEWEST_ROWS_FOR_THREADS))


def summed[Result](
    rows: RowSet, folds: list[Fold], function: Callable[[int, Fold], Result], width: int
) -> list[Result]:
    """For each fold, the sum over blocks of all the rows of `function` of its position and the block."""
    return rows.total(
        lambda block: [function(k, fold.of_block(block, k)) for k, fold in enumerate(folds)], width
    )


class Standard(NamedTuple):
    """What brings the rows to a scale that suits float32 and counts each target alike.

    A linear predictor on that scale is taken back by multiplying with `scale` and adding `shift`.
    """

    family: str
    mean: Array
    scale: Array
    mean_offset: float
    mean_weight: float

    @staticmethod
    def of(data: RowSet, family: str) -> Standard:
        def of_block(block: Rows) -> Moments:
            offset = np.zeros(block.count) if block.offset is None else block.offset
            return Moments.of(np.vstack([block.y.T - offset * (family == "gaussian"), offset]), block.weights)

        moments = data.total(of_block, data.targets + 1)
        spread = np.sqrt(moments.squares / moments.weight)
        scale = (spread * moments.varies(spread))[:-1] if family == "gaussian" else np.ones(data.targets)
        return Standard(family, moments.mean[:-1], scale, moments.mean[-1], moments.weight / data.count)

    @property
    def shift(self) -> Array:
        return FAMILIES[self.family].link(self.mean[None])[0] - self.mean_offset * (self.family != "gaussian")

    @property
    def unit(self) -> float:
        """What divides a response under a log link."""
        return float(self.mean[0] or 1) if self.family in ("poisson", "gamma") else 1.0

    def apply(self, rows: Rows, members: int = 1) -> Rows:
        """The standardised rows, with a constant's `scores` for each of so many `members`."""
        y, scores = rows.y / self.unit, np.zeros((rows.count, members, rows.targets), np.float32)
        if self.family == "gaussian":
            y = (y - with_offset(self.mean, rows.offset)) / np.where(self.scale > 0, self.scale, np.inf)
        else:
            scores[:] = with_offset(self.shift - np.log(self.unit), rows.offset)[..., None, :]
        return replace(rows, y=y, weights=rows.row_weights / self.mean_weight, scores=scores)


def _sample_size(data: RowSet) -> int:
    return min(_SAMPLE_CELLS // min(data.inputs, 1000), _SAMPLE_ROWS)


def are_few(data: RowSet) -> bool:
    """Whether all the rows are held in memory. Sums cost more, so somewhat more than a sample will do."""
    return data.count <= 1.5 * _sample_size(data)


def in_folds(data: RowSet, hold_out: HoldOut, count: int, by_class: bool) -> RowSet:
    """The rows, each in one of `count` folds. Few rows are dealt out evenly, one class after another.

    With a time, whole periods are dealt out. A member then gains nothing from following a passing state.
    """
    if hold_out.kind == "time":
        periods = hold_out.periods(_PERIODS_PER_FOLD * count)
        return data.with_folds(lambda rows, first: (periods.count - 1 - periods(rows)) % count)
    if not isinstance(data, Rows) or not are_few(data):
        return data.with_folds(hold_out.folds(count))
    units = hold_out.units(data)
    _, first, numbers = np.unique(units if units.any() else np.arange(data.count), True, True)
    order = np.lexsort((first, data.labels[first] * by_class))
    return replace(data, fold=np.argsort(order)[numbers] % count)


def sampled(data: RowSet, used: int, by_class: bool) -> Rows:
    """The rows if they are few. Otherwise a sample in random order, which keeps the rare classes.

    If only one fold is `used`, more of its rows are taken, since they alone judge every step.
    """
    size = _sample_size(data)
    if are_few(data):
        return RowSample.of(data, data.count).rows
    rows = RowSample.of(data, size * (4 if used == 1 else 1), by_class).expanded
    if used == 1:
        held_out, others = (rows[np.flatnonzero((rows.fold == 0) == side)] for side in (True, False))
        rows = joined(held_out, RowSample.of(others, size * 3 // 4, by_class).expanded)
    weights, is_judge = rows.row_weights.copy(), np.asarray(rows.fold == 0) & (used == 1)
    for part in filter(np.any, (is_judge, ~is_judge)):
        weights[part] /= weights[part].mean()
    return replace(rows, weights=weights)[np.argsort(position_keys(np.arange(rows.count) + data.count))]
