"""Centres and scales the inputs by their training values, so that random weights suit any table."""

from dataclasses import dataclass, replace

import numpy as np

from .._utils import Array
from .._utils.moments import Moments, Range
from ..data.rows import Rows, RowSet, dense

OVERFLOW = (
    "The network's features or the response overflow when squared. Rescale the largest columns of the data."
)
_TOTAL_VARIANCE = 4  # With weights from U(-1, 1), a neuron's input then has a standard deviation near 1.
_WIDEST_RANGE = 12  # In scaled units. A normal column stays within this up to a billion rows.
MARGIN = 0.5  # How far beyond its training range a column is followed, as a share of that range.
_ROUNDING = 64 * np.finfo(np.float64).eps


@dataclass(frozen=True, eq=False)
class Scaling:
    """The network sees ``(x - center) / scale``. A column of infinite scale is ignored.

    `low` and `high` are the ends of the training values. If they are given, x is first held within half a
    range of them, because neurons that cancel on the training rows need not cancel far away.
    """

    center: Array
    scale: Array
    low: Array | None = None
    high: Array | None = None

    def apply(self, inputs: Array, out: Array) -> Array:
        """Scale `inputs`, laid out (inputs, rows), into `out`."""
        np.subtract(inputs, self.center[:, None], out=out)
        if self.low is not None and self.high is not None:
            margin = MARGIN * (self.high - self.low)
            limits = np.array([self.low - margin, self.high + margin]) - self.center
            out.clip(*limits[..., None].astype(out.dtype), out=out)
        out *= (1 / self.scale[:, None]).astype(out.dtype)
        return out

    def covering(self, rows: RowSet) -> Scaling:
        """The same scaling, with a range that takes in these further training rows."""
        if self.low is None or self.high is None:
            return self
        ends = rows.total(_summarised, rows.inputs)[1] + Range(self.low, self.high)
        return replace(self, low=ends.low, high=ends.high)


def _summarised(block: Rows) -> tuple[Moments, Range]:
    """The weighted moments and the range of each of a block's inputs."""
    columns, weights = dense(block.X).T, block.row_weights
    first, weight = columns[:, 0], float(weights.sum())
    with np.errstate(all="ignore"):
        # Measured from one of their own values, the columns' squares can be summed in a single pass.
        shifted = np.subtract(columns, first[:, None], order="C")
        weighted = shifted if block.weights is None else shifted * weights
        mean, squares = weighted.sum(axis=1) / weight, np.einsum("ij,ij->i", shifted, weighted)
        moments = Moments(weight, first + mean, np.maximum(squares - weight * mean**2, 0))
        return moments, Range(first + shifted.min(axis=1), first + shifted.max(axis=1))


def is_rounding(low: Array, high: Array, has_two_values: Array) -> Array:
    """Whether columns with these ends are constant, but for rounding in float64 or a copy in float32."""
    gap, size = high - low, np.maximum(np.abs(low), np.abs(high))
    with np.errstate(over="ignore"):
        is_copy = (gap < 0.5) & ((low == high.astype(np.float32)) | (high == low.astype(np.float32)))
    return (gap <= _ROUNDING * np.maximum(size, has_two_values)) | (has_two_values & is_copy)


def standardizing(rows: RowSet, expect_more: bool = False, bounded: bool = False) -> Scaling:
    """Centre each column on its weighted mean, and divide it by its standard deviation, but for these rules.

    - A column of two values is divided by their gap, so that a rare dummy is not blown up. For the same
      reason no column is divided by less than a twelfth of its range.
    - All columns then shrink alike until their variances add up to at most 4, so that many inputs do not
      saturate the neurons.
    - A column that is constant up to rounding is ignored, since nothing is known of its effect. If we
      `expect_more` rows that may vary it, it is divided by its size.

    If `bounded`, new values are followed only so far beyond the range of these rows.
    """
    moments, ends = rows.total(_summarised, rows.inputs)
    low, high, mean, variance = ends.low, ends.high, moments.mean, moments.squares / moments.weight
    if not np.isfinite(variance).all():
        raise ValueError(f"Input column {np.isfinite(variance).argmin()} overflows when squared. Rescale it.")
    gap, size = high - low, np.maximum(np.abs(low), np.abs(high))
    with np.errstate(over="ignore"):
        # Only a column of two values reaches the Bhatia-Davis bound on the variance.
        has_two_values = variance >= (1 - 1e-6) * (mean - low) * (high - mean)
    is_constant = is_rounding(low, high, has_two_values)
    scale = np.where(has_two_values, gap, np.maximum(np.sqrt(variance), gap / _WIDEST_RANGE))
    scale[is_constant] = np.maximum(size, 1)[is_constant] if expect_more else np.inf
    total = ((np.sqrt(variance) / scale) ** 2).sum()
    scaling = Scaling(mean, scale * np.sqrt(max(total / _TOTAL_VARIANCE, 1)))
    return replace(scaling, low=low, high=high) if bounded else scaling
