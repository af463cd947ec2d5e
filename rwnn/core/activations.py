"""The activation functions. Each overwrites its input, and may use `spare`, an array of the same size."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from . import Array
from .exponential import NUMPY_IS_SLOW, exp

# A strip stays in the cache through the several passes of one activation.
_STRIP_BYTES = 1024 * 1024


def _identity(x: Array, spare: Array) -> None:
    pass


def _bentidentity(x: Array, spare: Array) -> None:
    np.multiply(x, x, out=spare)
    spare += 1
    np.sqrt(spare, out=spare)
    spare -= 1
    spare *= 0.5
    x += spare


def _sigmoid(minus_x: Array, spare: Array) -> None:
    exp(minus_x, minus_x)
    minus_x += 1
    np.divide(1, minus_x, out=minus_x)


def _silu(minus_x: Array, spare: Array) -> None:
    exp(minus_x, spare)
    minus_x /= np.subtract(-1, spare, out=spare)


def _tanh(x: Array, spare: Array) -> None:
    if not NUMPY_IS_SLOW or x.size < 2000 or x.itemsize < 8:
        np.tanh(x, out=x)
        return
    near_zero = np.flatnonzero(np.abs(x, out=spare) < 0.002)  # where the subtraction below cancels
    exact = np.tanh(x[near_zero])
    x *= 2
    exp(x, x)
    x += 1
    np.divide(2, x, out=x)
    np.subtract(1, x, out=x)
    x[near_zero] = exact


def _relu(x: Array, spare: Array) -> None:
    np.maximum(x, 0, out=x)


def _softplus(x: Array, spare: Array) -> None:
    np.abs(x, out=spare)
    np.negative(spare, out=spare)
    exp(spare, spare)
    np.maximum(x, 0, out=x)
    x += np.log1p(spare, out=spare)


def _softsign(x: Array, spare: Array) -> None:
    np.abs(x, out=spare)
    spare += 1
    x /= spare


def _sqnl(x: Array, spare: Array) -> None:
    x.clip(-2, 2, out=x)
    np.abs(x, out=spare)
    spare *= -0.25
    spare += 1
    x *= spare


def _gaussian(x: Array, spare: Array) -> None:
    x *= x
    np.negative(x, out=x)
    exp(x, x)


def _sqrbf(x: Array, spare: Array) -> None:
    # With a = min(|x|, 2), all three pieces are (2 - a)^2 / 2 - max(1 - a, 0)^2.
    np.abs(x, out=x)
    np.minimum(x, 2, out=x)
    np.subtract(1, x, out=spare)
    np.maximum(spare, 0, out=spare)
    spare *= spare
    x -= 2
    x *= x
    x *= 0.5
    x -= spare


ACTIVATIONS: dict[str, Callable[[Array, Array], None]] = {
    "identity": _identity,
    "bentidentity": _bentidentity,
    "sigmoid": _sigmoid,
    "tanh": _tanh,
    "relu": _relu,
    "silu": _silu,
    "softplus": _softplus,
    "softsign": _softsign,
    "sqnl": _sqnl,
    "gaussian": _gaussian,
    "sqrbf": _sqrbf,
}
# These begin with exp(-x), so a caller that can make -x as cheaply as x saves them a pass.
TAKE_NEGATIVES = ("sigmoid", "silu")


def activate(name: str, values: Array, negated: bool = False) -> None:
    """Activate a C-contiguous array in place. The caller silences overflow, which is harmless here.

    For those that `TAKE_NEGATIVES`, the values may come `negated`.
    """
    function = ACTIVATIONS[name]
    if function is _identity:
        return
    flat = values.reshape(-1)
    strips = max(round(flat.nbytes / _STRIP_BYTES), 1)  # equal ones, so that the last is not a scrap
    strip = flat.size // strips + 1
    spare = np.empty(min(flat.size, strip), flat.dtype)
    for start in range(0, flat.size, strip):
        part = flat[start : start + strip]
        if name in TAKE_NEGATIVES and not negated:
            np.negative(part, out=part)
        function(part, spare[: part.size])
