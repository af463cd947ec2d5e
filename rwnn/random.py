"""R's random number stream: Mersenne Twister with R's seeding, inversion and rejection sampling."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISeedSequence

from ._utils import Array, checks
from ._utils.memory import require_memory

_WORDS = 624
_DISCARDED = 51
_DRAWS_AT_ONCE = 1_000_000
MOST_SKIPPED = 50_000
_UNIT = 2.3283064365386963e-10
_SMALLEST = 1.1641532185403987e-10

# Step k of s -> 69069 s + 1 is 69069^k s + (1 + ... + 69069^(k-1)), all modulo 2^32.
_POWERS = np.cumprod(np.array([1] + [69069] * (_DISCARDED + _WORDS), np.uint32), dtype=np.uint32)
_SHIFTS = np.cumsum(_POWERS[:-1], dtype=np.uint32)


def _state(words: Array, position: int) -> Array:
    state = np.zeros(_WORDS + 2, np.int64)
    state[:_WORDS], state[_WORDS] = words, position
    return state


def seed_state(seed: int) -> Array:
    """The state that R's `set.seed` gives."""
    return _state(_POWERS[1 + _DISCARDED :] * np.uint32(seed % 2**32) + _SHIFTS[_DISCARDED:], _WORDS)


class _Unseeded(ISeedSequence):
    """Spares an engine the slow seeding that its state is about to replace."""

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return [0] * n_words


class Stream:
    """One generator; without a state it starts from system entropy.

    A state is the engine's 624 words, its position, and a number of draws to skip from there.
    """

    def __init__(self, state: Array | None = None) -> None:
        self._engine = np.random.MT19937(None if state is None else _Unseeded())  # type: ignore[arg-type]
        self.lock = threading.RLock()  # Holding it keeps other threads' draws out of a run of one's own.
        self._known, self._since, self.is_seeded = None, 0, state is not None
        if state is not None:
            key = state.tolist()
            skipped, position = key.pop(), key.pop()
            self._engine.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": position}}
            self._known = state
            if skipped:
                self._raw(skipped)

    @property
    def state(self) -> Array:
        # Reading the engine's words takes as long as many thousand draws, so it is done seldom.
        with self.lock:
            if self._known is None or self._since > MOST_SKIPPED:
                engine = self._engine.state["state"]
                self._known, self._since = _state(engine["key"], engine["pos"]), 0
            state = self._known.copy()
            state[-1] = self._since
        return state

    def _raw(self, n: int) -> Array:
        with self.lock:
            self._since += n
            return self._engine.random_raw(n)

    def uniform(self, n: int) -> Array:
        return np.maximum(self._raw(n) * _UNIT, _SMALLEST)

    def normal(self, n: int) -> Array:
        from scipy.special import ndtri

        u = self.uniform(2 * n)
        return ndtri((np.floor(2**27 * u[0::2]) + u[1::2]) / 2**27)

    def _candidates(self, bits: int, count: int) -> Array:
        """Draw `count` numbers of this many bits, 16 bits at a time, as R's rejection sampler does."""
        digits = bits // 16 + 1
        raw = self._raw(count * digits).view(np.int64)
        raw >>= 16
        values = raw[::digits]
        for digit in range(1, digits):
            values = (values << 16) | raw[digit::digits]
        values &= (1 << bits) - 1
        return values

    # The samplers ask for no more candidates than they are sure to use, so the stream stays R's.
    def _until_accepted(self, n: int, size: int) -> Array:
        """Candidates, of which `size` are below `n`."""
        bits = (n - 1).bit_length()
        rounds = [np.empty(0, np.int64)]
        while size:
            rounds.append(self._candidates(bits, size))
            size = int(np.count_nonzero(rounds[-1] >= n))
        return np.concatenate(rounds)

    def with_replacement(self, n: int, size: int) -> Array:
        values = self._until_accepted(n, size)
        return values[values < n]

    def counts_with_replacement(self, n: int) -> Array:
        """How often ``with_replacement(n, n)`` gives each index."""
        counts = np.zeros(n + 1, np.uint8)  # The last counts what is rejected. A byte a row suits large data.
        for start in range(0, n, _DRAWS_AT_ONCE):
            np.add.at(
                counts, self._until_accepted(n, min(_DRAWS_AT_ONCE, n - start)).clip(max=n), np.uint8(1)
            )
        return counts[:n]

    def without_replacement(self, n: int, size: int) -> Array:
        """R's partial shuffle: the last index that is left takes the place of each one that is drawn."""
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


def _after_fork() -> None:
    """Without a seed, each forked worker must draw its own numbers and not repeat its siblings'."""
    global _shared
    _shared.lock = threading.RLock()
    _shared = _shared if _shared.is_seeded else Stream()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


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
    require_memory(f"{name}={count}", 3 * count)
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
