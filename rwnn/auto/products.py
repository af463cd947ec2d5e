"""The output weights of all products of a stage's neurons with ramps, solved without forming any product.

For centred neurons P and ramps R, each with a constant, the weights W minimise
``sum h (z - P' W R)^2 + lambda |W|^2``, where z and h are the stage's working residuals and weights.
Conjugate gradients need only matrix products with P and R. They stop when the held-out rows stop improving.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from .._utils import Array
from ..data.rows import RowSet
from ..network.ramps import Products, RampLayer, bilinear
from .candidate import Candidate, Stage
from .folds import Fold, summed
from .newton import BLOCK_ROWS, gram

_RAMPS = 140  # Many targets share these out, as each has weights of its own.
_LAMBDA = 1.0  # In rows of mean weight.
_MIN_GAIN = 0.001  # A step must promise to take this share off the held-out loss.
_QUANTILE_ROWS = 4000
_MOST_KNOTS = 100


def _draw_ramps(inputs: Array, layer: RampLayer, count: int, random: np.random.Generator) -> RampLayer:
    """About `count` ramps, which join jittered quantiles of each input, or its values if those are few.

    The more of the `layer`'s ramps an input has, the more it gets.
    """
    ordered = np.sort(inputs[:, :_QUANTILE_ROWS], axis=1)
    gaps, uses = (
        np.count_nonzero(np.diff(ordered), axis=1),
        np.bincount(layer.inputs, minlength=len(inputs)) + 0.5,
    )
    options = np.minimum(
        gaps, np.geomspace(1, _MOST_KNOTS, 30)[:, None] * uses / uses.max() + random.random(len(uses))
    )
    counts = options.astype(int)[np.searchsorted(options.astype(int).sum(axis=1)[:-1], count)]
    table = []
    for j in np.flatnonzero(counts):
        shares = np.r_[0, (np.arange(1, counts[j]) + random.random(counts[j] - 1) - 0.5) / counts[j], 1]
        places = slice(None) if counts[j] == gaps[j] else (shares * (ordered.shape[1] - 1)).astype(int)
        table += [(j, start, end) for start, end in pairwise(np.unique(ordered[j, places]))]
    return RampLayer.of_matrix(np.array(table).T)


def _gradient(P: Array, R: Array, residuals: Array) -> Array:
    """The sum over the rows of `residuals` times each product, (targets, 1 + ramps, 1 + neurons)."""
    return ((residuals[:, None] * R).reshape(-1, R.shape[1]) @ P.T).reshape(len(residuals), len(R), len(P))


class _Solver:
    """One fold's conjugate gradients, preconditioned by the Kronecker product of two small covariances."""

    def __init__(self, candidate: Candidate, member: int, seed: int) -> None:
        solver = candidate.solvers[member]
        self.fold = fold = solver.fold
        layer = candidate.layers[member]
        assert isinstance(layer, RampLayer)
        self.ramps = _draw_ramps(
            fold.inputs, layer, int(_RAMPS / len(fold.Y) ** 0.5), np.random.default_rng(seed)
        )
        self.centres = np.append(
            np.float32(0), self.ramps.ramps(fold.inputs[:, :_QUANTILE_ROWS]).mean(axis=1)
        )
        self.P, self.R = solver.neurons(candidate.coefficients[member]), self.centred_ramps(fold.inputs)
        self.residuals, self.curvature = fold.derivatives(
            candidate.scores[member][:, fold.training], fold.training
        )
        self.held_out = candidate.scores[member][:, fold.held_out]
        self.lambda_ = _LAMBDA * float(self.curvature.mean())
        some = slice(min(fold.train, 2 * _QUANTILE_ROWS))
        shares = self.curvature[some] / self.curvature[some].sum()
        (b, self.V), (a, self.U) = (np.linalg.eigh(gram(own[:, some], shares)) for own in (self.R, self.P))
        self.variances = np.outer(b.clip(min=0), a.clip(min=0))

    def centred_ramps(self, inputs: Array) -> Array:
        R = np.vstack([np.ones_like(inputs[:1]), self.ramps.ramps(inputs)])
        R -= self.centres[:, None]
        return R

    def start(self, gradient: Array, weight: float) -> None:
        self.divisors = float(weight) * self.variances + 3 * self.lambda_
        self.remainder, self.weights, self.direction, self.decrement = (
            gradient,
            0 * gradient,
            0 * gradient,
            1.0,
        )
        self._turn()

    def _turn(self) -> None:
        preconditioned = self.V @ (self.V.T @ self.remainder @ self.U / self.divisors) @ self.U.T
        previous, self.decrement = self.decrement, float(np.vdot(self.remainder, preconditioned)) + 1e-30
        self.direction = preconditioned + self.decrement / previous * self.direction
        self.change = bilinear(self.direction, self.P[:, self.fold.held_out], self.R[:, self.fold.held_out])

    def promise(self) -> float:
        """About the most that a step in the next direction could take off the held-out loss."""
        gradient, curvature = self.fold.derivatives(self.held_out, self.fold.held_out)
        slope = max(float(np.vdot(gradient, self.change)), 0)
        return slope**2 / (2 * float((self.change**2 @ curvature).sum()) + 1e-30)

    def step(self, curved: Array) -> float:
        """Move on, given the Hessian times the direction. The result is the held-out loss."""
        curved = curved + self.lambda_ * self.direction
        length = self.decrement / (float(np.vdot(self.direction, curved)) + 1e-30)
        self.weights, self.remainder = (
            self.weights + length * self.direction,
            self.remainder - length * curved,
        )
        self.held_out = self.held_out + length * self.change
        self._turn()
        return self.fold.loss(self.held_out, self.fold.held_out)


def with_products(
    candidate: Candidate, rows: RowSet | None, random: np.random.Generator, most_steps: int
) -> tuple[list[Stage], list[Array], int]:
    """Each fold's stage on the candidate's neurons, its output on the sample, and the steps taken."""
    folds, members = candidate.folds, range(len(candidate.folds))
    stages, outputs = (
        list(map(candidate.stage, members)),
        [eta - f.offset for eta, f in zip(candidate.scores, folds)],
    )
    if not most_steps:
        return stages, outputs, 0
    seeds = random.integers(2**63, size=len(folds)).tolist()
    solvers = folds[0].each(lambda k: _Solver(candidate, k, seeds[k]), members)

    def total(function: Callable[[int, Array, Array, Array, Array], Array]) -> list[Array]:
        """Each fold's sum of `function` of its position, P, R, residuals and curvature."""

        def of_sample(k: int) -> Array:
            own, train = solvers[k], folds[k].train
            blocks = (slice(start, min(start + BLOCK_ROWS, train)) for start in range(0, train, BLOCK_ROWS))
            return sum(
                (
                    function(k, own.P[:, b], own.R[:, b], own.residuals[:, b], own.curvature[b])
                    for b in blocks
                ),
                np.zeros((), np.float32),
            )

        def of_block(k: int, part: Fold) -> Array:
            P, eta = candidate.features(k, part)
            return function(
                k, P, solvers[k].centred_ramps(part.inputs), *part.derivatives(eta, part.training)
            )

        return (
            folds[0].each(of_sample, members)
            if rows is None
            else summed(rows, folds, of_block, len(solvers[0].P))
        )

    for solver, gradient in zip(solvers, total(lambda k, P, R, residuals, _: _gradient(P, R, residuals))):
        solver.start(gradient, solver.curvature.mean() * (solver.fold.train if rows is None else rows.count))
    least, best, steps = candidate.loss(), [], 0
    loss = least
    # A step can overshoot on a few held-out rows, so the next is tried if it promises to make up for that.
    while steps < most_steps and loss - sum(s.promise() for s in solvers) < (1 - _MIN_GAIN) * least:
        curved = total(lambda k, P, R, _, h: _gradient(P, R, bilinear(solvers[k].direction, P, R) * h))
        loss, steps = sum(folds[0].each(lambda pair: _Solver.step(*pair), zip(solvers, curved))), steps + 1
        if loss < least:
            least, best = loss, [solver.weights for solver in solvers]

    def add(k: int) -> None:
        own, weights = solvers[k], best[k].astype(float)
        weights[:, 0] -= own.centres @ weights
        weights = candidate.solvers[k].uncentred(weights)
        table = np.array([own.ramps.inputs, own.ramps.starts, own.ramps.ends])
        products = Products(0, table, weights[:, 1:].astype(np.float32))
        stages[k] = Stage(stages[k].layer, stages[k].coefficients + weights[:, 0], products)
        outputs[k] += bilinear(best[k], own.P, own.R)

    folds[0].each(add, range(len(best)))
    return stages, outputs, steps
