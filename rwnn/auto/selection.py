"""Members whose neurons are products of ramps, selected in rounds against the residual.

This is the growth of stochastic configuration networks on a basis like that of MARS. The folds grow in step,
so that their pooled held-out loss sets one lambda and one stopping round.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._utils import Array
from ..network.ramps import RampLayer
from ..solvers.families import FAMILIES
from .candidate import Candidate
from .folds import Fold
from .newton import Newton

type Ramp = tuple[int, int]  # These are the knots at its start and its end.
type Product = tuple[Ramp, ...]

_MIN_BATCH = 32
_GROWTH = 0.5  # A round adds this share of the neurons that there are.
_MAX_DEPTH = 5
_MAX_INPUTS = 400
_RAMPS = 16  # This many are drawn for each input in each round.
_WIDTHS = (0.01, 0.03, 0.1, 0.3, 0.6)  # A ramp rises over these shares of the rows.
_GRID = 256  # Knots lie at this many quantiles of each input.
_CHILDREN = 3  # A parent has at most this many in one round.
# A log-normal factor on each gain makes the members differ. Its spread is this over the root of the rows.
_NOISE, _MOST_NOISE = 40, 0.8
_SCORING_ROWS = 16_000
_CURVATURE_ROWS = 1000
_DIRECTIONS = 3  # Many targets' residuals are projected on this many directions.
_MIN_GAIN = 0.002  # This relative fall in held-out loss counts as progress.
_FIRST_LAMBDA = 10  # This and the next are in rows of mean Hessian weight.
_MIN_LAMBDA = 0.03
_LAMBDA_STEP = 1.5


@dataclass(frozen=True)
class _Knots:
    """The places where a ramp can start or end, sorted by input and then by value."""

    inputs: Array  # (knots,)
    values: Array  # (knots,)
    quantiles: Array  # (varying inputs, _GRID): the knot at each quantile

    @classmethod
    def of(cls, inputs: Array, chosen: Array) -> _Knots:
        grid = np.sort(inputs[chosen, : 16 * _GRID], axis=1)
        grid = grid[:, np.linspace(0, grid.shape[1] - 1, _GRID).round().astype(int)]
        grid[:, 0], grid[:, -1] = inputs.min(axis=1)[chosen], inputs.max(axis=1)[chosen]
        is_new = np.diff(grid, axis=1, prepend=-np.inf) > 0
        return cls(chosen[is_new.nonzero()[0]], grid[is_new], is_new.cumsum().reshape(grid.shape) - 1)

    def draw(self, random: np.random.Generator) -> Array:
        """Distinct rising ramps, (ramps, 2): some at random, one in each tail, and one over the range."""
        count = len(self.quantiles)
        centres = (np.arange(_RAMPS) + random.random((count, _RAMPS))) / _RAMPS
        widths = random.choice(_WIDTHS, centres.shape)
        drawn = np.stack([centres - widths / 2, centres + widths / 2], axis=2)
        places = np.hstack([drawn.clip(0, 1), np.tile([[0, 0.03], [0.97, 1], [0, 1]], (count, 1, 1))])
        knots = self.quantiles[np.arange(count)[:, None, None], (places * (_GRID - 1)).astype(int)]
        starts = np.minimum(knots[..., 0], self.quantiles[:, -1:] - 1)
        keys = np.unique(starts * len(self.values) + np.maximum(knots[..., 1], starts + 1))
        return np.column_stack(np.divmod(keys, len(self.values)))

    def layer(self, products: list[Product]) -> RampLayer:
        """The layer with these neurons, which holds each of their ramps once."""
        numbers: dict[Ramp, int] = {}
        table = np.full((len(products), _MAX_DEPTH), -1)
        for row, product in zip(table, products):
            row[: len(product)] = [numbers.setdefault(ramp, len(numbers)) for ramp in product]
        starts, ends = np.array(list(numbers), int).reshape(-1, 2).T
        return RampLayer(self.inputs[starts], self.values[starts], self.values[ends], table)


class _Grower:
    """The neurons of one fold."""

    def __init__(self, fold: Fold, capacity: int, random: np.random.Generator) -> None:
        self.inputs, self.random, self.capacity = fold.inputs, random, capacity
        self.solver = Newton(fold, capacity)
        self.products: list[Product] = []
        varying = np.flatnonzero(np.ptp(self.inputs, axis=1) > 0)
        if len(varying) > _MAX_INPUTS:
            varying = np.sort(varying[np.argsort(-self._relevance()[varying])[:_MAX_INPUTS]])
        self.knots = _Knots.of(self.inputs, varying)

    def grow(self, lambda_: float) -> None:
        """Add the best children of some parents."""
        count = min(max(_MIN_BATCH, int(_GROWTH * len(self.products))), self.capacity - len(self.products))
        parents, ramps = self._parents(count), self.knots.draw(self.random)
        gains, shares = self._gains(parents, ramps, lambda_)
        noise = min(_NOISE / min(self.solver.fold.train, _SCORING_ROWS) ** 0.5, _MOST_NOISE)
        gains *= np.exp(noise * self.random.standard_normal(gains.shape, np.float32))
        # Ramps on one input are much alike, so a parent takes only the best of them.
        edges = np.flatnonzero(np.diff(self.knots.inputs[ramps[:, 0]], prepend=-1, append=-1))
        best = np.maximum.reduceat(gains, edges[:-1], axis=1)
        least = np.sort(best, axis=1)[:, -_CHILDREN:][:, 0] * [bool(parent) for parent in parents]
        pairs = np.argwhere(best >= least[:, None])
        products = dict.fromkeys(self.products)
        for parent, column in pairs[np.argsort(-best[tuple(pairs.T)])].tolist():
            if len(products) == len(self.products) + count:
                break
            ramp = edges[column] + gains[parent, edges[column] : edges[column + 1]].argmax()
            start, end = ramps[ramp].tolist()
            smaller_side = (start, end) if shares[parent, ramp] < 0.5 else (end, start)
            products[tuple(sorted((*parents[parent], smaller_side)))] = None
        new = list(products)[len(self.products) :]
        self.products += new
        self.solver.add(self.knots.layer(new))

    def _parents(self, count: int) -> list[Product]:
        """The constant, and neurons drawn by their effect, some with a ramp dropped or reversed."""
        parents: list[Product] = [()]
        if self.products:
            effects = (self.solver.coefficients**2).sum(axis=0) * self.solver.gram.diagonal()
            odds = effects[1:] ** 0.25 + 1e-12
            drawn = self.random.choice(len(odds), count + 10, p=odds / odds.sum())
            for number, (move, place) in zip(drawn, self.random.random((len(drawn), 2)).tolist()):
                product = list(self.products[number])
                start, end = product.pop(int(place * len(product)))
                if move > 0.25 and len(product) + 1 < _MAX_DEPTH:
                    product.append((start, end) if move > 0.5 else (end, start))
                parents.append(tuple(sorted(product)))
        return list(dict.fromkeys(parents))

    def _gains(self, parents: list[Product], ramps: Array, lambda_: float) -> tuple[Array, Array]:
        """The fall in the loss from each parent p times each ramp r, and r's mean m within p.

        With gradients g and Hessian weights h, the gain is (sum g p (r - m))^2 / (sum h p^2 (r - m)^2 +
        lambda). Both results are (parents, ramps). The denominator is less noisy, and takes fewer rows.
        """
        residuals, curvature = self.solver.derivatives()
        count = min(self.solver.fold.train, _SCORING_ROWS)
        first = self.random.integers(self.solver.fold.train - count + 1)
        rows, few = slice(first, first + count), slice(_CURVATURE_ROWS)
        starts, ends = self.knots.values[ramps.T]
        R = RampLayer(self.knots.inputs[ramps[:, 0]], starts, ends, ramps[:0]).ramps(self.inputs[:, rows])
        P = self.knots.layer(parents).apply(self.inputs[:, rows])
        H = P[:, few] ** 2 * (curvature[rows][few] * max(count / _CURVATURE_ROWS, 1))
        totals = H @ R[:, few].T
        shares = totals / (H.sum(axis=1, keepdims=True) + 1e-9)
        variances = np.maximum(H @ (R[:, few] ** 2).T - shares * totals, 0)
        gains = np.zeros_like(shares)
        for residual in self._directions(residuals[:, rows]):
            G = P * residual
            gains += (G @ R.T - shares * G.sum(axis=1, keepdims=True)) ** 2
        # A child that misses all the few rows may still hold some, so two unseen rows are allowed for.
        unseen = 2 * curvature.mean() * max(count / _CURVATURE_ROWS, 1)
        return gains / (variances + np.float32(lambda_ + unseen)), shares

    def _directions(self, residuals: Array) -> Array:
        """Project many targets' residuals on a few directions, which lean to the largest."""
        rank = np.clip(len(residuals) - (self.solver.fold.family is FAMILIES["binomial"]), 1, _DIRECTIONS)
        sketch = residuals @ residuals.T @ self.random.standard_normal((len(residuals), rank), np.float32)
        return np.linalg.qr(sketch)[0].T @ residuals

    def _relevance(self) -> Array:
        """How well each input, or its distance from its mean, correlates with the training residuals."""
        residuals, x = (
            self._directions(self.solver.derivatives()[0]),
            self.inputs[:, : self.solver.fold.train],
        )
        shapes = x, np.abs(x - x.mean(axis=1, keepdims=True))
        return np.max([((s @ residuals.T) ** 2).sum(axis=1) / (s.var(axis=1) + 1e-9) for s in shapes], axis=0)


def select_neurons(
    folds: list[Fold], most: int, random: np.random.Generator, start: float | None = None
) -> Candidate:
    """Grow a network on each fold until the held-out loss stops falling. Lambda may have a `start`."""
    targets, rows = folds[0].Y.shape
    # Many classes need more neurons, and all share one Gram matrix.
    capacity = int(np.clip(rows / 4, 100, most * (1 if start else np.clip(targets / 3, 1, 6) ** 0.5)))
    seeds = random.integers(2**63, size=len(folds))
    growers = [_Grower(fold, capacity, np.random.default_rng(seed)) for fold, seed in zip(folds, seeds)]
    solvers = [grower.solver for grower in growers]
    unit = float(solvers[0].derivatives()[1].mean())
    lambda_, best, least, stalls = start or _FIRST_LAMBDA * unit, None, np.inf, 0

    def grow(grower: _Grower) -> Array:
        grower.grow(lambda_)
        return grower.solver.trial_losses(lambdas)

    while stalls < 2 and max(len(grower.products) for grower in growers) < capacity:
        lambdas = np.maximum(lambda_ * _LAMBDA_STEP ** np.arange(-1, 2), _MIN_LAMBDA * unit)
        lambda_ = float(lambdas[np.sum(folds[0].each(grow, growers), axis=0).argmin()])
        folds[0].each(partial(Newton.solve, lambda_=lambda_), solvers)
        candidate = Candidate.of(solvers, [g.knots.layer(g.products) for g in growers], lambda_)
        loss = candidate.loss()
        stalls = 0 if loss < (1 - _MIN_GAIN) * least else stalls + 1
        if best is None or loss < least:
            best, least = candidate, loss
    assert best is not None
    return best
