"""The two kinds of model, with the fields that R's objects have."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core import Array, checks
from ..core.activations import ACTIVATIONS
from ..core.caching import cached_property
from ..core.network import Layer, Network
from ..core.problem import Fit, Objective
from ..core.scaling import Scaling
from ..formula.spec import Spec
from ..formula.values import Level
from .base import Model
from .parts import Bias, Combined, Data, Weights

METHODS = ("bagging", "boosting", "stacking", "ed")
_ALONE = np.ones(1)


@dataclass(frozen=True, eq=False, repr=False)
class RWNN(Model):
    """A random weight neural network, as `rwnn` and `ae_rwnn` return it.

    Attributes
    ----------
    formula : str
        The formula as it was given.
    data : Data or None
        The training rows: the design ``.X``, the coded response ``.y`` and the classes ``.C``.
    n_hidden, activation : tuple
        Each layer's size and activation.
    lnorm : str
        The output layer's penalty, "l1" or "l2".
    lambda_ : float
        Its strength; with ``lambda_="auto"``, the value that was chosen.
    bias : Bias
        ``.W`` has a flag per layer, and ``.beta`` the output layer's.
    weights : Weights
        ``.W`` (or ``.hidden``) has a matrix per layer, and ``.beta`` (or ``.output``) is the output layer's.
    sigma : float or ndarray
        The residual standard deviation, per response; NaN without more rows than output weights.
    type : str
        "regression" or "classification".
    combined : Combined
        Whether the output layer sees the inputs (``.X``) and every layer (``.W``).
    r_compat : bool
        Whether it was fitted, and will be pruned, as R's RWNN 0.4 does it.
    classes : tuple or None
        The label of each score column.
    spec : Spec
        What the formula learned from the training rows.
    scaling : Scaling or None
        With ``standardize``, the inputs' ``.center`` and ``.scale``.
    offset : ndarray or None
        With ``standardize`` and no output bias, the constant that is added to predictions.
    bootstrap : ndarray or None
        For a resampled member, the state of the random stream that drew its rows.
    parent : RWNN or None
        After "output" pruning, the network before it. The response chose the neurons that are left, so
        honest held-out errors have to refit that one.

    Examples
    --------
    >>> model = rw.rwnn("y ~ .", rw.example_data, [4, 3], 0.1)
    >>> [W.shape for W in model.weights.W], model.weights.beta.shape
    ([(6, 4), (5, 3)], (8, 1))
    """

    formula: str
    data: Data | None
    n_hidden: tuple[int, ...]
    activation: tuple[str, ...]
    lnorm: str
    lambda_: float | None
    bias: Bias
    weights: Weights
    sigma: float | Array | None
    type: str
    combined: Combined
    r_compat: bool
    classes: tuple[Level, ...] | None
    spec: Spec
    scaling: Scaling | None = None
    offset: Array | None = None
    bootstrap: Array | None = None
    parent: RWNN | None = None

    def _weighted_members(self) -> tuple[tuple[RWNN, ...], Array, None]:
        return (self,), _ALONE, None

    @cached_property
    def network(self) -> Network:
        """The hidden layers. Their shapes are checked, since anyone can `dataclasses.replace` a field."""
        if not 0 < len(self.weights.W) == len(self.bias.W) == len(self.activation):
            raise ValueError(
                "A model needs as many hidden matrices as bias flags and activations, and at least one."
            )
        layers = tuple(map(Layer, self.weights.W, self.bias.W, self.activation))
        incoming = self.spec.width
        for depth, layer in enumerate(layers):
            shape = np.shape(layer.weights)
            if len(shape) != 2 or shape[0] != incoming + layer.bias or not shape[1]:
                raise ValueError(
                    f"weights.W[{depth}] must have {incoming + layer.bias} rows; its shape is {shape}."
                )
            if layer.activation not in ACTIVATIONS:
                raise checks.refusal("activation", layer.activation, f"one of {', '.join(ACTIVATIONS)}")
            incoming = layer.neurons
        return Network(self.spec.width, layers, self.combined.X, self.combined.W, self.scaling)

    @cached_property
    def fit(self) -> Fit:
        """The model as the numerical core sees it."""
        beta = self.weights.beta
        if beta is None:
            raise ValueError(
                "This model has no output weights, because it was made with include_estimate=False."
            )
        shape = (self.network.width - (not self.bias.beta), len(self.outputs))
        if np.shape(beta) != shape:
            raise ValueError(
                f"weights.beta must have shape {shape} to match the layers; it has {np.shape(beta)}."
            )
        if not self.bias.beta:
            beta = np.vstack([np.zeros(shape[1]) if self.offset is None else self.offset, beta])
        lnorm = checks.choice("lnorm", self.lnorm, ("l1", "l2"))
        lambda_ = None if self.lambda_ is None else checks.number("lambda_", self.lambda_, 0)
        objective = Objective(lnorm, lambda_, self.bias.beta, self.scaling is not None, self.r_compat)
        return Fit(self.network, objective, beta, np.atleast_1d(np.asarray(self.sigma, float)))


def network_fields(network: Network, objective: Objective, fit: Fit | None) -> dict[str, Any]:
    """The fields of an `RWNN` that describe this network; without a `fit` it has no output weights."""
    sizes, activations, biases, matrices = zip(
        *[(layer.neurons, layer.activation, layer.bias, layer.weights) for layer in network.layers]
    )
    beta = None if fit is None else fit.coefficients[int(not objective.bias) :]
    has_offset = objective.free_constant and not objective.bias
    return {
        "n_hidden": sizes,
        "activation": activations,
        "lnorm": objective.lnorm,
        "lambda_": objective.lambda_,
        "bias": Bias(biases, objective.bias),
        "weights": Weights(matrices, beta),
        "sigma": None if fit is None else fit.sigma if len(fit.sigma) > 1 else float(fit.sigma[0]),
        "combined": Combined(network.combine_input, network.combine_hidden),
        "r_compat": objective.r_compat,
        "scaling": network.scaling,
        "offset": fit.coefficients[0] if fit is not None and has_offset else None,
    }


@dataclass(frozen=True, eq=False, repr=False)
class ERWNN(Model):
    """An ensemble of networks, as `bag_rwnn`, `boost_rwnn`, `stack_rwnn` and `ed_rwnn` return it.

    Attributes
    ----------
    formula, data, classes, spec, type, r_compat
        As in `RWNN`.
    models : tuple of RWNN
        The members, which keep no data.
    weights : ndarray
        Each member's weight in the prediction.
    method : str
        "bagging", "boosting", "stacking" or "ed".
    lambda_ : ndarray
        Each member's lambda.
    widening : float
        What held-out residuals are multiplied by. It is above 1 only for the estimators' default, whose
        hidden weights have seen the response.

    Examples
    --------
    >>> model = rw.bag_rwnn("y ~ .", rw.example_data, 10, 0.01, B=4)
    >>> model.method, len(model.models), model.weights
    ('bagging', 4, array([0.25, 0.25, 0.25, 0.25]))
    """

    formula: str
    data: Data | None
    models: tuple[RWNN, ...]
    weights: Array
    method: str
    classes: tuple[Level, ...] | None
    spec: Spec
    widening: float = 1.0

    def _weighted_members(self) -> tuple[tuple[RWNN, ...], Array, str]:
        if not 0 < len(self.models) == len(self.weights):
            raise ValueError(
                f"An ensemble of {len(self.models)} models cannot have {len(self.weights)} weights."
            )
        return self.models, self.weights, self.method

    @property
    def type(self) -> str:
        return self.models[0].type

    @property
    def r_compat(self) -> bool:
        return self.models[0].r_compat

    @property
    def lambda_(self) -> Array:
        return np.array([model.lambda_ for model in self.models], float)
