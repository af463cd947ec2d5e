"""The plot of a column's effect. It varies the data's own column, so every term follows."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter

from .._utils import checks
from ..explain import effects
from ..explain.columns import Columns, chosen_output
from ..explain.grids import as_series, count_of, is_continuous
from ..formula.values import Level, Value
from ..model.answers import interval_frame
from ..trained import Trained
from .common import plain, shown_value, some_rows

_PROFILES, _MOST_LEVELS, _MOST_LINES, _MOST_MARKS = 100, 25, 8, 500


def _typical(value: Value) -> Value:
    """One row: the median, or the commonest level."""
    if value.kind == "number":
        ordered = np.sort(value.data, axis=0)  # The value must occur, in case the formula makes it a factor.
        return replace(value, data=ordered[[max(0, (~value.missing).sum() - 1) // 2]])
    codes = value.coded().data
    return value[np.flatnonzero(codes == np.bincount(codes[codes >= 0], minlength=1).argmax())[:1]]


def _of_single_rows(
    model: Trained, columns: Columns, points: dict[str, Value], level: float, output: int
) -> pd.DataFrame:
    """A typical row's prediction interval at each point; for a class, the range of rows' probabilities."""
    count = count_of(points)
    if model.is_classifier:
        profiles = some_rows(columns.count, _PROFILES)
        at, rows = np.divmod(np.arange(count * len(profiles)), len(profiles))
        X, offset = columns.with_values(profiles[rows], {name: own[at] for name, own in points.items()})
        # pandas skips the rows that the formula cannot code.
        shares = pd.DataFrame(model.probabilities(X, offset)[:, output].reshape(count, -1).T)
        bounds = np.vstack([shares.mean(), shares.quantile([(1 - level) / 2, (1 + level) / 2])])
    else:
        first = np.zeros(count, np.intp)
        X, offset = columns.with_values(
            first, {name: _typical(own)[first] for name, own in columns.values.items()} | points
        )
        bounds = interval_frame(model, level, None, X, offset, None).to_numpy().T[3 * output : 3 * output + 3]
    return effects.effect_frame(columns, points, bounds)


def _on_axis(values: pd.Series) -> pd.Series:
    """Values that matplotlib can place: durations in days, and times as the clock shows them."""
    if values.dtype.kind == "m":
        return values / pd.Timedelta(days=1)
    return values.dt.tz_localize(None) if values.dtype.kind == "M" else values


def _commonest(frame: pd.DataFrame, place: int, observed: pd.Series, most: int) -> pd.DataFrame:
    kept = observed.value_counts(dropna=False).index[:most]
    values = frame.iloc[:, place]
    return frame[values.isin(kept) | (values.isna() & kept.hasnans)]


def _named(frame: pd.DataFrame, place: int, observed: pd.Series) -> str:
    """A column's name, and how many of its levels are shown if some are not."""
    shown, count = frame.iloc[:, place].nunique(), observed.nunique()
    return plain(str(observed.name), 50) + f", the commonest {shown} of {count:,}" * (shown < count)


def _draw_map(ax: Axes, frame: pd.DataFrame, observed: list[pd.Series], quantity: str) -> None:
    frame = frame[frame.iloc[:, :2].notna().all(axis=1)]
    x, y = (_on_axis(frame.iloc[:, k]).unique() for k in (0, 1))
    filled = ax.contourf(x, y, frame.iloc[:, 2].to_numpy().reshape(len(y), len(x)), 14)
    ax.figure.colorbar(filled, ax=ax, label=quantity)
    # The dots show where there are rows. Elsewhere the map is a guess.
    ax.plot(
        *(_on_axis(own[some_rows(len(own), _MOST_MARKS)]) for own in observed),
        ".",
        color="white",
        markersize=2,
        alpha=0.6,
        scalex=False,
        scaley=False,
    )
    ax.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))


def _draw_lines(ax: Axes, groups: list[pd.DataFrame], observed: pd.Series) -> None:
    for k, group in enumerate(groups):
        is_gap, color = group.iloc[:, 0].isna(), f"C{k}"
        x, (fit, low, high) = _on_axis(group.iloc[:, 0][~is_gap]), group[~is_gap].iloc[:, -3:].to_numpy().T
        ax.plot(x, fit, color=color)
        ax.fill_between(x, low, high, color=color, alpha=0.25, linewidth=0)
    for value in groups[0].iloc[:, -3][is_gap] if len(groups) == 1 else ():
        ax.axhline(value, color="C0", linewidth=1, linestyle="--", label="if missing")
    marks, limits = _on_axis(observed[some_rows(len(observed), _MOST_MARKS)].dropna()), ax.get_xlim()
    color, along = rcParams["axes.edgecolor"], ax.get_xaxis_transform()
    ax.plot(marks, np.full(len(marks), 0.015), "|", color=color, alpha=0.25, transform=along)
    ax.set_xlim(limits)


def _draw_points(ax: Axes, groups: list[pd.DataFrame]) -> None:
    ticks = [shown_value(value, 16) for value in groups[0].iloc[:, 0]]
    for k, group in enumerate(groups):
        x, (fit, low, high) = (
            np.arange(len(ticks)) + 0.6 * ((k + 0.5) / len(groups) - 0.5),
            group.iloc[:, -3:].to_numpy().T,
        )
        ax.plot(x, fit, "o", color=f"C{k}", markersize=6 if len(groups) < 3 else 4)
        ax.vlines(x, low, high, color=f"C{k}", alpha=0.4, linewidth=max(6 / len(groups), 2))
    ax.set_xticks(range(len(ticks)), ticks, rotation=90 if max(map(len, ticks)) * len(ticks) > 50 else 0)
    ax.set_xlim(-0.5, len(ticks) - 0.5)


def effect(
    model: Trained,
    ax: Axes,
    variable: str | None = None,
    by: str | None = None,
    level: float | None = None,
    confidence: float = 0.9,
    response: Level | None = None,
    background: object = None,
) -> None:
    (output, outcome), columns = chosen_output(model, response), effects.effect_columns(model, background)
    points = effects.crossed_points(columns, variable, by, _MOST_LEVELS)
    names = sorted(
        points, key=lambda name: not is_continuous(columns.values[name])
    )  # A number takes the axis.
    if level is None:
        frame = effects.effect(
            model,
            names[0],
            names[1] if by is not None else None,
            confidence,
            response,
            background,
            _MOST_LEVELS,
        )
        band = (
            f"mean, {100 * confidence:g}% confidence" if frame.iloc[:, -1].notna().any() else "mean over rows"
        )
    else:
        level = checks.number("level", level, 0, 1, strict=True)
        points = effects.crossed_points(columns, names[0], names[1] if by is not None else None, _MOST_LEVELS)
        frame = _of_single_rows(model, columns, points, level, output)
        band = (
            f"mean and middle {100 * level:g}% of rows"
            if model.is_classifier
            else f"a typical row, {100 * level:g}% prediction interval"
        )
    observed = [as_series(model.spec.inputs[name], columns.values[name]) for name in names]
    quantity = ("Probability of " if model.is_classifier else "Predicted ") + plain(outcome)
    ax.set(xlabel=plain(names[0], 50), ylabel=quantity, title="Effect of " + " and ".join(map(plain, names)))
    if by is not None and is_continuous(columns.values[names[1]]):
        _draw_map(ax, frame, observed, quantity)
        ax.set_ylabel(plain(names[1], 50))
    else:
        has_line = is_continuous(columns.values[names[0]])
        frame = frame if has_line else _commonest(frame, 0, observed[0], _MOST_LEVELS)
        frame = frame if by is None else _commonest(frame, 1, observed[1], _MOST_LINES)
        keys = np.zeros(len(frame)) if by is None else frame.iloc[:, 1].factorize(use_na_sentinel=False)[0]
        groups = [group for _, group in frame.groupby(keys)]
        if has_line:
            _draw_lines(ax, groups, observed[0])
        else:
            _draw_points(ax, groups)
        labels = [band] if by is None else [shown_value(group.iloc[0, 1]) for group in groups]
        labels += ax.get_legend_handles_labels()[1]
        title = None if by is None else f"{_named(frame, 1, observed[1])} ({band})"
        if not has_line:
            ax.set_xlabel(_named(frame, 0, observed[0]))
        bottom, top = ax.get_ylim()
        if model.is_classifier:
            ax.set_yticks([tick for tick in ax.get_yticks() if max(bottom, 0) <= tick <= min(top, 1.001)])
        ax.set_ylim(
            bottom, top + (0.1 + 0.06 * (by is not None) * (1 + len(labels) // 5)) * (top - bottom)
        )  # This is for the legend.
        ax.legend(
            ax.lines[: len(labels)],
            labels,
            loc="upper center",
            ncols=4,
            frameon=False,
            fontsize="small",
            title=title,
            title_fontsize="small",
        )
    if observed[0].dtype.kind == "M" and is_continuous(columns.values[names[0]]):
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
