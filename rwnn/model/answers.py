"""What each kind of prediction makes of a design matrix and its index, in memory or on one partition."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..core import Array, checks
from ..core.calibration import Calibration
from ..formula.values import Level
from .labels import answer_codes, labelled
from .predictor import Predictor


def shaped(predictions: Array) -> Array:
    return predictions[..., 0] if predictions.shape[-1] == 1 else predictions


def predicted(
    predictor: Predictor,
    kind: str,
    classes: tuple[Level, ...] | None,
    t: float | None,
    b: float | None,
    X: Array,
    index: Any,
) -> Array:
    if kind == "voting":
        return labelled(predictor.votes(X, t, b), classes or ())
    if kind == "all":
        checks.require_memory("type='all'", len(predictor.fits) * len(X) * predictor.targets)
    scores = (
        predictor.mean(X) if kind == "mean" else predictor.std(X) if kind == "std" else predictor.members(X)
    )
    return shaped(scores) if classes is None else labelled(answer_codes(scores, t, b), classes)


def probabilities(predictor: Predictor, calibration: Calibration, X: Array, index: Any) -> Array:
    return calibration.probabilities(predictor.mean(X))


def interval_frame(
    predictor: Predictor, radius: Array, responses: tuple[str, ...], X: Any, index: Any
) -> pd.DataFrame:
    bounds = predictor.mean(X)[:, :, None] + np.outer(radius, [0, -1, 1])
    names = ["fit", "lwr", "upr"]
    columns = names if len(responses) == 1 else pd.MultiIndex.from_product([responses, names])
    return pd.DataFrame(bounds.reshape(len(bounds), len(columns)), index, columns)
