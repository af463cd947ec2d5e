"""Decides whether a response holds numbers or classes, and codes it as the matrix y."""

import numpy as np

from .._utils import Array
from .._utils.caller import warn
from .._utils.memory import require_memory
from .column_stats import ColumnStats
from .screening import FEW_LEVELS, screen_labels, screen_stringified, screen_text
from .syntax import Mistake
from .values import Level, Value, sorted_levels
from .variable import Variable


def class_targets(codes: Array, classes: int) -> Array:
    """Code classes as targets, (rows, classes): +1 in the column of the row's class and -1 elsewhere."""
    require_memory(f"A response of {len(codes):,} rows and {classes:,} classes", len(codes) * classes)
    return np.where(codes[:, None] == np.arange(classes), 1.0, -1.0)


def targets(response: Value, classes: tuple[Level, ...] | None) -> Array:
    """Return y, (rows, targets), which has a column for each class or for each numeric response."""
    if classes is not None:
        return class_targets(response.known_codes(classes), len(classes))
    return np.array(np.atleast_2d(response.data.T).T, order="C")


def _one_label_column(names: tuple[str, ...]) -> str:
    """Say how to turn several indicator columns into a response of classes."""
    return (
        "If its columns mark the classes of one response, make one label column of them with "
        f"data[{list(names)}].idxmax(axis=1), and use that."
    )


def holds_classes(response: Variable, example: Value, kind: str | None, at: int) -> bool:
    """Decide whether the response holds classes: by its values, or for numbers by the `kind` asked for."""
    if kind == "classification" and example.data.ndim == 2:
        raise Mistake(
            f"type='classification' needs one response, and {response.label} has several. "
            + _one_label_column(example.names),
            at,
        )
    return (
        example.is_coded or kind == "classification" or (kind != "regression" and example.kind == "logical")
    )


def learn_classes(
    response: Variable, example: Value, stats: ColumnStats, kind: str | None, in_memory: bool, at: int
) -> tuple[Level, ...]:
    """Return the sorted classes of the response, after checking that it is meant to be classified."""
    column, counts = response.column, stats.all_levels(0)
    if column and example.kind == "text" and kind != "classification":
        if not in_memory:
            screen_stringified(column.name, counts)
        # A factor of a few quantities does no harm as a predictor, but as the response it changes the task.
        screen_text(column.name, counts, few=0 if kind == "regression" else FEW_LEVELS, is_response=True)
    if kind == "regression":
        raise Mistake(f"type='regression' needs a numeric response, and {response.label} holds labels.", at)
    if column and example.kind in ("text", "factor"):
        screen_labels(column.name, counts, None)
    classes = sorted_levels(stats.levels[0])
    if len(classes) < 2:
        raise ValueError(
            f"The response {response.label} has only one class, {classes[0]!r}; it needs two or more."
        )
    if example.kind == "number" and stats.fractional and len(classes) > max(20, 0.9 * stats.kept):
        raise ValueError(
            f"type='classification' would make {len(classes):,} classes of the response {response.label}, "
            f"which has a new value in nearly every row. Use regression, or cut({response.label}, ...)."
        )
    return classes


def warn_if_like_classes(response: Variable, example: Value, stats: ColumnStats) -> None:
    """Warn if a numeric response has only a few whole values that repeat, and so may be meant as classes."""
    values = stats.response_values
    if stats.fractional or len(values) > min(FEW_LEVELS, stats.kept / 2):
        return
    if example.data.ndim == 1:
        warn(
            f"The response {response.label} holds only a few whole numbers, and is fitted as a regression. "
            "Pass type='classification' if they are classes, or type='regression' to confirm."
        )
    elif len(values) == 2:
        warn(
            f"The response {response.label} holds only two whole numbers, and is fitted as a regression. "
            f"{_one_label_column(example.names)} Otherwise pass type='regression' to confirm."
        )
