"""Numerical stages that know only arrays: random draws, layers, row blocks and solvers."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
