"""Sample quantiles, rounded as R's are.

NumPy's are the same but for the last place. That is enough to put a value on the other side of a cut.
"""

import math
from collections.abc import Sequence

import numpy as np

from . import Array


def quantiles(values: Array, shares: Sequence[float]) -> list[float]:
    """Of all the entries, of which there is at least one and none is NaN."""
    ordered = np.sort(values, axis=None)

    def at(share: float) -> float:
        rank = 1 + (len(ordered) - 1) * share
        below, above = float(ordered[math.floor(rank) - 1]), float(ordered[math.ceil(rank) - 1])
        return below if below == above else (1 - rank % 1) * below + rank % 1 * above

    return list(map(at, shares))


def quantile(values: Array, share: float) -> float:
    return quantiles(values, [share])[0]
