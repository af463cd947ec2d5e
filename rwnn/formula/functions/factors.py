"""Functions that make factors. Each `learn_` fixes the levels, and its partner replays them."""

import itertools
import math
import re
from typing import Any

import numpy as np
import pandas as pd

from ..._utils import Array, checks
from ..sample import Sample
from ..values import UNSEEN, Level, Value, as_level, level_text, number, sorted_levels, text

Options = dict[str, Any]
MOST_LEVELS = 1_000_000


def _as_levels(values: Any) -> list[Level]:
    return [as_level(value) for value in checks.entries(values) if value is not None]


def _labelled(codes: Any, labels: list[Level], ordered: bool) -> Value:
    """Make a factor from codes into `labels`. Equal labels merge into one level."""
    distinct = tuple(dict.fromkeys(labels))
    merged = Value("factor", codes, tuple(labels)).codes_in(distinct)
    return Value("ordered" if ordered else "factor", merged, distinct)


def recode(x: Value, levels: list[Level], labels: list[Level], ordered: bool, closed: bool) -> Value:
    """Make a factor whose `levels` are shown as `labels`.

    With `closed`, the user listed the levels, and any other value is missing. Otherwise it is an unseen
    level.
    """
    return _labelled(x.codes_in(levels) if closed else x.known_codes(levels), labels, ordered)


def learn_factor(x: Sample, levels: Any = None, labels: Any = None, ordered: bool | None = None) -> Options:
    """Fix the levels of `factor()`: those that were listed, or else those that occur."""
    chosen = list(x.levels()) if levels is None else _as_levels(levels)
    if len(set(map(level_text, chosen))) < len(chosen):
        raise ValueError("its levels repeat")
    names = chosen if labels is None else _as_levels(labels)
    if len(names) == 1 < len(chosen):
        names = [f"{level_text(names[0])}{k + 1}" for k in range(len(chosen))]
    if len(names) != len(chosen):
        raise ValueError(f"it has {len(names)} labels for {len(chosen)} levels")
    ordered = x.example.kind == "ordered" if ordered is None else checks.flag("ordered", ordered)
    return {"levels": chosen, "labels": names, "ordered": ordered, "closed": levels is not None}


def learn_as_factor(x: Sample) -> Options:
    """Fix the levels of `as.factor()`, which unlike `factor()` leaves a factor its unused levels."""
    return learn_factor(x, x.example.levels if x.example.is_factor else None) | {"closed": False}


def learn_relevel(x: Sample, ref: Any) -> Options:
    """Fix the levels with `ref` first. It is a level's text, or its position counted from 1."""
    options = learn_as_factor(x)
    if options["ordered"]:
        raise ValueError("an ordered factor has no baseline level")
    levels = options["levels"]
    texts = list(map(level_text, levels))
    if isinstance(ref, str) and ref not in texts:
        raise checks.refusal("ref", ref, f"one of the levels {checks.shown(texts)}")
    first = texts.index(ref) if isinstance(ref, str) else checks.whole("ref", ref, 1, len(levels)) - 1
    levels = [levels[first], *levels[:first], *levels[first + 1 :]]
    return options | {"levels": levels, "labels": levels}


def _where_known(codes: list[Array], combined: Array) -> Array:
    """Return the `combined` codes, but missing or else unseen in the rows where one of `codes` is."""
    parts = np.array(np.broadcast_arrays(*codes))
    return np.select([(parts == -1).any(axis=0), (parts == UNSEEN).any(axis=0)], [-1, UNSEEN], combined)


def level_combinations(*parts: Value) -> Value:
    """Make text such as "a:x" from each row's levels. Only the combinations that occur cost anything."""
    factors = [part.coded() for part in parts]
    cell = np.zeros(len(factors[0].data), np.int64)
    for factor in factors:
        cell = pd.factorize(cell * (len(factor.levels) - UNSEEN) + (factor.data - UNSEEN))[0]
    first_rows = np.unique(cell, return_index=True)[1]

    def escaped(level: Level | None) -> str:
        return "" if level is None else re.sub(r"([:\\])", r"\\\1", level_text(level))

    labels = map(":".join, zip(*(map(escaped, factor[first_rows].tolist()) for factor in factors)))
    return text(_where_known([factor.data for factor in factors], cell), list(labels))


def interaction(*parts: Value, levels: list[list[Level]], sep: str, lex_order: bool, kept: Any) -> Value:
    """Make a factor with a level for each combination of `levels`, or for those that are `kept`."""
    order = slice(None, None, 1 if lex_order else -1)  # By default the first factor varies fastest.
    codes = [part.known_codes(own) for part, own in zip(parts, levels)]
    cell = np.ravel_multi_index(np.broadcast_arrays(*codes)[order], list(map(len, levels))[order], "clip")
    cells = itertools.product(*[list(map(level_text, own)) for own in levels][order])
    labels: list[Level] = [sep.join(names[order]) for names in cells]
    crossed = _labelled(_where_known(codes, cell), labels, False)
    return crossed if kept is None else recode(crossed, kept, kept, False, False)


def learn_interaction(*parts: Sample, drop: bool = False, sep: str = ".", lex_order: bool = False) -> Options:
    """Fix the levels of each part and, with `drop`, the combinations that occur."""
    levels = [learn_as_factor(part)["levels"] for part in parts]
    if not 0 < (cells := math.prod(map(len, levels))) <= MOST_LEVELS:
        raise ValueError(f"it would have {cells:,} levels; it can have 1 to {MOST_LEVELS:,}")
    options: Options = {"levels": levels, "sep": str(sep), "lex_order": checks.flag("lex.order", lex_order)}
    evaluators = [part.evaluate for part in parts]

    def crossed(table: Any) -> Value:
        return interaction(*(evaluate(table) for evaluate in evaluators), **options, kept=None)

    return options | {
        "kept": list(Sample(crossed, parts[0].source).levels()) if checks.flag("drop", drop) else None
    }


def cut(
    x: Value, breaks: list[float], labels: Any, right: bool, include_lowest: bool, ordered: bool
) -> Value:
    """Find each number's interval among the `breaks`, as a factor or, without `labels`, as its position."""
    data = x.vector().numbers()
    codes = np.searchsorted(breaks, data, side="left" if right else "right") - 1
    if include_lowest:
        codes[data == breaks[0 if right else -1]] = 0 if right else len(breaks) - 2
    codes[(codes > len(breaks) - 2) | np.isnan(data)] = -1
    return (
        number(np.where(codes < 0, np.nan, codes + 1))
        if labels is None
        else _labelled(codes, labels, ordered)
    )


def _even_breaks(x: Sample, intervals: int) -> list[float]:
    """Divide the range into equal intervals, and move its ends out by a thousandth as R does."""
    extent = x.extent()
    low, high = float(extent.low), float(extent.high)
    if not math.isfinite(high - low):
        raise ValueError("it needs finite values")
    margin = (high - low or abs(low) or 1) / 1000
    if low == high:
        return np.linspace(low - margin, high + margin, intervals + 1).tolist()
    return [low - margin, *np.linspace(low, high, intervals + 1)[1:-1].tolist(), high + margin]


def _interval_labels(
    breaks: list[float], right: bool, include_lowest: bool, least_digits: int
) -> list[Level]:
    """Return R's labels, such as (0,1], with as many digits as it takes to tell the breaks apart."""
    for digits in range(least_digits, 18):
        ends = [f"{end + 0.0:.{digits}g}".replace("inf", "Inf") for end in breaks]
        if len(set(ends)) == len(ends):
            break
    opening, closing = ["(" if right else "["] * (len(ends) - 1), ["]" if right else ")"] * (len(ends) - 1)
    if include_lowest:
        opening[0], closing[-1] = "[", "]"
    return [f"{a}{low},{high}{b}" for a, low, high, b in zip(opening, ends, ends[1:], closing)]


def learn_cut(
    x: Sample,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
    ordered_result: bool = False,
) -> Options:
    """Fix the breaks and the labels of `cut()`. A single number as `breaks` counts the intervals."""
    include_lowest, right = checks.flag("include.lowest", include_lowest), checks.flag("right", right)
    if not isinstance(breaks, list):
        breaks = _even_breaks(x, checks.whole("breaks", breaks, 2, MOST_LEVELS))
    if not all(map(checks.is_number, breaks)) or len(sorted_levels(breaks)) < max(len(breaks), 2):
        raise checks.refusal("breaks", breaks, "distinct numbers")
    breaks = sorted(breaks)
    if labels is None:
        labels = _interval_labels(breaks, right, include_lowest, checks.whole("dig.lab", dig_lab, 1, 17))
    labels = None if labels is False else _as_levels(labels)
    if labels is not None and len(labels) != len(breaks) - 1:
        raise ValueError(f"it has {len(labels)} labels for {len(breaks) - 1} intervals")
    ordered = checks.flag("ordered_result", ordered_result)
    return {
        "breaks": breaks,
        "labels": labels,
        "right": right,
        "include_lowest": include_lowest,
        "ordered": ordered,
    }
