"""Descriptions of a model, as text and as HTML."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from html import escape

import numpy as np
import pandas as pd
from scipy.special import entr

from .._utils import Array
from ..network.ramps import RAMPS
from ..predictor import Predictor
from ..solvers.fit import NO_PENALTY, Fit
from ..trained import Trained
from ..uncertainty.measures import best_constant, constant_scores, error_of

_TITLES = {
    None: "Random weight neural network",
    "bagging": "Bagged random weight neural networks",
    "boosting": "Boosted random weight neural networks",
    "stacking": "Stacked random weight neural networks",
    "ed": "Ensemble deep random weight neural network",
}
_KINDS = {RAMPS: "selected ramps", "identity": "linear"}
_LISTED = 10


def shortened(text: object, length: int = 60) -> str:
    text = " ".join(str(text).split())
    return text if len(text) <= length else text[: length - 3 - length // 3] + "..." + text[-(length // 3) :]


def shown_number(value: float) -> str:
    """Four digits, but a price or a count in full."""
    return f"{value:,.0f}" if 9999.5 <= abs(value) < 1e12 else f"{value:.4g}"


def _listing(items: Sequence[object]) -> str:
    rest = f" and {len(items) - _LISTED:,} more" if len(items) > _LISTED else ""
    return ", ".join(shortened(item, 40) for item in items[:_LISTED]) + rest


def _table_row(cells: Iterable[object], tags: Iterable[str]) -> str:
    parts = (f'<{tag} style="text-align:left">{escape(str(cell))}</{tag}>' for cell, tag in zip(cells, tags))
    return f"<tr>{''.join(parts)}</tr>"


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """Named facts, the errors (RMSE per response, or the share misclassified) and an ensemble's members.

    `constant_error` is the best constant's, on the rows that were held out.
    """

    title: str
    facts: dict[str, str]
    members: pd.DataFrame | None = None
    training_error: Array | None = None
    held_out_error: Array | None = None
    log_loss: float | None = None
    class_shares: pd.Series | None = None
    constant_error: Array | None = None
    deviance: float | None = None
    auc: float | None = None

    def _heaviest(self) -> tuple[str, pd.DataFrame]:
        assert self.members is not None
        shown = self.members.sort_values("weight", ascending=False, kind="stable").head(_LISTED)
        caption = (
            "Kinds of member"
            if shown.index.name == "kind"
            else "Members"
            if len(shown) == len(self.members)
            else f"The {_LISTED} heaviest members"
        )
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


def _members(predictor: Predictor) -> pd.DataFrame:
    """A row for each member; or in a self-tuning model, which has one for each fold, for each kind."""
    fits = predictor.fits
    if not predictor.is_self_tuned:
        lambdas = [fit.objective.lambda_ for fit in fits]
        columns = {"weight": predictor.weights, "layers": list(map(_layers, fits)), "lambda": lambdas}
        return pd.DataFrame(columns).rename_axis("member")
    layers = [fit.network.layers[0] for fit in fits]
    kinds = [
        _KINDS.get(layer.activation, f"drawn {layer.activation}")
        + " with products" * bool(fit.network.products)
        for fit, layer in zip(fits, layers)
    ]
    each = pd.DataFrame(
        {"kind": kinds, "weight": predictor.weights, "neurons": [own.neurons for own in layers]}
    )
    return each.groupby("kind", sort=False).agg(
        weight=("weight", "sum"), members=("weight", "size"), neurons=("neurons", "max")
    )


def _error_text(model: Trained, error: Array | None, of_constant: Array | None) -> str:
    if error is None:
        return "unknown without " + ("enough training rows" if model.is_estimated else "output weights")

    def listed(values: Array) -> str:
        if model.is_classifier:
            return f"{values[0]:.1%}"
        return _listing(
            [shown_number(v) + f" ({name})" * (len(values) > 1) for v, name in zip(values, model.outputs)]
        )

    text = f"{listed(error)} misclassified" if model.is_classifier else f"RMSE {listed(error)}"
    return text if of_constant is None else f"{text}; a constant has {listed(of_constant)}"


def summary(model: Trained) -> Summary:
    known, data, predictor = outline(model), model.data, model.predictor
    calibration = model.known_calibration()
    training, held_out = (calibration.training_error, calibration.error) if calibration else (None, None)
    constants = (
        [None, None]
        if not calibration or calibration.constant_errors is None
        else list(calibration.constant_errors)
    )
    if data is not None and model.is_estimated:
        rows = data.rows
        constant = predictor.family.mean(constant_scores(best_constant(predictor.family, rows), rows))
        training, constants[1] = (
            error_of(means, rows.y, rows.weights, model.is_classifier)
            for means in (predictor.means(rows.X, rows.offset), constant)
        )
    facts = known.facts | {
        "Training error": _error_text(model, training, constants[1]),
        "Held-out error": _error_text(model, held_out, constants[0]),
    }
    title = known.title.replace("(regression)", "(classification)") if model.is_classifier else known.title
    members = _members(predictor) if predictor.method else None
    result = Summary(title, facts, members, training, held_out, constant_error=constants[0])
    if calibration is None:
        return result
    if calibration.deviances is not None:
        facts["Held-out deviance"] = "{:.4g} per row; a constant has {:.4g}".format(*calibration.deviances)
        result = replace(result, deviance=float(calibration.deviances[0]))
    if calibration.class_shares is None:
        return result
    shares = pd.Series(calibration.class_shares, model.labels)
    facts["Held-out log loss"] = f"{calibration.log_loss:.4g}; a constant has {entr(shares).sum():.4g}"
    if calibration.auc is not None:
        facts["Held-out AUC"] = f"{calibration.auc:.3f}"
    facts["Class shares"] = _listing(
        [f"{shortened(c, 30)} {100 * share:.3g}%" for c, share in shares.items()]
    )
    return replace(result, log_loss=calibration.log_loss, class_shares=shares, auc=calibration.auc)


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
