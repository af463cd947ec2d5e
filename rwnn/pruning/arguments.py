"""The pruning methods by name, and the checks of their arguments."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from .._utils import checks
from ..solvers.fit import Fit
from . import activity, correlation, magnitude


@dataclass(frozen=True)
class Argument:
    default: Any
    check: Callable[[str, Any], Any]


def _one_of(*options: str, **short: str) -> Argument:
    return Argument(options[0], partial(checks.choice, options=options, short=short))


_SHARE = partial(checks.number, low=0, high=1)
_P = {"p": Argument(0.1, _SHARE)}
_TOLERANCE = {"tolerance": Argument(1e-8, partial(checks.number, low=0))}
_COEFFICIENTS = ("pearson", "spearman", "kendall")  # R takes the start of any of these names.
_CORRELATION = {
    "type": _one_of(
        *_COEFFICIENTS, **{name[:k]: name for name in _COEFFICIENTS for k in range(1, len(name))}
    ),
    "rho": Argument(0.99, _SHARE),
    "absolute": Argument(False, checks.flag),
}


@dataclass(frozen=True)
class Method:
    prune: Callable[..., Fit] | None  # None for "stack", which works on the ensemble
    arguments: dict[str, Argument]
    needs_rows: bool = False


METHODS = {
    "global": Method(magnitude.global_, _P),
    "uniform": Method(magnitude.uniform, _P),
    "lamp": Method(magnitude.lamp, _P),
    "apoz": Method(
        activity.apoz,
        _P | _TOLERANCE | {"type": _one_of("uniform", "global", unif="uniform", glbl="global")},
        True,
    ),
    "correlation": Method(correlation.correlation, _CORRELATION, True),
    "correlationtest": Method(
        correlation.correlation_test,
        _CORRELATION | {"alpha": Argument(0.05, partial(_SHARE, strict=True))},
        True,
    ),
    "relief": Method(
        activity.relief, _P | {"type": _one_of("neuron", "weight", n="neuron", w="weight")}, True
    ),
    "output": Method(magnitude.output, _TOLERANCE),
    "stack": Method(None, _TOLERANCE),
}
_SHORT = {"mag": "global", "magnitude": "global", "glbl": "global", "unif": "uniform", "stacking": "stack"}
_SHORT |= {"cor": "correlation", "ct": "correlationtest", "cortest": "correlationtest"}


def checked(method: Any, given: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The method's full name, and all of its arguments."""
    name = checks.choice("method (unless it is a function)", method, METHODS, _SHORT)
    arguments = METHODS[name].arguments
    for key in given.keys() - arguments.keys():
        raise ValueError(
            f"method={name!r} takes {', '.join(arguments)}; got {key}={checks.shown(given[key])}."
        )
    return name, {
        key: a.default if given.get(key) is None else a.check(key, given[key]) for key, a in arguments.items()
    }
