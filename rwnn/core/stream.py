"""R's random number stream: Mersenne Twister with R's seeding, inversion and rejection sampling."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from . import Array, checks

_WORDS = 624
_DISCARDED = 51
_UNIT = 2.3283064365386963e-10
_SMALLEST = 1.1641532185403987e-10

# Step k of s -> 69069 s + 1 is 69069^k s + (1 + ... + 69069^(k-1)), all modulo 2^32.
_POWERS = np.cumprod(np.array([1] + [69069] * (_DISCARDED + _WORDS), np.uint32), dtype=np.uint32)
_SHIFTS = np.cumsum(_POWERS[:-1], dtype=np.uint32)


def seed_state(seed: int) -> Array:
    """The 624 words and the position that R's `set.seed` gives."""
    steps = _POWERS[1:] * np.uint32(seed % 2**32) + _SHIFTS
    return np.append(steps[_DISCARDED:], np.uint32(_WORDS))


class Stream:
    """One generator; without a state it starts from system entropy."""

    def __init__(self, state: Array | None = None) -> None:
        self._engine = np.random.MT19937()
        if state is not None:
            key = np.asarray(state[:_WORDS], np.uint32)
            self._engine.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": int(state[-1])}}

    @property
    def state(self) -> Array:
        state = self._engine.state["state"]
        return np.concatenate([state["key"], [state["pos"]]])

    def uniform(self, n: int) -> Array:
        return np.maximum(self._engine.random_raw(n) * _UNIT, _SMALLEST)

    def normal(self, n: int) -> Array:
        from scipy.special import ndtri

        u = self.uniform(2 * n)
        return ndtri((np.floor(2**27 * u[0::2]) + u[1::2]) / 2**27)

    def _candidates(self, bits: int, count: int) -> Array:
        digits = bits // 16 + 1
        raw = self._engine.random_raw(count * digits)
        raw >>= 16
        values = raw[::digits]
        for digit in range(1, digits):
            values = (values << 16) | raw[digit::digits]
        return (values & ((1 << bits) - 1)).view(np.int64)

    # Both samplers ask for no more candidates than they are sure to use, so the stream stays R's.
    def with_replacement(self, n: int, size: int) -> Array:
        bits = (n - 1).bit_length()
        accepted = [np.empty(0, np.int64)]
        while size:
            values = self._candidates(bits, size)
            accepted.append(values[values < n])
            size -= len(accepted[-1])
        return np.concatenate(accepted)

    def without_replacement(self, n: int, size: int) -> Array:
        moved: dict[int, int] = {}
        drawn: list[int] = []
        while len(drawn) < size:
            bits = (n - 1).bit_length()
            draws_at_these_bits = n - (1 << bits) // 2
            for index in self._candidates(bits, min(size - len(drawn), draws_at_these_bits)).tolist():
                if index < n:
                    n -= 1
                    drawn.append(moved.get(index, index))
                    moved[index] = moved.pop(n, n)
        return np.array(drawn, np.int64)


_shared = Stream()
_private: ContextVar[Stream | None] = ContextVar("stream", default=None)


def current() -> Stream:
    return _private.get() or _shared


def _seeded_stream(seed: int) -> Stream:
    return Stream(seed_state(checks.whole("seed", seed, -(2**31), 2**32 - 1)))


@contextmanager
def seeded(seed: int | None) -> Iterator[None]:
    """Draw from a private stream, also inside a user's `rng` that calls `runif`."""
    token = _private.set(_private.get() if seed is None else _seeded_stream(seed))
    try:
        yield
    finally:
        _private.reset(token)


def set_seed(seed: int) -> None:
    """Seed the shared random stream, as R's ``set.seed`` does.

    Parameters
    ----------
    seed : int
        A whole number that fits in 32 bits.

    Examples
    --------
    >>> rw.set_seed(1)
    >>> rw.runif(2).round(4)
    array([0.2655, 0.3721])
    """
    global _shared
    _shared = _seeded_stream(seed)


def _count(name: str, value: int) -> int:
    count = checks.whole(name, value, 0)
    checks.require_memory(f"{name}={count}", 3 * count)
    return count


def runif(n: int, min: float = 0.0, max: float = 1.0) -> Array:
    """Draw uniform numbers from R's stream.

    Parameters
    ----------
    n : int
        How many.
    min, max : float
        The ends of the interval.

    Returns
    -------
    ndarray of shape (n,)

    Examples
    --------
    >>> rw.set_seed(1)
    >>> rw.runif(2, -1, 1).round(4)
    array([-0.469 , -0.2558])
    """
    n, low = _count("n", n), checks.number("min", min)
    width = checks.number("max", max, low) - low
    return low + width * current().uniform(n) if width else np.full(n, low)  # R draws nothing for a point


def rnorm(n: int, mean: float = 0.0, sd: float = 1.0) -> Array:
    """Draw normal numbers from R's stream.

    Parameters
    ----------
    n : int
        How many.
    mean, sd : float
        The mean and the standard deviation.

    Returns
    -------
    ndarray of shape (n,)

    Examples
    --------
    >>> rw.set_seed(1)
    >>> rw.rnorm(2).round(4)
    array([-0.6265,  0.1836])
    """
    n, mean, sd = _count("n", n), checks.number("mean", mean), checks.number("sd", sd, 0)
    return mean + sd * current().normal(n) if sd else np.full(n, mean)


def sample(n: int, size: int | None = None, replace: bool = False) -> Array:
    """Draw indices below `n`: R's ``sample(n, size, replace) - 1``.

    Parameters
    ----------
    n : int
        How many there are to choose from.
    size : int, optional
        How many to draw; `n` if left out.
    replace : bool
        Whether an index can be drawn again.

    Returns
    -------
    ndarray of shape (size,)

    Examples
    --------
    >>> rw.set_seed(1)
    >>> rw.sample(10, 3)
    array([8, 3, 6])
    """
    n = checks.whole("n", n, 1, 2**52)
    size = _count("size", n if size is None else size)
    if checks.flag("replace", replace):
        return current().with_replacement(n, size)
    if size > n:
        raise checks.refusal("size", size, f"at most n, {n}, unless replace=True")
    if n > 1e7 and size <= n / 2:  # R switches to drawing again on a repeat
        distinct: dict[int, None] = {}
        while len(distinct) < size:
            distinct.update(dict.fromkeys(current().with_replacement(n, size - len(distinct)).tolist()))
        return np.array(list(distinct), np.int64)
    return current().without_replacement(n, size)
