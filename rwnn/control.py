"""The settings of a network, checked."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from . import random
from ._utils import Array, checks
from .network.activations import ACTIVATIONS
from .network.draws import QUASI_RANDOM, Distribution

_SAMPLERS: dict[str, Callable[..., Array]] = {"runif": random.runif, "rnorm": random.rnorm}
_RNGS = (*_SAMPLERS, "orthogonal", *QUASI_RANDOM)
_SHORT_RNGS = {"o": "orthogonal", "orto": "orthogonal", "h": "halton", "halt": "halton", "tor": "torus"}
_SHORT_RNGS |= {"s": "sobol", "sobo": "sobol"}
_UNIT_INTERVAL = {"min": -1, "max": 1}


@dataclass(frozen=True)
class Control:
    """Checked settings, as `control_rwnn` returns them. Its parameters are the fields.

    Examples
    --------
    >>> rw.control_rwnn(n_hidden=[4, 3], activation="tanh").activation
    ('tanh', 'tanh')
    """

    n_hidden: tuple[int, ...] | None
    n_features: int | None
    lnorm: str
    bias_hidden: tuple[bool, ...]
    bias_output: bool
    activation: tuple[str, ...]
    combine_input: bool | None
    combine_hidden: bool
    include_data: bool
    include_estimate: bool
    rng: Any
    rng_pars: dict[str, Any]
    standardize: bool | None
    dtype: str
    r_compat: bool | None
    feed_input: bool = False
    tuned: bool = False
    # The arguments as the user passed them.
    given: Mapping[str, Any] | None = field(default=None, compare=False, repr=False)


def layer_sizes(n_hidden: Any) -> tuple[int, ...]:
    sizes = [] if n_hidden is None else checks.entries(n_hidden)
    if not sizes:
        raise checks.refusal(
            "n_hidden", n_hidden, "the number of neurons, or a list with one number per layer"
        )
    return tuple(checks.whole("n_hidden", size) for size in sizes)


def _per_layer[Setting](
    name: str, values: Sequence[Setting], sizes: tuple[int, ...] | None
) -> tuple[Setting, ...]:
    depth = len(values) if sizes is None else len(sizes)
    if not values or len(values) not in (1, depth):
        raise checks.refusal(name, values, f"one value, or one for each of the {depth} layers in n_hidden")
    return tuple(values) * (depth // len(values))


def _parameters(function: Callable[..., Any]) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except ValueError:  # Some compiled functions have no signature.
        return None


def _checked_rng(rng: Any, rng_pars: Any) -> tuple[Any, dict[str, Any]]:
    if rng_pars is not None and not isinstance(rng_pars, Mapping):
        raise checks.refusal("rng_pars", rng_pars, "a dict such as {'min': -1, 'max': 1}")
    given = dict(rng_pars or {})
    rng = next((name for name, sampler in _SAMPLERS.items() if rng is sampler), rng)
    if isinstance(rng, str):
        rng = checks.choice("rng", rng, _RNGS, _SHORT_RNGS)
        defaults = {"mean": 0, "sd": 1} if rng == "rnorm" else _UNIT_INTERVAL
        if given.keys() - defaults.keys():
            raise checks.refusal(
                "rng_pars", given, f"a dict of {' and '.join(map(repr, defaults))} for rng={rng!r}"
            )
        pars = {
            name: checks.number(f"rng_pars[{name!r}]", value) for name, value in (defaults | given).items()
        }
        if not (pars["sd"] > 0 if rng == "rnorm" else pars["min"] < pars["max"]):
            raise checks.refusal(
                "rng_pars", pars, "such that " + ("sd > 0" if rng == "rnorm" else "min < max")
            )
        return rng, pars
    if hasattr(rng, "ppf") and hasattr(rng, "dist"):
        if given:
            raise checks.refusal(
                "rng_pars", given, "empty for a frozen distribution, which holds its parameters"
            )
        return rng, given
    if not callable(rng) or hasattr(rng, "ppf"):
        allowed = f"one of {', '.join(map(repr, _RNGS))}, a function of n, or a frozen SciPy distribution"
        raise checks.refusal("rng", rng, allowed)
    if signature := _parameters(rng):
        if _UNIT_INTERVAL.keys() <= signature.parameters.keys():
            given = _UNIT_INTERVAL | given
        try:
            signature.bind(1, **given)
        except TypeError as error:
            raise checks.refusal(
                "rng_pars", given, f"the arguments that rng takes after n ({error})"
            ) from None
    return rng, given


def _remembering_arguments[**Arguments](
    function: Callable[Arguments, Control],
) -> Callable[Arguments, Control]:
    """A fitter has defaults of its own, so it must know which settings the user gave."""
    names = list(inspect.signature(function).parameters)

    @functools.wraps(function)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Control:
        for name in kwargs.keys() - set(names):
            raise ValueError(
                f"control has no setting {name!r}.{checks.nearest(name, names)} It has: {', '.join(names)}."
            )
        return replace(function(*args, **kwargs), given=dict(zip(names, args)) | kwargs)

    return checked


@_remembering_arguments
def control_rwnn(
    n_hidden: int | Sequence[int] | None = None,
    n_features: int | None = None,
    lnorm: str | None = None,
    bias_hidden: bool | Sequence[bool] = True,
    bias_output: bool = True,
    activation: str | Sequence[str] | None = None,
    combine_input: bool | None = None,
    combine_hidden: bool = True,
    include_data: bool = True,
    include_estimate: bool = True,
    rng: Any = "runif",
    rng_pars: Mapping[str, Any] | None = None,
    *,
    standardize: bool | None = None,
    dtype: Any = "float64",
    r_compat: bool | None = None,
    feed_input: bool = False,
    tuned: bool = False,
) -> Control:
    """Check the settings for a fitter's `control`. A dict with the same keys works there too.

    Parameters
    ----------
    n_hidden : int or sequence of int, optional
        Neurons per layer. The fitter's own `n_hidden` takes precedence.
    n_features : int, optional
        How many randomly chosen inputs the first layer sees; all by default.
    lnorm : {"l2", "l1"}, default "l2"
        The output layer's penalty: ridge or lasso.
    bias_hidden : bool or sequence of bool
        Whether the hidden layers have a bias: one value, or one per layer.
    bias_output : bool
        Whether the output layer has a bias.
    activation : str or sequence of str, default "silu"
        One name, or one per layer, of "identity", "bentidentity", "sigmoid", "tanh", "relu", "silu",
        "softplus", "softsign", "sqnl", "gaussian" and "sqrbf".
    combine_input : bool, optional
        Whether the inputs are linked directly to the output layer. Left out, they are linked when lambda is
        chosen for you and `r_compat` is off, and those links are penalised lightly.
    combine_hidden : bool
        Whether the output layer sees every hidden layer, or only the last.
    include_data : bool
        Whether the model keeps its training rows, which pruning, intervals and plots use.
    include_estimate : bool
        False draws the hidden layers and leaves the output layer unfitted.
    rng : str, callable or frozen SciPy distribution
        Where hidden weights come from: "runif", "rnorm", "orthogonal", "halton", "sobol", "torus",
        or a function ``f(n, **rng_pars)``. Quasi-random schemes give every member of an ensemble
        the same weights.
    rng_pars : dict, optional
        ``{"mean": 0, "sd": 1}`` by default for "rnorm", and ``{"min": -1, "max": 1}`` for the other
        names and for a function with those two parameters.
    standardize : bool, optional
        Centre and scale the inputs by their training values, and leave the constant unpenalised. It is
        on unless `r_compat` is.
    dtype : {"float64", "float32"}
        The precision in which a fit walks the rows. The solve and predictions are always float64.
    r_compat : bool, optional
        Compute what R's RWNN 0.4 computes. Left out, it follows `set_options`.
    feed_input : bool
        Whether every hidden layer also sees the inputs, as in the edRVFL paper that `ed_rwnn` cites. R has
        no such setting.
    tuned : bool
        Whether a number in `lambda_` is one that an earlier fit chose. The network is then built as that one
        was, with its direct links and its clipped inputs, so the same seed gives the same fit.

    Returns
    -------
    Control

    References
    ----------
    Wang and Liu (2017). The selection of input weights of extreme learning machine: A sample
    structure preserving point of view. Neurocomputing 261, 28-36.

    Examples
    --------
    >>> control = rw.control_rwnn(activation="tanh", rng="rnorm", rng_pars={"sd": 0.5})
    >>> rw.rwnn("y ~ .", rw.example_data, 20, control=control).activation
    ('tanh',)
    """
    sizes = None if n_hidden is None else layer_sizes(n_hidden)
    biases = [checks.flag("bias_hidden", value) for value in checks.entries(bias_hidden)]
    names = checks.entries("silu" if activation is None else activation)
    activations = [checks.choice("activation", name, ACTIVATIONS) for name in names]
    if isinstance(dtype, np.dtype) or dtype is np.float32 or dtype is np.float64:
        dtype = np.dtype(dtype).name
    return Control(
        sizes,
        None if n_features is None else checks.whole("n_features", n_features),
        checks.choice("lnorm", "l2" if lnorm is None else lnorm, ("l1", "l2")),
        _per_layer("bias_hidden", biases, sizes),
        checks.flag("bias_output", bias_output),
        _per_layer("activation", activations, sizes),
        None if combine_input is None else checks.flag("combine_input", combine_input),
        checks.flag("combine_hidden", combine_hidden),
        checks.flag("include_data", include_data),
        checks.flag("include_estimate", include_estimate),
        *_checked_rng(rng, rng_pars),
        None if standardize is None else checks.flag("standardize", standardize),
        checks.choice("dtype", dtype, ("float64", "float32")),
        None if r_compat is None else checks.flag("r_compat", r_compat),
        checks.flag("feed_input", feed_input),
        checks.flag("tuned", tuned),
    )


def given_settings(control: Any) -> dict[str, Any]:
    """The settings that the user chose, from a dict or a `Control`."""
    if isinstance(control, Control):
        given = dict(control.given or {})
        original = control_rwnn(**given)
        names = (setting.name for setting in fields(Control) if setting.compare)
        # The second part is what `dataclasses.replace` has changed since.
        return given | {
            n: getattr(control, n)
            for n in names
            if not np.array_equal(getattr(control, n), getattr(original, n))
        }
    if control is not None and not isinstance(control, Mapping):
        raise checks.refusal("control", control, "a dict or the result of control_rwnn()")
    return {str(name): value for name, value in (control or {}).items()}


def distribution(control: Control) -> Distribution:
    """Where the hidden weights come from, by the settings `rng` and `rng_pars`."""
    rng, pars = control.rng, control.rng_pars
    if isinstance(rng, str):
        if rng in _SAMPLERS:
            return Distribution(functools.partial(_SAMPLERS[rng], **pars))
        return Distribution(rng, pars["min"], pars["max"])

    def draw(count: int) -> Array:
        drawn = rng.ppf(random.runif(count)) if hasattr(rng, "ppf") else rng(count, **pars)
        weights = checks.finite_matrix("What rng returns", drawn).flatten()
        if len(weights) != count:
            raise ValueError(f"rng must return n numbers; asked for {count}, it gave {len(weights)}.")
        return weights

    return Distribution(draw)
