"""Turns a model that R's RWNN 0.4 fitted into one of ours."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from .._utils import Array, checks
from .._utils.caller import warn
from ..formula.syntax import Mistake
from ..formula.table import Table, columns_of
from ..model.objects import ERWNN, METHODS, RWNN, as_model
from ..network.activations import ACTIVATIONS
from ..network.layers import Layer, Network
from ..predictor import Predictor
from ..random import Stream, seed_state
from ..solvers.fit import Fit, Objective
from ..trained import Data, Trained
from . import consistency, r_stream
from .archive import _DAMAGE, _path
from .r_design import Design, Stored, rebuild
from .r_objects import RObject, expression_text


def _network(member: RObject, is_ed: bool) -> Network:
    matrices = member["weights"]["W"].items()
    sizes, biases = member["n_hidden"].numbers(), member["bias"]["W"].flags()
    activations = member["activation"].strings()
    # A member of an ed_rwnn describes every layer, and holds the weights of only its own.
    described = {len(sizes), len(biases), len(activations)}
    if not matrices or min(described) < len(matrices) or (max(described) > len(matrices) and not is_ed):
        raise member["weights"]["W"].wrong("a matrix for each hidden layer, and at least one")
    combine_input, combine_hidden = member["combined"]["X"].flag(), member["combined"]["W"].flag()
    layers: list[Layer] = []
    # R never activates the first layer, whatever it records.
    for matrix, size, bias, activation in zip(matrices, sizes, biases, ["identity", *activations[1:]]):
        layer = Layer(matrix.matrix(), bias, activation)
        incoming = layers[-1].neurons if layers else max(len(layer.incoming), 1)
        if not combine_hidden and len(layers) < len(matrices) - 1:
            size = layer.neurons  # R's pruning miscounts the layers that the output does not see.
        if layer.incoming.shape != (incoming, size):
            raise matrix.wrong(f"{incoming + bias} by {size:g}, and is {layer.weights.shape}")
        if activation not in ACTIVATIONS:
            raise member["activation"].wrong(f"R's activations, and not {activation!r}")
        layers.append(layer)
    return Network(len(layers[0].incoming), tuple(layers), combine_input, combine_hidden)


def _fit(member: RObject, is_ed: bool) -> Fit:
    """A member as R stores it. Its `sigma` still holds R's variances."""
    network, bias, beta = _network(member, is_ed), member["bias"]["beta"].flag(), member["weights"]["beta"]
    lambdas = member["lambda"].numbers()
    if len(lambdas) != 1 or not 0 <= lambdas[0] < np.inf:
        raise member["lambda"].wrong("one number, 0 or more")
    objective = Objective(member["lnorm"].text(), float(lambdas[0]), bias, r_compat=True)
    if beta.is_null:
        return Fit.unestimated(network, objective)
    coefficients, variances = beta.matrix(), member["sigma"].matrix()
    if len(coefficients) != network.width - (not bias):
        raise beta.wrong(f"a matrix of {network.width - (not bias)} rows, and has {len(coefficients)}")
    targets = coefficients.shape[1]
    if variances.shape != (targets, targets):
        raise member["sigma"].wrong(f"{targets} by {targets}")
    coefficients = coefficients if bias else np.vstack([np.zeros(targets), coefficients])
    return Fit(network, objective, coefficients, variances.diagonal())


def _spare_rows(fit: Fit, rows: int) -> int:
    return rows - fit.network.width + (not fit.objective.bias)


def _gives_variance(fit: Fit, data: Data) -> bool | None:
    """Whether a fit has R's residual variance on these rows, or None if that says nothing."""
    spare = _spare_rows(fit, len(data.X))
    if not fit.coefficients.size or not spare or _has_sqrbf(fit):
        return None
    squares = np.square(data.y - fit.predict(data.X)).sum(axis=0)
    return bool((np.abs(squares - spare * fit.sigma) <= 1e-6 * squares + 1e-14 * (data.y**2).sum()).all())


def _has_sqrbf(fit: Fit) -> bool:
    return any(layer.activation == "sqrbf" for layer in fit.network.layers)


def _with_bias_first(fit: Fit, data: Data) -> Fit:
    """A member of an ed_rwnn, with its output weights in our order.

    R fits it with the bias after the inputs, but retrains it after pruning with the bias first. Nothing
    records which was last, so the stored variance decides.
    """
    if not (fit.network.combine_input and fit.coefficients.size):
        return fit
    inputs = fit.network.inputs
    order = np.r_[inputs, :inputs, inputs + 1 : fit.network.width]
    for candidate in [replace(fit, coefficients=fit.coefficients[order])] * fit.objective.bias + [fit]:
        if _gives_variance(candidate, data):
            return candidate
    raise ValueError(
        "the order of its output weights cannot be known: it is an ed_rwnn with combine_input whose weights "
        "do not give its sigma, as after pruning with retrain = FALSE"
    )


def _with_deviations(fit: Fit, data: Data | None) -> Fit:
    """The fit with R's variances rooted. They mean nothing without more rows than output weights."""
    is_known = (fit.sigma >= 0) & np.isfinite(fit.sigma) & (data is None or _spare_rows(fit, len(data.X)) > 0)
    return replace(fit, sigma=np.sqrt(np.where(is_known, fit.sigma, np.nan)))


def _formula(formula: RObject) -> str | None:
    if formula.is_null:
        return None
    function, sides = formula.call()
    if function != "~" or len(sides) != 2:
        raise formula.wrong("a formula with a response")
    return " ~ ".join(expression_text(side) for _, side in sides)


def _stored(root: RObject, members: list[RObject], fits: list[Fit]) -> Stored:
    kinds = {member["type"].text() for member in members}
    if kinds not in ({"regression"}, {"classification"}):
        raise members[0]["type"].wrong("'regression' or 'classification', alike in all members")
    formula, are_classes, inputs = (
        _formula(root["formula"]),
        "classification" in kinds,
        fits[0].network.inputs,
    )
    if len({(fit.network.inputs, fit.targets) for fit in fits}) > 1:
        raise root["models"].wrong("networks with the same inputs and outputs")
    data = root["data"]
    if data.is_null:
        return Stored(formula, are_classes, inputs, None, None, [], [], fits[0].targets or None)
    X, y = data["X"].matrix(), data["y"].matrix()
    columns, outputs = data["X"].column_names(), data["y"].column_names()
    if not (X.shape[1] == len(columns) == inputs and checks.all_finite(X)):
        raise data["X"].wrong(f"finite, with {inputs} named columns")
    if y.shape != (len(X), fits[0].targets or y.shape[1]) or len(outputs) not in (0, y.shape[1]):
        raise data["y"].wrong("a row for each of X, and a column for each output")
    return Stored(formula, are_classes, inputs, X, y, columns, outputs, y.shape[1])


def _check_unstored_rows(design: Design, fit: Fit) -> None:
    """Check a training frame where the file has no design to compare it with."""
    assert design.data is not None
    texts = [name for name, column in design.spec.inputs.items() if column.kind == "text"]
    advice = f"Give {', '.join(texts) or 'each factor'} as a Categorical with R's order of levels"
    agrees = _gives_variance(fit, design.data)
    if agrees is False:
        raise ValueError(
            "data= does not give the residual variance that R stored, so its rows or its order of levels "
            f"are not R's, or the model was pruned with retrain = FALSE. {advice}"
        )
    if agrees is None and texts:
        raise ValueError(f"R's file holds nothing that shows the order of the levels. {advice}")


def _warn_of_faults(fits: list[Fit], method: str | None) -> None:
    """Warn where one of R's faults is part of the weights, so that reading them correctly cannot undo it."""
    if any(map(_has_sqrbf, fits)):
        warn(
            "R's sqrbf is wrong between 1 and 2, and these weights were fitted to it. Predictions here use "
            "the right function, so they differ from R's. Fit the model again."
        )
    if method == "boosting" and len(fits) > 1 and fits[0].network.combine_input:
        warn(
            "With combine_input, R fits boosted members to wrong residuals, so this model may predict badly. "
            "Fit it again."
        )


def _model(root: RObject, table: Table | None) -> RWNN | ERWNN:
    classes = root.attribute("class").strings()
    if not {"RWNN", "ERWNN"}.intersection(classes):
        raise ValueError(f"{r_stream.NOT_A_MODEL}, but of class {checks.shown(classes or ['list'])}")
    method, members = None, [root]
    weights: Array = np.ones(1)
    if "ERWNN" in classes:
        method, members, weights = root["method"].text(), root["models"].items(), root["weights"].numbers()
        if method not in METHODS:
            raise root["method"].wrong(f"one of {', '.join(METHODS)}")
        if not 0 < len(members) == len(weights):
            raise root["models"].wrong("a network for each weight, and at least one")
    fits = [_fit(member, method == "ed") for member in members]
    stored = _stored(root, members, fits)
    design = rebuild(stored, table)
    if method is None and stored.X is None and design.data is not None:
        _check_unstored_rows(design, fits[0])
    elif method and stored.X is None:
        raise root["data"].wrong("the training rows, which R keeps in every ensemble")
    elif method == "ed" and design.data is not None:
        fits = [_with_bias_first(fit, design.data) for fit in fits]
    fits = [_with_deviations(fit, design.data) for fit in fits]
    if method == "boosting":
        # R keeps no record of the resamples. A chain that is refitted without any overfits less than R's
        # did, and its held-out errors are too small, so other resamples stand in. Bagging needs none.
        fits = [replace(fit, bootstrap=Stream(seed_state(k)).state) for k, fit in enumerate(fits)]
    model = as_model(Trained(Predictor(fits, weights, method), *design))
    consistency.check(model, None)
    _warn_of_faults(fits, method)
    return model


def read_rds(path: str | os.PathLike[str], data: Any = None) -> RWNN | ERWNN:
    """Read a model that R's RWNN fitted and ``saveRDS`` wrote. R is not needed, and no code is run.

    It needs the ``r`` extra: ``pip install 'rwnn[r]'``.

    Parameters
    ----------
    path : str or path
    data : frame or dict of columns, optional
        The frame that the model was fitted on. R stores no factor levels and nothing that terms such as
        ``poly`` and ``scale`` learned, so a formula with those needs it. It is checked against the file.

    Returns
    -------
    RWNN or ERWNN
        An ordinary model with ``r_compat``.

    Raises
    ------
    ValueError
        If the file holds another R object, is damaged or is too large to unpack; if the formula needs
        something that neither the file nor `data` holds; or if `data` is not the training frame.

    Examples
    --------
    >>> model = rw.read_rds(folder / "model.rds")  # doctest: +SKIP
    >>> model.predict(rw.example_data.head(2)).shape  # doctest: +SKIP
    (2,)
    """
    columns = None if data is None else columns_of(data)
    if data is not None and columns is None:
        raise checks.refusal("data", data, "a data frame in memory, a dict of columns or None")
    with _path(path).open("rb") as file:
        try:
            parsed = r_stream.parse(file)
            root = RObject(parsed.object, "model", parsed.extra.encoding or "utf-8")
            with np.errstate(all="ignore"):
                return _model(root, None if columns is None else Table(columns))
        except (*_DAMAGE, Mistake, RecursionError, StopIteration) as error:
            is_worded = isinstance(error, ValueError)
            reason = str(error) if is_worded else f"its contents are inconsistent ({error!r:.200})"
            end = "" if "\n" in reason else "."  # A formula's error ends in a pointer to its place.
            raise ValueError(f"Cannot read {os.fspath(path)!r}: {reason.rstrip('.')}{end}") from None
