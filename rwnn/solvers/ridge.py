"""Ridge regression on small dense matrices, with a check of how far rounding could reach."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from .._utils import Array
from .summaries import EPS, MOST_SQUARES, QRFactor

TRUSTED_ERROR = 2e-7  # The relative error of the coefficients that we accept.
_ROUNDINGS = 4  # The error of a Gram matrix's entries, in units of the last place.


def rank_cutoff(rows: int, columns: int) -> float:
    """The share of the largest singular value below which the others count as zero."""
    return max(rows, columns) * EPS


class Cholesky(NamedTuple):
    """The factored system ``G + lambda I``, scaled to a unit diagonal where its condition was estimated."""

    triangle: Array
    scale: Array | None
    sensitivity: float  # By how much a relative error in the matrix can grow in the solution.

    @staticmethod
    def of(
        matrix: Array, lambda_: float, cutoff: float, free: int = 0, estimate: bool = False
    ) -> Cholesky | None:
        """Factor a Gram matrix with lambda added to its diagonal, but for the first `free` entries.

        The result is None if the system has a singular value near the rank cut-off. Its condition is
        estimated unless lambda alone shows it to be good enough for float64; `estimate` insists.
        """
        system = matrix.copy()
        diagonal = system.reshape(-1)[:: len(system) + 1]
        diagonal[free:] += lambda_
        largest = float(diagonal.max())
        if not 0 < largest < MOST_SQUARES:
            return None
        lambda_suffices = not estimate and _ROUNDINGS * EPS * largest < TRUSTED_ERROR * lambda_
        scale = None
        if not lambda_suffices:
            diagonal[diagonal == 0] = largest  # A dead column's coefficient is zero whatever stands here.
            least, trace, scale = diagonal.min(), diagonal.sum(), diagonal[:, None] ** -0.5
            system *= scale
            system *= scale.T
        triangle, failed = lapack.dpotrf(system.T, lower=True, overwrite_a=True, clean=False)
        if failed:
            return None
        if lambda_suffices:
            return Cholesky(triangle, scale, _ROUNDINGS * largest / lambda_)
        smallest_eigenvalue = lapack.dpocon(triangle, 1.0, "L")[0]
        if not smallest_eigenvalue * least > cutoff**2 * trace:
            return None
        return Cholesky(triangle, scale, 1 / smallest_eigenvalue)

    def whitened(self, features: Array) -> Array:
        """Rows' `features`, (features, rows), in coordinates where their products are the hat matrix's."""
        scaled = features if self.scale is None else self.scale * features
        return solve_triangular(self.triangle, scaled, lower=True, check_finite=False)

    def solve(self, right: Array) -> Array:
        """Solve the system for `right`, (features, targets)."""
        if self.scale is None:
            return lapack.dpotrs(self.triangle, right, lower=True)[0]
        return self.scale * lapack.dpotrs(self.triangle, self.scale * right, lower=True)[0]


def ridge(features: Array, targets: Array, lambda_: float, cutoff: float) -> Array:
    """Minimise ``|targets - features b|^2 + lambda |b|^2``; at lambda 0, give the minimiser of least norm.

    `features` is (rows, columns), `targets` is (rows, targets), and b is (columns, targets). With fewer
    rows than columns, the dual problem is the smaller one.
    """
    rows, columns = features.shape
    if rows < columns:
        dual = Cholesky.of(features @ features.T, lambda_, cutoff)
        if dual and dual.sensitivity * EPS < TRUSTED_ERROR:
            return features.T @ dual.solve(targets)
        if lambda_:  # Ridge is the exact fit of least norm once each row has a slack column.
            features = np.hstack([features, math.sqrt(lambda_) * np.eye(rows)])
    elif lambda_:
        both = np.hstack([features, targets])
        root = np.diag(np.where(np.arange(both.shape[1]) < columns, math.sqrt(lambda_), 0))
        triangle = (QRFactor.of(both.T) + QRFactor(root)).matrix
        return solve_triangular(triangle[:columns, :columns], triangle[:columns, columns:])
    return np.linalg.lstsq(features, targets, rcond=cutoff)[0][:columns]
