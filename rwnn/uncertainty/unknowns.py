"""What a model cannot know of a row: a level that is new, or a gap in a column that had next to none.

The unknown values are filled in with values from the training rows, as in multiple imputation. By how much
the prediction then moves is what those columns explain, and it is added to the interval's variance.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._utils import Array
from .weighted import quantiles

_IMPUTATIONS = 16
FEWEST_GAPS = 10  # With this many in a column, the held-out errors tell what a gap there costs.


@dataclass(frozen=True, eq=False)
class Unknowns:
    """Values to fill each column with, and what multiplies the variance for a gap and for a new level."""

    values: Array  # (imputations, columns): each column's quantiles, in an order of its own
    for_gaps: Array  # (columns,)
    for_new_levels: Array  # (columns,): 0 for a column that is no factor

    @staticmethod
    def of(X: Array, is_code: Array, weights: Array, units: Array) -> Unknowns:
        """From the training rows, whose independent `units` were held out."""
        random, levels = np.random.default_rng(0), (np.arange(_IMPUTATIONS) + 0.5) / _IMPUTATIONS
        values, for_new_levels = np.full((_IMPUTATIONS, X.shape[1]), np.nan), np.zeros(X.shape[1])
        is_gap = np.isnan(X)
        is_known = ~is_gap & ~(is_code & (X < 0))  # A later batch may bring levels that the first had not.
        for j in np.flatnonzero(is_known.any(axis=0)):
            column, own = X[is_known[:, j], j], weights[is_known[:, j]]
            values[:, j] = random.permutation(quantiles(column, own, levels))
            if is_code[j]:
                codes, count = column.astype(np.intp), units.max() + 1
                holders = np.bincount(np.unique(codes * count + units[is_known[:, j]]) // count)
                # A level that one unit alone has was new when that was held out, and so is allowed for.
                seen = int(np.count_nonzero(holders))
                for_new_levels[j] = (
                    np.average(holders[codes] > 1, weights=own) * (seen + 1) / max(seen - 1, 1)
                )
        return Unknowns(values, 1.0 * (is_gap.sum(axis=0) < FEWEST_GAPS), for_new_levels)

    def variances(self, X: Array, fit: Array, predict: Callable[[Array, Array], Array]) -> Array:
        """What is added to each variance, (rows, responses). `predict` takes rows' positions and values."""
        factors = np.isnan(X) * self.for_gaps + (X < 0) * self.for_new_levels
        rows, result = np.flatnonzero(factors.any(axis=1)), np.zeros(fit.shape)
        for values in self.values if len(rows) else ():
            result[rows] += (predict(rows, np.where(factors[rows] > 0, values, X[rows])) - fit[rows]) ** 2
        return result * factors.max(axis=1, keepdims=True) / len(self.values)

    def is_consistent(self, inputs: int) -> bool:
        shapes = self.values.shape, self.for_gaps.shape, self.for_new_levels.shape
        return shapes == ((_IMPUTATIONS, inputs), (inputs,), (inputs,))
