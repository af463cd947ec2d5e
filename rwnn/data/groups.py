"""The user's groups of rows, such as the subjects of repeated measures."""

from typing import Any

import numpy as np
import pandas as pd

from .._utils import Array, checks
from ..formula.table import Table
from ..formula.values import level_text


def group_keys(groups: Any, table: Table, kept: Array | slice = slice(None)) -> Array:
    """A key for the group of each `kept` row, from a column's name or from one label per row.

    A key depends only on the label, so the partitions of a Dask frame agree without seeing each other.
    """
    if isinstance(groups, str):
        labels = table.column(groups)
    elif np.ndim(groups) == 1 or np.shape(groups)[1:] == (1,):
        labels = Table({"groups": groups}).column("groups")
    else:
        raise checks.refusal("groups", groups, "the name of a column, or one label per row")
    if len(labels.data) != table.rows:
        raise ValueError(
            f"groups must have one label for each of the {table.rows} rows; got {len(labels.data)}."
        )
    coded = labels[kept].coded()
    if missing := int(coded.missing.sum()):
        raise ValueError(f"groups is missing in {missing:,} rows. Give those rows labels, or drop them.")
    keys = pd.util.hash_array(np.array(list(map(level_text, coded.levels)), object), categorize=False)
    # A file holds its numbers as float64, which is exact for 53 bits.
    return (keys >> 11).astype(np.int64)[coded.data]
