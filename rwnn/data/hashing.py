"""Hashes of rows, and pseudo-random keys."""

import numpy as np

from .._utils import Array, Matrix

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def mixed(bits: Array) -> Array:
    """Scramble 64-bit numbers. Zero stays zero."""
    bits = (bits ^ (bits >> 32)) * _MIXER
    return bits ^ (bits >> 29)


def position_keys(positions: Array) -> Array:
    """A pseudo-random key for each position."""
    return mixed(mixed(positions.astype(np.uint64) + 1))


def hashes(values: Matrix, precision: type = np.float64) -> Array:
    """A 64-bit hash of each row of a matrix, in this precision. Sparse and dense rows agree.

    Files of version 3 hold such hashes, so the function must not change.
    """
    keys = mixed(np.arange(1, values.shape[1] + 1, dtype=np.uint64) * _MIXER) | 1

    def terms(part: Array, own_keys: Array) -> Array:
        with np.errstate(over="ignore"):  # Adding 0 turns -0 into 0, whose term is 0.
            rounded = np.add(part.astype(precision, copy=False), 0.0, dtype=np.float64)
        return mixed(mixed(rounded.view(np.uint64)) * own_keys)

    if not isinstance(values, np.ndarray):
        sums = np.cumsum(terms(values.data, keys[values.indices]))
        return np.diff(np.concatenate([np.zeros(1, np.uint64), sums])[values.indptr])
    step = 1 + 30_000 // len(keys)
    blocks = (values[start : start + step] for start in range(0, len(values) or 1, step))
    return np.concatenate([terms(block, keys).sum(axis=1) for block in blocks])


def joint_hashes(first: Array, values: Array) -> Array:
    """One hash for each row's `first` hash together with its further `values`."""
    return mixed(first + _MIXER) * _MIXER + hashes(values)
