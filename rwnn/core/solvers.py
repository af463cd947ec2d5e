"""Penalised least squares on small dense matrices."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from . import Array
from .summaries import EPS, MOST_SQUARES, Factor

NO_PENALTY = 1e-8  # a lambda below this means plain least squares
TRUSTED_ERROR = 2e-7
_ROUNDINGS = 4  # the error of a Gram matrix's entries, in units of the last place


def penalty(lambda_: float) -> float:
    return lambda_ if lambda_ >= NO_PENALTY else 0.0


def rank_cutoff(rows: int, columns: int) -> float:
    """Singular values below this share of the largest count as zero."""
    return max(rows, columns) * EPS


def lambda_suffices(largest: float, lambda_: float) -> bool:
    """Whether lambda alone makes a Gram matrix with this largest entry well enough conditioned."""
    return _ROUNDINGS * EPS * largest < TRUSTED_ERROR * lambda_


def is_lost_in_rounding(
    squares: Array, explained: Array, eps: float = EPS, trusted: float = TRUSTED_ERROR
) -> bool:
    """Whether any residual sum of squares is so far below the sums it is left from that rounding shows."""
    return any(eps / trusted * whole > rest for rest, whole in zip(squares.tolist(), explained.tolist()))


class Cholesky(NamedTuple):
    """A positive definite system, scaled to unit diagonal where its condition had to be estimated."""

    triangle: Array
    scale: Array | None
    sensitivity: float  # by how much a relative error in the matrix can grow in the solution

    @staticmethod
    def of(
        matrix: Array, lambda_: float, cutoff: float, free: int = 0, estimate: bool = False
    ) -> Cholesky | None:
        """Factor `matrix` with lambda added to its diagonal, but for the first `free` entries.

        None if it has a singular value near the rank cut-off. With `estimate`, the condition is
        estimated even where lambda alone shows that it is good enough for float64.
        """
        system = matrix.copy()
        diagonal = system.reshape(-1)[:: len(system) + 1]
        diagonal[free:] += lambda_
        largest = diagonal.item(diagonal.argmax())  # several times quicker than max on few values
        if not 0 < largest < MOST_SQUARES:
            return None
        is_safe = not estimate and lambda_suffices(largest, lambda_)
        scale = None
        if not is_safe:
            diagonal[diagonal == 0] = largest  # a dead column's coefficient is zero whatever stands here
            least, trace, scale = diagonal.min(), diagonal.sum(), diagonal[:, None] ** -0.5
            system *= scale
            system *= scale.T
        triangle, failed = lapack.dpotrf(system.T, lower=True, overwrite_a=True, clean=False)
        if failed:
            return None
        if is_safe:
            return Cholesky(triangle, scale, _ROUNDINGS * largest / lambda_)
        smallest_eigenvalue = lapack.dpocon(triangle, 1.0, "L")[0]
        if not smallest_eigenvalue * least > cutoff**2 * trace:
            return None
        return Cholesky(triangle, scale, 1 / smallest_eigenvalue)

    def solve(self, right: Array) -> Array:
        if self.scale is None:
            return lapack.dpotrs(self.triangle, right, lower=True)[0]
        return self.scale * lapack.dpotrs(self.triangle, self.scale * right, lower=True)[0]


def ridge(features: Array, targets: Array, lambda_: float, cutoff: float) -> Array:
    """Minimise ``|targets - features b|^2 + lambda |b|^2``; at lambda 0, the minimiser of least norm."""
    rows, columns = features.shape
    if rows < columns:
        dual = Cholesky.of(features @ features.T, lambda_, cutoff)
        if dual and dual.sensitivity * EPS < TRUSTED_ERROR:
            return features.T @ dual.solve(targets)
        if lambda_:  # ridge is the exact fit of least norm once each row has a slack column
            features = np.hstack([features, math.sqrt(lambda_) * np.eye(rows)])
    elif lambda_:
        both = np.hstack([features, targets])
        root = np.diag(np.where(np.arange(both.shape[1]) < columns, math.sqrt(lambda_), 0))
        triangle = (Factor.of(both.T) + Factor(root)).matrix
        return solve_triangular(triangle[:columns, :columns], triangle[:columns, columns:])
    return np.linalg.lstsq(features, targets, rcond=cutoff)[0][:columns]


def simplex_weights(errors: Array, evenness: float = 1e-8) -> Array:
    """Minimise ``|errors w|^2 + evenness |w|^2`` over non-negative w that sum to 1.

    The objective is homogeneous, so a penalised sum gives the same direction as a constrained one.
    """
    from scipy.optimize import nnls

    members = errors.shape[1]
    system = np.vstack([errors, math.sqrt(evenness) * np.eye(members)])
    system /= np.linalg.norm(system, axis=0).min()
    weights = nnls(np.vstack([system, np.ones(members)]), np.append(np.zeros(len(system)), 1.0))[0]
    return weights / weights.sum()
