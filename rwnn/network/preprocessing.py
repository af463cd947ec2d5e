"""From raw columns, with gaps and factor codes, to a finite matrix of bounded inputs."""

from dataclasses import dataclass, replace

import numpy as np

from .._utils import Array, Matrix
from .._utils.moments import has_two_values
from ..data.rows import dense
from .scaling import MARGIN, is_rounding

PERIODS = (1.0, 7.0, 365.2425)  # A date also gives the cycles of the day, the week and the year.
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
    periods: Array  # (numeric,): the value is the column if 0, or else its sine (if positive) or cosine
    median: Array  # This and the next four are (numeric, 1).
    low: Array
    high: Array
    knee: Array
    scale: Array
    incomplete: Array  # These columns of X get an indicator of missing values.
    factors: tuple[FactorEncoding, ...]
    # (columns of X, 1 + directions): the values that fill gaps, then weights whose sums are further inputs.
    projection: Array | None = None

    @property
    def outputs(self) -> int:
        """The number of inputs that the hidden layer gets."""
        encoded = sum(len(factor.shares) + factor.means.shape[2] for factor in self.factors)
        projected = 0 if self.projection is None else self.projection.shape[1] - 1
        return len(self.columns) + len(self.incomplete) + encoded + projected

    def values(self, X: Matrix) -> Array:
        """The numeric inputs before they are scaled, (numeric, rows)."""
        return _values(X, self.columns, self.periods)

    def within(self, column: int, first: float, last: float) -> Preprocessing:
        """The same, but one column is held between two values. Its cycles go on."""
        own = ((self.columns == column) & (self.periods == 0))[:, None]
        low, high = np.where(own, first - self.median, self.low), np.where(own, last - self.median, self.high)
        return replace(self, low=low, high=high)

    def for_new_rows(self) -> Preprocessing:
        """Without the target means that only training rows use, and in float64 as a file holds it."""
        factors = tuple(replace(factor, means=factor.means[-1:].astype(float)) for factor in self.factors)
        return replace(self, factors=factors)

    def apply(self, X: Matrix, folds: Array | None = None) -> Array:
        """The inputs of the hidden layer, float32 (inputs, rows).

        Training rows must come with their `folds`, so that no row meets its own response in a target mean.
        """
        x = (self.values(X) - self.median).clip(self.low, self.high)
        x[np.isnan(x)] = 0
        numeric = np.arcsinh((x / self.knee).astype(np.float32)) * (self.knee / self.scale)
        factors = [factor.apply(X, -1 if folds is None else folds) for factor in self.factors]
        gaps = np.isnan(dense(X[:, self.incomplete])).T
        sums = (
            []
            if self.projection is None
            else [(without_gaps(X, self.projection[:, 0]) @ self.projection[:, 1:]).T]
        )
        return np.vstack([numeric, gaps, *factors, *sums], dtype=np.float32)


def without_gaps(X: Matrix, fill: Array) -> Matrix:
    """X with each column's `fill` in place of its missing values. A sparse X stays sparse."""
    if isinstance(X, np.ndarray):
        return np.where(np.isnan(X), fill, X)
    return type(X)((np.where(np.isnan(X.data), fill[X.indices], X.data), X.indices, X.indptr), X.shape)


def fit_scalings(X: Matrix, numeric: Array, is_date: Array) -> tuple[Preprocessing, Preprocessing]:
    """Two scalings of the `numeric` columns, as yet without factors: linear, and with shorter tails."""
    cycles = [(j, period) for j in numeric[is_date[numeric]] for period in _cycles(dense(X[:, [j]]))]
    columns = np.array([*numeric, *(j for j, _ in cycles)], np.intp)
    periods = np.array([*np.zeros(len(numeric)), *(period for _, period in cycles)])
    x = _values(X, columns, periods)
    x[np.isnan(x).all(axis=1)] = 0
    median = np.array([np.median(row[~np.isnan(row)]) for row in x]).reshape(-1, 1)
    x = np.nan_to_num(x - median)
    least, most = x.min(axis=1, keepdims=True), x.max(axis=1, keepdims=True)
    x *= ~is_rounding(least + median, most + median, has_two_values(x)[:, None])
    low, high = x.min(axis=1, keepdims=True), x.max(axis=1, keepdims=True)
    span, margin = np.where(high > low, high - low, 1), MARGIN * (high - low)
    is_binary = has_two_values(x)[:, None]
    incomplete = numeric[np.isnan(dense(X[:, numeric])).any(axis=0)]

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


def level_totals(codes: Array, levels: int, folds: Array, count: int, values: Array) -> Array:
    """The sums of `values`, (kinds, rows), in each of `count` folds and each slot: (kinds, folds, slots)."""
    cells = folds * (levels + 2) + _slots(codes, levels)
    return np.array([np.bincount(cells, own, count * (levels + 2)).reshape(count, -1) for own in values])


def fit_factor(column: int, totals: Array, held_out: int) -> FactorEncoding:
    """The encoding for a member that holds out one fold.

    `totals` are those of the weights, which have mean 1, then of some targets with mean 0, and then of their
    squares. A training row's means leave out the held-out fold as well as its own. Otherwise the difference
    between a level's means would tell the held-out responses.
    """
    # Whether the rows of each fold, or last a new row, may use those of each other fold.
    sources = 1 - np.eye(totals.shape[1] + 1, totals.shape[1])
    sources[:-1, held_out] = 0
    counts, (sums, squares) = sources @ totals[0], np.split(sources @ totals[1:], 2)
    count, rows = counts[-1], counts[-1].sum()
    order, seen = np.argsort(-count, kind="stable"), np.count_nonzero(count)
    ranks, shares = np.where(count > 0, np.argsort(order), -1), count[order] / rows
    if seen <= DUMMY_LEVELS:
        return FactorEncoding(column, ranks, shares[: seen if seen > 2 else 1], np.zeros((*counts.shape, 0)))
    # A one-way analysis of variance gives the shrinkage of a random effect, in rows.
    explained = (sums[:, -1] ** 2 / np.maximum(count, 1e-9)).sum(axis=1)
    within = (squares[:, -1].sum(axis=1) - explained) / max(rows - seen, 1)
    shrinkage = np.clip(within / np.maximum((explained - seen * within) / rows, 1e-3), 1e-6, 100)
    sizes = (np.log1p(count) - np.log1p(count) @ count / rows) * (count > 0) / 2
    means = np.dstack(
        [*(2 * sums / (counts + shrinkage[:, None, None])), np.broadcast_to(sizes, counts.shape)]
    )
    dummies = int(np.clip(np.count_nonzero(count >= _MIN_LEVEL_ROWS), 1, _MAX_DUMMIES))
    return FactorEncoding(column, ranks, shares[:dummies], means.astype(np.float32))


def _slots(codes: Array, levels: int) -> Array:
    return np.where(
        np.isnan(codes), levels, np.where((codes < 0) | (codes >= levels), levels + 1, codes)
    ).astype(np.intp)


def _cycles(dates: Array) -> list[float]:
    """The signed periods that these dates can show: they must fill one, and come more than twice in it.

    The last date stands for a step too, and the half step more allows for short months and years.
    """
    steps = np.diff(np.unique(dates[~np.isnan(dates)]))
    step = steps.min(initial=np.inf)
    shown = [period for period in PERIODS if 2 * step < period <= steps.sum() + 1.5 * step]
    return [sign * period for period in shown for sign in (1, -1)]


def _values(X: Matrix, columns: Array, periods: Array) -> Array:
    values, is_cycle = dense(X[:, columns]).T, periods != 0
    own = periods[is_cycle, None]
    # Two weekdays can have one cosine. Unrounded, a neuron could tell them apart by its last digits.
    values[is_cycle] = np.sin(2 * np.pi * (values[is_cycle] / np.abs(own) % 1 + (own < 0) / 4)).round(7)
    return values
