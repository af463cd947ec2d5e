"""What each kind of prediction makes of a design matrix, in memory or on one Dask partition."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._utils import Array
from .._utils.memory import require_memory
from ..formula.values import Level
from ..solvers.families import family_of, with_offset
from ..solvers.fit import Fit
from . import prediction
from .labels import answer_codes, labelled
from .validated import AnyCalibration


def shaped(predictions: Array) -> Array:
    """Predictions without their last axis if there is only one response."""
    return predictions[..., 0] if predictions.shape[-1] == 1 else predictions


def predicted(
    fits: Sequence[Fit],
    weights: Array,
    kind: str,
    classes: tuple[Level, ...] | None,
    t: float | None,
    b: float | None,
    X: Array,
    offset: Array | None,
    index: Any,
) -> Array:
    """What `predict` returns. `kind` is "mean", "std", "all" or "voting", and `classes` asks for labels."""
    if kind == "voting":
        return labelled(prediction.votes(fits, X, t, b), classes or ())
    mean = family_of(fits[0].objective.family).mean
    if kind == "mean":
        scores = mean(with_offset(prediction.weighted_sum(fits, weights, X), offset))
    elif kind == "std":
        scores = prediction.standard_deviation(fits, weights, X, offset)
    else:
        require_memory("type='all'", len(fits) * len(X) * fits[0].targets)
        scores = mean(with_offset(prediction.each_member(fits, X), offset))
    return shaped(scores) if classes is None else labelled(answer_codes(scores, t, b), classes)


def probabilities(
    fits: Sequence[Fit], weights: Array, calibration: AnyCalibration, X: Any, offset: Array | None, index: Any
) -> Array:
    """What `predict_proba` returns. An offset moves all classes alike, and so changes nothing."""
    with prediction.on_threads(X.shape[0] * fits[0].network.values_per_row):
        return calibration.probabilities(X, prediction.weighted_sum(fits, weights, X))


def interval_frame(
    fits: Sequence[Fit],
    weights: Array,
    calibration: AnyCalibration,
    level: float,
    responses: tuple[str, ...],
    X: Any,
    offset: Array | None,
    index: Any,
) -> pd.DataFrame:
    """What `predict_interval` returns."""
    family = fits[0].objective.family
    with prediction.on_threads(X.shape[0] * fits[0].network.values_per_row):
        fit = family_of(family).mean(with_offset(prediction.weighted_sum(fits, weights, X), offset))
        bounds = np.stack([fit, *calibration.bounds(X, fit, level)], axis=-1)
    if family not in (None, "gaussian"):
        bounds = bounds.clip(0, 1 if family == "binomial" else np.inf)
    names = ["fit", "lwr", "upr"]
    columns = names if len(responses) == 1 else pd.MultiIndex.from_product([responses, names])
    return pd.DataFrame(bounds.reshape(len(bounds), len(columns)), index, columns)
