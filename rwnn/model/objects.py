"""The two kinds of model, with the fields that R's objects have."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._utils import Array, checks
from ..formula.spec import Spec
from ..formula.values import Level
from ..network.activations import ACTIVATIONS
from ..network.layers import Layer, Network
from ..network.preprocessing import Preprocessing
from ..network.ramps import RAMPS, Products
from ..network.scaling import Scaling
from ..network.trend import Trend
from ..predictor import Predictor, StandIn
from ..solvers.families import FAMILIES
from ..solvers.fit import Fit, Objective
from ..trained import Data, Trained
from .base import Model, with_evidence
from .parts import Bias, Combined, Weights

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
        The residual standard deviation, per response; NaN without more rows than output weights. Under a
        family, it is the root of Pearson's dispersion.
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
        With ``standardize``, the inputs' ``.center`` and ``.scale``. `auto_rwnn` has its own preprocessing.
    offset : ndarray or None
        With ``standardize`` and no output bias, the constant that is added to predictions.
    bootstrap : ndarray or None
        For a resampled member, the state of the random stream that drew its rows.
    parent : RWNN or None
        After "output" pruning, the network before it. The response chose the neurons that are left, so
        honest held-out errors have to refit that one.
    family : str or None
        The family whose deviance was minimised, or None for plain least squares.
    penalty_scales : ndarray or None
        With a lasso on several responses and ``lambda_="auto"``, what multiplies lambda for each one.
    tuned : bool
        Whether the training rows chose lambda. Intervals on few rows allow for that.
    feed_input : bool
        Whether later layers also see the inputs. Their matrices' rows are then the bias, the inputs, and
        the previous layer.
    link_gain : float
        What divides the weights of the direct links in the penalty.
    products : tuple
        In a member of `auto_rwnn`, the weights of the products of its neurons with ramps. Their sums are the
        output layer's last features.
    response_range : ndarray or None
        Under a log link with a chosen lambda, the least and the greatest training response, as they would be
        without any offset. A prediction is held within half that range of them.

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
    scaling: Scaling | Preprocessing | None = None
    offset: Array | None = None
    bootstrap: Array | None = None
    parent: RWNN | None = None
    family: str | None = None
    penalty_scales: Array | None = None
    tuned: bool = False
    feed_input: bool = False
    link_gain: float = 1.0
    products: tuple[Products, ...] = ()
    response_range: Array | None = None

    def _predictor(self) -> Predictor:
        return Predictor([self._fit()], _ALONE, None, self.response_range)

    def _network(self) -> Network:
        """The hidden layers. Their shapes are checked, since anyone can `dataclasses.replace` a field."""
        if not 0 < len(self.weights.W) == len(self.bias.W) == len(self.activation):
            raise ValueError(
                "A model needs as many hidden matrices as bias flags and activations, and at least one."
            )
        layers = tuple(map(Layer, self.weights.W, self.bias.W, self.activation))
        inputs = self.scaling.outputs if isinstance(self.scaling, Preprocessing) else self.spec.width
        incoming = inputs
        for depth, layer in enumerate(layers):
            if layer.activation == RAMPS and isinstance(self.scaling, Preprocessing):
                continue
            shape = np.shape(layer.weights)
            if len(shape) != 2 or shape[0] != incoming + layer.bias or not shape[1]:
                raise ValueError(
                    f"weights.W[{depth}] must have {incoming + layer.bias} rows; its shape is {shape}."
                )
            if layer.activation not in ACTIVATIONS:
                raise checks.refusal("activation", layer.activation, f"one of {', '.join(ACTIVATIONS)}")
            incoming = layer.neurons + self.spec.width * self.feed_input
        return Network(
            inputs,
            layers,
            self.combined.X,
            self.combined.W,
            self.scaling,
            self.feed_input,
            self.link_gain,
            self.products,
        )

    def _fit(self) -> Fit:
        """The network as the solvers see it."""
        network, beta = self._network(), self.weights.beta
        lnorm = checks.choice("lnorm", self.lnorm, ("l1", "l2"))
        lambda_ = None if self.lambda_ is None else checks.number("lambda_", self.lambda_, 0)
        family = None if self.family is None else checks.choice("family", self.family, FAMILIES)
        objective = Objective(
            lnorm,
            lambda_,
            self.bias.beta,
            self.scaling is not None,
            self.r_compat,
            "float64",
            family,
            self.penalty_scales,
            self.tuned,
        )
        if beta is None:
            return Fit.unestimated(network, objective)
        # A binary outcome has one logit, or in a model of version 0.2 a score for each class.
        is_logit = family == "binomial" and len(self.outputs) == 2 and np.shape(beta)[1:] == (1,)
        shape = (network.width - (not self.bias.beta), len(self.outputs) - is_logit)
        if np.shape(beta) != shape:
            raise ValueError(
                f"weights.beta must have shape {shape} to match the layers; it has {np.shape(beta)}."
            )
        if not self.bias.beta:
            beta = np.vstack([np.zeros(shape[1]) if self.offset is None else self.offset, beta])
        sigma = np.atleast_1d(np.asarray(self.sigma, float))
        parent = None if self.parent is None else self.parent._fit()
        return Fit(network, objective, beta, sigma, self.bootstrap, parent)


def network_fields(fit: Fit) -> dict[str, Any]:
    """The fields of an `RWNN` that describe this fit."""
    network, objective, is_estimated = fit.network, fit.objective, bool(fit.coefficients.size)
    sizes, activations, biases, matrices = zip(
        *[(layer.neurons, layer.activation, layer.bias, layer.weights) for layer in network.layers]
    )
    beta = fit.beta if is_estimated else None
    has_offset = objective.free_constant and not objective.bias
    return {
        "n_hidden": sizes,
        "activation": activations,
        "lnorm": objective.lnorm,
        "lambda_": objective.lambda_,
        "bias": Bias(biases, objective.bias),
        "weights": Weights(matrices, beta),
        "sigma": None if not is_estimated else fit.sigma if len(fit.sigma) > 1 else float(fit.sigma[0]),
        "combined": Combined(network.combine_input, network.combine_hidden),
        "r_compat": objective.r_compat,
        "scaling": network.preprocessing,
        "link_gain": network.link_gain,
        "products": network.products,
        "offset": fit.coefficients[0] if is_estimated and has_offset else None,
        "bootstrap": fit.bootstrap,
        "feed_input": network.feed_input,
        "tuned": objective.tuned,
        "family": objective.family,
        "penalty_scales": objective.penalty_scales,
    }


@dataclass(frozen=True, eq=False, repr=False)
class ERWNN(Model):
    """An ensemble of networks, from `auto_rwnn`, `bag_rwnn`, `boost_rwnn`, `stack_rwnn` or `ed_rwnn`.

    Attributes
    ----------
    formula, data, classes, spec, type, r_compat, family
        As in `RWNN`.
    models : tuple of RWNN
        The members, which keep no data.
    weights : ndarray
        Each member's weight in the prediction.
    method : str
        "bagging", "boosting", "stacking" or "ed".
    lambda_ : ndarray
        Each member's lambda.
    fallback : object or None
        In some self-tuning models of version 0.2, the network that predicts for subjects that are new.
    response_range : ndarray or None
        For `auto_rwnn`, the least and the greatest training response. Each member's prediction is held
        within half that range of them.
    trend : object or None
        For `auto_rwnn` with a date or `time`, the line that is added to each member: ``.slope`` per day, or
        per unit of time. The `response_range` is then that of what the line leaves.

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
    fallback: StandIn | None = None
    response_range: Array | None = None
    trend: Trend | None = None

    def _predictor(self) -> Predictor:
        if not 0 < len(self.models) == len(self.weights):
            raise ValueError(
                f"An ensemble of {len(self.models)} models cannot have {len(self.weights)} weights."
            )
        fits = [member._fit() for member in self.models]
        return Predictor(
            fits, np.asarray(self.weights), self.method, self.response_range, self.fallback, self.trend
        )

    @property
    def type(self) -> str:
        return self.models[0].type

    @property
    def family(self) -> str | None:
        return self.models[0].family

    @property
    def r_compat(self) -> bool:
        return self.models[0].r_compat

    @property
    def lambda_(self) -> Array:
        return np.array([model.lambda_ for model in self.models], float)


def _member(model: Trained, fit: Fit, data: Data | None, ends: Array | None = None) -> RWNN:
    kind = "regression" if model.classes is None else "classification"
    return RWNN(
        model.spec.formula,
        data,
        type=kind,
        classes=model.classes,
        spec=model.spec,
        response_range=ends,
        **network_fields(fit),
    )


def as_network(model: Trained) -> RWNN:
    predictor = model.predictor
    return with_evidence(
        _member(model, predictor.fits[0], model.data, predictor.response_range), model.evidence
    )


def as_ensemble(model: Trained) -> ERWNN:
    predictor, spec = model.predictor, model.spec
    assert predictor.method is not None
    members = tuple(_member(model, fit, None) for fit in predictor.fits)
    fields = spec.formula, model.data, members, predictor.weights, predictor.method, model.classes, spec
    return with_evidence(
        ERWNN(*fields, predictor.stand_in, predictor.response_range, predictor.trend), model.evidence
    )


def as_model(model: Trained) -> RWNN | ERWNN:
    return as_ensemble(model) if model.predictor.method else as_network(model)
