"""Newton's method for any family on one training fold, with neurons that are held in memory in float32.

Responses and linear predictors are laid out (targets, rows), as the neurons are.
"""

from dataclasses import replace

import numpy as np

from .._utils import Array
from ..network.layers import Layer
from ..network.ramps import RampLayer
from ..network.scaling import OVERFLOW
from ..solvers.ridge import Cholesky
from .folds import Fold

BLOCK_ROWS = 1024  # The neurons of this many rows stay in the cache.
_TOLERANCE = 1e-3  # A solve stops when the objective falls by less than this share.


class Newton:
    """Minimises sum(weights x loss) + lambda |coefficients[:, 1:]|^2 / 2 over the training rows.

    The features are centred, which a float32 Gram matrix needs. The held-out rows are carried along.
    """

    def __init__(self, fold: Fold, capacity: int) -> None:
        self.fold = fold
        self._buffer = np.empty((1 + capacity, len(fold.order)), np.float32)
        self._buffer[0] = 1
        self.centres = np.zeros(1, np.float32)
        self.coefficients, self.eta = np.zeros((len(fold.Y), 1)), fold.offset
        self.reweight()

    def neurons(self, coefficients: Array) -> Array:
        """The constant and the centred neurons that these coefficients are for, (1 + neurons, rows)."""
        return self._buffer[: coefficients.shape[1]]

    @property
    def features(self) -> Array:
        return self.neurons(self.coefficients)

    def uncentred(self, coefficients: Array) -> Array:
        """Coefficients, along the last axis, for the neurons as they are."""
        result = coefficients.copy()
        result[..., 0] -= result @ self.centres[: result.shape[-1]]
        return result

    def derivatives(self) -> tuple[Array, Array]:
        """The loss's derivatives on the training rows."""
        return self.fold.derivatives(self.eta[:, self.fold.training], self.fold.training)

    def add(self, layer: Layer | RampLayer) -> None:
        """Append a layer's neurons, with coefficients of zero."""
        old, train = len(self.features), self.fold.train
        neurons = layer.apply(self.fold.inputs, self._buffer[old : old + layer.neurons])
        self.centres = np.r_[self.centres, neurons[:, :1000].mean(axis=1)]
        neurons -= self.centres[old:, None]
        self.coefficients = np.hstack([self.coefficients, np.zeros((len(self.eta), len(neurons)))])
        if not self.fold.is_quadratic:
            self.reweight()
            return
        # The weights have not changed, so the old block of the Gram matrix stands.
        weights, new = self.fold.weights[:train], neurons[:, :train]
        side = (new if (weights == 1).all() else new * weights) @ self.features[:old, :train].T
        self.gram: Array = np.block([[self.gram, side.T], [side, gram(new, weights)]])

    def reweight(self) -> None:
        """Compute the Gram matrix under the current Hessian weights."""
        self.gram = gram(self.features[:, self.fold.training], self.derivatives()[1])

    def trial_losses(self, lambdas: Array) -> Array:
        """The held-out loss after one Newton step with each of `lambdas`."""
        gradient, losses = self._gradient(), []
        for lambda_ in lambdas:
            step = factored(self.gram, lambda_).solve((gradient - lambda_ * penalised(self.coefficients)).T).T
            change = multiply(step, self.features[:, self.fold.held_out])
            losses.append(self.fold.loss(self.eta[:, self.fold.held_out] + change, self.fold.held_out))
        return np.array(losses)

    def solve(self, lambda_: float, steps: int = 3) -> None:
        """Run nonlinear conjugate gradients, with the Gram matrix as the preconditioner."""
        factor, value = factored(self.gram, lambda_), self._objective(lambda_, self.coefficients, self.eta)
        direction = last_gradient = np.zeros_like(self.coefficients)
        last_decrement = 1.0
        for _ in range(1 if self.fold.is_quadratic else steps):
            gradient = self._gradient() - lambda_ * penalised(self.coefficients)
            newton = factor.solve(gradient.T).T
            direction = (
                newton + max(np.vdot(gradient - last_gradient, newton) / last_decrement, 0) * direction
            )
            last_gradient, last_decrement = gradient, np.vdot(gradient, newton) + 1e-30
            last_value, value = (
                value,
                self._line_search(lambda_, direction, float(np.vdot(gradient, direction)), value),
            )
            if last_value - value <= _TOLERANCE * value:
                break

    def finish(self, coefficients: Array, eta: Array, lambda_: float) -> Array:
        """Refit `coefficients` on the held-out rows too. `eta` is the whole linear predictor with them."""
        fold, size = self.fold, coefficients.shape[1]
        self.fold, self.coefficients, self.eta = replace(fold, train=len(fold.order)), coefficients, eta
        if fold.is_quadratic:
            self.gram = self.gram[:size, :size] + gram(
                self.features[:, fold.held_out], fold.weights[fold.held_out]
            )
        else:
            self.reweight()
        self.solve(lambda_, steps=6)
        return self.coefficients

    def _line_search(self, lambda_: float, direction: Array, slope: float, start: float) -> float:
        """Move along `direction`, where the objective falls from `start` at `slope`; give its new value."""
        change, length = multiply(direction, self.features), 1.0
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
        penalty = lambda_ * float((coefficients[:, 1:] ** 2).sum()) / 2
        return self.fold.loss(eta[:, self.fold.training], self.fold.training) + penalty

    def _gradient(self) -> Array:
        return multiply(self.derivatives()[0], self.features[:, self.fold.training].T)


def gram(features: Array, weights: Array) -> Array:
    """The weighted sums of the products of `features`, (features, rows)."""
    total, roots = np.zeros((len(features), len(features)), np.float32), np.sqrt(weights)
    for start in range(0, len(weights), BLOCK_ROWS):
        block = features[:, start : start + BLOCK_ROWS] * roots[start : start + BLOCK_ROWS]
        total += block @ block.T
    return total


def multiply(left: Array, right: Array) -> Array:
    """`left @ right` in float32. For a few rows, BLAS is faster with one vector at a time."""
    left = left.astype(np.float32, copy=False)
    return np.array([row @ right for row in left]) if len(left) < 4 else left @ right


def penalised(coefficients: Array) -> Array:
    return coefficients * (np.arange(coefficients.shape[1]) > 0)


def factored(products: Array, lambda_: float) -> Cholesky:
    """The ridge's system for a float32 Gram matrix, whose first feature is the constant."""
    # Rounding can leave the matrix indefinite by more than lambda. Jitter only shortens the step.
    matrix = products.astype(float)
    for jitter in np.logspace(-6, 0, 7):
        if system := Cholesky.of(matrix, lambda_, 0, free=1):
            return system
        matrix.flat[:: len(matrix) + 1] *= 1 + jitter
    raise ValueError(OVERFLOW)
