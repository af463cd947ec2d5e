"""Plots of what the data's columns contribute: to the error, and to single predictions."""

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes

from .._utils import Array, checks
from ..explain.columns import Columns, chosen_output
from ..explain.grids import as_series
from ..explain.importance import importance as permutation_importance
from ..explain.shapley import contributions
from ..formula.values import Level, Value
from ..trained import Trained
from .common import plain, shown_value, some_rows

_MOST_EXPLAINED = 200
_RAISES, _LOWERS = "#c0392b", "#2b6cb0"


def importance(model: Trained, ax: Axes, top: int = 20, newdata: object = None) -> None:
    top, rises = checks.whole("top", top), permutation_importance(model, newdata, None)
    shown = rises.head(top)[::-1]
    ax.barh(range(len(shown)), shown)
    ax.set_yticks(range(len(shown)), list(map(plain, shown.index)), size="small" if len(shown) > 12 else None)
    title = "Permutation importance" + f" (top {len(shown)} of {len(rises):,})" * (len(shown) < len(rises))
    ax.set(xlabel=f"Rise in held-out {rises.name}", ylabel="Variable", title=title)


def _waterfall(ax: Axes, labels: list[str], steps: Array, baseline: float) -> None:
    """Bars that lead from the baseline, at the bottom, to the prediction."""
    ends = baseline + np.append(0, np.cumsum(steps))
    bars = ax.barh(range(len(steps)), steps, left=ends[:-1], color=np.where(steps > 0, _RAISES, _LOWERS))
    for place, (step, right) in enumerate(zip(steps, np.maximum(ends[:-1], ends[1:]))):
        label = "+" * int(step > 0) + shown_value(float(f"{step:.3g}"))
        ax.annotate(label, (right, place), (3, 0), textcoords="offset points", va="center", size="small")
    for bar in bars:
        bar.sticky_edges.x.clear()
    ax.axvline(baseline, color=rcParams["axes.edgecolor"], linewidth=1, linestyle=":", zorder=0)
    ax.set_yticks(range(len(steps)), labels, size="small")
    ax.margins(x=0.2)
    ax.set_title(f"From the baseline {shown_value(baseline)} to {shown_value(ends[-1])}")


def _swarm(ax: Axes, labels: list[str], values: list[Value | None], parts: Array) -> None:
    """A dot for each row and column, coloured by the rank of a number, and grey for a level or a gap."""
    heights = np.random.default_rng(0).uniform(-0.28, 0.28, len(parts))
    for place, (value, own) in enumerate(zip(values, parts.T)):
        has_order = value is not None and value.kind not in ("text", "factor") and value.data.ndim == 1
        data = pd.Series(value.data).mask(value.missing) if value and has_order else pd.Series(np.nan * own)
        ranks = data.rank(pct=True).to_numpy()
        is_grey = np.isnan(ranks)
        ax.scatter(own[is_grey], place + heights[is_grey], 10, "0.55", alpha=0.7, linewidths=0)
        dots = ax.scatter(
            own[~is_grey], place + heights[~is_grey], 10, ranks[~is_grey], cmap="coolwarm", vmin=0, vmax=1
        )
    bar = ax.figure.colorbar(dots, ax=ax, label="Value (grey: a level or a gap)", aspect=30)
    bar.set_ticks([0, 1], labels=["low", "high"])
    ax.axvline(0, color=rcParams["axes.edgecolor"], linewidth=1, linestyle=":", zorder=0)
    ax.set_yticks(range(len(labels)), labels, size="small")
    ax.set_title(f"Contributions in {len(parts):,} rows")


def explain(
    model: Trained,
    ax: Axes,
    newdata: object = None,
    background: object = None,
    top: int = 10,
    response: Level | None = None,
) -> None:
    top, rows = checks.whole("top", top), Columns.of(model.spec, newdata)
    is_single, rows = rows.count == 1, rows[some_rows(rows.count, _MOST_EXPLAINED)]
    values = contributions(model, rows, background, response)
    if not len(known := np.flatnonzero(~np.isnan(values[:, -1]))):
        raise ValueError("newdata has no row that the model can predict.")
    rows, parts, names = rows[known], values[known, :-1], list(rows.values)
    order = np.argsort(np.abs(parts).mean(axis=0), kind="stable")
    rest, shown = np.split(order, [len(order) - top if len(order) > top + 1 else 0])
    labels, columns = [plain(names[k]) for k in shown], [rows.values[names[k]] for k in shown]
    if is_single:
        held = (
            None if own.names else as_series(model.spec.inputs[names[k]], own)[0]
            for k, own in zip(shown, columns)
        )
        labels = [
            label + f" = {shown_value(value)}" * (not own.names)
            for label, value, own in zip(labels, held, columns)
        ]
    labels = [f"{len(rest):,} other columns"] * bool(len(rest)) + labels
    parts = np.column_stack([*[parts[:, rest].sum(axis=1)] * bool(len(rest)), parts[:, shown]])
    family, outcome = model.predictor.family_name, plain(chosen_output(model, response)[1])
    scales = {"poisson": "log", "gamma": "log", "binomial": "log odds" * (model.predictor.targets == 1)}
    scale = scales.get(family or "") or "score" * bool(model.classes)
    quantity = f"{scale} of {outcome}" if scale else outcome
    ax.locator_params(axis="x", nbins=5)
    if is_single:
        _waterfall(ax, labels, parts[0], values[known[0], -1])
    else:
        _swarm(ax, labels, [*[None] * bool(len(rest)), *columns], parts)
    ax.set(xlabel=f"{'Predicted' if is_single else 'Contribution to the'} {quantity}", ylabel="Variable")
