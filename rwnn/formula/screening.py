"""Catches columns that come from a badly read file, before they become a wrong model."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from .._utils.caller import warn
from .syntax import Name, deparse
from .table import Table
from .values import Level

_FEW_LEVELS = 20
_NUMERAL = re.compile(r"\s*[-+−(]?\s*[$€£]?\s*[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?\s*[%$€£)]?\s*")
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{2,4}([ T].*)?")
_MISSING_MARKS = {"?", ".", "-", "--", "", "na", "n/a", "nan", "null", "#n/a", "#div/0!", "#value!"}
_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?|\.\.\.\d+|")
_IDENTIFIER = re.compile(r"(?i:id|index|row|row[._]?names?|obs|.*[._ ]id)|X|.*[a-z]I[Dd]")


def _reading_advice(levels: Counter[Level]) -> tuple[str, str]:
    """Return a telling value of a column of numerals, and how to read the file so that it holds numbers."""
    texts = [str(level) for level, _ in levels.most_common()]
    word = next((text for text in texts if not _NUMERAL.fullmatch(text)), None)
    comma = next((text for text in texts if "," in text), None)
    options = [f"na_values={word!r}"] * (word is not None) + ["decimal=',' or thousands=','"] * (
        comma is not None
    )
    advice = f"Read the file with {' and '.join(options)}" if options else "Convert it with pd.to_numeric"
    return word if word is not None else comma or texts[0], advice


def screen_text(name: str, levels: Counter[Level], numerals_allowed: bool = False) -> None:
    """Refuse a text column that really holds numbers, dates or an identifier. `levels` counts its values."""
    rows, term = levels.total(), deparse(Name(name, 0))
    on_purpose = f"or write factor({term}) if each value is a category."
    words = [str(level) for level in levels if not _NUMERAL.fullmatch(str(level))]
    example = str(next(iter(levels), ""))
    if len(levels) > _FEW_LEVELS and _DATE.fullmatch(example):
        raise ValueError(
            f"Column {name!r} holds dates as text, such as {example!r}. Convert it with pd.to_datetime, "
            f"drop it (as in y ~ . - {term}), {on_purpose}"
        )
    if 2 * len(words) < len(levels) and not numerals_allowed:
        value, advice = _reading_advice(levels)
        message = (
            f"Column {name!r} is text but mostly holds numbers, with values such as {value!r}. {advice}, "
        )
        if len(levels) > _FEW_LEVELS:
            raise ValueError(message + on_purpose)
        if ("," in value or words) and all(word.strip().lower() in _MISSING_MARKS for word in words):
            warn(message + on_purpose)
    if len(levels) > max(_FEW_LEVELS, 0.9 * rows):
        raise ValueError(
            f"Column {name!r} has a new value in nearly every row, such as {example!r}, as an ID has. "
            f"Drop it (as in y ~ . - {term}), {on_purpose}"
        )


def screen_dot(names: Iterable[str], table: Table | None) -> None:
    """Warn if one of the columns that `.` picked up, which are the `names`, looks like row numbers."""
    for name in names:
        numbers_rows = bool(_UNNAMED.fullmatch(name))
        if not numbers_rows and table is not None and _IDENTIFIER.fullmatch(name):
            value = table.column(name)
            if value.kind == "number" and value.data.ndim == 1:
                known = value.data[~value.missing]
                numbers_rows = _FEW_LEVELS < len(known) == len(np.unique(known)) and not (known % 1).any()
        if numbers_rows:
            warn(
                f"'.' includes the column {name!r}, which looks like row numbers or an ID. Read the file "
                f"with index_col=, or leave it out with y ~ . - {deparse(Name(name, 0))}."
            )
