"""What the plots share."""

from __future__ import annotations

import numpy as np

from .._utils import Array, checks
from ..formula.values import Level
from ..model.report import shortened


def plain(text: object, length: int = 28) -> str:
    """Users' text as a label: short, and with no dollar sign that would start mathematics."""
    return shortened(text, length).replace("$", r"\$")


def position(outputs: tuple[Level, ...], response: Level | None, default: int) -> int:
    """The column of the response or the class that was asked for."""
    if response is not None and response not in outputs:
        raise checks.refusal("response", response, f"one of {checks.shown(list(outputs))}")
    return default % len(outputs) if response is None else outputs.index(response)


def some_rows(count: int, most: int) -> Array:
    """At most `most` rows: the same ones every time, and without touching the shared stream."""
    return (
        np.arange(count)
        if count <= most
        else np.sort(np.random.default_rng(0).choice(count, most, replace=False))
    )
