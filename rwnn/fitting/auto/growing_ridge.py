"""The output layer on one training fold, in float32, for neurons that arrive in batches."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import lapack

from ..._utils import Array
from ...network.layers import Layer
from ...network.ramps import RampLayer
from .losses import Family

Map: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

_TOLERANCE = 1e-3  # A solve stops when the objective falls by less than this share.


@dataclass(frozen=True)
class Fold:
    """The sample, reordered so that the first `train` rows are for training and the others held out."""

    family: Family
    order: Array  # (rows,): the rows' places in the sample
    train: int
    Y: Array  # (targets, rows)
    weights: Array  # (rows,)
    offset: Array  # (rows,)
    units: int  # The rows form this many sets that are held out whole.

    def held_out_loss(self, eta: Array) -> float:
        """The total loss of the linear predictor `eta`, (targets, held-out rows)."""
        return float(self.family.loss(self.Y[:, self.train :], eta) @ self.weights[self.train :])


class Ridge:
    """Minimises sum(weights x loss) + lambda |coefficients[:, 1:]|^2 / 2 over the training rows.

    The features are centred, which a float32 Gram matrix needs. The held-out rows are carried along.
    """

    def __init__(self, fold: Fold, capacity: int) -> None:
        self.fold, self.train = fold, fold.train
        self._buffer = np.empty((1 + capacity, len(fold.order)), np.float32)
        self._buffer[0] = 1
        self.centres = np.zeros(1, np.float32)
        rows = slice(self.train)
        self.coefficients = fold.family.intercept(fold.Y[:, rows], fold.weights[rows], fold.offset[rows])[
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
        residuals, curvature = fold.family.derivatives(fold.Y[:, rows], self.eta[:, rows])
        return residuals * fold.weights[rows], curvature * fold.weights[rows]

    def add(self, neurons: Array) -> None:
        """Append `neurons`, (neurons, rows), with coefficients of zero."""
        old, centres = len(self.features), neurons[:, :1000].mean(axis=1)
        np.subtract(neurons, centres[:, None], out=self._buffer[old : old + len(neurons)])
        self.centres = np.r_[self.centres, centres]
        self.coefficients = np.hstack([self.coefficients, np.zeros((len(self.eta), len(neurons)))])
        if self.fold.family.name != "gaussian":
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
            step = _solve(self._cholesky(lambda_), gradient - lambda_ * _penalised(self.coefficients))
            change = _multiply(step, self.features[:, self.train :])
            losses.append(self.fold.held_out_loss(self.eta[:, self.train :] + change))
        return np.array(losses)

    def leverage(self, neurons: Array, lambda_: float) -> float:
        """The mean of f' (Gram + lambda)^-1 f over the columns f of `neurons`, at the mean Hessian weight."""
        features = np.vstack([np.ones_like(neurons[0]), neurons]) - self.centres[:, None]
        quadratic = np.vdot(features.T, _solve(self._cholesky(lambda_), features.T)) / features.shape[1]
        return float(quadratic * self.gram[0, 0] / self.train)

    def solve(self, lambda_: float, steps: int = 3) -> None:
        """Run nonlinear conjugate gradients, with the Gram matrix as the preconditioner."""
        factor, value = self._cholesky(lambda_), self._objective(lambda_, self.coefficients, self.eta)
        direction = last_gradient = np.zeros_like(self.coefficients)
        last_decrement = 1.0
        for _ in range(1 if self.fold.family.name == "gaussian" else steps):
            gradient = self._gradient() - lambda_ * _penalised(self.coefficients)
            newton = _solve(factor, gradient)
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
        if self.fold.family.name == "gaussian":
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
        loss = fold.family.loss(fold.Y[:, rows], eta[:, rows]) @ fold.weights[rows]
        return float(loss) + lambda_ * float((coefficients[:, 1:] ** 2).sum()) / 2

    def _gradient(self) -> Array:
        return _multiply(self.derivatives()[0], self.features[:, : self.train].T)

    def _cholesky(self, lambda_: float) -> Array:
        """The lower Cholesky factor of the Gram matrix, with lambda added for all but the constant."""
        # Rounding can leave the Gram matrix indefinite by more than lambda. Jitter only shortens the step.
        for jitter in (0, *np.logspace(-6, 0, 7)):
            matrix = self.gram.copy()
            matrix.flat[:: len(matrix) + 1] *= 1 + jitter
            matrix.flat[len(matrix) + 1 :: len(matrix) + 1] += lambda_
            factor, failed = lapack.spotrf(matrix.T, lower=True, clean=False, overwrite_a=True)
            if not failed:
                break
        return factor


@dataclass(frozen=True)
class Candidate:
    """One kind of member, fitted on each of some folds, at the settings with the least held-out loss."""

    ridges: list[Ridge]
    layers: list[Layer] | list[RampLayer]
    lambda_: float
    coefficients: list[Array]  # Each fold's are (targets, 1 + neurons).
    held_out: list[Array]  # Each fold's linear predictor is (targets, held-out rows).

    @classmethod
    def of(cls, ridges: list[Ridge], layers: list[Layer] | list[RampLayer], lambda_: float) -> Candidate:
        """Record the present state of `ridges`."""
        held_out = [ridge.eta[:, ridge.train :] for ridge in ridges]
        return cls(ridges, layers, lambda_, [ridge.coefficients for ridge in ridges], held_out)

    def loss(self, folds: int | None = None) -> float:
        """The held-out loss over the first `folds` folds, or over all."""
        return sum(ridge.fold.held_out_loss(eta) for ridge, eta in zip(self.ridges[:folds], self.held_out))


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


def _solve(factor: Array, gradient: Array) -> Array:
    return lapack.spotrs(factor, gradient.T, lower=True)[0].T.astype(float)
