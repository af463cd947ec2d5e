"""Newton's method for any family on one training fold, with neurons that are held in memory in float32.

Responses and linear predictors are laid out (targets, rows), as the neurons are.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from .._utils import Array
from .._utils.parallel import ordered_map
from ..network.layers import Layer
from ..network.ramps import RampLayer
from ..network.scaling import OVERFLOW
from ..solvers.families import FAMILIES, Family
from ..solvers.ridge import Cholesky

Item = TypeVar("Item")
Result = TypeVar("Result")

_TOLERANCE = 1e-3  # A solve stops when the objective falls by less than this share.
_LEAST_CURVATURE = 1e-4  # Rows that are classified with certainty would leave a float32 Gram matrix singular.
_FEWEST_ROWS_FOR_THREADS = 600  # With fewer, the threads mostly wait for the interpreter.


def derivatives(family: Family, Y: Array, eta: Array, weights: Array) -> tuple[Array, Array]:
    """Half the deviance's negative gradient by `eta`, (targets, rows), and its curvature, (rows,)."""
    curvature, residuals = family.scoring(Y.T, family.mean(eta.T))
    return residuals.T * (curvature * weights), curvature.clip(min=_LEAST_CURVATURE) * weights


def loss(family: Family, Y: Array, eta: Array, weights: Array) -> float:
    """Half the total deviance."""
    return float(family.deviance(Y.T, eta.T) @ weights) / 2


@dataclass(frozen=True)
class Fold:
    """The sample, reordered so that the first `train` rows are for training and the others held out."""

    family: Family
    order: Array  # (rows,): the rows' places in the sample
    train: int
    Y: Array  # (targets, rows)
    weights: Array  # (rows,)
    offset: Array  # (rows,)

    @property
    def is_quadratic(self) -> bool:
        return self.family is FAMILIES["gaussian"]

    def held_out_loss(self, eta: Array) -> float:
        """The loss of the linear predictor `eta`, (targets, held-out rows)."""
        return loss(self.family, self.Y[:, self.train :], eta, self.weights[self.train :])

    def each(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """`function` of each item, on threads if folds of this size repay them."""
        listed = list(items)
        return list(ordered_map(function, listed, len(listed), len(self.order) >= _FEWEST_ROWS_FOR_THREADS))


class Newton:
    """Minimises sum(weights x loss) + lambda |coefficients[:, 1:]|^2 / 2 over the training rows.

    The features are centred, which a float32 Gram matrix needs. The held-out rows are carried along.
    """

    def __init__(self, fold: Fold, capacity: int) -> None:
        self.fold, self.train = fold, fold.train
        self._buffer = np.empty((1 + capacity, len(fold.order)), np.float32)
        self._buffer[0] = 1
        self.centres = np.zeros(1, np.float32)
        rows = slice(self.train)
        self.coefficients = fold.family.constant(fold.Y[:, rows].T, fold.weights[rows], fold.offset[rows])[
            :, None
        ]
        self.eta: Array = (self.coefficients + fold.offset).astype(np.float32)  # (targets, rows)
        self.reweight()

    @property
    def features(self) -> Array:
        """The constant and the centred neurons, (1 + neurons, rows)."""
        return self._buffer[: self.coefficients.shape[1]]

    def derivatives(self) -> tuple[Array, Array]:
        """The family's derivatives on the training rows, times their weights."""
        fold, rows = self.fold, slice(self.train)
        return derivatives(fold.family, fold.Y[:, rows], self.eta[:, rows], fold.weights[rows])

    def add(self, neurons: Array) -> None:
        """Append `neurons`, (neurons, rows), with coefficients of zero."""
        old, centres = len(self.features), neurons[:, :1000].mean(axis=1)
        np.subtract(neurons, centres[:, None], out=self._buffer[old : old + len(neurons)])
        self.centres = np.r_[self.centres, centres]
        self.coefficients = np.hstack([self.coefficients, np.zeros((len(self.eta), len(neurons)))])
        if not self.fold.is_quadratic:
            self.reweight()
            return
        # The weights have not changed, so the old block of the Gram matrix stands.
        features, root = self.features[:, : self.train], np.sqrt(self.fold.weights[: self.train])
        new = features[old:] * root
        corner = new @ new.T
        new *= root
        side = new @ features[:old].T
        self.gram: Array = np.block([[self.gram, side.T], [side, corner]])

    def reweight(self) -> None:
        """Compute the Gram matrix under the current Hessian weights."""
        self.gram = _gram(self.features[:, : self.train], self.derivatives()[1])

    def trial_losses(self, lambdas: Array) -> Array:
        """The held-out loss after one Newton step with each of `lambdas`."""
        gradient, losses = self._gradient(), []
        for lambda_ in lambdas:
            step = (
                factored(self.gram, lambda_).solve((gradient - lambda_ * _penalised(self.coefficients)).T).T
            )
            change = _multiply(step, self.features[:, self.train :])
            losses.append(self.fold.held_out_loss(self.eta[:, self.train :] + change))
        return np.array(losses)

    def solve(self, lambda_: float, steps: int = 3) -> None:
        """Run nonlinear conjugate gradients, with the Gram matrix as the preconditioner."""
        factor, value = factored(self.gram, lambda_), self._objective(lambda_, self.coefficients, self.eta)
        direction = last_gradient = np.zeros_like(self.coefficients)
        last_decrement = 1.0
        for _ in range(1 if self.fold.is_quadratic else steps):
            gradient = self._gradient() - lambda_ * _penalised(self.coefficients)
            newton = factor.solve(gradient.T).T
            direction = (
                newton + max(np.vdot(gradient - last_gradient, newton) / last_decrement, 0) * direction
            )
            last_gradient, last_decrement = gradient, np.vdot(gradient, newton) + 1e-30
            last_value, value = (
                value,
                self._line_search(lambda_, direction, np.vdot(gradient, direction), value),
            )
            if last_value - value <= _TOLERANCE * value:
                break

    def finish(self, coefficients: Array, lambda_: float) -> Array:
        """Fit the neurons of `coefficients` on all rows. Returns (1 + neurons, targets), uncentred."""
        size, held_out = coefficients.shape[1], slice(self.train, None)
        self.coefficients, self.train = coefficients, len(self.fold.order)
        self.eta = _multiply(coefficients, self.features) + self.fold.offset
        if self.fold.is_quadratic:
            self.gram = self.gram[:size, :size] + _gram(
                self.features[:, held_out], self.fold.weights[held_out]
            )
        else:
            self.reweight()
        self.solve(lambda_, steps=6)
        result = self.coefficients.T.copy()
        result[0] -= self.centres[:size] @ result
        return result

    def _line_search(self, lambda_: float, direction: Array, slope: float, start: float) -> float:
        """Move along `direction`, where the objective falls from `start` at `slope`; give its new value."""
        change, length = _multiply(direction, self.features), 1.0
        for attempt in range(12):
            coefficients, eta = self.coefficients + length * direction, self.eta + length * change
            value = self._objective(lambda_, coefficients, eta)
            if value < start:
                best = coefficients, eta
                # The shared weight of many classes understates the step; a parabola corrects it.
                further = float(min(slope / max(2 * (value - start + slope), 1e-30), 4))
                if attempt == 0 and further > 1.3:
                    longer = self.coefficients + further * direction, self.eta + further * change
                    if (lower := self._objective(lambda_, *longer)) < value:
                        best, value = longer, lower
                self.coefficients, self.eta = best
                return value
            length /= 3
        return start

    def _objective(self, lambda_: float, coefficients: Array, eta: Array) -> float:
        fold, rows = self.fold, slice(self.train)
        penalty = lambda_ * float((coefficients[:, 1:] ** 2).sum()) / 2
        return loss(fold.family, fold.Y[:, rows], eta[:, rows], fold.weights[rows]) + penalty

    def _gradient(self) -> Array:
        return _multiply(self.derivatives()[0], self.features[:, : self.train].T)


@dataclass(frozen=True)
class Candidate:
    """One kind of member, fitted on each of some folds, at the settings with the least held-out loss."""

    solvers: list[Newton]
    layers: list[Layer] | list[RampLayer]
    lambda_: float
    coefficients: list[Array]  # Each fold's are (targets, 1 + neurons).
    held_out: list[Array]  # Each fold's linear predictor is (targets, held-out rows).

    @classmethod
    def of(cls, solvers: list[Newton], layers: list[Layer] | list[RampLayer], lambda_: float) -> Candidate:
        """Record the present state of `solvers`."""
        held_out = [solver.eta[:, solver.train :] for solver in solvers]
        return cls(solvers, layers, lambda_, [solver.coefficients for solver in solvers], held_out)

    def loss(self, folds: int | None = None) -> float:
        """The held-out loss over the first `folds` folds, or over all."""
        return sum(solver.fold.held_out_loss(eta) for solver, eta in zip(self.solvers[:folds], self.held_out))


def _gram(features: Array, weights: Array) -> Array:
    gram = np.zeros((len(features), len(features)), np.float32)
    for start in range(0, len(weights), 2048):
        block = features[:, start : start + 2048] * np.sqrt(weights[start : start + 2048])
        gram += block @ block.T
    return gram


def _multiply(left: Array, right: Array) -> Array:
    """`left @ right` in float32. For a few rows, BLAS is faster with one vector at a time."""
    left = left.astype(np.float32, copy=False)
    return np.array([row @ right for row in left]) if len(left) < 4 else left @ right


def _penalised(coefficients: Array) -> Array:
    return coefficients * (np.arange(coefficients.shape[1]) > 0)


def factored(gram: Array, lambda_: float) -> Cholesky:
    """The ridge's system for a float32 Gram matrix, whose first feature is the constant."""
    # Rounding can leave the matrix indefinite by more than lambda. Jitter only shortens the step.
    matrix = gram.astype(float)
    for jitter in np.logspace(-6, 0, 7):
        if system := Cholesky.of(matrix, lambda_, 0, free=1):
            return system
        matrix.flat[:: len(matrix) + 1] *= 1 + jitter
    raise ValueError(OVERFLOW)
