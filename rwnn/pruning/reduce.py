"""`reduce_network`: prune each network, tidy it, and retrain."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from .._utils import checks
from .._utils.caller import warn
from .._utils.parallel import ordered_map, threads_suit_members, working
from ..data.rows import Rows
from ..model.base import Model, trained
from ..model.objects import ERWNN, RWNN, network_fields
from ..network.scaling import Scaling
from ..solvers.boosting import refitted_chain
from ..solvers.fit import Fit
from ..solvers.reweighting import refit
from ..trained import Data
from . import arguments
from .surgery import tidied


def _given_data(model: RWNN | ERWNN, X: Any, y: Any) -> Data | None:
    """The checked rows that the caller gave in place of the stored ones, if any."""
    if X is None and y is None:
        return None
    if X is None or y is None:
        raise ValueError(f"X and y replace the stored rows together; {'X' if X is None else 'y'} is missing.")
    if model.spec.offsets:
        raise ValueError("X and y cannot replace the rows of a model with offset(), as they hold no offset.")
    X, y = checks.finite_matrix("X", X, model.spec.width), checks.finite_matrix("y", y)
    if len(X) != len(y):
        raise ValueError(f"X and y must have the same number of rows; got {len(X)} and {len(y)}.")
    own = trained(model)
    y = checks.matrix("y", y, len(model.outputs) if y.shape[1] > 1 else own.predictor.targets)
    rows = own.coded(Rows(X.copy(order="F"), y.copy()))
    return Data.of(rows, model.classes, {})


def _without_light_members(model: Model, tolerance: float) -> ERWNN:
    """Drop a stack's members of weight below `tolerance`, and make the other weights add up to 1."""
    if not isinstance(model, ERWNN) or model.method != "stacking":
        raise ValueError("method='stack' is only for ensembles from stack_rwnn.")
    kept = np.flatnonzero(model.weights >= tolerance)
    if not len(kept):
        raise checks.refusal("tolerance", tolerance, f"at most the largest weight, {model.weights.max():.4g}")
    weights = model.weights[kept]
    return replace(model, models=tuple(model.models[k] for k in kept), weights=weights / weights.sum())


def _by_function(function: Callable[..., Any], member: RWNN, data: Data, extra: dict[str, Any]) -> RWNN:
    X, y = data.X.view(), data.y.view()
    X.flags.writeable = y.flags.writeable = False
    result = function(replace(member, weights=deepcopy(member.weights)), X=X, y=y, **extra)
    if not isinstance(result, RWNN):
        raise checks.refusal("What the method returns", result, "an RWNN, as dataclasses.replace makes it")
    return result


def reduce_network[Reducible: Model](
    object: Reducible,
    method: str | Callable[..., Any],
    retrain: bool = True,
    *,
    X: Any = None,
    y: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **extra: Any,
) -> Reducible:
    """Prune weights or neurons from a network, or from each member of an ensemble.

    Parameters
    ----------
    object : RWNN or ERWNN
        The model, which is left as it is.
    method : str or callable
        - "global": zero the share `p` of all weights that are smallest.
        - "uniform": the same within each matrix.
        - "lamp": zero the share `p` of lowest layer-adaptive magnitude.
        - "apoz": remove the share `p` of neurons that are most often within `tolerance` of zero,
          per layer (``type="uniform"``) or overall (``"global"``).
        - "correlation": remove neurons that correlate at least `rho` with an earlier one. `type` is
          "pearson", "spearman" or "kendall"; ``absolute=True`` ignores the sign.
        - "correlationtest": the same, unless a test at level `alpha` puts the correlation below `rho`.
        - "relief": remove the share `p` of neurons (``type="neuron"``) or weights (``"weight"``) that
          carry the least signal.
        - "output": remove neurons whose output weights are below `tolerance` and that feed no other.
        - "stack": drop the members of a stack whose weight is below `tolerance`.
        - A function ``f(object, X=X, y=y, **extra)`` that returns an `RWNN`.
    retrain : bool
        Refit the output layer afterwards, which fills its zeroed weights again.
    X, y : array, optional
        Rows to use in place of the stored ones, coded like ``data.X`` and ``data.y``.
    n_jobs, progress
        As for `rwnn`.
    **extra
        The method's arguments. By default p is 0.1, rho 0.99, alpha 0.05 and tolerance 1e-8.

    Returns
    -------
    RWNN or ERWNN

    References
    ----------
    Han, Mao and Dally (2016). Deep compression: Compressing deep neural networks with pruning,
    trained quantization and Huffman coding. arXiv:1510.00149.

    Hu, Peng, Tai and Tang (2016). Network trimming: A data-driven neuron pruning approach towards
    efficient deep architectures. arXiv:1607.03250.

    Morcos, Yu, Paganini and Tian (2019). One ticket to win them all: Generalizing lottery ticket
    initializations across datasets and optimizers. arXiv:1906.02773.

    Lee, Park, Mo, Ahn and Shin (2021). Layer-adaptive sparsity for the magnitude-based pruning.
    arXiv:2010.07611.

    Dekhovich, Tax, Sluiter and Bessa (2024). Neural network relief: A pruning algorithm based on
    neural activity. Machine Learning 113, 2597-2618.

    Examples
    --------
    >>> model = rw.rwnn("y ~ .", rw.example_data, [10, 15], 2, seed=1)
    >>> rw.reduce_network(model, "relief", p=0.2, type="neuron").n_hidden
    (8, 12)
    """
    model: Any = object
    if not isinstance(model, RWNN | ERWNN):
        raise checks.refusal("object", object, "a fitted RWNN or ERWNN")
    if trained(model).predictor.is_self_tuned:
        raise ValueError("reduce_network cannot prune a model from auto_rwnn, which has chosen its neurons.")
    retrain, given = checks.flag("retrain", retrain), _given_data(model, X, y)
    name, settings = ("function", extra) if callable(method) else arguments.checked(method, extra)
    if name == "stack":
        return _without_light_members(model, **settings)  # type: ignore[return-value]
    members = list(model.models) if isinstance(model, ERWNN) else [model]
    if name == "apoz" and any(activation != "relu" for member in members for activation in member.activation):
        warn("apoz counts outputs that are zero, which says little unless every layer is relu.")
    needs_rows = retrain or callable(method) or arguments.METHODS[name].needs_rows
    data = given or (trained(model).stored("Without X= and y=, this pruning") if needs_rows else None)
    rows: Any = data and data.rows
    if given and retrain and isinstance(scaling := members[0].scaling, Scaling):
        ends = trained(members[0]).predictor.covering(rows).response_range
        members = [replace(member, scaling=scaling.covering(rows), response_range=ends) for member in members]
    is_chain = isinstance(model, ERWNN) and model.method == "boosting"

    def pruned(member: RWNN) -> Fit:
        fit = trained(member).predictor.fits[0].estimated()
        if (known := arguments.METHODS.get(name)) and known.prune:
            fit = known.prune(fit, *[rows] * known.needs_rows, **settings)
        fit = tidied(fit)
        return refit(fit, rows) if retrain and not is_chain else fit

    with working("reduce_network", n_jobs, progress):
        if callable(method) and data:
            members = [_by_function(method, member, data, extra) for member in members]
        threaded = needs_rows and threads_suit_members(rows.count * sum(members[0].n_hidden) // 2)
        fits = list(ordered_map(pruned, members, len(members), threaded))
        if retrain and is_chain:
            fits = refitted_chain(fits, np.asarray(model.weights).tolist(), rows, repeat(None))

    def rebuilt(member: RWNN, fit: Fit) -> RWNN:
        parent = member.parent
        if (
            name == "output"
            and parent is None
            and fit.network.width < trained(member).predictor.fits[0].network.width
        ):
            parent = replace(member, data=None)
        return replace(member, **network_fields(fit), parent=None if given and retrain else parent)

    reduced = list(map(rebuilt, members, fits))
    result: Any = replace(model, models=tuple(reduced)) if isinstance(model, ERWNN) else reduced[0]
    if given and retrain and model.data is not None:
        result = replace(result, data=given, spec=replace(model.spec, rows_used=len(given.X), rows_dropped=0))
    return result
