"""Plots of what the formula's variables do. They vary the data's columns, so every term follows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .._utils import checks
from ..explain.importance import importance as permutation_importance, stored_columns
from ..formula.table import Table
from ..formula.values import Level, Value, sorted_levels
from ..model.answers import interval_frame
from ..trained import Trained
from .common import plain, position, some_rows

_MOST_ROWS, _PROFILES, _GRID, _MOST_LEVELS = 40_000, 100, 60, 25


def importance(model: Trained, ax: Axes, top: int = 20, newdata: object = None) -> None:
    top, rises = checks.whole("top", top), permutation_importance(model, newdata, None)
    shown = rises.head(top)[::-1]
    ax.barh(range(len(shown)), shown)
    ax.set_yticks(range(len(shown)), list(map(plain, shown.index)), size="small" if len(shown) > 12 else None)
    title = "Permutation importance" + f" (top {len(shown)} of {len(rises):,})" * (len(shown) < len(rises))
    ax.set(xlabel=f"Rise in held-out {rises.name}", ylabel="Variable", title=title)


def _typical(value: Value) -> Value:
    """One row: the median, or the commonest level."""
    if value.kind == "number":
        ordered = np.sort(value.data, axis=0)  # The value must occur, in case the formula makes it a factor.
        return replace(value, data=ordered[[max(0, (~value.missing).sum() - 1) // 2]])
    codes = value.coded().data
    return value[np.flatnonzero(codes == np.bincount(codes[codes >= 0], minlength=1).argmax())[:1]]


def _grid(value: Value) -> Value:
    """Values that occur: every level up to a limit, or numbers spread over the range."""
    if value.kind == "number":
        distinct = np.unique(value.data[~value.missing])
        spread = np.searchsorted(distinct, np.linspace(distinct[0], distinct[-1], _GRID)).clip(
            max=len(distinct) - 1
        )
        return replace(value, data=distinct[np.unique(spread)])
    coded = value.coded()
    levels = sorted_levels(value.present()) if value.kind == "text" else value.present()
    return value[
        np.array([np.argmax(coded.data == coded.levels.index(level)) for level in levels[:_MOST_LEVELS]])
    ]


def effect(
    model: Trained, ax: Axes, variable: str | None = None, level: float = 0.9, response: Level | None = None
) -> None:
    outputs = model.labels if model.is_classifier else model.outputs
    level, output = (
        checks.number("level", level, 0, 1, strict=True),
        position(outputs, response, -model.is_classifier),
    )
    columns = stored_columns(model.spec, model.stored("plot('effect')"), "plot('effect')")
    rows = some_rows(len(next(iter(columns.values())).data), _MOST_ROWS)
    columns = {name: value[rows] for name, value in columns.items()}
    usable = [name for name, value in columns.items() if not (value.names or value.missing.all())]
    if not usable:
        raise ValueError(
            "plot('effect') needs a variable that is a single column, and this formula has none."
        )
    name = usable[0] if variable is None else str(variable)
    if name not in usable:
        raise ValueError(
            f"variable must be one of {checks.shown(usable)}; got {variable!r}.{checks.nearest(name, usable)}"
        )
    grid, outcome = _grid(columns[name]), plain(outputs[output])
    profiles = some_rows(len(rows), _PROFILES) if model.is_classifier else None
    others = {key: _typical(value) if profiles is None else value[profiles] for key, value in columns.items()}
    count, points = 1 if profiles is None else len(profiles), len(grid.data)
    crossed = {key: value[np.tile(np.arange(count), points)] for key, value in others.items()}
    made_up = Table(crossed | {name: grid[np.repeat(np.arange(points), count)]})
    X, offset = model.spec.design_where_possible(made_up)
    if model.is_classifier:
        shares = model.probabilities(X, offset)[:, output].reshape(points, count)
        known = pd.DataFrame(shares.T)  # pandas skips the rows that the formula cannot code.
        middle, (low, high) = (
            known.mean().to_numpy(),
            known.quantile([(1 - level) / 2, (1 + level) / 2]).to_numpy(),
        )
        labels, ylabel = ("mean over rows", f"middle {level:.0%} of rows"), f"Probability of {outcome}"
    else:
        frame = interval_frame(model, level, None, X, offset, None)
        middle, low, high = frame.to_numpy().T[3 * output : 3 * output + 3]
        labels, ylabel = (
            ("others at typical values", f"{level:.0%} prediction interval"),
            f"Predicted {outcome}",
        )
    if grid.kind == "number":
        ax.plot(grid.data, middle, label=labels[0])
        ax.fill_between(grid.data, low, high, alpha=0.3, linewidth=0, label=labels[1])
    else:
        ax.plot(range(points), middle, "o", label=labels[0])
        ax.vlines(range(points), low, high, color="C0", alpha=0.4, linewidth=6, label=labels[1])
        ticks = [plain(entry, 16) for entry in grid.tolist()]
        ax.set_xticks(range(points), ticks, rotation=90 if max(map(len, ticks)) * points > 50 else 0)
        ax.set_xlim(-0.5, points - 0.5)
    if model.is_classifier:
        ax.set_yticks(np.linspace(0, 1, 6))
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom, top + 0.15 * (top - bottom))  # This leaves room for the legend.
    ax.set(xlabel=plain(name, 50), ylabel=ylabel, title=f"Effect of {plain(name)}")
    ax.legend(loc="upper center", ncols=2, frameon=False, fontsize="small")
