"""Counts the missing values and the levels of a formula's variables, in one pass over the training rows."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from .model_frame import Evaluator, ModelFrame
from .screening import screen_text
from .values import Level

_LEVELS_WORTH_SENDING = 10_000


@dataclass(frozen=True, eq=False)
class ColumnStats:
    """Counts over some training rows, which merge with `+`. Variables go by position, and 0 is the response.

    Of the `rows`, `kept` are used. `missing` counts the rows that miss each variable. `levels` counts the
    kept rows of each level, for text and for a response of classes. `fractional` says whether the response
    is ever not a whole number.
    """

    rows: int
    kept: int
    missing: Counter[int]
    levels: dict[int, Counter[Level]]
    fractional: bool

    def __add__(self, other: ColumnStats) -> ColumnStats:
        return ColumnStats(
            self.rows + other.rows,
            self.kept + other.kept,
            self.missing + other.missing,
            {k: counts + other.levels[k] for k, counts in self.levels.items()},
            self.fractional or other.fractional,
        )


def column_stats(
    evaluator: Evaluator, frame: ModelFrame, used: set[int], as_classes: bool, is_part: bool
) -> ColumnStats:
    """Count over one model frame, which `is_part` of a larger table or not. `used` are the predictors."""
    incomplete, rows = frame.incomplete, len(frame.plain)
    kept = slice(None) if incomplete is None else ~incomplete
    missing: Counter[int] = Counter()
    if incomplete is not None:
        in_plain = dict(zip(evaluator.plain, np.isnan(frame.plain).sum(axis=0).tolist()))
        missing.update(in_plain | {k: int(value.missing.sum()) for k, value in frame.others.items()})
    evaluator.refuse_infinite(frame, {0, *used})
    levels = {}
    for k, value in frame.others.items():
        if (k in used and value.kind == "text") or (k == 0 and as_classes):
            coded = value[kept].coded()
            counts = np.bincount(coded.data, minlength=len(coded.levels)).tolist()
            levels[k] = +Counter(dict(zip(coded.levels, counts)))
            column = evaluator.variables[k].column
            if is_part and column and value.kind == "text" and len(levels[k]) > _LEVELS_WORTH_SENDING:
                screen_text(column.name, levels[k])  # An ID column must not travel between workers.
    response = frame.others[0][kept].data
    fractional = any((np.abs(part - np.rint(part)) > 1e-8).any() for part in (response[:100], response))
    return ColumnStats(rows, len(response), +missing, levels, fractional)
