"""From raw columns, with gaps and factor codes, to a finite matrix of bounded inputs."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._utils import Array
from .._utils.moments import has_two_values
from .scaling import MARGIN, is_rounding

_PERIODS = (1.0, 7.0, 365.2425)  # A date also gives its time of day, weekday and season.
_KNEE = 1.5  # Tails bend at this many mean absolute deviations from the median.
_MAX_DUMMIES = 200
DUMMY_LEVELS = 8  # Up to this many, dummies alone describe a factor.
# A level needs this many rows to get a dummy. In a rarer one, the dummy and the out-of-fold means together
# would let the model recover a row's own response.
_MIN_LEVEL_ROWS = 15


@dataclass(frozen=True, eq=False)
class FactorEncoding:
    """Dummies for a factor's common levels and, if it has many, shrunken target means and log counts.

    A factor of L levels has L + 2 slots: its codes, then missing, then unseen.
    """

    column: int
    ranks: Array  # (slots,): 0 for the commonest level, and -1 for one without training rows
    shares: Array  # (dummies,): the dummies' means, which stand for an average level
    means: Array  # (folds + 1, slots, means): for each fold's rows, and last for new rows

    def apply(self, X: Array, folds: Array | int) -> Array:
        """The dummies and then the means, (dummies + means, rows)."""
        slots = _slots(X[:, self.column], len(self.ranks) - 2)
        ranks = self.ranks[slots]
        dummies = (ranks == np.arange(len(self.shares))[:, None]).astype(np.float32)
        dummies[:, ranks < 0] = self.shares[:, None]
        return np.vstack([dummies, self.means[folds, slots].T], dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """A numeric input is knee asinh(x / knee) / scale, where x = clip(value - median, low, high).

    A missing value has x = 0. Indicators of missing values follow, and then the factors' encodings.
    """

    columns: Array  # (numeric,): the column of X behind each numeric input
    periods: Array  # (numeric,): where positive, the value is the column modulo this
    median: Array  # This and the next four are (numeric, 1).
    low: Array
    high: Array
    knee: Array
    scale: Array
    incomplete: Array  # These columns of X get an indicator of missing values.
    factors: tuple[FactorEncoding, ...]

    @property
    def outputs(self) -> int:
        """The number of inputs that the hidden layer gets."""
        encoded = sum(len(factor.shares) + factor.means.shape[2] for factor in self.factors)
        return len(self.columns) + len(self.incomplete) + encoded

    def for_new_rows(self) -> Preprocessing:
        """Without the target means that only training rows use, and in float64 as a file holds it."""
        factors = tuple(replace(factor, means=factor.means[-1:].astype(float)) for factor in self.factors)
        return replace(self, factors=factors)

    def apply(self, X: Array, folds: Array | None = None) -> Array:
        """The inputs of the hidden layer, float32 (inputs, rows).

        Training rows must come with their `folds`, so that no row meets its own response in a target mean.
        """
        x = (_values(X, self.columns, self.periods) - self.median).clip(self.low, self.high)
        x[np.isnan(x)] = 0
        numeric = np.arcsinh((x / self.knee).astype(np.float32)) * (self.knee / self.scale)
        factors = [factor.apply(X, -1 if folds is None else folds) for factor in self.factors]
        return np.vstack([numeric, np.isnan(X[:, self.incomplete]).T, *factors], dtype=np.float32)


def fit_scalings(X: Array, levels: Array, is_date: Array) -> tuple[Preprocessing, Preprocessing]:
    """Two scalings, as yet without factors: a linear one, and one that pulls in long tails."""
    numeric, dates = np.flatnonzero(levels == 0), np.flatnonzero(is_date)
    columns = np.r_[numeric, np.repeat(dates, len(_PERIODS))]
    periods = np.r_[np.zeros(len(numeric)), np.tile(_PERIODS, len(dates))]
    x = _values(X, columns, periods)
    x[np.isnan(x).all(axis=1)] = 0
    median = np.array([np.median(row[~np.isnan(row)]) for row in x]).reshape(-1, 1)
    x = np.nan_to_num(x - median)
    least, most = x.min(axis=1, keepdims=True), x.max(axis=1, keepdims=True)
    x *= ~is_rounding(least + median, most + median, has_two_values(x)[:, None])
    low, high = x.min(axis=1, keepdims=True), x.max(axis=1, keepdims=True)
    span, margin = np.where(high > low, high - low, 1), MARGIN * (high - low)
    is_binary = has_two_values(x)[:, None]
    incomplete = numeric[np.isnan(X[:, numeric]).any(axis=0)]

    def scaling(knee: Array) -> Preprocessing:
        # The floors keep a rare value from being blown up.
        bent = np.arcsinh(x / knee)
        spread = np.maximum(bent.std(axis=1), np.ptp(bent, axis=1) / 15)[:, None]
        scale = np.where(is_binary, span, knee * spread)
        return Preprocessing(
            columns, periods, median, low - margin, high + margin, knee, scale, incomplete, ()
        )

    # Rows at the median are not counted, or a column of mostly zeros would become a step at zero.
    deviation = np.abs(x).sum(axis=1, keepdims=True) / np.maximum((x != 0).sum(axis=1, keepdims=True), 1)
    return scaling(1e4 * span), scaling(np.where(is_binary, 1e4 * span, _KNEE * deviation))


def fit_factor(
    X: Array, column: int, levels: int, targets: Array, weights: Array, folds: Array
) -> list[FactorEncoding]:
    """One encoding for each fold that a member may hold out.

    A training row's means leave out that fold as well as its own. Otherwise the difference between a level's
    means would tell the held-out responses. `targets` are (directions, rows), with mean 0 and variance 1, and
    `weights` have mean 1.
    """
    slots, size, n_folds = _slots(X[:, column], levels), levels + 2, folds.max() + 1

    # (held-out fold, row's fold or last a new row, source fold): whether the source's rows are used.
    others = 1 - np.eye(n_folds + 1, n_folds)
    sources = others[:-1, None] * others
    sources[:, -1] = 1

    def totals(values: Array) -> Array:
        return sources @ np.bincount(folds * size + slots, values, n_folds * size).reshape(n_folds, size)

    counts = totals(weights)
    count = counts[0, -1]
    order, seen = np.argsort(-count, kind="stable"), np.count_nonzero(count)
    ranks, shares = np.where(count > 0, np.argsort(order), -1), count[order] / len(X)
    if seen <= DUMMY_LEVELS:
        dummies, means = seen if seen > 2 else 1, np.zeros((*counts.shape, 0), np.float32)
    else:
        dummies = int(np.clip(np.count_nonzero(count >= _MIN_LEVEL_ROWS), 1, _MAX_DUMMIES))
        means = np.zeros((*counts.shape, len(targets) + 1), np.float32)
        means[..., -1] = (np.log1p(count) - np.log1p(count) @ count / len(X)) * (count > 0) / 2
        for direction, target in enumerate(targets):
            # A one-way analysis of variance gives the shrinkage of a random effect, in rows.
            sums = totals(weights * target)
            explained = (sums[0, -1] ** 2 / np.maximum(count, 1e-9)).sum()
            within = (len(X) - explained) / max(len(X) - seen, 1)
            between = max((explained - seen * within) / len(X), 1e-3)
            means[..., direction] = 2 * sums / (counts + np.clip(within / between, 1e-6, 100))
    return [FactorEncoding(column, ranks, shares[:dummies], table) for table in means]


def _slots(codes: Array, levels: int) -> Array:
    return np.where(
        np.isnan(codes), levels, np.where((codes < 0) | (codes >= levels), levels + 1, codes)
    ).astype(np.intp)


def _values(X: Array, columns: Array, periods: Array) -> Array:
    values, is_periodic = X.T[columns], periods > 0
    values[is_periodic] %= periods[is_periodic, None]
    return values
