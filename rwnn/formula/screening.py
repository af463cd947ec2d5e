"""The checks on data that would otherwise become a wrong model without complaint.

Five rules look at a text column's distinct values, for text that Dask made of other objects, dates, numbers,
identifiers, and one level spelled in two ways. Writing `factor(column)` in the formula passes all five. A
sixth looks for a response, a weight or a time that swamps all the others.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from .._utils import Array
from .._utils.caller import warn
from .syntax import Name, deparse
from .table import Table
from .values import DATE_UNITS, Level, Value

FEW_LEVELS = 20  # Up to this many values make a harmless factor, whatever they look like.
_MANY_CODES = 1000
_TAIL_ROWS = 20
_DISCORDANCE = 8  # In a Pareto tail, a gap this many times the usual size has a chance of about 1 in 1,000.

_QUANTITY = re.compile(
    r"\s*[-+−(]?\s*(?P<currency>[A-Z]{0,2}[$€£¥₹]|USD|EUR|GBP|CHF|)\s*[-+−(]?"
    r"(?P<digits>[.,]?\d(?:[\d.,'’\s]*\d)?)(?:[eE][-+]?\d+)?\.?\s*"
    r"(?P<unit>(?:[^\W\d_]|[%‰°$€£¥₹])(?:[^\W\d_]|[/.$]){0,11}|)[-)]?\s*"
)
_NUMBER = re.compile(r"\d*([.,]\d+)?|[1-9]\d{0,2}([.,'’\s]\d{2,3})*[.,'’\s]\d{3}([.,]\d+)?")
_YEAR, _MONTH, _DAY = r"(1[6-9]|20)\d\d", r"(0?[1-9]|1[0-2])", r"[0-3]?\d"
_MONTH_NAME = (
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
)
_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d+)?)? ?([ap]m|z|utc|[-+]\d\d:?\d\d)?"
_DATES = (
    rf"{_YEAR}([-/.]{_MONTH}[-/.]{_DAY}|[-/](?=\d\d){_MONTH}|[- ]?(q[1-4]|[mw]\d\d)|[- ]{_MONTH_NAME})",
    rf"{_DAY}[-/.]{_DAY}[-/.]{_YEAR}|{_DAY}/{_DAY}/\d\d|\d\d[-.]\d\d[-.]\d\d|{_MONTH}[-/]{_YEAR}",
    rf"(\w+, )?({_DAY}[- ]?)?{_MONTH_NAME}[-. ]*({_DAY},? )?({_YEAR}|\d\d)",
)
_DATE = re.compile(rf"\s*({'|'.join(_DATES)})([ t]{_CLOCK})?\s*", re.IGNORECASE)
# A few values like these may well be labels, such as shifts, dilutions or terms.
_TIME = re.compile(rf"{_CLOCK}|{_MONTH}/\d\d|{_YEAR}[-/]\d", re.IGNORECASE)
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


def _term(name: str) -> str:
    return deparse(Name(name, 0))


def _numbers_among(texts: Sequence[str]) -> tuple[list[str], bool]:
    """Return the texts that are numbers in the commonest unit, and whether there is such a unit."""
    matches = [
        match for match in map(_QUANTITY.fullmatch, texts) if match and _NUMBER.fullmatch(match["digits"])
    ]
    commonest = Counter(match.group("currency", "unit") for match in matches).most_common(1)
    units = {unit for own, _ in commonest for unit in own} - {""}
    read = [match[0] for match in matches if {match["currency"], match["unit"]} <= {*units, ""}]
    is_letter = any(len(unit) == 1 and unit.isalpha() for unit in units)
    are_labels = is_letter and len(read) < 0.9 * sum(
        bool(match["unit"]) for match in matches
    )  # As 12A and 12B.
    return [] if are_labels else read, bool(units)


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

    With `few` numbers or fewer it is a warning, and only for decimal commas, marks of a missing value, or
    quantities as the response. With `many_codes`, thousands of whole numbers that repeat pass as labels.
    """
    texts, on_purpose = list(map(str, levels)), f"Write factor({_term(name)}) if each value is a category."
    is_many = len(texts) > few
    dates = [text for text in texts if _DATE.fullmatch(text) or (is_many and _TIME.fullmatch(text))]
    if len(dates) > 2 and len(dates) >= 0.9 * len(texts):
        raise ValueError(
            f"Column {name!r} holds dates or times as text, such as {dates[0]!r}. Convert it with "
            f"pd.to_datetime, and give its format= so that day and month cannot be swapped. {on_purpose}"
        )
    numbers, has_unit = _numbers_among(texts)
    if 2 * len(numbers) <= len(texts) or _are_codes(levels, many_codes):
        return
    strays = sorted(set(texts) - set(numbers), key=lambda text: (not re.search(r"\d", text), text))
    example = next((text for text in numbers if not text.isdigit()), numbers[0])
    beside = f", beside values such as {strays[0]!r}" if strays else ""
    options = ["decimal=',' or thousands=','"] * ("," in example) + [
        f"na_values={stray!r}" for stray in strays[:1]
    ]
    reading = (
        f"Read the file with {' and '.join(options)}, or remove" if options and not has_unit else "Remove"
    )
    message = (
        f"Column {name!r} is text but mostly holds numbers, such as {example!r}{beside}. "
        f"{reading} whatever is not a number and use pd.to_numeric. {on_purpose}"
    )
    may_be_labels = (
        strays and all(map(str.isdigit, numbers)) and all(map(_CODE.fullmatch, strays))
    )  # As 136A.
    if is_many and not may_be_labels:
        raise ValueError(message)
    only_marks = not has_unit and all(stray.strip().lower() in _MISSING_MARKS for stray in strays)
    is_evident = only_marks and (strays or "," in "".join(numbers))
    if is_many or is_evident or (is_response and not all(map(str.isdigit, texts))):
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
            warn(
                f"Column {name!r} has the separate levels {pair}, which differ only in case, spaces, "
                f"encoding or a final period. Give them one spelling. {on_purpose}"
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


def _is_discordant(sizes: Array, power: int) -> bool:
    """Whether the largest size outweighs the rest together, by a gap that their own tail does not explain.

    The tail's gaps on the log scale give Hill's estimate of its index, so a long tail allows a wide gap.
    """
    sizes = sizes / sizes.max()
    rest = (
        sizes[sizes < 1] if power == 2 else np.delete(sizes, sizes.argmax())
    )  # A code such as 9999 may repeat.
    tail, count = np.sort(rest[rest > 0])[-_TAIL_ROWS:], len(sizes) - len(rest)
    if len(tail) < _TAIL_ROWS / 2 or count > 1 + len(sizes) / 100 or (rest**power).sum() > count:
        return False
    return bool(-np.log(tail[-1]) > max(_DISCORDANCE * np.log(tail / tail[0]).mean(), np.log(10)))


def _extreme(values: Array) -> tuple[int, str] | None:
    """The position of a value that swamps the others, and how it stands to them."""
    count = len(values)
    with np.errstate(all="ignore"):
        squares = (values - (mean := values.sum() / count)) ** 2
        # This spares nearly every column the sorting.
        if count < 6 or not squares[row := int(squares.argmax())] > min(count / 2, 40) * squares.mean():
            return None
        if abs(count * mean - 2 * values[row]) < 1e-4 * abs(values[row]) and np.count_nonzero(values) > 5:
            return row, "the total of"
        return (row, "far from") if _is_discordant(np.abs(values - np.median(values)), 2) else None


def _placeholder(times: Array) -> float | None:
    """A time that is further from all others than three times their range, however often it occurs."""
    distinct = np.unique(times[~np.isnan(times)])
    for ordered in (distinct, distinct[::-1]) if len(distinct) > FEW_LEVELS / 2 else ():
        if abs(ordered[0] - ordered[1]) > 3 * abs(ordered[1] - ordered[-1]):
            return float(ordered[0])
    return None


def screen_extremes(
    responses: Mapping[str, Array],
    weights: Array | None,
    times: Mapping[str, Value],
    label: Callable[[int], object],
) -> list[str]:
    """Return a warning for each response, weight or time that decides a fit alone. `label` names a row."""
    found = []
    for name, y in responses.items():
        if own := _extreme(y):
            found.append((f"The response {name}", f"{y[own[0]]:,.10g}", *own))
    if weights is not None and weights.any() and _is_discordant(weights, 1):
        found.append(("sample_weight", f"{weights.max():,.10g}", int(weights.argmax()), "far from"))
    for name, time in times.items():
        if (value := _placeholder(time.data)) is not None:
            row = int(np.argmax(time.data == value))
            shown = np.datetime64(int(value // 1), "D") if time.unit in DATE_UNITS else f"{value:.10g}"
            found.append((f"Column {name!r}", str(shown), row, "far from"))
    return [
        f"{what} is {value} in row {label(row)}, which is {how} all the other rows and will swamp "
        "the fit. If that is a code for a missing value, a total or a slip, correct or drop the row."
        for what, value, row, how in found
    ]
