"""Centring and scaling of the inputs by their training values."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from . import Array
from .rows import Rows, RowSet, dense, plain_cost
from .summaries import Moments


@dataclass(frozen=True, eq=False)
class Scaling:
    """The network sees ``(x - center) / scale``, or with `knee`, a version with the long tails pulled in."""

    center: Array
    scale: Array
    origin: Array | None = None
    knee: Array | None = None  # with `origin`: x becomes asinh((x - origin) / knee) first, where knee > 0

    def apply(self, inputs: Array, out: Array) -> None:
        """Scale `inputs`, laid out inputs by rows, into `out`."""
        if self.knee is not None and self.origin is not None:
            bent = np.flatnonzero(self.knee)
            inputs = inputs.copy()
            inputs[bent] = np.arcsinh((inputs[bent] - self.origin[bent, None]) / self.knee[bent, None])
        np.subtract(inputs, self.center[:, None], out=out)
        out /= self.scale[:, None]


def standardizing(rows: RowSet) -> Scaling:
    """Weighted means and standard deviations. A constant column keeps scale 1."""

    def moments(block: Rows) -> Moments:
        return Moments.of(dense(block.X).T, block.weights)

    total = rows.total(moments, plain_cost(rows.inputs))
    spread = np.sqrt(total.squares / total.weight)
    return Scaling(total.mean, np.where(total.varies(spread), spread, 1.0))
