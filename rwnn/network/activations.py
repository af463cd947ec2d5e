"""The activation functions. Each overwrites its input, and may use `spare`, an array of the same size."""

from collections.abc import Callable

import numpy as np

from .._utils import Array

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
    np.exp(minus_x, out=minus_x)
    minus_x += 1
    np.divide(1, minus_x, out=minus_x)


def _silu(minus_x: Array, spare: Array) -> None:
    np.exp(minus_x, out=spare)
    minus_x /= np.subtract(-1, spare, out=spare)


def _tanh(x: Array, spare: Array) -> None:
    np.tanh(x, out=x)


def _relu(x: Array, spare: Array) -> None:
    np.maximum(x, 0, out=x)


def _softplus(x: Array, spare: Array) -> None:
    np.abs(x, out=spare)
    np.negative(spare, out=spare)
    np.exp(spare, out=spare)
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
    if x.dtype == np.float32:  # The far tail would be subnormal numbers, which are very slow.
        np.minimum(x, 30, out=x)
    np.negative(x, out=x)
    np.exp(x, out=x)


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
# These are functions of -x, which a product gives at no cost. Negating x would add an eighth to a prediction.
_OF_MINUS_X = ("sigmoid", "silu")


def activated_product(name: str, weights: Array, signal: Array, out: Array) -> None:
    """Write ``activation(weights @ signal)`` into `out`, which is C-contiguous.

    The caller silences overflow, which is harmless here.
    """
    if name in _OF_MINUS_X:
        weights, signal = (-weights, signal) if weights.size < signal.size else (weights, -signal)
    flat = np.matmul(weights, signal, out=out).reshape(-1)
    strip = _STRIP_BYTES // flat.itemsize
    spare = np.empty(min(flat.size, strip), flat.dtype)
    for start in range(0, flat.size, strip):
        part = flat[start : start + strip]
        ACTIVATIONS[name](part, spare[: part.size])
