"""Counts the missing values and the levels of a formula's variables, in one pass over the training rows."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress, islice

import numpy as np
import pandas as pd

from .functions.factors import MOST_LEVELS
from .model_frame import Evaluator, ModelFrame
from .screening import FEW_LEVELS
from .values import Level


def _few(values: Iterable[float]) -> frozenset[float]:
    """Keep just enough distinct values to tell whether there are more than a few."""
    return frozenset(islice(values, FEW_LEVELS + 1))


@dataclass(frozen=True, eq=False)
class ColumnStats:
    """Counts over some training rows, which merge with `+`. Variables go by their position.

    Of the `rows`, `kept` are used. `missing` counts the rows that miss each required variable. For the
    factors and for a response of classes, which messages call `subjects`, `levels` counts the kept rows of
    each level and `dropped_levels` counts the others. `fractional` says whether the response is ever not a
    whole number. If it never is, `response_values` has its distinct values, or some of them if they are
    many.
    """

    rows: int
    kept: int
    missing: Counter[int]
    levels: dict[int, Counter[Level]]
    dropped_levels: dict[int, Counter[Level]]
    fractional: bool
    response_values: frozenset[float]
    subjects: dict[int, str]
    empty: frozenset[int]  # The plain numeric columns that have no value.

    def __post_init__(self) -> None:
        # This stops an ID column of a large Dask frame before all its values travel between workers.
        for k, counts in self.levels.items():
            if len(counts) > MOST_LEVELS:
                raise ValueError(
                    f"{self.subjects[k]} has over {MOST_LEVELS:,} different values, as an ID has. "
                    "Leave it out of the formula."
                )

    def all_levels(self, k: int) -> Counter[Level]:
        """Count a variable's levels in all rows. Advice on converting a column has to fit every one."""
        return self.levels[k] + self.dropped_levels[k]

    def __add__(self, other: ColumnStats) -> ColumnStats:
        return ColumnStats(
            self.rows + other.rows,
            self.kept + other.kept,
            self.missing + other.missing,
            {k: counts + other.levels[k] for k, counts in self.levels.items()},
            {k: counts + other.dropped_levels[k] for k, counts in self.dropped_levels.items()},
            self.fractional or other.fractional,
            _few(self.response_values | other.response_values),
            self.subjects,
            self.empty & other.empty,
        )


def column_stats(evaluator: Evaluator, frame: ModelFrame, counted: set[int], finite: set[int]) -> ColumnStats:
    """Count over one model frame. Levels are `counted` for some variables, and some must be `finite`."""
    incomplete, rows = frame.incomplete, len(frame.plain)
    kept = slice(None) if incomplete is None else ~incomplete
    missing: Counter[int] = Counter()
    if incomplete is not None:
        counts = dict(zip(evaluator.plain, np.isnan(frame.plain).sum(axis=0).tolist()))
        counts |= {k: int(value.missing.sum()) for k, value in frame.others.items()}
        missing.update({k: counts[k] for k in frame.required or counts})
    evaluator.refuse_infinite(frame, finite)
    response = frame.others[0][kept].data if evaluator.has_response else np.empty(0)
    fractional = any(
        (np.abs(part - np.rint(part)) > 1e-12 * np.abs(part)).any() for part in (response[:100], response)
    )
    return ColumnStats(
        rows,
        rows if incomplete is None else rows - int(incomplete.sum()),
        +missing,
        {k: frame.others[k][kept].counts() for k in counted},
        {k: Counter() if incomplete is None else frame.others[k][incomplete].counts() for k in counted},
        fractional,
        frozenset() if fractional else _few(pd.unique(np.rint(response).ravel())),
        {k: evaluator.variables[k].subject for k in counted},
        frozenset(
            () if frame.plain_is_finite else compress(evaluator.plain, np.isnan(frame.plain).all(axis=0).flat)
        ),
    )
