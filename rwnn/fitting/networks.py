"""The fitters of a single network."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._utils import checks
from ..control import Control
from ..model.objects import RWNN, as_network
from . import methods
from .call import Call
from .settings import Settings

Layers = int | Sequence[int] | None
Lambda = float | str | Sequence[float | str] | None
ControlLike = Control | Mapping[str, Any] | None


def rwnn(
    formula: str,
    data: Any = None,
    n_hidden: Layers = None,
    lambda_: Lambda = None,
    type: str | None = None,
    control: ControlLike = None,
    *,
    family: str | None = None,
    groups: Any = None,
    time: str | None = None,
    sample_weight: Any = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> RWNN:
    """Fit a random weight neural network: random hidden layers, and an output layer by least squares.

    Parameters
    ----------
    formula : str
        An R formula, such as ``"y ~ ."``.
    data : frame or dict of columns, optional
        A pandas, polars, Arrow or Dask frame. Names that are not columns come from the caller's scope.
    n_hidden : int or sequence of int
        Neurons per layer. It is required; `auto_rwnn` chooses its own.
    lambda_ : float or "auto", optional
        The penalty on the output weights; 0 is least squares. Left out, it is "auto", which chooses it
        from the rows, or with `r_compat` it is R's 0.
    type : {"regression", "classification"}, optional
        By default a numeric response is a regression, and any other a classification.
    control : dict or Control, optional
        See `control_rwnn`.
    family : {"gaussian", "binomial", "poisson", "gamma"}, optional
        Minimise this family's deviance, as R's ``glm`` does, and allow ``offset()`` in the formula. The
        links are the identity, the logit and, for the last two, the log. Left out, it is least squares.
    groups : str or array, optional
        The rows that belong together, such as those of one subject: a column's name, which ``.`` then
        leaves out, or one label per row. A group is always held out whole.
    time : str, optional
        The name of a column of dates or numbers that orders the rows, and stays an input. Lambda, held-out
        errors and intervals are then those of predicting later rows from earlier ones.
    sample_weight : array or str, optional
        What multiplies each row's loss: one number per row of `data`, or the name of a column,
        which ``.`` then leaves out.
    seed : int, optional
        The same as calling `set_seed` first, but the shared stream is left alone.
    n_jobs : int, optional
        Threads; by default the cores that this process may use. It does not change the result.
    progress : bool, optional
        Force the progress bar on or off. By default it appears after two seconds in a terminal or notebook.

    Returns
    -------
    RWNN

    References
    ----------
    Schmidt, Kraaijveld and Duin (1992). Feedforward neural networks with random weights. 11th IAPR
    International Conference on Pattern Recognition, vol. II, 1-4.

    Pao, Park and Sobajic (1992). Learning and generalization characteristics of random vector
    functional-link net. Neurocomputing 6, 163-180.

    Huang, Zhu and Siew (2006). Extreme learning machine: Theory and applications. Neurocomputing
    70(1), 489-501.

    Henríquez and Ruz (2018). Twitter sentiment classification based on deep random vector functional
    link. International Joint Conference on Neural Networks, 1-6.

    Examples
    --------
    >>> model = rw.rwnn("y ~ .", rw.example_data, n_hidden=500, seed=1)
    >>> bool(model.residuals().std() < 0.1)
    True
    """
    settings = Settings.of(n_hidden, lambda_, None, control, family)
    call = Call("rwnn", formula, data, type, groups, time, sample_weight, seed, n_jobs, progress)
    return as_network(call.fit(settings, methods.SINGLE))


def ae_rwnn(
    formula: str,
    data: Any = None,
    n_hidden: Layers = None,
    lambda_: Lambda = None,
    method: str = "l1",
    type: str | None = None,
    control: ControlLike = None,
    *,
    groups: Any = None,
    time: str | None = None,
    sample_weight: Any = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> RWNN:
    """Fit a network whose hidden layers are each pre-trained as an auto-encoder.

    Parameters
    ----------
    formula, data, n_hidden, type, control, groups, time, sample_weight, seed, n_jobs, progress
        As for `rwnn`.
    lambda_ : float, "auto" or a pair of them
        The penalties of (auto-encoder, output layer). One value v means (1, v). The default is (1, "auto").
    method : {"l1", "l2"}
        The auto-encoder's penalty; "l1" makes the hidden weights sparse.

    Returns
    -------
    RWNN

    References
    ----------
    Zhang, Wu, Cai, Du and Yu (2019). An unsupervised parameter learning model for RVFL neural
    network. Neural Networks 112, 85-97.

    Examples
    --------
    >>> rw.ae_rwnn("y ~ .", rw.example_data, [20, 15], lambda_=[2, 0.01], seed=1).lambda_
    0.01
    """
    settings = Settings.of(n_hidden, lambda_, checks.choice("method", method, ("l1", "l2")), control)
    call = Call("ae_rwnn", formula, data, type, groups, time, sample_weight, seed, n_jobs, progress)
    return as_network(call.fit(settings, methods.SINGLE))
