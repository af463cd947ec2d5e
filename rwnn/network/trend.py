"""A trend in time, which goes on after the last training date.

The members are fitted to what a straight line leaves, and see a time only as far as training went. A later
row is predicted as if it were at each of a few recent times, in its own season, and the line through those
values is continued. So each series of a panel keeps its own growth, and a passing state is forgotten.
"""

from dataclasses import dataclass, replace

import numpy as np

from .._utils import Array, Matrix
from ..data.rows import Rows, dense

# How long before the last time the members are consulted, in units of the range. Recent times count most.
_AGES = np.linspace(0, 1, 5) ** 3 / 2


@dataclass(frozen=True, eq=False)
class Trend:
    """The line is ``slope * (time - middle)``, in the linear predictor. A missing time is the middle one."""

    column: int
    first: float
    middle: float
    last: float
    slope: Array  # (targets,)

    @property
    def recent(self) -> Array:
        """The times before the last at which the members are consulted for a later row."""
        return self.last - _AGES[1:] * (self.last - self.first)

    def times(self, X: Matrix) -> Array:
        """The rows' times, (rows, 1)."""
        return np.nan_to_num(dense(X[:, [self.column]]), nan=self.middle)

    def line(self, X: Matrix) -> Array:
        """The line at these rows, (rows, targets)."""
        return (self.times(X) - self.middle) * self.slope

    def carried(self, X: Matrix) -> Array:
        """For rows after the last time, the weights of the changes to each `recent` time: (recent, rows, 1).

        They give the least-squares line through those values and the last, which is reached gradually.
        """
        ahead, centred = (self.times(X) - self.last) / (self.last - self.first), _AGES - _AGES.mean()
        level = 1 / len(_AGES) - _AGES.mean() * centred / (centred @ centred)
        reached = (ahead / _AGES[1]).clip(max=1)
        return (reached * level - ahead * centred / (centred @ centred)).T[1:, :, None]

    def removed(self, family: str | None, rows: Rows, sign: int = 1) -> Rows:
        """The rows as the members are fitted to them. A `sign` of -1 undoes that."""
        if not self.slope.any():
            return rows
        line = sign * self.line(rows.X)
        if family in (None, "gaussian"):
            return replace(rows, y=rows.y - line)
        return replace(rows, offset=line[:, 0] + (0 if rows.offset is None else rows.offset))
