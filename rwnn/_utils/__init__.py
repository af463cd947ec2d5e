"""Helpers that know nothing of networks: argument checks, threads, progress and small statistics."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
