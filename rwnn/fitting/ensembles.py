"""The fitters of ensembles."""

from typing import Any

from ..model.objects import ERWNN, as_ensemble
from . import methods
from .call import Call
from .networks import ControlLike, Lambda, Layers
from .settings import Settings


def bag_rwnn(
    formula: str,
    data: Any = None,
    n_hidden: Layers = None,
    lambda_: Lambda = None,
    B: int = 100,
    method: str | None = None,
    type: str | None = None,
    control: ControlLike = None,
    *,
    groups: Any = None,
    time: str | None = None,
    sample_weight: Any = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> ERWNN:
    """Average networks that are each fitted on a bootstrap sample of the rows.

    Parameters
    ----------
    formula, data, n_hidden, type, control, groups, time, sample_weight, seed, n_jobs, progress
        As for `rwnn`.
    lambda_ : float, "auto" or a pair of them
        As for `rwnn`, or with `method` as for `ae_rwnn`. With "auto", each member chooses its own.
    B : int
        The number of members.
    method : {"l1", "l2"}, optional
        Pre-train each member as `ae_rwnn` does.

    Returns
    -------
    ERWNN

    References
    ----------
    Breiman (1996). Bagging predictors. Machine Learning 24, 123-140.

    Breiman (2001). Random forests. Machine Learning 45, 5-32.

    Sui, He, Vilsen, Teodorescu and Stroe (2021). Fast and robust estimation of lithium-ion batteries
    state of health using ensemble learning. IEEE Energy Conversion Congress and Exposition, 1-8.

    Examples
    --------
    >>> model = rw.bag_rwnn("y ~ .", rw.example_data, 50, 0.01, B=10, seed=1)
    >>> model.predict(type="all").shape
    (10, 2000)
    """
    fitter = methods.ensemble("bagging", B)
    settings = Settings.of(n_hidden, lambda_, method, control)
    call = Call("bag_rwnn", formula, data, type, groups, time, sample_weight, seed, n_jobs, progress)
    return as_ensemble(call.fit(settings, fitter))


def boost_rwnn(
    formula: str,
    data: Any = None,
    n_hidden: Layers = None,
    lambda_: Lambda = None,
    B: int = 100,
    epsilon: float = 0.1,
    method: str | None = None,
    type: str | None = None,
    control: ControlLike = None,
    *,
    groups: Any = None,
    time: str | None = None,
    sample_weight: Any = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> ERWNN:
    """Add up networks that are each fitted to what those before left, on a bootstrap sample.

    Parameters
    ----------
    formula, data, n_hidden, lambda_, B, method, type, control
        As for `bag_rwnn`.
    groups, time, sample_weight, seed, n_jobs, progress
        As for `rwnn`.
    epsilon : float
        Each member's weight: the learning rate, above 0 and at most 1.

    Returns
    -------
    ERWNN

    References
    ----------
    Friedman (2001). Greedy function approximation: A gradient boosting machine. The Annals of
    Statistics 29, 1189-1232.

    Examples
    --------
    >>> rw.boost_rwnn("y ~ .", rw.example_data, 10, 0.01, B=3, epsilon=0.5, seed=1).weights
    array([0.5, 0.5, 0.5])
    """
    fitter = methods.ensemble("boosting", B, epsilon=epsilon)
    settings = Settings.of(n_hidden, lambda_, method, control)
    call = Call("boost_rwnn", formula, data, type, groups, time, sample_weight, seed, n_jobs, progress)
    return as_ensemble(call.fit(settings, fitter))


def stack_rwnn(
    formula: str,
    data: Any = None,
    n_hidden: Layers = None,
    lambda_: Lambda = None,
    B: int = 100,
    optimise: bool = False,
    folds: int = 10,
    method: str | None = None,
    type: str | None = None,
    control: ControlLike = None,
    *,
    groups: Any = None,
    time: str | None = None,
    sample_weight: Any = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> ERWNN:
    """Combine networks that are each fitted on all rows.

    Parameters
    ----------
    formula, data, n_hidden, lambda_, B, method, type, control
        As for `bag_rwnn`.
    groups, time, sample_weight, seed, n_jobs, progress
        As for `rwnn`.
    optimise : bool
        Choose the weights, non-negative and summing to 1, that minimise the cross-validated squared
        error. Otherwise they are equal.
    folds : int
        The number of folds for that.

    Returns
    -------
    ERWNN

    References
    ----------
    Wolpert (1992). Stacked generalization. Neural Networks 5, 241-259.

    Breiman (1996). Stacked regressions. Machine Learning 24, 49-64.

    Examples
    --------
    >>> model = rw.stack_rwnn("y ~ .", rw.example_data, 20, 0.01, B=10, optimise=True, seed=1)
    >>> float(model.weights.sum().round(9))
    1.0
    """
    fitter = methods.ensemble("stacking", B, optimise=optimise, folds=folds)
    settings = Settings.of(n_hidden, lambda_, method, control)
    call = Call("stack_rwnn", formula, data, type, groups, time, sample_weight, seed, n_jobs, progress)
    return as_ensemble(call.fit(settings, fitter))


def ed_rwnn(
    formula: str,
    data: Any = None,
    n_hidden: Layers = None,
    lambda_: Lambda = None,
    method: str | None = None,
    type: str | None = None,
    control: ControlLike = None,
    *,
    groups: Any = None,
    time: str | None = None,
    sample_weight: Any = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> ERWNN:
    """Average the layers of one deep network: member k has an output layer on layer k.

    As in R, a layer sees only the one before it. The paper below also feeds the inputs to every layer and
    to every output layer, which is ``control={"feed_input": True, "combine_input": True}``.

    Parameters
    ----------
    formula, data, n_hidden, lambda_, method, type, control
        As for `bag_rwnn`.
    groups, time, sample_weight, seed, n_jobs, progress
        As for `rwnn`.

    Returns
    -------
    ERWNN

    References
    ----------
    Shi, Katuwal, Suganthan and Tanveer (2021). Random vector functional link neural network based
    ensemble deep learning. Pattern Recognition 117, 107978.

    Examples
    --------
    >>> [member.n_hidden for member in rw.ed_rwnn("y ~ .", rw.example_data, [20, 15, 10], 0.01).models]
    [(20,), (20, 15), (20, 15, 10)]
    """
    settings = Settings.of(n_hidden, lambda_, method, control)
    call = Call("ed_rwnn", formula, data, type, groups, time, sample_weight, seed, n_jobs, progress)
    return as_ensemble(call.fit(settings, methods.ENSEMBLE_DEEP))
