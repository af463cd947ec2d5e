"""Plots of how good a classifier's probabilities are, on rows that it has not seen."""

from typing import Literal

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .._utils import Array
from ..explain.columns import position, with_response
from ..formula.values import Level
from ..solvers.families import class_shares, with_offset
from ..trained import Trained
from ..uncertainty.measures import roc_curve
from .common import plain

_BINS = 10
_MOST_CLASSES = 8


def _curves(
    model: Trained, kind: str, newdata: object, response: Level | None
) -> list[tuple[str, Array, Array, Array]]:
    """For each class to draw: its label, and the rows' probabilities, truths and weights, likeliest first."""
    if not model.labels:
        raise ValueError(f"plot({kind!r}) needs a classification; for a regression, use plot('fitted').")
    if newdata is None:
        rows, scores, _ = model.held_out(f"Without newdata, plot({kind!r})")
    else:
        rows = with_response(model, newdata, None)[1]
        scores = model.predictor.scores(rows.X)
    probabilities = model.calibration().probabilities(rows.X, with_offset(scores, rows.offset))
    shares, curves = class_shares(rows.y), []
    commonest = np.sort(np.argsort(-shares.sum(axis=0), kind="stable")[:_MOST_CLASSES])
    for k in (
        commonest if response is None and len(model.labels) > 2 else [position(model.labels, response, -1)]
    ):
        order = np.argsort(-probabilities[:, k])[: np.isfinite(probabilities[:, k]).sum()]
        if 0 < shares[order, k].sum() < len(order):
            curves.append(
                (plain(model.labels[k]), probabilities[order, k], shares[order, k], rows.row_weights[order])
            )
    if not curves:
        raise ValueError(f"plot({kind!r}) needs rows both in and out of a class.")
    return curves


def _finish(
    ax: Axes, lines: list[Line2D], labels: list[str], place: Literal["upper left", "lower right"]
) -> None:
    ax.axline((0, 0), slope=1, color=rcParams["axes.edgecolor"], linewidth=1, linestyle=":")
    ax.legend(lines, labels, loc=place, frameon=False, fontsize="small")  # Labels may start with "_".


def calibration(model: Trained, ax: Axes, newdata: object = None, response: Level | None = None) -> None:
    """Each class's observed share against its mean probability, in bins of that probability."""
    lines, labels = [], []
    for label, probabilities, truths, weights in _curves(model, "calibration", newdata, response):
        # A bin holds a tenth of the rows and of the expected cases together, so rare classes get bins too.
        mass = weights / weights.sum() + weights * probabilities / (weights @ probabilities)
        starts = np.searchsorted(np.cumsum(mass), np.arange(_BINS) * 2 / _BINS)
        starts = np.unique(np.searchsorted(-probabilities, -probabilities[starts]))  # Ties share a bin.
        predicted, observed, total = (
            np.add.reduceat(weights * v, starts) for v in (probabilities, truths, 1)
        )
        lines += ax.plot(predicted / total, observed / total, "o-", markersize=4)
        labels.append(label)
    ax.set(xlabel="Predicted probability", ylabel="Observed share", title="Calibration on held-out rows")
    _finish(ax, lines, labels, "upper left")


def roc(model: Trained, ax: Axes, newdata: object = None, response: Level | None = None) -> None:
    """Each class's true positive rate against its false positive rate, as the threshold falls."""
    lines, labels = [], []
    for label, probabilities, truths, weights in _curves(model, "roc", newdata, response):
        false, true = roc_curve(probabilities, truths, weights)
        lines += ax.plot(false, true)
        labels.append(f"{label} (area {np.trapezoid(true, false):.3f})")
    ax.set(xlabel="False positive rate", ylabel="True positive rate", title="ROC curve on held-out rows")
    _finish(ax, lines, labels, "lower right")
