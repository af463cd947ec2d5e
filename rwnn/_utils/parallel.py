"""Runs work on threads. Results come back in order, so no number depends on `n_jobs`."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cache

import numpy as np

from . import checks
from .blas import limited_in_this_thread, one_blas_thread
from .memory import memory_bytes
from .progress import Progress

# A task with fewer values than this loses more in handing over than a second thread gains.
FEWEST_VALUES_PER_TASK = 100_000
# A larger member would delay Ctrl-C, so it runs alone and gives its row blocks to the threads.
_MOST_VALUES_PER_MEMBER = 25_000_000
# NumPy copies arrays through its buffer if that holds several of their rows, which makes the scaling of a
# block up to three times as slow. Its usual buffer is longer than most blocks.
_BUFFER_VALUES = 1024


@cache
def _cores() -> int:
    """The cores that this process may use. Counting them reads several files, so it is done once."""
    from joblib import cpu_count

    return cpu_count()


@dataclass
class _Call:
    n_jobs: int | None
    progress: Progress

    @property
    def threads(self) -> int:
        if self.n_jobs == 1:
            return 1
        cores = _cores()
        if self.n_jobs is None:
            # joblib and Dask set this variable in their worker processes to each one's share of the cores.
            share = os.environ.get("OMP_NUM_THREADS", "")
            return min(cores, int(share) or cores) if share.isdecimal() else cores
        return min(self.n_jobs, cores) if self.n_jobs > 0 else max(cores + 1 + self.n_jobs, 1)


_call: ContextVar[_Call | None] = ContextVar("call", default=None)


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix="rwnn")


if hasattr(os, "register_at_fork"):  # A forked child has none of its parent's threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=_cores.cache_clear)


@contextmanager
def _calling(call: _Call) -> Iterator[None]:
    token = _call.set(call)
    try:
        with one_blas_thread(), np.errstate():  # Leaving `errstate` restores the buffer size.
            np.setbufsize(_BUFFER_VALUES)
            yield
    finally:
        _call.reset(token)


@contextmanager
def working(label: str, n_jobs: int | None = None, progress: bool | None = None) -> Iterator[None]:
    """Set the threads and the progress bar of one public call. If calls nest, the outermost decides."""
    if n_jobs is not None:
        if not (checks.is_number(n_jobs) and n_jobs != 0 and n_jobs % 1 == 0):
            allowed = "a number of threads, or -1 for every core, -2 for all but one, and so on"
            raise checks.refusal("n_jobs", n_jobs, allowed)
        n_jobs = int(n_jobs)
    if progress is not None:
        progress = checks.flag("progress", progress)
    if _call.get() is not None:
        yield
        return
    bar, finished = Progress(label, progress), False
    try:
        with _calling(_Call(n_jobs, bar)):
            yield
        finished = True
    finally:
        bar.close(finished)


def in_one_thread() -> AbstractContextManager[None]:
    """The setting for a task of someone else's scheduler, which has already shared out the cores."""
    return _calling(_Call(1, Progress("", False)))


def stage(steps: int) -> AbstractContextManager[Callable[[], None]]:
    """A stage of the current call's progress bar. It yields the function to call after each step."""
    call = _call.get()
    return call.progress.stage(steps) if call else nullcontext(lambda: None)


def requested_threads() -> int:
    """How many threads the current call may use."""
    call = _call.get()
    return call.threads if call else 1


def _as_task[Item, Result](function: Callable[[Item], Result], item: Item) -> Result:
    # Work that is nested inside a task stays in that task's thread.
    _call.set(_Call(1, Progress("", False)))
    with limited_in_this_thread():
        return function(item)


def ordered_map[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    count: int,
    threaded: bool = True,
    values_each: int = 1,
) -> Iterator[Result]:
    """Yield `function` of each of the `count` items, in order.

    The items are made in the calling thread, so they may draw random numbers. `values_each` is the size
    of a task's arrays, which limits how many tasks run at once.
    """
    threads = requested_threads() if threaded and count > 1 else 1
    threads = min(threads, memory_bytes() // (64 * values_each))
    pending: deque[Future[Result]] = deque()
    with stage(count) as advance:
        try:
            for item in items:
                if threads <= 1:
                    yield function(item)
                else:
                    # The copied context carries NumPy's error settings to the thread.
                    pending.append(_pool(threads).submit(copy_context().run, _as_task, function, item))
                    if len(pending) < 2 * threads:
                        continue
                    yield pending.popleft().result()
                advance()
            while pending:
                yield pending.popleft().result()
                advance()
        finally:
            for future in pending:
                future.cancel()


def threads_suit_members(values_each: int) -> bool:
    """Whether threads should take whole members of this many rows x features, and not their row blocks."""
    return FEWEST_VALUES_PER_TASK <= values_each < _MOST_VALUES_PER_MEMBER
