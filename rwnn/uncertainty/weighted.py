"""Weighted summaries of the training rows: sizes, quantiles, z-scores, and the region that the rows occupy.

In all of them, a whole-number weight means the same as repeating a row within its group.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtri

from .._utils import Array
from .._utils.moments import has_two_values

HUGE = 1e100  # Values are clipped here, so that sums of their squares stay finite.
ROWS_AT_ONCE = 4096  # Blocks of this many rows keep the temporary arrays in the cache.
_SCREENED_CELLS = 1_000_000
_FEWEST_SCREENED = 1_000
_WATCHED = 8


def effective_size(weights: Array, groups: Array) -> float:
    """Kish's effective number of independent units, (sum W)^2 / sum W^2 over the groups' total weights W."""
    shares = np.bincount(groups, weights / weights.sum())
    return float(1 / (shares @ shares))


def _intraclass_correlation(values: Array, groups: Array) -> float:
    """The upper 90% confidence limit of the correlation within groups, by one-way analysis of variance."""
    sizes, rows = np.bincount(groups), len(values)
    means = np.bincount(groups, values) / sizes
    within, between = ((values - means[groups]) ** 2).sum(), sizes @ (means - values.mean()) ** 2
    freedom = len(sizes) - 1, rows - len(sizes)
    if not (all(freedom) and within):
        return 1.0
    ratio = between / freedom[0] / (within / freedom[1]) / fdtri(*freedom, 0.1)
    return float(max(ratio - 1, 0) / (ratio - 1 + (rows - sizes @ sizes / rows) / freedom[0]))


def design_gain(residuals: Array, groups: Array) -> float:
    """How many independent rows a group is worth, in telling how large the `residuals` get.

    That is its rows over Kish's design effect. Groups may differ in the residuals' size, or in their mean,
    whose correlation passes to the sizes as its square. Copies of a row count once.
    """
    groups, residuals = np.unique(np.stack([groups, residuals.round(6)]), axis=1)
    groups = groups.astype(np.intp)
    correlation = max(
        _intraclass_correlation(residuals, groups) ** 2, _intraclass_correlation(np.abs(residuals), groups)
    )
    size = len(groups) / (groups[-1] + 1)
    return float(size / (1 + (size - 1) * correlation))


def quantiles(values: Array, weights: Array, levels: Array) -> Array:
    """The smallest of `values`, (rows,), at or below which lies each share `levels` of the weight."""
    order = np.argsort(values)
    shares = np.cumsum(weights[order]) / weights.sum()
    # The margin keeps rounding in the sum from deciding between two neighbours.
    return values[order[np.searchsorted(shares, levels - 1e-10).clip(max=len(values) - 1)]]


def screening_stride(groups: Array, inputs: int) -> int:
    """The k for which the groups whose id is a multiple of k are enough to screen `inputs` columns."""
    return max(1, (int(groups.max()) + 1) // max(_FEWEST_SCREENED, _SCREENED_CELLS // max(inputs, 1)))


def filled(X: Array, columns: Array, fill: Array) -> Array:
    """The chosen columns of `X` as (columns, rows), with `fill`, (columns,), in place of missing values."""
    values = np.ascontiguousarray(X.T[columns])
    np.copyto(values, fill[:, None], where=np.isnan(values))
    return values.clip(-HUGE, HUGE, out=values)


def standardised(X: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The z-scores of `X`, (rows, inputs), with the means and standard deviations, each (inputs,).

    A missing value has the z-score 0. A column that is constant up to rounding has the deviation 0.
    """
    shares, missing = weights / weights.sum(), np.isnan(X)
    z = X.clip(-HUGE, HUGE)
    z[missing] = 0
    mean = shares @ z
    if missing.any():
        mean /= np.maximum(shares @ ~missing, 1 / HUGE)
    z -= mean
    z[missing] = 0
    deviation = np.sqrt(shares @ z**2)
    deviation[deviation <= 1e-10 * np.abs(mean)] = 0
    z /= np.where(deviation > 0, deviation, np.inf)
    return z, mean, deviation


def strongest(strength: Array, eligible: Array, most: int) -> Array:
    """The positions of at most `most` eligible entries, strongest first. Near ties go by position."""
    order = np.argsort(-strength.round(9), kind="stable")
    return order[eligible[order]][:most]


def are_positions(positions: Array, size: int) -> bool:
    """Whether `positions` is a vector of integers that index `size` entries."""
    is_index = positions.ndim == 1 and positions.dtype.kind in "iu"
    return is_index and bool(((positions >= 0) & (positions < size)).all())


@dataclass(frozen=True, eq=False)
class Support:
    """A box around the predictions and the main inputs, and an ellipsoid around those inputs."""

    columns: Array  # (watched,) integer positions of the inputs
    centres: Array  # (1 + watched,) the means of the prediction and of those inputs
    box: Array  # (2, 1 + watched) the middles of their ranges, measured from the means, and the half-widths
    whitening: Array  # (watched, watched) takes centred inputs to where the ellipsoid is the unit ball
    trend: float  # half the range of the predictions; 0 in files before version 3

    def inflation(self, X: Array, fit: Array) -> tuple[Array, Array]:
        """What multiplies an interval's widths, and what is then added to them, each (rows,).

        The factor is 1 inside both shapes, and grows linearly far outside either. The addition allows for a
        trend that goes on where the model no longer follows it. For an input that is k half-ranges outside
        its box, it is k^2 / sqrt(1 + k^2) times `trend`.
        """
        values = np.empty((len(self.centres), len(fit)))
        values[0], values[1:] = fit, X.T[self.columns]
        with np.errstate(over="ignore", invalid="ignore"):
            values -= self.centres[:, None]
            values[np.isnan(values)] = 0
            whitened = self.whitening @ values[1:]
            distance = np.einsum("ij,ij->j", whitened, whitened)
            values -= self.box[0, :, None]
            values /= self.box[1, :, None]
            beyond = np.fmin(np.abs(values[1:], out=values[1:]).max(axis=0, initial=1) - 1, HUGE)
            outside = np.maximum(np.abs(values[0]) - 1, beyond)
            factor = np.sqrt(np.fmin(np.maximum(distance, 1) + outside**2, HUGE))
            return factor, beyond**2 / np.hypot(1, beyond) * self.trend

    def ignoring(self, is_ignored: Array) -> Support:
        """The support in which some of the watched inputs may take any value."""
        box = self.box.copy()
        box[1, 1:][is_ignored] = np.inf
        free = self.whitening[:, is_ignored]  # Projecting them out leaves the others' own ellipsoid.
        whitening = self.whitening - free @ np.linalg.pinv(free) @ self.whitening
        return replace(self, box=box, whitening=whitening * ~is_ignored)

    def is_consistent(self, inputs: int) -> bool:
        """Whether the arrays fit each other and a design of `inputs` columns."""
        size = self.columns.size
        shapes = self.centres.shape, self.box.shape, self.whitening.shape
        return shapes == ((1 + size,), (2, 1 + size), (size, size)) and are_positions(self.columns, inputs)


def fit_support(
    X: Array, is_code: Array, fit: Array, typical: float, weights: Array, groups: Array
) -> Support:
    """The support of the inputs that go most with the predictions `fit`, whose typical error is `typical`."""
    rows = groups % screening_stride(groups, X.shape[1]) == 0
    z, mean, deviation = standardised(X[rows], weights[rows])
    weighted = standardised(fit[rows, None], weights[rows])[0][:, 0] * weights[rows] / weights[rows].sum()
    # An indicator cannot leave its range, and a rare one would make its own rows look distant.
    is_indicator = has_two_values(X[rows].T)
    strength = (weighted @ z) ** 2 + (weighted @ np.abs(z)) ** 2 - 2 * is_indicator
    columns = strongest(strength, (deviation > 0) & ~is_code, _WATCHED)
    values = filled(X, columns, mean[columns])
    z, mean, deviation = standardised(values.T, weights)
    centres = np.append(np.average(fit, weights=weights), mean)
    ranges = np.vstack([fit, values]) - centres[:, None]
    low, high = ranges.min(axis=1), ranges.max(axis=1)
    box = np.stack([high + low, high - low]) / 2
    box[1, 0] += typical
    # Few units make the correlations look stronger, and their own rows nearer, than they are.
    uncertainty = (1 + len(columns)) / effective_size(weights, groups)
    z *= ~is_indicator[columns]
    correlation = (z.T * weights) @ z / weights.sum() + (0.001 + uncertainty) * np.eye(len(columns))
    whitening = np.linalg.inv(np.linalg.cholesky(correlation)) * ~is_indicator[columns]
    radius = quantiles(((z @ whitening.T) ** 2).sum(axis=1), weights, np.array(0.995)) * (1 + 4 * uncertainty)
    whitening /= np.sqrt(np.maximum(radius, 1)) * np.where(deviation > 0, deviation, np.inf)
    return Support(columns, centres, box, whitening, float(high[0] - low[0]) / 2)
