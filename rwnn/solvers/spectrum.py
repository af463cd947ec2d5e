"""One decomposition that gives a ridge problem's solution, residuals and leverages at every lambda."""

from dataclasses import dataclass

import numpy as np

from .._utils import Array
from .fit import NO_PENALTY
from .problem import Problem
from .summaries import EPS, MOST_SQUARES

# The eigenvalues of a Gram matrix are reliable down to about this share of the largest.
GRAM_RANGE = 1e-10
_STEPS_PER_DECADE = 4


def lambda_grid(high: float, low: float) -> Array:
    """Descending powers of ten in quarter steps. Rounding in the ends does not move such values."""
    top, bottom = (round(_STEPS_PER_DECADE * np.log10(max(end, NO_PENALTY))) for end in (high, low))
    return np.maximum(10.0 ** (np.arange(top, bottom - 1, -1) / _STEPS_PER_DECADE), NO_PENALTY)


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The decomposition ``U S V'`` of the penalised features, which are centred if the constant is free."""

    whitening: Array  # S^-1 V', (rank, penalised features)
    values: Array  # The squares of S, (rank,)
    projections: Array  # U' targets, (rank, targets)
    target_squares: Array  # (targets,)
    means: Array  # What was taken off each column of Z = [1, features, targets].
    weight: float
    penalised: slice
    has_free_constant: bool
    leverage_error: float = -np.inf  # It is known only where the singular values are precise.

    @staticmethod
    def of(problem: Problem, precise: bool = False) -> Spectrum:
        """Decompose the Gram matrix of the columns or of the rows, or if `precise`, the QR factor."""
        penalised, is_free = problem.penalised, problem.objective.free_constant
        products = None if precise or problem.has_few_rows else problem.summarise("gram")
        if products is not None and products[0, 0] and products.diagonal().max() < MOST_SQUARES:
            means = products[0] / products[0, 0] * is_free
            centred = products - np.outer(means, products[0])
            values, vectors = np.linalg.eigh(centred[penalised, penalised])
            if values[-1] > 1e-3 * products.diagonal()[penalised].max():  # Centring has not cancelled.
                kept = values > EPS * values[-1]
                whitening = vectors.T[kept] / np.sqrt(values[kept, None])
                projections = whitening @ centred[penalised, problem.width :]
                squares = centred.diagonal()[problem.width :]
                return Spectrum(
                    whitening, values[kept], projections, squares, means, products[0, 0], penalised, is_free
                )
        features, targets, means, weight = problem.reduced()
        if problem.has_few_rows and weight and not precise:
            values, vectors = np.linalg.eigh(features @ features.T)
            kept = values > len(values) * EPS * values[-1]
            left, values, error = vectors.T[kept], values[kept], -np.inf
            whitening = left / values[:, None] @ features
        else:
            left, singular, directions = np.linalg.svd(features, full_matrices=False)
            kept = singular > problem.cutoff * singular.max(initial=0)
            error = 10 * EPS * (len(singular) + singular.max(initial=0) / singular[kept].min(initial=np.inf))
            left, values, whitening = (
                left.T[kept],
                singular[kept] ** 2,
                directions[kept] / singular[kept, None],
            )
        squares = (targets**2).sum(axis=0)
        return Spectrum(
            whitening, values, left @ targets, squares, means, weight or 1.0, penalised, is_free, error
        )

    @property
    def top(self) -> float:
        return float(self.values.max(initial=0))

    @property
    def bottom(self) -> float:
        return float(self.values.min(initial=self.top))

    @property
    def is_precise(self) -> bool:
        return self.leverage_error > 0

    @property
    def precisions(self) -> Array:
        """What puts each target's squared errors on its own scale, (targets,). It is 0 for a constant one."""
        return 1 / np.where(self.target_squares > 0, self.target_squares, np.inf)

    def freedom(self, lambda_: float) -> float:
        """The effective degrees of freedom, which is the trace of the hat matrix."""
        return self.has_free_constant + float((self.values / (self.values + lambda_)).sum())

    def penalised_squares(self, lambdas: Array) -> Array:
        """The residual sums of squares plus the penalty, (lambdas, targets)."""
        return self.target_squares - self.values / (self.values + lambdas[:, None]) @ self.projections**2

    def residual_squares(self, lambda_: float) -> Array:
        """The residual sums of squares, (targets,)."""
        return self.target_squares - (1 - (lambda_ / (self.values + lambda_)) ** 2) @ self.projections**2

    def slopes(self, lambda_: float) -> Array:
        """The coefficients of the penalised features, (features, targets)."""
        return self.whitening.T @ ((self.values / (self.values + lambda_))[:, None] * self.projections)

    def whitened(self, Z: Array) -> tuple[Array, Array]:
        """Rows Z, (width + targets, rows), as their entries of U, (rank, rows), and their centred targets."""
        centred = Z - self.means[:, None]
        return self.whitening @ centred[self.penalised], centred[self.penalised.stop :]

    def residuals(self, Z: Array, weights: Array, lambda_: float) -> tuple[Array, Array]:
        """Training rows' residuals (targets, rows), and one minus the leverages of their `weights`, (rows,).

        Both are the part that least squares leaves plus the part that lambda adds, so that their ratio holds
        as lambda nears 0.
        """
        (whitened, targets), shrinkage = self.whitened(Z), lambda_ / (self.values + lambda_)
        residuals = (shrinkage * self.projections.T) @ whitened
        unexplained = targets - self.projections.T @ whitened
        whitened *= whitened
        complement = 1 - weights * (self.has_free_constant / self.weight + whitened.sum(axis=0))
        is_loose = complement > self.leverage_error  # The other rows are interpolated.
        residuals += unexplained * is_loose
        return residuals, np.maximum(complement * is_loose + weights * (shrinkage @ whitened), 1e-100)
