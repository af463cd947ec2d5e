"""What each kind of prediction makes of a design matrix, in memory or on one Dask partition."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from .._utils import Array, Matrix
from .._utils.memory import require_memory
from ..formula.values import Level
from ..predictor import Predictor
from ..trained import Trained
from .labels import answer_codes, labelled, majority


def shaped(predictions: Array) -> Array:
    """Predictions without their last axis if there is only one response."""
    return predictions[..., 0] if predictions.shape[-1] == 1 else predictions


def predicted(
    predictor: Predictor,
    kind: str,
    classes: tuple[Level, ...] | None,
    t: float | None,
    b: float | None,
    X: Array,
    offset: Array | None,
    index: pd.Index | None,
) -> Array:
    """What `predict` returns. `kind` is "mean", "std", "all" or "voting", and `classes` asks for labels."""

    def votes(outputs: Iterator[Array], block: slice) -> Array:
        return majority(answer_codes(np.array(list(outputs)), t, b), predictor.targets)

    if kind == "voting":
        return labelled(predictor.fill(np.empty(len(X), np.intp), X, votes), classes or ())
    if kind == "all":
        require_memory("type='all'", len(predictor.fits) * len(X) * predictor.targets)
    function = {"mean": predictor.means, "std": predictor.standard_deviation, "all": predictor.each_member}[
        kind
    ]
    scores = function(X, offset)
    return shaped(scores) if classes is None else labelled(answer_codes(scores, t, b), classes)


def probabilities(model: Trained, X: Array, offset: Array | None, index: pd.Index | None) -> Array:
    """What `predict_proba` returns."""
    return model.probabilities(X)


def interval_frame(
    model: Trained, level: float, X: Matrix, offset: Array | None, index: pd.Index | None
) -> pd.DataFrame:
    """What `predict_interval` returns."""
    calibration, family, responses = model.calibration(), model.predictor.family_name, model.spec.responses
    with model.predictor.on_threads(X):
        fit = model.predictor.means(X, offset)
        bounds = np.stack([fit, *calibration.bounds(X, fit, level)], axis=-1)
    if family not in (None, "gaussian"):
        bounds = bounds.clip(0, 1 if family == "binomial" else np.inf)
    names = ["fit", "lwr", "upr"]
    columns = names if len(responses) == 1 else pd.MultiIndex.from_product([responses, names])
    return pd.DataFrame(bounds.reshape(len(bounds), len(columns)), index, columns)
