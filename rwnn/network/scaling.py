"""Centring and scaling of the inputs by their training values."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._utils import Array
from .._utils.moments import Moments
from ..data.rows import Rows, RowSet, dense

OVERFLOW = (
    "The network's features or the response overflow when squared. Rescale the largest "
    "columns of the data, or pass control={'standardize': True}."
)


@dataclass(frozen=True, eq=False)
class Scaling:
    """The network sees ``(x - center) / scale``, or with `knee`, a version with the long tails pulled in."""

    center: Array
    scale: Array
    origin: Array | None = None
    knee: Array | None = None  # with `origin`: x becomes asinh((x - origin) / knee) first, where knee > 0

    def apply(self, inputs: Array, out: Array) -> Array:
        """Scale `inputs`, laid out inputs by rows, into `out`."""
        np.subtract(_asinh_transformed(inputs, self.origin, self.knee), self.center[:, None], out=out)
        out /= self.scale[:, None]
        return out


def _asinh_transformed(inputs: Array, origin: Array | None, knee: Array | None) -> Array:
    if origin is None or knee is None:
        return inputs
    which = np.flatnonzero(knee)
    inputs = inputs.copy()
    inputs[which] = np.arcsinh((inputs[which] - origin[which, None]) / knee[which, None])
    return inputs


def standardizing(rows: RowSet, origin: Array | None = None, knee: Array | None = None) -> Scaling:
    """Weighted means and standard deviations. A constant column keeps scale 1."""

    def moments(block: Rows) -> Moments:
        return Moments.of(_asinh_transformed(dense(block.X).T, origin, knee), block.weights)

    with np.errstate(all="ignore"):
        total = rows.total(moments, rows.inputs)
    spread = np.sqrt(total.squares / total.weight)
    if not np.isfinite(spread).all():
        raise ValueError(f"Input column {np.isfinite(spread).argmin()} overflows when squared. Rescale it.")
    return Scaling(total.mean, np.where(total.varies(spread), spread, 1.0), origin, knee)
