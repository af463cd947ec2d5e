"""Descriptions of a model, as text and as HTML."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

import numpy as np
import pandas as pd

from .._utils import Array
from ..solvers.fit import NO_PENALTY, Fit
from ..trained import Trained
from ..uncertainty.calibration import error_of

_TITLES = {
    None: "Random weight neural network",
    "bagging": "Bagged random weight neural networks",
    "boosting": "Boosted random weight neural networks",
    "stacking": "Stacked random weight neural networks",
    "ed": "Ensemble deep random weight neural network",
}
_LISTED = 10


def shortened(text: object, length: int = 60) -> str:
    text = " ".join(str(text).split())
    return text if len(text) <= length else text[: length - 3 - length // 3] + "..." + text[-(length // 3) :]


def _listing(items: Sequence[object]) -> str:
    rest = f" and {len(items) - _LISTED:,} more" if len(items) > _LISTED else ""
    return ", ".join(shortened(item, 40) for item in items[:_LISTED]) + rest


def _table_row(cells: Iterable[object], tags: Iterable[str]) -> str:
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


def _layers(fit: Fit) -> str:
    return _listing(
        [f"{layer.neurons:,} {layer.activation}" for layer in fit.network.layers]
    ) + " with products" * bool(fit.network.products)


def _penalty(fits: Sequence[Fit]) -> str:
    first = fits[0].objective
    if first.lambda_ is None:
        return f"{first.lnorm}, lambda not chosen"
    low, high = (extreme(fit.objective.lambda_ or 0 for fit in fits) for extreme in (min, max))
    if high < NO_PENALTY:
        return "none (least squares)"
    return f"{first.lnorm}, lambda {low:.4g}" + (f" to {high:.4g}" if high > low else "")


def _non_zero(model: Trained) -> str:
    hidden = [layer.weights for fit in model.predictor.fits for layer in fit.network.layers]
    output = [fit.beta for fit in model.predictor.fits]
    counts = [
        f"{sum(map(np.count_nonzero, part)):,} of {sum(map(np.size, part)):,}" for part in (hidden, output)
    ]
    return f"{counts[0]} hidden, " + (f"{counts[1]} output" if model.is_estimated else "output not estimated")


def _task(model: Trained) -> str:
    return "classification" if model.classes else "regression"


def one_line(model: Trained) -> str:
    fits, method = model.predictor.fits, model.predictor.method
    name, what = ("ERWNN", f"{method} of {len(fits):,} networks") if method else ("RWNN", _layers(fits[0]))
    return f"<{name} {_task(model)}: {shortened(model.spec.formula)} | {what} | penalty {_penalty(fits)}>"


def outline(model: Trained) -> Summary:
    """What can be said without a pass over the rows."""
    fits, method, spec = model.predictor.fits, model.predictor.method, model.spec
    network, objective = fits[0].network, fits[0].objective
    notes = {"standardised": objective.free_constant, "linked directly to the output": network.combine_input}
    inputs = [f"{spec.width:,}: {_listing(spec.columns)}", *(note for note, holds in notes.items() if holds)]
    facts = {
        "Formula": shortened(spec.formula, 300),
        "Rows": f"{spec.rows_used:,} used, {spec.rows_dropped:,} dropped",
        "Inputs": "; ".join(inputs),
        **({"Classes": _listing(model.classes)} if model.classes else {}),
        **({"Members": f"{len(fits):,} ({method})"} if method else {}),
        **({"Family": objective.family} if objective.family else {}),
        "Layers": _layers(fits[0]) if len(set(map(_layers, fits))) == 1 else "differ between members",
        "Penalty": _penalty(fits),
        "Non-zero weights": _non_zero(model),
        **({"r_compat": "computed as R's RWNN 0.4 does"} if objective.r_compat else {}),
    }
    return Summary(f"{_TITLES[method]} ({_task(model)})", facts)


def summary(model: Trained) -> Summary:
    known, data, calibration, predictor = (
        outline(model),
        model.data,
        model.known_calibration(),
        model.predictor,
    )
    training = None if calibration is None else calibration.training_error
    if data is not None and model.is_estimated:
        training = error_of(
            predictor.means(data.X, data.offset), data.y, data.sample_weight, model.is_classifier
        )
    held_out = None if calibration is None else calibration.error

    def described(error: Array | None) -> str:
        if error is None:
            return "unknown without " + ("enough training rows" if model.is_estimated else "output weights")
        if model.is_classifier:
            return f"{error[0]:.1%} misclassified"
        named = [
            f"{value:.4g}" + f" ({name})" * (len(error) > 1) for value, name in zip(error, model.outputs)
        ]
        return f"RMSE {_listing(named)}"

    table = None
    if predictor.method:
        columns = {
            "weight": predictor.weights,
            "layers": list(map(_layers, predictor.fits)),
            "lambda": [fit.objective.lambda_ for fit in predictor.fits],
        }
        table = pd.DataFrame(columns).rename_axis("member")
    facts = known.facts | {"Training error": described(training), "Held-out error": described(held_out)}
    log_loss, shares = None, None
    if calibration is not None and calibration.class_shares is not None:
        log_loss, shares = calibration.log_loss, pd.Series(calibration.class_shares, model.labels)
        facts["Held-out log loss"] = f"{log_loss:.4g}"
        facts["Class shares"] = _listing(
            [f"{shortened(c, 30)} {100 * share:.3g}%" for c, share in shares.items()]
        )
    title = known.title.replace("(regression)", "(classification)") if model.is_classifier else known.title
    return Summary(title, facts, table, training, held_out, log_loss, shares)


def coefficients(model: Trained) -> pd.DataFrame:
    def of_member(fit: Fit) -> pd.DataFrame:
        network = fit.network
        names = ["(Intercept)", *model.spec.columns * network.combine_input]
        for depth, (layer, place) in enumerate(zip(network.layers, network.layer_features), 1):
            names += [f"h{depth}.{neuron + 1}" for neuron in range(layer.neurons if place else 0)]
        names += [f"products.{k + 1}" for k in range(network.width - len(names))]
        table = pd.DataFrame(
            fit.estimated().coefficients, names, list(model.outputs[-fit.targets :]), copy=True
        )
        return table.iloc[fit.objective.first_used :]

    tables = list(map(of_member, model.predictor.fits))
    return pd.concat(dict(enumerate(tables)), names=["member", None]) if model.predictor.method else tables[0]
