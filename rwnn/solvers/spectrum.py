"""One decomposition that gives ridge's held-out error at every lambda."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._utils import Array
from .fit import NO_PENALTY
from .summaries import EPS

# Eigenvalues of a Gram matrix are reliable down to about this share of the largest.
GRAM_RANGE = 1e-10
_STEPS_PER_DECADE = 4


def lambda_grid(high: float, low: float) -> Array:
    """Descending powers of ten in quarter steps: round values, which rounding in the ends does not move."""
    top, bottom = (round(_STEPS_PER_DECADE * np.log10(max(end, NO_PENALTY))) for end in (high, low))
    return np.maximum(10.0 ** (np.arange(top, bottom - 1, -1) / _STEPS_PER_DECADE), NO_PENALTY)


@dataclass(frozen=True, eq=False)
class Spectrum:
    """With the features as U S V': S^-1 V', the squares of S, U' targets, and |targets|^2."""

    whitening: Array
    values: Array
    along: Array
    target_squares: float
    leverage_error: float = -np.inf  # known only where the singular values are precise

    @staticmethod
    def from_gram(products: Array, features: int) -> Spectrum:
        values, vectors = np.linalg.eigh(products[:features, :features])
        kept = values > EPS * values[-1]
        whitening = vectors.T[kept] / np.sqrt(values[kept, None])
        along = whitening @ products[:features, features:]
        return Spectrum(whitening, values[kept], along, products.diagonal()[features:].sum())

    @staticmethod
    def from_few_rows(features: Array, targets: Array) -> Spectrum:
        """Through the rows' Gram matrix, which is the smaller one."""
        values, vectors = np.linalg.eigh(features @ features.T)
        kept = values > len(values) * EPS * values[-1]
        left, values = vectors.T[kept], values[kept]
        return Spectrum(left / values[:, None] @ features, values, left @ targets, (targets**2).sum())

    @staticmethod
    def from_factor(features: Array, targets: Array, cutoff: float) -> Spectrum:
        left, singular, directions = np.linalg.svd(features, full_matrices=False)
        kept = singular > cutoff * singular[0]
        whitening, along = directions[kept] / singular[kept, None], left.T[kept] @ targets
        error = 10 * EPS * (len(singular) + singular[0] / singular[kept].min(initial=np.inf))
        return Spectrum(whitening, singular[kept] ** 2, along, (targets**2).sum(), error)

    @property
    def top(self) -> float:
        return float(self.values.max(initial=0))

    @property
    def bottom(self) -> float:
        return float(self.values.min(initial=self.top))

    def generalised_errors(self, lambdas: Array, rows: float, fixed_terms: int) -> Array:
        """Generalised cross-validation: the residual sum of squares with every leverage set to the mean."""
        inverse = 1 / (self.values + lambdas[:, None])
        explained = (inverse + inverse**2 * lambdas[:, None]) @ (self.values * (self.along**2).sum(axis=1))
        room = 1 - (fixed_terms + inverse @ self.values) / rows
        return np.maximum(self.target_squares - explained, 0) / np.maximum(room, EPS) ** 2

    def residuals(
        self, features: Array, targets: Array, leaving: Array, fixed: float, lambdas: Array
    ) -> tuple[Array, Array]:
        """A block's residuals (lambdas, targets, rows), and one minus its leverages (lambdas, rows).

        `fixed` is the leverage that a free constant gives a unit of weight. Both results are the part that
        least squares leaves plus the part that lambda adds, so that their ratio holds as lambda nears 0.
        """
        whitened, along = self.whitening @ features, self.along.T
        shrinkage = lambdas[:, None] / (self.values + lambdas[:, None])
        slopes = (shrinkage[:, None, :] * along).reshape(len(lambdas) * len(targets), -1)
        residuals = (slopes @ whitened).reshape(len(lambdas), *targets.shape)
        unexplained = targets - along @ whitened
        whitened *= whitened
        room = 1 - leaving * (fixed + whitened.sum(axis=0))
        is_loose = room > self.leverage_error  # the other rows are interpolated
        residuals += unexplained * is_loose
        return residuals, room * is_loose + leaving * (shrinkage @ whitened)
