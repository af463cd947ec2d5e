"""What each kind of prediction makes of a design matrix, in memory or on one Dask partition."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from .._utils import Array, Matrix, checks
from .._utils.memory import require_memory
from ..formula.newdata import index_of
from ..formula.trials import trials_of
from ..solvers.families import class_shares, with_offset
from ..trained import Trained
from ..uncertainty.bounds import prediction_bounds
from .labels import answer_codes, labelled, majority


def shaped(predictions: Array) -> Array:
    """Predictions without their last axis if there is only one response."""
    return predictions[..., 0] if predictions.shape[-1] == 1 else predictions


def predicted(
    model: Trained,
    kind: str,
    limits: tuple[float | None, float | None] | None,
    X: Array,
    offset: Array | None,
    newdata: object,
) -> Array:
    """What `predict` returns. `kind` is "mean", "std", "all" or "voting", and `limits` ask for labels."""
    predictor, classes = model.predictor, model.labels

    def codes(means: Array) -> Array:
        return answer_codes(means if means.shape[-1] > 1 else class_shares(means), *limits or (None, None))

    def votes(outputs: Iterator[Array], block: slice) -> Array:
        linear = with_offset(np.array(list(outputs)), None if offset is None else offset[block])
        return majority(codes(predictor.family.mean(linear)), len(classes))

    if kind == "voting":
        return labelled(predictor.fill(np.empty(len(X), np.intp), X, votes), classes)
    if kind == "std":
        spread = predictor.standard_deviation(X, offset)
        return shaped(spread.repeat(len(model.outputs) // predictor.targets, axis=1))
    if kind == "all":
        require_memory("type='all'", len(predictor.fits) * len(X) * predictor.targets)
    means = (predictor.means if kind == "mean" else predictor.each_member)(X, offset)
    return labelled(codes(means), classes) if limits else shaped(model.by_output(means))


def probabilities(model: Trained, X: Array, offset: Array | None, newdata: object) -> Array:
    """What `predict_proba` returns."""
    return model.probabilities(X, offset)


def interval_frame(
    model: Trained, level: float, trials: object, X: Matrix, offset: Array | None, newdata: object
) -> pd.DataFrame:
    """What `predict_interval` returns."""
    calibration, responses, sizes = model.calibration(), model.spec.responses, None
    if calibration.exposure and calibration.exposure.kind != "total":
        sizes = trials_of(model.spec, trials, newdata, X.shape[0])
    elif trials is not None and model.predictor.family_name != "binomial":
        raise checks.refusal(
            "trials", trials, "left out, unless the model is of shares, or of rates or means with weights"
        )
    with model.predictor.on_threads(X):
        bounds = prediction_bounds(model.predictor, calibration, X, offset, sizes, level).transpose(1, 2, 0)
    names = ["fit", "lwr", "upr"]
    columns = names if len(responses) == 1 else pd.MultiIndex.from_product([responses, names])
    return pd.DataFrame(bounds.reshape(len(bounds), len(columns)), index_of(newdata), columns)
