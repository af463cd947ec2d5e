"""Plots of the weights, and of the error against the penalty and the number of members."""

from dataclasses import replace

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from .._utils import checks
from ..predictor import Predictor
from ..solvers.families import with_offset
from ..solvers.fit import NO_PENALTY, Fit
from ..solvers.reweighting import refit
from ..trained import Trained
from ..uncertainty.heldout import as_drawn, member_predictions
from ..uncertainty.measures import error_of
from .common import plain

_PRUNED = "#555555"
_MOST_NAMES = 20


def _member(model: Trained, member: int) -> tuple[Fit, str]:
    index = checks.whole("member", member, 0, len(model.predictor.fits) - 1)
    return model.predictor.fits[index], f" of member {index}" * bool(model.predictor.method)


def weights(model: Trained, ax: Axes, member: int = 0) -> None:
    fit, whose = _member(model, member)
    layers = fit.network.layers
    matrices = {f"Layer {depth}": layer.weights for depth, layer in enumerate(layers, 1)}
    if model.is_estimated:
        matrices["Output"] = fit.beta
    colours = colormaps["RdBu_r"].with_extremes(bad=_PRUNED)
    for k, matrix in enumerate(matrices.values()):
        shares = np.ma.masked_equal(matrix / (np.abs(matrix).max() or 1), 0)
        extent = (k - 0.44, k + 0.44, 1, 0)
        image = ax.imshow(
            shares, colours, vmin=-1, vmax=1, extent=extent, aspect="auto", interpolation="nearest"
        )
    labels = [f"{name}\n{len(matrix)} × {matrix.shape[1]}" for name, matrix in matrices.items()]
    ax.set_xticks(range(len(labels)), labels, rotation=90 if len(labels) > 6 else 0)
    names = ["(bias)"] * layers[0].bias + [plain(name, 16) for name in model.spec.columns]
    if model.predictor.is_self_tuned:  # The layer sees preprocessed inputs, which have no names.
        names = list(map(str, range(len(layers[0].weights))))
    shown = np.arange(0, len(names), -(-len(names) // _MOST_NAMES))
    ax.set_yticks((shown + 0.5) / len(names), [names[k] for k in shown], size="small")
    ax.set(xlim=(-0.5, len(labels) - 0.5), xlabel="Matrix (inputs × neurons)", ylabel="Inputs of layer 1")
    ax.set_title(f"Weights{whose}", loc="left")
    ax.grid(False)
    ax.figure.colorbar(image, ax=ax, label="Weight over its matrix's largest")
    pruned = Patch(color=_PRUNED, label="zero (pruned)")
    ax.legend(handles=[pruned], loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderaxespad=0)


def lambda_curve(model: Trained, ax: Axes, member: int = 0) -> None:
    fit, whose = _member(model, member)
    if model.predictor.is_boosted and member:
        raise checks.refusal(
            "member", member, "0 for boosting, whose later members do not predict the response"
        )
    sample, hold_out = model.sample("plot('lambda')")
    rows, objective = sample.expanded, fit.estimated().objective
    own = as_drawn(rows, fit.bootstrap).without_weightless()

    def held_out_loss(lambda_: float) -> float:
        other = refit(replace(fit, objective=replace(objective, lambda_=lambda_)), own)
        predictor = Predictor([replace(other, bootstrap=fit.bootstrap)], np.ones(1))
        linear = with_offset(next(member_predictions(predictor, sample, hold_out)), rows.offset)
        return float(np.average(predictor.family.deviance(rows.y, linear), weights=rows.weights))

    chosen = objective.lambda_ or 0
    lambdas = (chosen if chosen >= NO_PENALTY else 1e-3) * np.logspace(-3, 4, 15)
    lambdas = lambdas[lambdas >= NO_PENALTY]
    errors, quantity = np.array(list(map(held_out_loss, lambdas))), "Mean deviance"
    if objective.family in (None, "gaussian"):
        errors, quantity = (
            np.sqrt(errors / rows.targets),
            "RMSE" + " of the class scores" * bool(model.classes),
        )
    best = errors.argmin()
    ax.semilogx(lambdas, errors, label="held-out error")
    ax.plot(lambdas[best], errors[best], "o", color="C1", label=f"lowest, at {lambdas[best]:.3g}")
    if chosen >= NO_PENALTY:
        label = f"this model, at {chosen:.3g}"
        ax.axvline(chosen, color=rcParams["axes.edgecolor"], linestyle=":", label=label)
    if 0 < 10 * errors.min() < errors.max():
        ax.set_yscale("log")
    ax.set(xlabel=f"lambda ({objective.lnorm})", ylabel=quantity, title=f"Error{whose} against lambda")
    ax.legend()


def ensemble_curve(model: Trained, ax: Axes) -> None:
    predictor = model.predictor
    if predictor.method is None:
        raise ValueError("plot('ensemble') needs an ensemble, and this is a single network.")
    sample, hold_out = model.sample("plot('ensemble')")
    rows, weights = sample.expanded, predictor.weights
    curves = {
        "training": (fit.predict(rows.X) for fit in predictor.fits),
        "held out": model.held_out_members(sample, hold_out),
    }
    for label, members in curves.items():
        total, errors = np.zeros(rows.y.shape), []
        for weight, so_far, scores in zip(weights, np.cumsum(weights), members, strict=True):
            total += weight * scores
            share = 1 if predictor.is_boosted else so_far or np.nan
            means = predictor.family.mean(with_offset(total / share, rows.offset))
            error = error_of(means, rows.y, rows.weights, model.is_classifier)
            errors.append(np.sqrt(np.mean(error**2)) if so_far else np.nan)
        ax.plot(range(1, len(errors) + 1), errors, marker="o" if len(errors) <= 20 else "", label=label)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    quantity = "Share misclassified" if model.is_classifier else "RMSE"
    ax.set(xlabel="Members", ylabel=quantity, title="Error against ensemble size")
    ax.legend()
