"""Helpers that know nothing of networks: argument checks, threads, progress and small statistics."""

from typing import Any

from numpy.typing import NDArray
from scipy.sparse import csr_array

Array = NDArray[Any]
type Matrix = Array | csr_array  # Only an estimator's design can be sparse.
