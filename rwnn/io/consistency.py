"""Checks that the parts of a model read from a file fit together."""

from dataclasses import replace

import numpy as np

from .._utils import Array, checks
from ..formula.program import run
from ..formula.spec import Spec
from ..formula.values import KINDS
from ..model.base import trained
from ..model.objects import ERWNN, METHODS, RWNN
from ..network.preprocessing import Preprocessing
from ..random import MOST_SKIPPED
from ..trained import Data
from ..uncertainty.calibration import Calibration
from ..uncertainty.weighted import are_positions
from .legacy import Fallback, SubjectsCalibration


def _require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} do not fit the rest of the model")


def _has(array: Array, *shape: int) -> bool:
    return np.shape(array) == shape and checks.all_finite(array)


def _is_state(state: Array) -> bool:
    if not (_has(state, 626) and state.dtype.kind == "i" and state.min() >= 0):
        return False
    return bool(state.max() < 2**32 and state[-2] <= 624 and state[-1] <= MOST_SKIPPED)


def _check_spec(spec: Spec) -> None:
    in_terms = {k for term in spec.terms for k, _ in term}
    _require(all(spec.terms) and in_terms == set(range(len(spec.variables))), "the formula's terms")
    _require(all(column.kind in KINDS for column in spec.inputs.values()), "the formula's columns")
    for variable in (*spec.variables, *spec.offsets):
        if not variable.is_plain or variable.levels is not None or variable.names:
            empty = run(variable.program, None)
            _require((empty.kind == "number") == (variable.levels is None), f"the levels of {variable.label}")
            _require(
                len(variable.encoded(empty, False)) == variable.width(False),
                f"the columns of {variable.label}",
            )


def _trial_rows(spec: Spec) -> Array:
    return np.array([[0.0], [np.nan]]) * np.ones(spec.width)


def _check_fallback(fallback: Fallback, model: RWNN | ERWNN) -> None:
    known = fallback.known
    _require(
        are_positions(fallback.columns, model.spec.width)
        and fallback.columns.size
        and are_positions(known, 2**53)
        and known.size
        and (np.diff(known) > 0).all(),
        "the known subjects",
    )
    outputs = next(fallback.substituted(_trial_rows(model.spec), iter([np.zeros((2, len(model.outputs)))])))
    _require(checks.all_finite(outputs), "the fallback's arrays")


def _check_member(member: RWNN, model: RWNN | ERWNN) -> None:
    (fit,) = trained(member).predictor.fits
    network, outputs = fit.network, fit.targets or len(model.outputs)
    _require(member.spec is model.spec and member.classes == model.classes, "a member's formula and classes")
    _require(member.type == ("classification" if model.classes else "regression"), "the type and the classes")
    _require(member.n_hidden == tuple(layer.neurons for layer in network.layers), "the sizes in n_hidden")
    _require(all(map(checks.all_finite, member.weights.W)), "the hidden weights")
    _require(member.lnorm in ("l1", "l2") and (member.lambda_ or 0) >= 0, "lnorm and lambda")
    _require(member.offset is None or _has(member.offset, outputs), "the offsets")
    _require(
        member.bootstrap is None or _is_state(member.bootstrap),
        "the bootstraps",
    )
    if member.parent is not None:
        _check_member(member.parent, model)
    if isinstance(member.scaling, Preprocessing):
        _require(checks.all_finite(network.features(_trial_rows(model.spec))), "the preprocessing's arrays")
    elif member.scaling is not None:
        # An infinite scale marks a column that is ignored.
        scaling = replace(member.scaling, scale=1 / member.scaling.scale)
        vectors = [vector for vector in vars(scaling).values() if vector is not None]
        _require(all(_has(vector, network.inputs) for vector in vectors), "the scales")
    _require(member.penalty_scales is None or _has(member.penalty_scales, outputs), "the penalty's scales")
    if member.weights.beta is not None:
        _require(
            checks.all_finite(fit.coefficients) and len(fit.sigma) == outputs,
            "beta and sigma",
        )


def _check_data(data: Data, model: RWNN | ERWNN) -> None:
    rows = len(data.X)
    _require(
        _has(np.nan_to_num(data.X) if model.spec.raw else data.X, rows, model.spec.width)
        and _has(data.y, rows, trained(model).predictor.fits[0].targets or data.y.shape[1]),
        "the training rows",
    )
    per_row = (data.sample_weight, data.groups, data.offset, data.time, data.trials)
    _require(all(part is None or _has(part, rows) for part in per_row), "the weights, groups or offsets")
    _require(data.groups is None or data.groups.dtype.kind == "i", "the groups")
    _require(
        model.classes == data.C and all(len(v.data) == rows for v in data.variables.values()),
        "the stored columns",
    )


def check(model: RWNN | ERWNN, calibration: Calibration | None) -> None:
    classes = model.classes
    _require(classes is None or len(set(classes)) == len(classes) > 1, "the classes")
    ends = model.response_range
    _require(ends is None or _has(ends, 2, len(model.outputs)), "the ends of the responses")
    if isinstance(model, ERWNN):
        _require(
            model.models and model.method in METHODS and _has(model.weights, len(model.models)), "the members"
        )
        if trend := model.trend:
            is_placed = 0 <= trend.column < model.spec.width and trend.first < trend.last
            predictor = trained(model).predictor
            _require(
                is_placed and predictor.is_self_tuned and _has(trend.slope, predictor.targets),
                "the trend's numbers",
            )
        if isinstance(model.fallback, Fallback):
            _check_fallback(model.fallback, model)
    for member in model.models if isinstance(model, ERWNN) else [model]:
        _check_member(member, model)
    _check_spec(model.spec)
    if model.data is not None:
        _check_data(model.data, model)
    if calibration is not None:
        if isinstance(calibration, SubjectsCalibration):
            _check_fallback(calibration.fallback, model)
        sizes = model.spec.width, len(model.outputs), classes is not None
        _require(calibration.is_consistent(*sizes), "the calibration's arrays")
