"""From class scores to labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._utils import Array, checks

# Their codes follow the classes'; a row with missing scores has the last code.
_NON_ANSWERS = ("NO VALUE ABOVE THRESHOLD", "MARGIN SMALLER THAN BUFFER", None)


def checked_limits(t: float | None, b: float | None) -> tuple[float | None, float | None]:
    return None if t is None else checks.number("t", t), None if b is None else checks.number("b", b, 0)


def answer_codes(scores: Array, t: float | None, b: float | None) -> Array:
    """The code of each row's answer; classes are on the last axis."""
    classes = scores.shape[-1]
    codes, best = scores.argmax(axis=-1), scores.max(axis=-1)
    if b is not None and classes > 1:
        codes[best - np.partition(scores, -2, axis=-1)[..., -2] < b] = classes + 1
    if t is not None:
        codes[best <= t] = classes
    codes[np.isnan(best)] = classes + 2
    return codes


def majority(codes: Array, classes: int) -> Array:
    """Each row's commonest answer among (members, rows). Any vote for a class beats all abstentions."""
    answers, rows = classes + len(_NON_ANSWERS), codes.shape[1]
    cells = (codes + answers * np.arange(rows)).ravel()
    votes = np.bincount(cells, minlength=rows * answers).reshape(rows, answers)
    votes[votes[:, :classes].any(axis=1), classes:] = 0
    return votes.argmax(axis=1)


def labelled(codes: Array, classes: Sequence[Any]) -> Array:
    """Labels in their own dtype where every row has one and they are numbers or logicals; else objects."""
    if codes.max(initial=0) < len(classes) and all(
        isinstance(label, bool | int | float) for label in classes
    ):
        plain = np.array(classes)
        if list(map(type, plain.tolist())) == list(map(type, classes)):
            return plain[codes]
    return np.fromiter([*classes, *_NON_ANSWERS], object)[codes]


def classify(y: Any, C: Sequence[Any], t: float | None = None, b: float | None = None) -> Array:
    """Give each row the class of its largest score.

    Parameters
    ----------
    y : array of shape (rows, classes)
        The scores.
    C : sequence
        The label of each column.
    t : float, optional
        Answer "NO VALUE ABOVE THRESHOLD" where the largest score is not above this. It abstains, and never
        changes a row's class. For a decision threshold, compare a column of `predict_proba` with it.
    b : float, optional
        Answer "MARGIN SMALLER THAN BUFFER" where it leads the runner-up by less than this.

    Returns
    -------
    ndarray of shape (rows,)
        The labels; None for a row with a missing score.

    Examples
    --------
    >>> rw.classify([[0.9, -0.8], [0.1, 0.2]], ["cat", "dog"], b=0.5).tolist()
    ['cat', 'MARGIN SMALLER THAN BUFFER']
    """
    classes = (
        []
        if C is None
        else [c.item() if isinstance(c, np.number | np.bool_) else c for c in checks.entries(C)]
    )
    if not classes:
        raise checks.refusal("C", C, "the labels of the columns of y")
    scores = checks.matrix("y", y)
    if np.ndim(y) == 1 and len(scores) == len(classes):  # A vector with a score per class is one row.
        scores = scores.T
    if scores.shape[1] != len(classes):
        raise ValueError(
            f"y must have a column for each of the {len(classes)} labels in C; got shape {np.shape(y)}."
        )
    return labelled(answer_codes(scores, *checked_limits(t, b)), classes)
