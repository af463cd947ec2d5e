"""One decomposition that gives a ridge problem's solution, residuals and leverages at every lambda."""

from __future__ import annotations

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

    def _shrinkage(self, lambdas: Array) -> Array:
        """The share of each direction that the penalty takes away, (lambdas, rank)."""
        return lambdas[:, None] / (self.values + lambdas[:, None])

    def degrees_of_freedom(self, lambdas: Array) -> Array:
        """The trace of the hat matrix, (lambdas,)."""
        return self.has_free_constant + (1 - self._shrinkage(lambdas)).sum(axis=1)

    def residual_squares(self, lambdas: Array) -> Array:
        """The residual sums of squares, (lambdas, targets)."""
        explained = (1 - self._shrinkage(lambdas) ** 2) @ self.projections**2
        return np.maximum(self.target_squares - explained, 0)

    def slopes(self, lambdas: Array) -> Array:
        """The coefficients of the penalised features, (lambdas, targets, features)."""
        kept = (1 - self._shrinkage(lambdas))[:, None, :] * self.projections.T
        return np.tensordot(kept, self.whitening, 1)

    def _whitened(self, Z: Array) -> Array:
        return self.whitening @ (Z[self.penalised] - self.means[self.penalised, None])

    def leverages(self, features: Array, lambdas: Array) -> Array:
        """The leverage (lambdas, rows) of a unit of weight at any rows' features, (width, rows)."""
        return (
            self.has_free_constant / self.weight
            + (1 - self._shrinkage(lambdas)) @ self._whitened(features) ** 2
        )

    def residuals(self, Z: Array, weights: Array, lambdas: Array) -> tuple[Array, Array]:
        """Training rows' residuals (lambdas, targets, rows), and one minus their leverages (lambdas, rows).

        Z is (width + targets, rows), and the leverages are those of `weights`. Both results are the part that
        least squares leaves plus the part that lambda adds, so that their ratio holds as lambda nears 0.
        """
        whitened, shrinkage = self._whitened(Z), self._shrinkage(lambdas)
        targets = Z[self.penalised.stop :] - self.means[self.penalised.stop :, None]
        residuals = np.tensordot(shrinkage[:, None, :] * self.projections.T, whitened, 1)
        unexplained = targets - self.projections.T @ whitened
        whitened *= whitened
        complement = 1 - weights * (self.has_free_constant / self.weight + whitened.sum(axis=0))
        is_loose = complement > self.leverage_error  # The other rows are interpolated.
        residuals += unexplained * is_loose
        return residuals, np.maximum(complement * is_loose + weights * (shrinkage @ whitened), 1e-100)
