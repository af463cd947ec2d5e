"""Identical rows. Held-out errors take them out together, which makes repeats equal to weights."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._utils import Array

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_FEW_VALUES = 20


def mixed(bits: Array) -> Array:
    """Scramble 64-bit numbers; zero stays zero."""
    bits = (bits ^ (bits >> 32)) * _MIXER
    return bits ^ (bits >> 29)


def _column_keys(columns: int) -> Array:
    return mixed(np.arange(1, columns + 1, dtype=np.uint64) * _MIXER) | 1


def _hashes(values: Any) -> Array:
    """A 64-bit hash of each row. Zeros add nothing to it, so sparse and dense rows agree."""
    keys = _column_keys(values.shape[1])
    if not isinstance(values, np.ndarray):
        entries = mixed(mixed((values.data + 0.0).view(np.uint64)) * keys[values.indices])
        return np.diff(np.concatenate([np.zeros(1, np.uint64), np.cumsum(entries)])[values.indptr])
    step = 1 + 30_000 // len(keys)
    blocks = (values[start : start + step] + 0.0 for start in range(0, len(values) or 1, step))  # -0 is 0
    return np.concatenate([mixed(mixed(block.view(np.uint64)) * keys).sum(axis=1) for block in blocks])


def _row_hashes(X: Any, y: Array) -> Array:
    return mixed(_hashes(X) + _MIXER) * _MIXER + _hashes(y)


def _repeat_by_chance(X: Any, y: Array) -> bool:
    """Whether these distinct rows come from so few possible ones that fresh rows will repeat them.

    Class counts on a small grid of categories are the case: there, identical rows are separate
    observations, and taking them out together would hide all evidence for their cell.
    """
    if len(np.unique(_hashes(y))) > _FEW_VALUES:
        return False
    expected_duplicates, needed = float(len(y)), 0.25
    for j in range(X.shape[1]):
        column = X[:, j] if isinstance(X, np.ndarray) else X[:, [j]].toarray()
        counts = np.unique(column, return_counts=True)[1]
        expected_duplicates *= ((counts / len(y)) ** 2).sum()
        if len(counts) > _FEW_VALUES:
            needed = 1.5  # one continuous column alone expects exactly 1
        if expected_duplicates < needed:
            return False
    return True


def distinct(X: Any, y: Array) -> tuple[Array, Array]:
    """One position for each distinct row, in an order that only their values decide, and each row's group."""
    return np.unique(_row_hashes(X, y), return_index=True, return_inverse=True)[1:]


def groups(X: Any, y: Array) -> Array | None:
    """Number the sets of identical rows; None where rows repeat by chance and each stands alone."""
    first, group = distinct(X, y)
    few_responses = len(np.unique(y[first[:1000], 0])) <= _FEW_VALUES  # spares most data the copy below
    return None if few_responses and _repeat_by_chance(X[first], y[first]) else group


def held_out_weights(X: Any, y: Array, weights: Array) -> Array:
    """For each row, the weight that leaves the fit when that row is held out."""
    group = groups(X, y)
    return np.minimum(weights, 1) if group is None else np.bincount(group, weights)[group]
