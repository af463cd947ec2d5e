"""Catches columns that come from a badly read file, before they become a wrong model.

Text would become a factor without complaint, so five rules look at a column's distinct values. They catch
text that Dask made of other objects, dates, numbers, identifiers, and one level spelled in two ways. The
rules for dates and numbers try each common notation on the values and advise the one that reads them, so
the advice is code that works. Writing `factor(column)` in the formula passes all five.
"""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from .._utils.caller import warn
from .syntax import Name, deparse
from .table import Table
from .values import Level, Value

FEW_LEVELS = 20  # Up to this many values make a harmless factor, whatever they look like.
_MANY_CODES = 1000
_DATES_TRIED = 2000

_QUANTITY = re.compile(
    r"\s*[-+−(]?\s*(?P<currency>[A-Z]{0,2}[$€£¥₹]|USD|EUR|GBP|CHF|)\s*[-+−(]?"
    r"(?P<digits>[.,]?\d(?:[\d.,'’\s]*\d)?)(?:[eE][-+]?\d+)?\.?\s*"
    r"(?P<unit>(?:[^\W\d_]|[%‰°$€£¥₹])(?:[^\W\d_]|[/.$]){0,11}|)[-)]?\s*"
)
# The separators of thousands and of decimals, starting with the notation that pandas reads by default.
_NOTATIONS = [("", "."), (",", "."), ("", ","), (".", ","), *itertools.product(" \xa0\u202f'’", ".,")]
_DATE = re.compile(r"(\d{1,4}|[A-Za-z]{3,9})([-/., ]*)(\d{1,4}|[A-Za-z]{3,9})([-/., ]*)(\d{0,4})")
_DATE_FIELDS = ["Ymd", "dmY", "mdY", "dmy", "mdy", "ymd", "Ym", "mY", "my"]
_CLOCKS = ["%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p"]
_STRINGIFIED = {
    "dates": re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d\S*)?"),
    "True and False": re.compile("True|False"),
    "numbers": re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?|NaN"),
}
_CODE = re.compile(r"(?=.*\d)\w+(-\d+)?")
_MISSING_MARKS = {"?", ".", "-", "--", "–", "—", "", "na", "n/a", "nan", "null", "#n/a", "#div/0!", "#value!"}
_READ_AS_MISSING = {"None", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "<NA>", "#N/A", "#NA", ""}
_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?|\.\.\.\d+|")
_IDENTIFIER = re.compile(r"(?i:id|index|row|row[._]?names?|obs|.*[._ ]id)|X|.*[a-z]I[Dd]")


class _Finding(NamedTuple):
    """What is wrong with a column, and what to do about it.

    It is `evident` if even a few such values prove it, and `doubtful` if the values may well be labels, as
    whole numbers beside 136A are.
    """

    message: str
    evident: bool = False
    doubtful: bool = False


def _term(name: str) -> str:
    return deparse(Name(name, 0))


def _date_formats(example: str) -> Iterator[str]:
    """Yield formats that may read `example`: pandas' guess, and the usual orders with its separators."""
    yield "ISO8601"
    yield from _CLOCKS
    if match := _DATE.match(example):
        separators = [match[2], match[4] if match[5] else "", ""]
        for fields, month in itertools.product(_DATE_FIELDS, "mbB"):
            if len(fields) == 2 + bool(match[5]):
                day = "".join(
                    f"%{field}{after}" for field, after in zip(fields.replace("m", month), separators)
                )
                yield from (day, *(f"{day} {clock}" for clock in _CLOCKS))
    if example[:1].isalpha() and (guess := guess_datetime_format(example)):
        yield guess


def _as_dates(name: str, texts: Sequence[str]) -> _Finding | None:
    """Find a format that reads nine in ten of the values as dates or times. If several do, offer each."""
    tried = pd.Index(texts[:: 1 + len(texts) // _DATES_TRIED], dtype=object)
    # A date has digits, and is more than one number.
    like_dates = [text for text in tried if re.search(r"\d", text) and not re.fullmatch(r"\d*[.,]?\d*", text)]
    if len(like_dates) < 0.9 * len(tried):
        return None
    example = like_dates[len(like_dates) // 2]
    readings: dict[tuple[int, ...], tuple[int, str]] = {}  # Formats that give the same dates are one reading.
    for form in dict.fromkeys(_date_formats(example)):
        if not pd.isna(pd.to_datetime(example, format=form, errors="coerce", utc=True)):
            dates = pd.to_datetime(tried, format=form, errors="coerce", utc=True)
            readings.setdefault(tuple(dates.as_unit("s").asi8), (dates.notna().sum(), form))
    most = max((count for count, _ in readings.values()), default=0)
    if most < 0.9 * len(tried):
        return None
    first, *others = (form for count, form in readings.values() if count == most)
    options = ", errors='coerce'" * int(most < len(tried))
    options += ", utc=True" * bool(re.search(r":\d\d(\.\d+)? ?(Z|[-+]\d\d:?\d\d)$", example))
    message = (
        f"holds dates or times as text, such as {example!r}. "
        f"Convert it with pd.to_datetime(data[{name!r}], format={first!r}{options})"
    )
    message += "".join(f", or with format={form!r} if that is meant" for form in others)
    return _Finding(message + ". Check the century, since %y reads 68 as 2068" * ("%y" in first))


def _conversion(
    name: str, read: list[str], strays: list[str], units: set[str], notation: tuple[str, str]
) -> str:
    """Say how to turn a column into numbers, given the texts that `notation` can `read` and the `strays`."""
    thousands, decimal = notation
    characters = set("".join(read))
    removed = [*sorted(units, key=len, reverse=True), *sorted(filter(str.isspace, characters)), thousands]
    changes = dict.fromkeys(filter(None, removed), "") | ({",": "."} if decimal == "," else {})
    signs = {old: new for old, new in {"−": "-", "(": "-", ")": ""}.items() if old in characters}
    steps = "".join(f".str.replace({old!r}, {new!r})" for old, new in (changes | signs).items())
    if any(text.rstrip().endswith("-") for text in read):  # Accounting systems put the minus last.
        steps += ".str.replace('(.+)-$', r'-\\1', regex=True)"
        signs["-"] = "-"
    code = f"pd.to_numeric(data[{name!r}]{steps}" + (", errors='coerce')" if strays else ")")
    options = [f"decimal={decimal!r}"] * (decimal == ",") + [f"thousands={thousands!r}"] * bool(thousands)
    options += [f"na_values={strays[0] if len(strays) == 1 else strays!r}"] * bool(strays)
    if units or signs or not options or len(strays) > 5 or not thousands.isascii():
        return f"convert it with {code}"
    return f"read the file with {', '.join(options)}, or convert it with {code}"


def _as_numbers(name: str, texts: Sequence[str]) -> _Finding | None:
    """Find a notation that reads most of the values as numbers in one unit. If several do, offer each."""
    matches = list(filter(None, map(_QUANTITY.fullmatch, texts)))
    if 2 * len(matches) <= len(texts):
        return None
    units = set(Counter(match.group("currency", "unit") for match in matches).most_common(1)[0][0]) - {""}
    suffixed = sum(bool(match["unit"]) for match in matches)
    matches = [match for match in matches if {match["currency"], match["unit"]} <= {*units, ""}]
    if any(len(unit) == 1 and unit.isalpha() for unit in units) and len(matches) < 0.9 * suffixed:
        return None  # These are labels such as 12A and 12B.
    characters = set("".join(match["digits"] for match in matches))
    readings = {}
    for thousands, decimal in _NOTATIONS:
        if (not thousands or thousands in characters) and (
            decimal == "." or characters & {",", thousands} & set(",.")
        ):
            grouped = rf"[1-9]\d{{0,2}}([{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}|" * bool(thousands)
            grammar = re.compile(rf"({grouped}\d*)([{decimal}]\d+)?", re.ASCII)
            readings[thousands, decimal] = [
                match[0] for match in matches if grammar.fullmatch(match["digits"])
            ]
    read = max(readings.values(), key=len)
    if 2 * len(read) <= len(texts):
        return None
    best = [notation for notation, own in readings.items() if own == read]
    best = best[:1] if best[0] == _NOTATIONS[0] else best
    strays = sorted(set(texts) - set(read), key=lambda text: (not re.search(r"\d", text), text))
    example = next((text for text in read if not text.isdigit()), read[0])
    message = f"is text but mostly holds numbers, such as {example!r}"
    if strays:
        message += f", beside values such as {strays[0]!r}, which have to be corrected or else become missing"
    advice = "; but if the comma marks decimals, ".join(
        _conversion(name, read, strays, units, n) for n in best
    )
    only_marks = all(stray.strip().lower() in _MISSING_MARKS for stray in strays)
    evident = only_marks and not units and bool(strays or "," in characters)
    doubtful = bool(strays) and all(map(str.isdigit, read)) and all(map(_CODE.fullmatch, strays))
    return _Finding(f"{message}. {advice[0].upper()}{advice[1:]}", evident, doubtful)


def _are_codes(levels: Counter[Level], many_allowed: bool) -> bool:
    """Tell whether strings of digits are labels: some have leading zeros, or thousands of them repeat."""
    texts = list(map(str, levels))
    if many_allowed and _MANY_CODES <= len(texts) <= levels.total() / 2 and all(map(str.isdigit, texts)):
        return True
    is_padded = any(text.isdigit() and text[0] == "0" and len(text) > 1 for text in texts)
    return is_padded and _MISSING_MARKS.isdisjoint(text.strip().lower() for text in texts)


def screen_stringified(name: str, levels: Counter[Level]) -> None:
    """Catch a column of dates, decimals or logicals that Dask turned into text, however few its values.

    Whole numbers only get a warning, because they are just as often labels.
    """
    texts = list(map(str, levels))
    for what, pattern in _STRINGIFIED.items():
        if texts and all(map(pattern.fullmatch, texts)):
            message = (
                f"Column {name!r} holds {what} as text, such as {texts[0]!r}. Dask turns columns of Python "
                "objects into text. Give the column a dtype of its own, or call "
                "dask.config.set({'dataframe.convert-string': False}) before making the frame. "
                f"Write factor({_term(name)}) if each value is a category."
            )
            if not all(text.lstrip("-").isdigit() for text in texts):
                raise ValueError(message)
            warn(message)


def screen_text(
    name: str,
    levels: Counter[Level],
    few: int = FEW_LEVELS,
    many_codes: bool = False,
    is_response: bool = False,
) -> None:
    """Refuse text that really holds dates or numbers. `levels` counts the rows of each value.

    With `few` values or fewer it is a warning, and only for decimal commas, marks of a missing value, or
    quantities as the response. With `many_codes`, thousands of whole numbers that repeat pass as labels.
    """
    texts = list(map(str, levels))
    if not texts or _are_codes(levels, many_codes):
        return
    finding = (_as_dates(name, texts) if len(texts) > few else None) or _as_numbers(name, texts)
    if finding is not None:
        message = (
            f"Column {name!r} {finding.message}. Write factor({_term(name)}) if each value is a category."
        )
        if len(texts) > few and not finding.doubtful:
            raise ValueError(message)
        if len(texts) > few or finding.evident or (is_response and not all(map(str.isdigit, texts))):
            warn(message)


def screen_labels(name: str, levels: Counter[Level], left: str | None) -> None:
    """Refuse text or a categorical that is an identifier, and warn of a level that is spelled in two ways.

    `left` is the formula's left side, for the advice, or None if the column is the response itself.
    """
    on_purpose = f"Write factor({_term(name)}) if each value is a category."
    if len(levels) > max(FEW_LEVELS, 0.9 * levels.total()):
        advice = "" if left is None else f"Leave it out, as in {_without(left, name)}. "
        raise ValueError(
            f"Column {name!r} has a new value in nearly every row, such as {next(iter(levels))!r}, "
            f"as an ID has. {advice}{on_purpose}"
        )
    spellings: dict[str, str] = {}
    for text in (level for level in levels if isinstance(level, str)):
        plain = " ".join(unicodedata.normalize("NFKC", text).lower().split()).rstrip(".")
        other = spellings.setdefault(plain, text)
        if other != text:
            look_alike = unicodedata.normalize("NFKC", text) == unicodedata.normalize("NFKC", other)
            pair = f"{other!a} and {text!a}" if look_alike else f"{other!r} and {text!r}"
            merge = ".str.normalize('NFKC').str.lower().str.split().str.join(' ').str.rstrip('.')"
            warn(
                f"Column {name!r} has the separate levels {pair}, which differ only in case, spaces, "
                f"encoding or a final period. Merge them with data[{name!r}]{merge}. {on_purpose}"
            )
            return


def _without(left: str, name: str) -> str:
    """Return the formula that has every predictor but one."""
    return f"{left} ~ . - {_term(name)}".lstrip()


def screen_dot(names: Iterable[str], table: Table | None, left: str) -> None:
    """Warn if one of the columns that `.` picked up, which are the `names`, looks like row numbers."""
    for name in names:
        numbers_rows = bool(_UNNAMED.fullmatch(name))
        if not numbers_rows and table is not None and _IDENTIFIER.fullmatch(name):
            value = table.column(name)
            if value.kind == "number" and value.data.ndim == 1:
                known = value.data[~value.missing]
                numbers_rows = FEW_LEVELS < len(known) == len(np.unique(known)) and not (known % 1).any()
        if numbers_rows:
            warn(
                f"'.' includes the column {name!r}, which looks like row numbers or an ID. Read the file "
                f"with index_col=, or leave it out with {_without(left, name)}."
            )


def screen_missing_levels(subject: str, levels: Sequence[Level], value: Value) -> None:
    """Warn if new rows are missing where `read_csv` may have taken a training level for a missing value."""
    if not (value.data == -1).any():
        return
    for level in sorted(_READ_AS_MISSING.intersection(levels).difference(value.present()))[:1]:
        warn(
            f"{subject} has missing values, and in training it had the level {level!r}, which pd.read_csv "
            f"reads as missing. If that happened, put it back with .fillna({level!r}), or read the file with "
            "keep_default_na=False."
        )
