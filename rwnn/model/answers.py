"""What each kind of prediction makes of a design matrix, in memory or on one Dask partition."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._utils import Array
from .._utils.memory import require_memory
from ..formula.values import Level
from ..solvers.fit import Fit
from ..validation.calibration import Calibration
from . import prediction
from .labels import answer_codes, labelled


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
    index: Any,
) -> Array:
    """What `predict` returns. `kind` is "mean", "std", "all" or "voting", and `classes` asks for labels."""
    if kind == "voting":
        return labelled(prediction.votes(fits, X, t, b), classes or ())
    if kind == "all":
        require_memory("type='all'", len(fits) * len(X) * fits[0].targets)
        scores = prediction.each_member(fits, X)
    else:
        scores = (prediction.weighted_sum if kind == "mean" else prediction.standard_deviation)(
            fits, weights, X
        )
    return shaped(scores) if classes is None else labelled(answer_codes(scores, t, b), classes)


def probabilities(fits: Sequence[Fit], weights: Array, calibration: Calibration, X: Any, index: Any) -> Array:
    """What `predict_proba` returns."""
    return calibration.probabilities(prediction.weighted_sum(fits, weights, X))


def interval_frame(
    fits: Sequence[Fit],
    weights: Array,
    calibration: Calibration,
    level: float,
    responses: tuple[str, ...],
    X: Any,
    index: Any,
) -> pd.DataFrame:
    """What `predict_interval` returns."""
    fit = prediction.weighted_sum(fits, weights, X)
    bounds = np.stack([fit, *calibration.bounds(fit, level)], axis=-1)
    names = ["fit", "lwr", "upr"]
    columns = names if len(responses) == 1 else pd.MultiIndex.from_product([responses, names])
    return pd.DataFrame(bounds.reshape(len(bounds), len(columns)), index, columns)
