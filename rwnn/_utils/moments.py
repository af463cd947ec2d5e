"""Means and variances that are built up block by block."""

from dataclasses import dataclass

import numpy as np

from . import Array


@dataclass(frozen=True, eq=False)
class Moments:
    """Weighted means (columns,), and the sums of squares (columns,) or of all products about them.

    The moments of two blocks merge with `+`, by the update of Chan, Golub and LeVeque.
    """

    weight: float
    mean: Array
    squares: Array

    @staticmethod
    def of(block: Array, weights: Array | None = None, *, products: bool = False) -> Moments:
        """Summarise a block that is laid out (columns, rows)."""
        columns, rows = block.shape
        weights = np.ones(rows) if weights is None else weights
        weight = float(weights.sum())
        if not weight:
            return Moments(0.0, np.zeros(columns), np.zeros((columns, columns) if products else columns))
        centred = block - block[:, :1]  # This is exactly zero for a constant column.
        shift = centred @ weights / weight
        centred -= shift[:, None]
        centred *= np.sqrt(weights)
        squares = centred @ centred.T if products else np.einsum("ij,ij->i", centred, centred)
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
        return spread > 16 * np.finfo(np.float64).eps * np.abs(self.mean)


def has_two_values(columns: Array) -> Array:
    """Which columns, laid out (columns, rows), have at most two values besides NaN."""
    low, high = (extreme.reduce(columns, axis=1, keepdims=True) for extreme in (np.fmin, np.fmax))
    return np.asarray(~((low < columns) & (columns < high)).any(axis=1))


@dataclass(frozen=True, eq=False)
class Range:
    """The least and the greatest values of some columns. Ranges merge with `+`."""

    low: Array
    high: Array

    @property
    def ends(self) -> Array:
        return np.array([self.low, self.high])

    def __add__(self, other: Range) -> Range:
        return Range(np.minimum(self.low, other.low), np.maximum(self.high, other.high))
