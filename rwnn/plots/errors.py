"""Plots of the fit on the training rows."""

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes

from .._utils import Array
from ..data.rows import Rows
from ..explain.columns import position
from ..formula.values import Level
from ..trained import Trained
from .common import plain, some_rows

_MOST_POINTS = 5000
_MOST_TICKS, _MOST_NUMBERED = 30, 12


def _observed_and_fitted(model: Trained, kind: str, response: Level | None) -> tuple[Array, Array, str]:
    if model.classes and model.predictor.targets > 1:
        raise ValueError(f"plot({kind!r}) needs a regression; for classes, use plot('confusion').")
    data, column = (
        model.stored(f"plot({kind!r})"),
        position(model.outputs[-model.predictor.targets :], response, 0),
    )
    rows = some_rows(len(data.X), _MOST_POINTS)
    offset = None if data.offset is None else data.offset[rows]
    return (
        data.y[rows, column],
        model.predictor.means(data.X[rows], offset)[:, column],
        plain(model.spec.responses[column]),
    )


def _points(ax: Axes, x: Array, y: Array) -> None:
    ax.scatter(x, y, s=12, alpha=0.7 if len(x) < 500 else 0.3, linewidths=0)


def fitted(model: Trained, ax: Axes, response: Level | None = None) -> None:
    observed, predicted, name = _observed_and_fitted(model, "fitted", response)
    _points(ax, predicted, observed)
    ax.axline((observed.mean(),) * 2, slope=1, color=rcParams["axes.edgecolor"], linewidth=1)
    ax.set(xlabel=f"Fitted {name}", ylabel=f"Observed {name}", title="Observed against fitted")


def residuals(model: Trained, ax: Axes, response: Level | None = None) -> None:
    observed, predicted, name = _observed_and_fitted(model, "residuals", response)
    _points(ax, predicted, observed - predicted)
    ax.axhline(0, color=rcParams["axes.edgecolor"], linewidth=1)
    ax.set(xlabel=f"Fitted {name}", ylabel="Residual", title="Residuals against fitted")


def confusion(model: Trained, ax: Axes) -> None:
    if not model.is_classifier:
        raise ValueError("plot('confusion') needs a classification; for a regression, use plot('fitted').")
    data, size = model.stored("plot('confusion')"), len(model.labels)
    cells = (
        size * Rows(data.X, data.y).labels + Rows(data.X, model.predictor.means(data.X, data.offset)).labels
    )
    counts = np.bincount(cells, minlength=size * size).reshape(size, size)
    image = ax.imshow(counts, cmap="Blues", vmin=0)
    ticks = range(0, size, -(-size // _MOST_TICKS))
    labels = [plain(model.labels[k], 16) for k in ticks]
    font = "x-small" if size > _MOST_NUMBERED else None
    crowded = max(map(len, labels)) * len(labels) > 32
    ax.set_xticks(ticks, labels, rotation=90 if crowded else 0, size=font)
    ax.set_yticks(ticks, labels, size=font)
    ax.set(xlabel="Predicted class", ylabel="Observed class", title="Training rows by class")
    ax.grid(False)
    if size > _MOST_NUMBERED:
        ax.figure.colorbar(image, ax=ax, label="Rows")
        return
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if count > 0.6 * counts.max() else "black"
        ax.text(
            column,
            row,
            str(count),
            ha="center",
            va="center",
            color=colour,
            size="medium" if size < 7 else "x-small",
        )
