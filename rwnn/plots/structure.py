"""Plots of the weights, and of the error against the penalty and the number of members."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from .._utils import checks
from ..model.base import Model
from ..model.objects import ERWNN, RWNN
from ..solvers.families import family_of, with_offset
from ..solvers.fit import NO_PENALTY
from ..solvers.problem import Problem
from ..solvers.reweighting import working_rows
from ..validation import heldout
from ..validation.calibration import error_of
from ..validation.family_search import deviance_path
from ..validation.plan import Plan
from ..validation.search import Search
from ..validation.units import Units
from .common import plain

_PRUNED = "#555555"
_MOST_NAMES = 20


def _member(model: Any, member: int) -> tuple[RWNN, str]:
    members = model.models if isinstance(model, ERWNN) else [model]
    index = checks.whole("member", member, 0, len(members) - 1)
    return members[index], f" of member {index}" * isinstance(model, ERWNN)


def weights(model: Model, ax: Any, member: int = 0) -> None:
    network, whose = _member(model, member)
    matrices = {f"Layer {depth}": matrix for depth, matrix in enumerate(network.weights.W, 1)}
    if network.weights.beta is not None:
        matrices["Output"] = network.weights.beta
    colours = colormaps["RdBu_r"].with_extremes(bad=_PRUNED)
    for k, matrix in enumerate(matrices.values()):
        shares = np.ma.masked_equal(matrix / (np.abs(matrix).max() or 1), 0)
        extent = (k - 0.44, k + 0.44, 1, 0)
        image = ax.imshow(
            shares, colours, vmin=-1, vmax=1, extent=extent, aspect="auto", interpolation="nearest"
        )
    labels = [f"{name}\n{len(matrix)} × {matrix.shape[1]}" for name, matrix in matrices.items()]
    ax.set_xticks(range(len(labels)), labels, rotation=90 if len(labels) > 6 else 0)
    names = ["(bias)"] * network.bias.W[0] + [plain(name, 16) for name in network.columns]
    if network.spec.raw:  # The layer sees preprocessed inputs, which have no names.
        names = list(map(str, range(len(network.weights.W[0]))))
    shown = np.arange(0, len(names), -(-len(names) // _MOST_NAMES))
    ax.set_yticks((shown + 0.5) / len(names), [names[k] for k in shown], size="small")
    ax.set(xlim=(-0.5, len(labels) - 0.5), xlabel="Matrix (inputs × neurons)", ylabel="Inputs of layer 1")
    ax.set_title(f"Weights{whose}", loc="left")
    ax.grid(False)
    ax.figure.colorbar(image, ax=ax, label="Weight over its matrix's largest")
    pruned = Patch(color=_PRUNED, label="zero (pruned)")
    ax.legend(handles=[pruned], loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderaxespad=0)


def lambda_curve(model: Model, ax: Any, member: int = 0) -> None:
    network, whose = _member(model, member)
    if isinstance(model, ERWNN) and model.method == "boosting" and member:
        raise checks.refusal(
            "member", member, "0 for boosting, whose later members do not predict the response"
        )
    fit, all_rows = network._fit(), model._stored("plot('lambda')").rows
    rows = heldout.as_drawn(all_rows, network.bootstrap).without_weightless()
    plan = Plan.of(all_rows, fit.network.width, fit.objective.lnorm == "l1")
    if fit.objective.family in (None, "gaussian"):
        curve = Search(Problem.of(fit.network, fit.objective, working_rows(fit, rows)), plan).curve
        errors, quantity = (
            np.sqrt(curve.errors.mean(axis=1)),
            "RMSE of the class scores" if model.classes else "RMSE",
        )
    else:
        curve = deviance_path(fit.network, fit.objective, rows, plan, patience=5)[0]
        errors, quantity = curve.errors[:, 0], "Mean deviance"
    lambdas, best = curve.lambdas, errors.argmin()
    ax.semilogx(lambdas, errors, label="held-out error")
    ax.plot(lambdas[best], errors[best], "o", color="C1", label=f"lowest, at {lambdas[best]:.3g}")
    if (network.lambda_ or 0) >= NO_PENALTY:
        label = f"this model, at {network.lambda_:.3g}"
        ax.axvline(network.lambda_, color=rcParams["axes.edgecolor"], linestyle=":", label=label)
    if 0 < 10 * errors.min() < errors.max():
        ax.set_yscale("log")
    ax.set(xlabel=f"lambda ({network.lnorm})", ylabel=quantity, title=f"Error{whose} against lambda")
    ax.legend()


def ensemble_curve(model: Model, ax: Any) -> None:
    if not isinstance(model, ERWNN):
        raise ValueError("plot('ensemble') needs an ensemble, and this is a single network.")
    purpose = "plot('ensemble')"
    sample = model._sample(purpose)
    rows, held_out = sample.expanded, model._held_out_members(sample, Units.of(sample.rows))
    curves = {
        "training": (fit.predict(rows.X) for fit in model._fits()[0]),
        "held out": held_out,
    }
    mean = family_of(model.family).mean
    for label, members in curves.items():
        total, errors = np.zeros(rows.y.shape), []
        for weight, so_far, predictions in zip(model.weights, np.cumsum(model.weights), members, strict=True):
            total += weight * predictions
            share = 1 if model.method == "boosting" else so_far
            error = (
                error_of(
                    mean(with_offset(total / share, rows.offset)), rows.y, rows.weights, bool(model.classes)
                )
                if share
                else np.nan
            )
            errors.append(np.sqrt(np.mean(np.square(error))))
        ax.plot(range(1, len(errors) + 1), errors, marker="o" if len(errors) <= 20 else "", label=label)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    quantity = "Share misclassified" if model.classes else "RMSE"
    ax.set(xlabel="Members", ylabel=quantity, title="Error against ensemble size")
    ax.legend()
