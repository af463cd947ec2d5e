"""A fitted model as the rest of the package sees it: weighted networks that predict a design matrix."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import reduce
from operator import iadd
from typing import Protocol

import numpy as np

from ._utils import Array, Matrix
from ._utils.blocks import fill_blocks
from ._utils.moments import Range
from ._utils.parallel import working
from .data.rows import Rows, RowSet
from .network.preprocessing import Preprocessing
from .network.scaling import MARGIN
from .network.trend import Trend
from .solvers.families import Family, family_of, response_range, with_offset
from .solvers.fit import Fit

_NEGLIGIBLE_WEIGHT = 1e-8
# BLAS starts no threads for this few values, so a prediction of a row or two need not limit it.
_FEW_VALUES = 2000


class StandIn(Protocol):
    """What takes the members' place for some rows, in a model from an old file."""

    def substituted(self, X: Matrix, outputs: Iterator[Array]) -> Iterator[Array]: ...


def on_threads(values: int) -> AbstractContextManager[None]:
    """The setting for a prediction that computes this many values."""
    return nullcontext() if values < _FEW_VALUES else working("predict")


def _as_one_network(fits: Sequence[Fit]) -> Fit | None:
    """One network whose targets are all the members' outputs, if member k is the last one's first k layers.

    That holds for `ed_rwnn` until it is pruned, and saves computing the early layers again and again.
    """
    deepest = fits[-1].network
    for depth, fit in enumerate(fits, 1):
        network = fit.network
        is_prefix = len(network.layers) == depth and all(
            own.activation == other.activation and np.array_equal(own.weights, other.weights)
            for own, other in zip(network.layers, deepest.layers)
        )
        if network.combine_hidden or network.combine_input != deepest.combine_input or not is_prefix:
            return None
    network, shared = replace(deepest, combine_hidden=True), deepest.direct_links.stop
    coefficients = np.zeros((network.width, len(fits), fits[0].targets))
    for member, (fit, place) in enumerate(zip(fits, network.layer_features)):
        coefficients[:shared, member], coefficients[place, member] = np.split(fit.coefficients, [shared])
    return replace(fits[-1], network=network, coefficients=coefficients.reshape(network.width, -1))


def _member_outputs(fits: Sequence[Fit]) -> Callable[[Matrix], Iterator[Array]]:
    """A function from a block of rows to each member's outputs, (rows, targets), with no work repeated."""
    if merged := _as_one_network(fits):
        return lambda X: iter(np.split(merged.predict_block(X), len(fits), axis=1))
    scalings = {id(fit.network.preprocessing): fit.network for fit in fits if fit.network.preprocessing}
    if not 0 < len(scalings) < len(fits):
        return lambda X: (fit.predict_block(X) for fit in fits)
    unscaled = [replace(fit, network=replace(fit.network, preprocessing=None)) for fit in fits]

    def outputs(X: Matrix) -> Iterator[Array]:
        scaled = {key: network.up_to(0).features(X)[1:].T for key, network in scalings.items()}
        return (
            own.predict_block(scaled.get(id(fit.network.preprocessing), X))
            for fit, own in zip(fits, unscaled)
        )

    return outputs


@dataclass(frozen=True, eq=False)
class Predictor:
    """The score of a row is the sum of `weights` times the outputs of the `fits`.

    `method` is the ensemble's, or None for one network. With a `response_range`, (2, targets), each output is
    first held within half that range of it. A `trend` is added after that.
    """

    fits: Sequence[Fit]
    weights: Array
    method: str | None = None
    response_range: Array | None = None
    stand_in: StandIn | None = None
    trend: Trend | None = None

    @property
    def family_name(self) -> str | None:
        return self.fits[0].objective.family

    @property
    def family(self) -> Family:
        return family_of(self.family_name)

    @property
    def targets(self) -> int:
        return self.fits[0].estimated().targets

    @property
    def values_per_row(self) -> int:
        return max(fit.network.values_per_row for fit in self.fits)

    @property
    def is_boosted(self) -> bool:
        return self.method == "boosting"

    @property
    def is_self_tuned(self) -> bool:
        return isinstance(self.fits[0].network.preprocessing, Preprocessing)

    def limited_by(self, rows: RowSet) -> Predictor:
        """The same predictor, with a `response_range` that takes in these training rows."""
        ends = rows.total(lambda block: Range(*response_range(self.family_name, self.detrended(block))), 1)
        known = ends if self.response_range is None else Range(*self.response_range)
        return replace(self, response_range=(ends + known).ends)

    def covering(self, rows: Rows) -> Predictor:
        """The same predictor, where any range of responses or times takes in these further training rows."""
        if self.response_range is None:
            return self
        trend = self.trend and replace(self.trend, last=max(self.trend.last, self.trend.times(rows.X).max()))
        return replace(self.limited_by(rows), trend=trend)

    def limited(self, outputs: Array) -> Array:
        """A member's outputs, held within half the `response_range` of it."""
        ends = self.response_range
        return (
            outputs if ends is None else outputs.clip(*self.family.link(ends + MARGIN * (ends - ends[::-1])))
        )

    def detrended(self, rows: Rows) -> Rows:
        """Training rows as the members are fitted to them."""
        return rows if self.trend is None else self.trend.removed(self.family_name, rows)

    def within(self, column: int, first: float, last: float) -> Predictor:
        """The same self-tuning predictor, whose members see one column only between two values."""
        held = {
            id(own): own.within(column, first, last)
            for own in (fit.network.preprocessing for fit in self.fits)
            if isinstance(own, Preprocessing)
        }
        networks = (
            replace(fit.network, preprocessing=held[id(fit.network.preprocessing)]) for fit in self.fits
        )
        return replace(self, fits=[replace(fit, network=own) for fit, own in zip(self.fits, networks)])

    def _outputs(self) -> Callable[[Matrix], Iterator[Array]]:
        """A function from a block of rows to each member's outputs, within limits and with the trend."""
        of_members, trend = _member_outputs(self.fits), self.trend

        def limited(X: Matrix) -> Iterator[Array]:
            outputs = of_members(X) if self.stand_in is None else self.stand_in.substituted(X, of_members(X))
            return map(self.limited, outputs)

        if trend is None:
            return limited

        def with_trend(X: Matrix) -> Iterator[Array]:
            line, late = trend.line(X), np.flatnonzero(trend.times(X) > trend.last)
            times = trend.recent if len(late) else ()
            earlier = (replace(self.within(trend.column, at, at), trend=None)._outputs() for at in times)
            weights = trend.carried(X[late])
            for own, *before in zip(limited(X), *(outputs(X[late]) for outputs in earlier)):
                if before:
                    own[late] += (weights * (np.array(before) - own[late])).sum(axis=0)
                yield own + line

        return with_trend

    def on_threads(self, X: Matrix) -> AbstractContextManager[None]:
        """The setting for predicting these rows."""
        return on_threads(X.shape[0] * self.fits[0].network.values_per_row)

    def fill(
        self,
        out: Array,
        X: Matrix,
        combine: Callable[[Iterator[Array], slice], Array],
        held: int | None = None,
    ) -> Array:
        """Fill `out` with `combine` of each block's outputs, which come as (rows, targets) for each member.

        `combine` holds the outputs of `held` members at once, or by default of all.
        """
        outputs = self._outputs()

        def of_block(block: slice) -> Array:
            return combine(outputs(X[block]), block)

        width = self.values_per_row + (held or len(self.fits)) * self.targets
        with on_threads(len(out) * width):
            return fill_blocks(out, of_block, width)

    def scores(self, X: Matrix, offset: Array | None = None) -> Array:
        """The members' outputs times their weights, added up with any offset: (rows, targets)."""
        kept = np.flatnonzero(self.weights).tolist() or [0]

        def combine(outputs: Iterator[Array], block: slice) -> Array:
            return reduce(iadd, (self.weights[member] * output for member, output in zip(kept, outputs)))

        used = self if len(kept) == len(self.fits) else replace(self, fits=[self.fits[k] for k in kept])
        return with_offset(used.fill(np.empty((X.shape[0], self.targets)), X, combine, 1), offset)

    def means(self, X: Matrix, offset: Array | None) -> Array:
        """The predictions on the response's scale, (rows, targets)."""
        return self.family.mean(self.scores(X, offset))

    def each_member(self, X: Matrix, offset: Array | None) -> Array:
        """Every member's predictions, (members, rows, targets)."""
        out = np.empty((len(self.fits), X.shape[0], self.targets))
        self.fill(out.swapaxes(0, 1), X, lambda outputs, _: np.stack(list(outputs), axis=1))
        return self.family.mean(with_offset(out, offset))

    def standard_deviation(self, X: Matrix, offset: Array | None) -> Array:
        """The weighted standard deviation of the members' predictions, (rows, targets).

        The divisor is ``(K - 1) / K`` times the total weight, where K counts the members that have weight.
        """
        weights, count = self.weights, np.count_nonzero(self.weights > _NEGLIGIBLE_WEIGHT)
        if count < 2:
            return np.full((X.shape[0], self.targets), np.nan)

        def combine(outputs: Iterator[Array], block: slice) -> Array:
            linear = with_offset(np.array(list(outputs)), None if offset is None else offset[block])
            members = self.family.mean(linear)
            members -= np.tensordot(weights, members, 1)
            members *= members
            return np.sqrt(np.tensordot(weights, members, 1) / ((count - 1) / count * weights.sum()))

        # A stand-in for every member would show no spread where the least is known.
        return replace(self, stand_in=None).fill(np.empty((X.shape[0], self.targets)), X, combine)
