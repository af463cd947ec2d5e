"""Decides what the self-tuning model does about repeated measures that come without `groups=`.

It can learn each subject's own mean from that subject's covariates. That is right for more rows of the
same subjects. A new subject would get the mean of some similar one, which can be worse than no model.
"""

from __future__ import annotations

import numpy as np

from ..._utils import Array
from ...data.rows import Rows
from ...network.fallback import Fallback, subject_keys
from ...network.preprocessing import Preprocessing
from ...solvers.fit import Fit
from ...validation.plan import SAMPLED_ROWS
from ...validation.subjects import ClusterFolds, Subjects, find_subjects, resemblance
from ...validation.units import Units

_MOST_LONE_ROWS = 0.02  # As a share of all rows. About as many fresh rows of known subjects will seem new.
_MOST_SPLITTING = 1.7  # A column that varies within subjects at least doubles the number of combinations.
_CLEAR_RISE = 0.1  # One that splits more must make the rows of a combination this much more alike.
_LEAST_RESEMBLANCE = 0.2
_UNSAFE_ERROR = 1.3  # As a multiple of the response's variance.


def _are_unsafe(residuals: Array, correlation: float, subjects: float) -> bool:
    """Whether borrowing the mean of a similar subject could do clearly worse than predicting the mean.

    It adds the variance of the subjects' means to a linear model's error, and more if they are few.
    """
    return bool(np.mean(residuals**2) * (1 + correlation * (1 + 10 / np.sqrt(subjects))) > _UNSAFE_ERROR)


def _subject_columns(rows: Rows, subjects: Subjects) -> Array | None:
    """The columns whose values tell a known subject from a new one, if there are any and that matters.

    They start from the marking columns. A column is added if it is nearly constant within their
    combinations, or if it makes the residuals within a combination clearly more alike.
    """
    marking, residuals = subjects.marking, subjects.residuals

    def combinations(columns: Array) -> tuple[int, float] | None:
        """Their number, and the resemblance of the rows within each; None unless they mostly repeat."""
        _, numbers, counts = np.unique(subject_keys(rows.X, columns), return_inverse=True, return_counts=True)
        if np.count_nonzero(counts == 1) > _MOST_LONE_ROWS * rows.count:
            return None
        order = np.argsort(numbers, kind="stable")
        pairs = np.flatnonzero(np.diff(numbers[order]) == 0)
        return len(counts), resemblance(residuals[order[pairs]], residuals[order[pairs + 1]])

    if marking is None or (found := combinations(marking)) is None:
        return None
    for column in np.setdiff1d(np.arange(min(rows.inputs, 200)), marking):
        finer = combinations(np.append(marking, column))
        if finer and (finer[0] <= _MOST_SPLITTING * found[0] or finer[1] > found[1] + _CLEAR_RISE):
            marking, found = np.append(marking, column), finer
    count, correlation = found
    matters = 2 * len(marking) >= rows.inputs or _are_unsafe(residuals, correlation, count)
    return marking if correlation >= _LEAST_RESEMBLANCE and matters else None


def _unsafe_clusters(rows: Rows, subjects: Subjects, is_code: Array) -> ClusterFolds | None:
    """The clusters, if the subjects are clusters and learning their levels would be unsafe."""
    if not isinstance(subjects.folds, ClusterFolds) or subjects.neighbours is None:
        return None
    residuals = subjects.residuals
    for codes in rows.X.T[is_code]:  # What a factor explains is no subject's own level.
        levels = np.unique(codes, return_inverse=True)[1]
        sums = np.column_stack([np.bincount(levels, target) for target in residuals.T])
        residuals = residuals - (sums / np.bincount(levels)[:, None])[levels]
    correlation = resemblance(residuals[: len(subjects.neighbours)], residuals[subjects.neighbours])
    return subjects.folds if _are_unsafe(residuals, correlation, np.inf) else None


def find_repeats(
    rows: Rows, units: Units, are_classes: bool, is_code: Array
) -> tuple[Array | None, ClusterFolds | None]:
    """The columns that identify subjects, or else the clusters to hold out whole, in rows of random order."""
    few = rows[:SAMPLED_ROWS]
    subjects = None if units.kind in ("groups", "grid") else find_subjects(few, are_classes, is_code)
    if subjects is None:
        return None, None
    columns = _subject_columns(few, subjects)
    return columns, _unsafe_clusters(few, subjects, is_code) if columns is None else None


def as_fallback(fit: Fit, rows: Rows, columns: Array) -> Fallback:
    """This one-layer fit as the stand-in for subjects other than those of these rows."""
    (layer,), preprocessing = fit.network.layers, fit.network.scaling
    assert isinstance(preprocessing, Preprocessing)
    known = np.unique(subject_keys(rows.X, columns))
    return Fallback(columns, known, preprocessing, layer.weights, layer.activation, fit.coefficients)
