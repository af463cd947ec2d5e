"""What the plots share."""

import numpy as np
import pandas as pd

from .._utils import Array
from ..model.report import shortened, shown_number


def plain(text: object, length: int = 28) -> str:
    """Users' text as a label: short, and with no dollar sign that would start mathematics."""
    return shortened(text, length).replace("$", r"\$")


def shown_value(value: object, length: int = 20) -> str:
    """A value of the data as a label."""
    if pd.isna(value):
        return "missing"
    if isinstance(value, float):
        return shown_number(value)
    return plain(
        str(value.tz_localize(None)).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else value,
        length,
    )


def some_rows(count: int, most: int) -> Array:
    """At most `most` rows: the same ones every time, and without touching the shared stream."""
    return (
        np.arange(count)
        if count <= most
        else np.sort(np.random.default_rng(0).choice(count, most, replace=False))
    )
