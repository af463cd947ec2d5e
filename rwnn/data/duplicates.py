"""Finds rows that have the same inputs, or nearly the same.

A model that is fitted on a row's copy has as good as seen the row, so copies must be held out together.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from .._utils import Array

_MIXER = np.uint64(0x9E3779B97F4A7C15)
FEW_VALUES = 20
_REFERENCE_ROWS = 128
_TREE_DIMENSIONS = 8


def mixed(bits: Array) -> Array:
    """Scramble 64-bit numbers. Zero stays zero."""
    bits = (bits ^ (bits >> 32)) * _MIXER
    return bits ^ (bits >> 29)


def hashes(values: Any) -> Array:
    """A 64-bit hash of each row of a matrix. Zeros add nothing to it, so sparse and dense rows agree.

    Saved models hold such hashes of their subjects, so the function is part of the file format.
    """
    keys = mixed(np.arange(1, values.shape[1] + 1, dtype=np.uint64) * _MIXER) | 1
    if sparse.issparse(values):
        entries = mixed(mixed((values.data + 0.0).view(np.uint64)) * keys[values.indices])
        return np.diff(np.concatenate([np.zeros(1, np.uint64), np.cumsum(entries)])[values.indptr])
    step = 1 + 30_000 // len(keys)
    # Adding 0 turns -0 into 0.
    blocks = (values[start : start + step] + 0.0 for start in range(0, len(values) or 1, step))
    return np.concatenate([mixed(mixed(block.view(np.uint64)) * keys).sum(axis=1) for block in blocks])


def with_response(input_hashes: Array, y: Array) -> Array:
    """A hash of each row's inputs and response together."""
    return mixed(input_hashes + _MIXER) * _MIXER + hashes(y)


def is_grid(X: Any, distinct: Array) -> bool:
    """Whether the `distinct` rows of X come from so few possible ones that fresh rows will repeat them.

    Counts by category are the usual case. There, rows with the same inputs are separate observations, and
    holding them out together would hide all the evidence for their cell. The test is how many of the rows
    a fresh one would match if its columns were independent.
    """
    rows = len(distinct)
    matches, needed = float(rows), 0.25 if rows <= 2 * FEW_VALUES else 0.5
    for j in range(X.shape[1]):
        column = X[:, [j]].toarray() if sparse.issparse(X) else X[:, j]
        counts = np.unique(column[distinct], return_counts=True)[1]
        matches *= ((counts / rows) ** 2).sum()
        if len(counts) > FEW_VALUES:
            needed = 1.5  # One continuous column alone gives exactly 1.
        if matches < needed:
            return False
    return True


def _gap_radius(points: Array) -> float:
    """A distance that separates copies from other neighbours, or 0 if the rows show no copies.

    By chance alone, doubling a radius at least doubles the number of neighbours within it. Copies show as
    a small radius that holds many neighbours, and whose double holds hardly more.
    """
    reference = points[:_REFERENCE_ROWS]
    lengths = np.einsum("ij,ij->i", points, points)
    squares = (-2 * reference) @ points.T
    squares += lengths
    squares += lengths[: len(reference), None]
    np.fill_diagonal(squares, np.inf)
    radius = 0.3 * np.sqrt(max(np.median(squares[:32, :200]), 0))
    close = np.sqrt(squares[squares < 4 * radius**2].clip(min=0))
    for _ in range(30):
        within, close = np.count_nonzero(close <= radius), close[close <= 2 * radius]
        if within < 8:
            break
        if len(close) < 1.25 * within and within < squares.size / 20:
            return radius
        radius /= 2**0.5
    return 0.0


def near_duplicates(points: Array) -> Array | None:
    """Number the sets of rows that are nearly the same, (rows,). The result is None if there are none.

    `points` (rows, columns) are distinct, standardised and in random order.
    """
    radius = _gap_radius(points) if len(points) >= 16 else 0
    if not radius:
        return None
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    # A tree is quick only in few dimensions, so it finds candidates in a random projection.
    count, columns = points.shape
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(columns, _TREE_DIMENSIONS)))[0]
    reach = radius * min(1, 1.5 * np.sqrt(_TREE_DIMENSIONS / columns))
    pairs = KDTree(points @ basis).query_pairs(reach, output_type="ndarray")
    chunks = np.array_split(pairs, 1 + len(pairs) * columns // 1_000_000)
    pairs = np.vstack(
        [c[np.linalg.norm(points[c[:, 0]] - points[c[:, 1]], axis=1) <= radius] for c in chunks]
    )
    links = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (count, count))
    return connected_components(links, directed=False)[1]
