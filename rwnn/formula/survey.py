"""What one pass over the training rows finds out about a formula's variables. Surveys merge with `+`."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from .screening import screen_text
from .spec import Evaluated, Evaluator
from .values import Level

_LEVELS_WORTH_SENDING = 10_000


@dataclass(frozen=True, eq=False)
class Survey:
    rows: int
    kept: int
    missing: Counter[int]  # rows, by variable
    levels: dict[int, Counter[Level]]  # among the kept rows, for text and for a response of classes
    fractional: bool  # whether the response is ever not a whole number

    def __add__(self, other: Survey) -> Survey:
        return Survey(
            self.rows + other.rows,
            self.kept + other.kept,
            self.missing + other.missing,
            {k: counts + other.levels[k] for k, counts in self.levels.items()},
            self.fractional or other.fractional,
        )


def survey(
    evaluator: Evaluator, evaluated: Evaluated, used: set[int], as_classes: bool, is_part: bool
) -> Survey:
    """Variable 0 is the response; `used` are the others that reach the design."""
    incomplete, rows = evaluated.incomplete, len(evaluated.plain)
    kept = slice(None) if incomplete is None else ~incomplete
    missing: Counter[int] = Counter()
    if incomplete is not None:
        in_plain = dict(zip(evaluator.plain, np.isnan(evaluated.plain).sum(axis=0).tolist()))
        missing.update(in_plain | {k: int(value.missing.sum()) for k, value in evaluated.others.items()})
    evaluator.refuse_infinite(evaluated, {0, *used})
    levels = {}
    for k, value in evaluated.others.items():
        if (k in used and value.kind == "text") or (k == 0 and as_classes):
            coded = value[kept].coded()
            counts = np.bincount(coded.data, minlength=len(coded.levels)).tolist()
            levels[k] = +Counter(dict(zip(coded.levels, counts)))
            column = evaluator.variables[k].column
            if is_part and column and value.kind == "text" and len(levels[k]) > _LEVELS_WORTH_SENDING:
                screen_text(column.name, levels[k])  # before an ID column travels as a summary
    response = evaluated.others[0][kept].data
    fractional = any((np.abs(part - np.rint(part)) > 1e-8).any() for part in (response[:100], response))
    return Survey(rows, len(response), +missing, levels, fractional)
