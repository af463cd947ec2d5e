"""A perceptron with three hidden layers (tanh, identity, tanh), trained by plain gradient descent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ._utils import Array, checks
from ._utils.caller import warn
from ._utils.memory import require_memory
from ._utils.parallel import stage, working
from .random import rnorm, seeded

Parts = dict[str, Array]
_LAYERS = (1, 2, 3, 4)


@dataclass(frozen=True, eq=False, repr=False)
class MLPFit:
    """What `mlp_train` returns.

    Attributes
    ----------
    E : ndarray of shape (iters,)
        The mean squared error after each iteration.
    W : ndarray of shape (iters, parameters)
        The parameters after each iteration, flattened as `unlist` does it.

    Examples
    --------
    >>> rw.mlp_train([[0.0], [1.0]], [[0.0], [1.0]], [2, 1, 2], 0.01, 5).W.shape
    (5, 14)
    """

    E: Array
    W: Array

    def plot(self, ax: Any = None) -> Any:
        """Draw the training curve on `ax`, or on a new figure, and return the axes.

        Examples
        --------
        >>> rw.mlp_train([[0.0], [1.0]], [[0.0], [1.0]], [2, 1, 2], 0.01, 5).plot().get_xlabel()
        'Iteration'
        """
        from .plots import plot_training_curve

        return plot_training_curve(self.E, ax)

    def __repr__(self) -> str:
        iterations, parameters = self.W.shape
        return f"<MLPFit: {parameters:,} parameters, {iterations:,} iterations, last error {self.E[-1]:.4g}>"


def mlp_skeleton(p: int, m: Sequence[int], q: int) -> Parts:
    """Zeros in the shape of a perceptron's parameters.

    Parameters
    ----------
    p, q : int
        The numbers of inputs and outputs.
    m : sequence of three int
        The sizes of the hidden layers.

    Returns
    -------
    dict
        Weights ``w1`` to ``w4``, each followed by its biases ``w1_0`` to ``w4_0``.

    Examples
    --------
    >>> rw.mlp_skeleton(3, [4, 2, 4], 3)["w2"].shape
    (4, 2)
    """
    if len(hidden := checks.entries(m)) != 3:
        raise checks.refusal("m", m, "three whole numbers, the sizes of the hidden layers")
    sizes = [checks.whole("p", p), *(checks.whole("m", size) for size in hidden), checks.whole("q", q)]
    require_memory(f"m={hidden}", sum(a * b for a, b in pairwise(sizes)))
    skeleton: Parts = {}
    for k in _LAYERS:
        skeleton[f"w{k}"], skeleton[f"w{k}_0"] = np.zeros((sizes[k - 1], sizes[k])), np.zeros(sizes[k])
    return skeleton


def unlist(x: Mapping[str, Any]) -> Array:
    """Flatten a dict of arrays, each column by column, as R does.

    Parameters
    ----------
    x : dict of arrays

    Returns
    -------
    ndarray

    Examples
    --------
    >>> rw.unlist({"w": [[1, 2], [3, 4]], "b": [5]})
    array([1., 3., 2., 4., 5.])
    """
    if not isinstance(x, Mapping) or not x:
        raise checks.refusal("x", x, "a dict of arrays")
    return np.concatenate([checks.floats(f"x[{key!r}]", part).ravel("F") for key, part in x.items()])


def _views(flat: Array, skeleton: Mapping[str, Any]) -> Parts:
    parts, start = {}, 0
    for name, part in skeleton.items():
        parts[name] = flat[start : start + np.size(part)].reshape(np.shape(part), order="F")
        start += np.size(part)
    return parts


def relist(flesh: Any, skeleton: Mapping[str, Any]) -> Parts:
    """Undo `unlist`.

    Parameters
    ----------
    flesh : array
        The numbers.
    skeleton : dict of arrays
        The names and shapes to give them.

    Returns
    -------
    dict

    Examples
    --------
    >>> rw.relist([1, 3, 2, 4], {"w": np.zeros((2, 2))})["w"]
    array([[1., 2.],
           [3., 4.]])
    """
    flat, size = checks.matrix("flesh", flesh, 1).flatten(), len(unlist(skeleton))
    if len(flat) != size:
        raise ValueError(f"flesh must have the skeleton's {size} numbers; got {len(flat)}.")
    return _views(flat, skeleton)


def _parts(name: str, given: Any, keys: Sequence[str], source: str) -> Parts:
    if not isinstance(given, Mapping) or any(key not in given for key in keys):
        raise checks.refusal(name, given, f"a dict with {', '.join(keys)}, as {source} gives it")
    return {key: checks.floats(f"{name}[{key!r}]", given[key]) for key in keys}


def _parameters(name: str, wl: Any) -> Parts:
    parts = _parts(name, wl, [f"w{k}{suffix}" for k in _LAYERS for suffix in ("", "_0")], "relist")
    sizes = [*parts["w1"].shape[:1], *(parts[f"w{k}_0"].size for k in _LAYERS)]
    for k, shape in zip(_LAYERS, pairwise(sizes)):
        if parts[f"w{k}"].shape != shape or parts[f"w{k}_0"].ndim != 1:
            raise ValueError(f"In {name}, w{k} and w{k}_0 must have the shapes {shape} and {shape[1:]}.")
    return parts


def _per_row(name: str, given: Any, keys: str, source: str, rows: int) -> Parts:
    parts = _parts(name, given, keys.split(), source)
    if any(part.ndim != 2 or len(part) != rows for part in parts.values()):
        raise ValueError(f"{name} must come from {source} on the same {rows} rows.")
    return parts


def _cases(Y: Any, X: Any, wl: Parts | None = None) -> tuple[Array, Array]:
    inputs, outputs = (None, None) if wl is None else (len(wl["w1"]), len(wl["w4_0"]))
    Y, X = checks.finite_matrix("Y", Y, outputs), checks.finite_matrix("X", X, inputs)
    if len(X) != len(Y):
        raise ValueError(f"Y and X must have the same number of rows; got {len(Y)} and {len(X)}.")
    return np.asfortranarray(Y), np.asfortranarray(X)


def _forward(X: Array, wl: Parts) -> Parts:
    """Each layer's sums and outputs, and the perceptron's output, all laid out (rows, units)."""
    # Units by cases in memory: the long axis is then the fast one.
    fw, signal = {}, X.T
    for k in _LAYERS:
        signal = wl[f"w{k}"].T @ signal
        signal += wl[f"w{k}_0"][:, None]
        if k == 4:
            break
        fw[f"s{k}"] = signal.T
        if k != 2:
            signal = signal.copy()
            np.tanh(signal, out=signal)
        fw[f"h{k}"] = signal.T
    return fw | {"o": signal.T}


def _backward(Y: Array, wl: Parts, fw: Parts) -> Parts:
    slope = 2 * (fw["o"] - Y)
    bk = {"dE_do": slope}
    for k in (3, 2, 1):
        bk[f"dE_dh{k}"] = slope = (wl[f"w{k + 1}"] @ slope.T).T
        bk[f"dE_ds{k}"] = slope = slope if k == 2 else (1 - fw[f"h{k}"] ** 2) * slope
    return bk


def _gradient(X: Array, fw: Parts, bk: Parts) -> Parts:
    gradient = {}
    for k, below, slope in zip(_LAYERS, (X, fw["h1"], fw["h2"], fw["h3"]), ("ds1", "ds2", "ds3", "do")):
        gradient[f"w{k}"], gradient[f"w{k}_0"] = below.T @ bk[f"dE_{slope}"], bk[f"dE_{slope}"].sum(axis=0)
    return gradient


def mlp_forward(X: Any, wl: Mapping[str, Any]) -> Parts:
    """Run the perceptron on the rows of `X`.

    Parameters
    ----------
    X : array of shape (rows, p)
    wl : dict
        The parameters, shaped like `mlp_skeleton`.

    Returns
    -------
    dict
        Each hidden layer's input (``s1`` to ``s3``) and value (``h1`` to ``h3``), and the output ``o``.

    Examples
    --------
    >>> rw.mlp_forward([[1.0, 2.0]], rw.mlp_skeleton(2, [3, 1, 3], 1))["o"]
    array([[0.]])
    """
    parameters = _parameters("wl", wl)
    with np.errstate(all="ignore"):
        return _forward(checks.matrix("X", X, len(parameters["w1"])), parameters)


def mlp_backward(Y: Any, X: Any, wl: Mapping[str, Any], fw: Parts) -> Parts:
    """Differentiate each row's squared error by the units' values and inputs.

    Parameters
    ----------
    Y, X : arrays of shape (rows, q) and (rows, p)
    wl : dict
        The parameters.
    fw : dict
        What `mlp_forward` gave for them.

    Returns
    -------
    dict
        ``dE_do``, then ``dE_dh3``, ``dE_ds3`` and so on down to layer 1.

    Examples
    --------
    >>> wl = rw.mlp_skeleton(1, [2, 1, 2], 1)
    >>> rw.mlp_backward([[3.0]], [[1.0]], wl, rw.mlp_forward([[1.0]], wl))["dE_do"]
    array([[-6.]])
    """
    parameters = _parameters("wl", wl)
    Y = _cases(Y, X, parameters)[0]
    return _backward(Y, parameters, _per_row("fw", fw, "h1 h3 o", "mlp_forward", len(Y)))


def mlp_grad(X: Any, skel: Mapping[str, Any], fw: Parts, bk: Parts) -> Parts:
    """The gradient of the total squared error.

    Parameters
    ----------
    X : array of shape (rows, p)
    skel : dict
        The `mlp_skeleton`.
    fw, bk : dict
        What `mlp_forward` and `mlp_backward` gave.

    Returns
    -------
    dict
        Shaped like `skel`.

    Examples
    --------
    >>> wl = rw.mlp_skeleton(1, [2, 1, 2], 1)
    >>> fw = rw.mlp_forward([[1.0]], wl)
    >>> rw.mlp_grad([[1.0]], wl, fw, rw.mlp_backward([[3.0]], [[1.0]], wl, fw))["w4_0"]
    array([-6.])
    """
    X = checks.finite_matrix("X", X, len(_parameters("skel", skel)["w1"]))
    fw = _per_row("fw", fw, "h1 h2 h3", "mlp_forward", len(X))
    return _gradient(X, fw, _per_row("bk", bk, "dE_ds1 dE_ds2 dE_ds3 dE_do", "mlp_backward", len(X)))


def mlp_train(
    Y: Any,
    X: Any,
    m: Sequence[int],
    eta: float,
    iters: int,
    *,
    seed: int | None = None,
    progress: bool | None = None,
) -> MLPFit:
    """Train the perceptron by gradient descent on the total squared error.

    Weights start as normal draws with sd 0.1, and the output biases at the means of `Y`. One learning
    rate serves them all, so standardise `X` and `Y` first.

    Parameters
    ----------
    Y, X : arrays of shape (rows, q) and (rows, p)
        The responses and the inputs; the same array makes an auto-encoder.
    m : sequence of three int
        The sizes of the hidden layers.
    eta : float
        The learning rate. The gradient is a sum over rows, so more rows need a smaller one.
    iters : int
        The number of steps.
    seed, progress
        As for `rwnn`.

    Returns
    -------
    MLPFit

    Examples
    --------
    >>> X = rw.example_data[["X1", "X2"]].head(50)
    >>> fit = rw.mlp_train(X, X, [4, 1, 4], eta=0.001, iters=200, seed=1)
    >>> bool(fit.E[-1] < fit.E[0] / 5)
    True
    """
    Y, X = _cases(Y, X)
    eta, iters = checks.number("eta", eta, 0), checks.whole("iters", iters)
    skeleton = mlp_skeleton(X.shape[1], m, Y.shape[1])
    size = sum(part.size for part in skeleton.values())
    require_memory(f"iters={iters:,}", iters * (size + 1))
    require_memory(f"m={checks.shown(m)}", 5 * len(X) * sum(len(skeleton[f"w{k}_0"]) for k in _LAYERS))
    errors, history = np.empty(iters), np.empty((iters, size))
    with (
        seeded(seed),
        working("mlp_train", None, progress),
        stage(iters) as advance,
        np.errstate(all="ignore"),
    ):
        flat = np.concatenate([rnorm(size - Y.shape[1], 0, 0.1), Y.mean(axis=0)])
        wl = _views(flat, skeleton)
        fw = _forward(X, wl)
        for step in range(iters):
            for name, slope in _gradient(X, fw, _backward(Y, wl, fw)).items():
                wl[name] -= eta * slope
            fw = _forward(X, wl)
            history[step], errors[step] = flat, np.square(fw["o"] - Y).sum() / Y.size
            advance()
    if not errors[-1] <= 10 * errors[0] + 1e-20 or not np.isfinite(errors[-1]):
        warn(f"The error grew to {errors[-1]:.3g}, so eta={eta:g} is too large for these data.")
    return MLPFit(errors, history)


def mlp_check_grad(
    Y: Any, X: Any, skel: Mapping[str, Any], w: Any, epsilon: float = 0.001
) -> tuple[Array, Array, Array]:
    """Compare the gradient with central differences.

    Parameters
    ----------
    Y, X : arrays of shape (rows, q) and (rows, p)
    skel : dict
        The `mlp_skeleton`.
    w : array
        The parameters, flattened.
    epsilon : float
        The step of the differences.

    Returns
    -------
    numeric, analytic, difference : ndarray
        The difference is analytic minus numeric.

    Examples
    --------
    >>> skeleton = rw.mlp_skeleton(1, [2, 1, 2], 1)
    >>> difference = rw.mlp_check_grad([[1.0]], [[2.0]], skeleton, np.linspace(-1, 1, 14))[2]
    >>> bool(abs(difference).max() < 1e-4)
    True
    """
    skeleton, epsilon = _parameters("skel", skel), checks.number("epsilon", epsilon, 0, strict=True)
    Y, X = _cases(Y, X, skeleton)
    flat = unlist(relist(w, skeleton))
    wl = _views(flat, skeleton)

    def error_at(index: int, step: float) -> float:
        original = flat[index]
        flat[index] += step
        error = np.square(Y - _forward(X, wl)["o"]).sum()
        flat[index] = original
        return error

    with np.errstate(over="ignore"):
        numeric = np.array([error_at(k, epsilon) - error_at(k, -epsilon) for k in range(len(flat))]) / (
            2 * epsilon
        )
        fw = _forward(X, wl)
    analytic = unlist(_gradient(X, fw, _backward(Y, wl, fw)))
    return numeric, analytic, analytic - numeric
