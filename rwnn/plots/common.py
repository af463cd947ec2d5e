"""What the plots share."""

from __future__ import annotations

import numpy as np

from .._utils import Array, checks
from ..formula.values import Level
from ..model.report import shortened
from ..trained import Trained


def plain(text: object, length: int = 28) -> str:
    """Users' text as a label: short, and with no dollar sign that would start mathematics."""
    return shortened(text, length).replace("$", r"\$")


def output_index(model: Trained, response: Level | None) -> int:
    """The column of the response or class asked for; by default the first response or the last class."""
    if response is None:
        return len(model.outputs) - 1 if model.classes else 0
    if response not in model.outputs:
        raise checks.refusal("response", response, f"one of {checks.shown(list(model.outputs))}")
    return model.outputs.index(response)


def some_rows(count: int, most: int) -> Array:
    """At most `most` rows: the same ones every time, and without touching the shared stream."""
    return (
        np.arange(count)
        if count <= most
        else np.sort(np.random.default_rng(0).choice(count, most, replace=False))
    )
