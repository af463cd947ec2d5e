"""The level of a log-linear stack, from a last pass over all the rows."""

import numpy as np

from .._utils import Array
from ..data.rows import Rows, RowSet
from ..predictor import Predictor


def balanced(predictor: Predictor, data: RowSet) -> Predictor:
    """Move a log-linear stack so that its predictions add up to the responses' total, as a GLM's do.

    The mean of the members' logs is the log of their geometric mean, which is too low.
    """

    def totals(block: Rows) -> Array:
        return block.row_weights @ np.hstack([block.y, predictor.means(block.X, block.offset)])

    observed, predicted = data.total(totals, predictor.values_per_row)
    for fit in predictor.fits if observed else ():
        fit.coefficients[0] += np.log(observed / predicted)
    return predictor
