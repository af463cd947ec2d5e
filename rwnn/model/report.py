"""Descriptions of a model, as text and as HTML."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._utils import Array
from ..solvers.fit import NO_PENALTY
from ..validation.calibration import error_of

if TYPE_CHECKING:
    from .base import Model
    from .objects import RWNN

_TITLES = {
    None: "Random weight neural network",
    "bagging": "Bagged random weight neural networks",
    "boosting": "Boosted random weight neural networks",
    "stacking": "Stacked random weight neural networks",
    "ed": "Ensemble deep random weight neural network",
}
_LISTED = 10


def shortened(text: Any, length: int = 60) -> str:
    text = " ".join(str(text).split())
    return text if len(text) <= length else text[: length - 3 - length // 3] + "..." + text[-(length // 3) :]


def _listing(items: Sequence[Any]) -> str:
    rest = f" and {len(items) - _LISTED:,} more" if len(items) > _LISTED else ""
    return ", ".join(shortened(item, 40) for item in items[:_LISTED]) + rest


def _table_row(cells: Iterable[Any], tags: Iterable[str]) -> str:
    parts = (f'<{tag} style="text-align:left">{escape(str(cell))}</{tag}>' for cell, tag in zip(cells, tags))
    return f"<tr>{''.join(parts)}</tr>"


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """Named facts, the errors (RMSE per response, or the share misclassified) and an ensemble's members."""

    title: str
    facts: dict[str, str]
    members: pd.DataFrame | None = None
    training_error: Array | None = None
    held_out_error: Array | None = None
    log_loss: float | None = None
    class_shares: pd.Series | None = None

    def _heaviest(self) -> tuple[str, pd.DataFrame]:
        assert self.members is not None
        shown = self.members.sort_values("weight", ascending=False, kind="stable").head(_LISTED)
        caption = "Members" if len(shown) == len(self.members) else f"The {_LISTED} heaviest members"
        return caption, shown.reset_index().map(
            lambda cell: f"{cell:.4g}" if isinstance(cell, float) else cell
        )

    def __repr__(self) -> str:
        lines = [self.title, *(f"{name:<17} {value}" for name, value in self.facts.items())]
        if self.members is not None:
            caption, table = self._heaviest()
            lines += ["", caption, table.to_string(index=False)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        # No colours, so that the notebook's theme applies; the classes keep MathJax off users' "$".
        rows = "".join(_table_row(fact, ("th", "td")) for fact in self.facts.items())
        html = f"<p><strong>{escape(self.title)}</strong></p><table>{rows}</table>"
        if self.members is not None:
            caption, table = self._heaviest()
            head = _table_row(table.columns, ["th"] * table.shape[1])
            body = "".join(_table_row(row, ["td"] * len(row)) for row in table.itertuples(index=False))
            html += (
                f"<p><strong>{caption}</strong></p><table><thead>{head}</thead><tbody>{body}</tbody></table>"
            )
        return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'


def _layers(member: RWNN) -> str:
    return _listing([f"{size:,} {name}" for size, name in zip(member.n_hidden, member.activation)])


def _penalty(members: Sequence[RWNN]) -> str:
    if members[0].lambda_ is None:
        return f"{members[0].lnorm}, lambda not chosen"
    low, high = (extreme(member.lambda_ or 0 for member in members) for extreme in (min, max))
    if high < NO_PENALTY:
        return "none (least squares)"
    return f"{members[0].lnorm}, lambda {low:.4g}" + (f" to {high:.4g}" if high > low else "")


def _non_zero(members: Sequence[RWNN]) -> str:
    hidden = [matrix for member in members for matrix in member.weights.W]
    output = [member.weights.beta for member in members if member.weights.beta is not None]
    counts = [
        f"{sum(map(np.count_nonzero, part)):,} of {sum(map(np.size, part)):,}" for part in (hidden, output)
    ]
    return f"{counts[0]} hidden, " + (f"{counts[1]} output" if output else "output not estimated")


def one_line(model: Model, members: Sequence[RWNN], method: str | None) -> str:
    what = f"{method} of {len(members):,} networks" if method else f"{_layers(members[0])}"
    name = type(model).__name__
    return f"<{name} {members[0].type}: {shortened(model.formula)} | {what} | penalty {_penalty(members)}>"


def _subjects(model: Model) -> dict[str, str]:
    fallback = getattr(model, "fallback", None)
    if fallback is None:
        return {}
    names = _listing([model.spec.columns[column] for column in sorted(fallback.columns)])
    return {"Subjects": f"{len(fallback.known):,} found, by {names}; new ones get a fallback network"}


def outline(model: Model, members: Sequence[RWNN], method: str | None) -> Summary:
    """What can be said without a pass over the rows."""
    first, spec = members[0], model.spec
    alike = len({(member.n_hidden, member.activation) for member in members}) == 1
    notes = {"standardised": first.scaling is not None, "linked directly to the output": first.combined.X}
    inputs = [f"{spec.width:,}: {_listing(spec.columns)}", *(note for note, holds in notes.items() if holds)]
    facts = {
        "Formula": shortened(model.formula, 300),
        "Rows": f"{spec.rows_used:,} used, {spec.rows_dropped:,} dropped",
        "Inputs": "; ".join(inputs),
        **({"Classes": _listing(model.classes)} if model.classes else {}),
        **({"Members": f"{len(members):,} ({method})"} if method else {}),
        **({"Family": first.family} if first.family else {}),
        "Layers": _layers(first) if alike else "differ between members",
        "Penalty": _penalty(members),
        "Non-zero weights": _non_zero(members),
        **_subjects(model),
        **({"r_compat": "computed as R's RWNN 0.4 does"} if first.r_compat else {}),
    }
    return Summary(f"{_TITLES[method]} ({first.type})", facts)


def summary(model: Model, members: Sequence[RWNN], weights: Array, method: str | None) -> Summary:
    known, data, calibration = outline(model, members, method), model.data, model._known_calibration()
    training = None if calibration is None else calibration.training_error
    if data is not None and model._is_estimated:
        training = error_of(
            model._means(data.X, data.offset), data.y, data.sample_weight, bool(model.classes)
        )
    held_out = None if calibration is None else calibration.error

    def described(error: Array | None) -> str:
        if error is None:
            return "unknown without " + ("enough training rows" if model._is_estimated else "output weights")
        if model.classes:
            return f"{error[0]:.1%} misclassified"
        named = [
            f"{value:.4g}" + f" ({name})" * (len(error) > 1) for value, name in zip(error, model.outputs)
        ]
        return f"RMSE {_listing(named)}"

    table = None
    if method:
        columns = {
            "weight": weights,
            "layers": list(map(_layers, members)),
            "lambda": [m.lambda_ for m in members],
        }
        table = pd.DataFrame(columns).rename_axis("member")
    facts = known.facts | {"Training error": described(training), "Held-out error": described(held_out)}
    log_loss, shares = None, None
    if calibration is not None and calibration.class_shares is not None:
        log_loss, shares = calibration.log_loss, pd.Series(calibration.class_shares, model.classes)
        facts["Held-out log loss"] = f"{log_loss:.4g}"
        facts["Class shares"] = _listing(
            [f"{shortened(c, 30)} {100 * share:.3g}%" for c, share in shares.items()]
        )
    return Summary(known.title, facts, table, training, held_out, log_loss, shares)


def coefficients(member: RWNN) -> pd.DataFrame:
    network = member._network()
    names = ["(Intercept)", *member.columns * network.combine_input]
    for depth, (layer, place) in enumerate(zip(network.layers, network.layer_features), 1):
        names += [f"h{depth}.{neuron + 1}" for neuron in range(layer.neurons if place else 0)]
    table = pd.DataFrame(member._fit().coefficients, names, list(member.outputs), copy=True)
    return table if member.bias.beta or member.offset is not None else table.iloc[1:]
