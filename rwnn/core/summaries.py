"""Summaries of row blocks that merge with `+`. Blocks are laid out columns by rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from . import Array

EPS = float(np.finfo(np.float64).eps)
# With AVX-512, OpenBLAS has a small general product that beats the symmetric one, which NumPy calls.
_FEW_COLUMNS, _FEW_PRODUCTS = 24, 1_000_000
MOST_SQUARES = 1e300  # leaves room for the sums and multiples that follow
OVERFLOW = (
    "The network's features or the response overflow when squared. Rescale the largest "
    "columns of the data, or pass control={'standardize': True}."
)


def gram(block: Array) -> Array:
    """Z'Z of a block, in float64 whatever the block's precision."""
    columns, rows = block.shape
    if columns <= _FEW_COLUMNS and 0 < columns**2 * rows <= _FEW_PRODUCTS and block.dtype == np.float64:
        return blas.dgemm(1.0, block.T, block.T, trans_a=True).T
    return (block @ block.T).astype(np.float64, copy=False)


@dataclass(frozen=True, eq=False)
class Factor:
    """A matrix F with F'F = Z'Z, which does not square the condition number as Z'Z does.

    It is the triangle of Z's QR decomposition, or Z itself while that has fewer rows than columns.
    """

    matrix: Array

    @staticmethod
    def of(block: Array) -> Factor:
        columns, rows = block.shape
        if rows < columns:
            return Factor(block.T)
        packed = lapack.dgeqrf(block.T, lwork=64 * columns, overwrite_a=True)[0]
        return Factor(np.triu(packed[:columns]))

    @staticmethod
    def of_gram(products: Array) -> Factor:
        scale = np.sqrt(products.diagonal())
        values, vectors = np.linalg.eigh(products / np.outer(scale, scale).clip(min=1e-300))
        values[values < len(values) * EPS * values[-1]] = 0
        return Factor.of(scale[:, None] * vectors * np.sqrt(values))

    def __add__(self, other: Factor) -> Factor:
        columns = self.matrix.shape[1]
        if len(self.matrix) == len(other.matrix) == columns:
            return Factor(lapack.dtpqrt(columns, min(columns, 32), self.matrix, other.matrix)[0])
        return Factor.of(np.hstack([self.matrix.T, other.matrix.T]))


@dataclass(frozen=True, eq=False)
class Moments:
    """Weighted means, and sums of squares (or of all products) about them."""

    weight: float
    mean: Array
    squares: Array

    @staticmethod
    def of(block: Array, weights: Array | None = None, *, products: bool = False) -> Moments:
        columns, rows = block.shape
        weights = np.ones(rows) if weights is None else weights
        weight = float(weights.sum())
        if not weight:
            return Moments(0.0, np.zeros(columns), np.zeros((columns, columns) if products else columns))
        centred = block - block[:, :1]  # exactly zero for a constant column
        shift = centred @ weights / weight
        centred -= shift[:, None]
        centred *= np.sqrt(weights)
        squares = gram(centred) if products else np.einsum("ij,ij->i", centred, centred)
        return Moments(weight, block[:, 0] + shift, squares)

    def __add__(self, other: Moments) -> Moments:
        weight = self.weight + other.weight
        if not (self.weight and other.weight):
            return self if self.weight else other
        gap = other.mean - self.mean
        between = np.outer(gap, gap) if self.squares.ndim == 2 else gap * gap
        squares = self.squares + other.squares + between * (self.weight * other.weight / weight)
        return Moments(weight, self.mean + gap * (other.weight / weight), squares)

    def varies(self, spread: Array) -> Array:
        """Which standard deviations are more than the rounding of their means."""
        return spread > 16 * EPS * np.abs(self.mean)
