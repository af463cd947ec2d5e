"""Plots, on matplotlib. Each takes the axes to draw on, and they are returned."""

import inspect
from collections.abc import Callable

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
except ImportError as error:
    raise ImportError(
        "Plots need matplotlib: pip install matplotlib, or install rwnn's 'plot' extra."
    ) from error

from .._utils import Array, checks
from .._utils.parallel import working
from ..trained import Trained
from . import classes, effects, errors, structure, variables

_KINDS: dict[str, Callable[..., None]] = {
    "fitted": errors.fitted,
    "residuals": errors.residuals,
    "confusion": errors.confusion,
    "calibration": classes.calibration,
    "roc": classes.roc,
    "weights": structure.weights,
    "lambda": structure.lambda_curve,
    "ensemble": structure.ensemble_curve,
    "importance": variables.importance,
    "effect": effects.effect,
    "explain": variables.explain,
}


def _new_axes() -> Axes:
    return plt.subplots(figsize=(6.4, 4.4), layout="constrained")[1]


def plot_model(model: Trained, kind: str | None, ax: Axes | None, options: dict[str, object]) -> Axes:
    kind = checks.choice(
        "kind", ("confusion" if model.is_classifier else "fitted") if kind is None else kind, _KINDS
    )
    allowed = list(inspect.signature(_KINDS[kind]).parameters)[2:]
    for name in options.keys() - set(allowed):
        raise ValueError(f"plot({kind!r}) takes {', '.join(allowed) or 'no options'}; got {name}.")
    axes = _new_axes() if ax is None else ax
    try:
        with working("plot"):
            _KINDS[kind](model, axes, **options)
    except BaseException:
        if ax is None:  # A notebook would otherwise show an empty figure under the error.
            plt.close(axes.get_figure(root=True))
        raise
    return axes


def plot_training_curve(errors: Array, ax: Axes | None) -> Axes:
    ax = _new_axes() if ax is None else ax
    ax.plot(range(1, len(errors) + 1), errors)
    ax.set(xlabel="Iteration", ylabel="Mean squared error", title="Training error of the perceptron")
    if 0 < 20 * errors.min() < errors.max():
        ax.set_yscale("log")
    return ax
