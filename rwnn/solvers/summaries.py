"""Summaries of row blocks that merge with `+`: the Gram matrix and the QR factor.

A block Z is laid out (columns, rows). Either summary is all that least squares needs to know of it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from .._utils import Array

EPS = float(np.finfo(np.float64).eps)
MOST_SQUARES = 1e300  # This leaves room for the sums and multiples that follow.


def gram(block: Array) -> Array:
    """The products of all pairs of columns, (columns, columns), in float64 whatever the block's type."""
    return (block @ block.T).astype(np.float64, copy=False)


@dataclass(frozen=True, eq=False)
class QRFactor:
    """A matrix F whose F'F is the Gram matrix. Unlike that, it does not square the condition number.

    It is the triangle of the rows' QR decomposition, or the rows themselves while they are fewer than
    the columns.
    """

    matrix: Array

    @staticmethod
    def of(block: Array) -> QRFactor:
        """Factor a block, which is overwritten."""
        columns, rows = block.shape
        if rows < columns:
            return QRFactor(block.T)
        packed = lapack.dgeqrf(block.T, lwork=64 * columns, overwrite_a=True)[0]
        return QRFactor(np.triu(packed[:columns]))

    @staticmethod
    def of_gram(products: Array) -> QRFactor:
        """A square root of a Gram matrix, by eigenvalues since the matrix may be singular."""
        scale = np.sqrt(products.diagonal())
        values, vectors = np.linalg.eigh(products / np.outer(scale, scale).clip(min=1e-300))
        values[values < len(values) * EPS * values[-1]] = 0
        return QRFactor.of(scale[:, None] * vectors * np.sqrt(values))

    def __add__(self, other: QRFactor) -> QRFactor:
        columns = self.matrix.shape[1]
        if len(self.matrix) == len(other.matrix) == columns:
            return QRFactor(lapack.dtpqrt(columns, min(columns, 32), self.matrix, other.matrix)[0])
        return QRFactor.of(np.hstack([self.matrix.T, other.matrix.T]))
