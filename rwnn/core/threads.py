"""Ordered parallel work on shared thread pools, with BLAS held to one thread.

Results come back in order and BLAS never splits a product, so numbers do not depend on `n_jobs`.
"""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import Context, ContextVar, copy_context
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from . import checks
from .progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

# Shorter tasks lose more to hand-overs than a thread gains.
SHORTEST_TASK_SECONDS = 5e-4
# Longer ones would delay Ctrl-C; they run one at a time and thread their own row blocks.
_LONGEST_MEMBER_SECONDS = 0.3


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _thread_count(n_jobs: int | None) -> int:
    cores = _usable_cores()
    if n_jobs is None:
        # joblib and Dask set this variable in their worker processes to each one's share of the cores.
        share = os.environ.get("OMP_NUM_THREADS", "")
        return min(cores, int(share) or cores) if share.isdecimal() else cores
    return cores if n_jobs == -1 else min(n_jobs, cores)


@cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix="rwnn")


class _OneBlasThread:
    """The setting is process-wide, so of overlapping calls the first sets it and the last restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._users = 0
        self._found: list[int] = []

    def __enter__(self) -> None:
        with self.lock:
            if not self._users:
                self._found = [library.get_num_threads() for library in _blas_libraries()]
                for library in _blas_libraries():
                    library.set_num_threads(1)
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self._users -= 1
            if not self._users:
                for library, threads in zip(_blas_libraries(), self._found):
                    library.set_num_threads(threads)


_one_blas_thread = _OneBlasThread()

# glibc hands freed memory back, to be faulted in again, beyond twice the largest block it has seen freed.
# In a new process that doubles the time of small fits. This block is never touched, so it costs nothing.
np.empty(16 * 2**20, np.uint8)


def _forget_parents_threads() -> None:
    _pool.cache_clear()
    _one_blas_thread.lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parents_threads)


class _Call(NamedTuple):
    n_jobs: int | None
    progress: Progress


# Tasks do not inherit this, so work nested inside a task runs in that task's thread.
_call: ContextVar[_Call | None] = ContextVar("call", default=None)


@contextmanager
def working(label: str, n_jobs: int | None = None, progress: bool | None = None) -> Iterator[None]:
    """Set the threads and the progress bar of one public call. The outermost call decides."""
    if n_jobs is not None:
        if not (checks.is_number(n_jobs) and (n_jobs == -1 or (n_jobs >= 1 and n_jobs % 1 == 0))):
            raise checks.refusal("n_jobs", n_jobs, "a whole number of at least 1, or -1 for every core")
        n_jobs = int(n_jobs)
    if progress is not None:
        progress = checks.flag("progress", progress)
    if _call.get() is not None:
        yield
        return
    call = _Call(n_jobs, Progress(label, progress))
    token = _call.set(call)
    finished = False
    try:
        with _one_blas_thread:
            yield
        finished = True
    finally:
        _call.reset(token)
        call.progress.close(finished)


@contextmanager
def in_one_thread() -> Iterator[None]:
    """For a task of someone else's scheduler, which has already shared out the cores."""
    token = _call.set(_Call(1, Progress("", False)))
    try:
        with _one_blas_thread:
            yield
    finally:
        _call.reset(token)


def stage(steps: int) -> AbstractContextManager[Callable[[], None]]:
    """A stage of the current call's progress bar."""
    call = _call.get()
    return call.progress.stage(steps) if call else nullcontext(lambda: None)


def requested_threads() -> int:
    call = _call.get()
    return _thread_count(call.n_jobs) if call else 1


def _task_context() -> Context:
    """The caller's context, with NumPy's error settings, but without the call."""
    context = copy_context()
    context.run(_call.set, None)
    return context


def is_calls_own_work() -> bool:
    """Whether this runs in a call and outside its tasks, which does not depend on the number of threads."""
    return _call.get() is not None


def ordered_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    count: int,
    threaded: bool,
    floats_each: int = 1,
) -> Iterator[Result]:
    """Yield `function` of each of the `count` items, in order. Items are made in the calling thread."""
    threaded = threaded and count > 1
    threads = requested_threads() if threaded else 1
    threads = max(1, min(threads, int(checks.memory_bytes() / (64 * floats_each))))
    pending: deque[Future[Result]] = deque()
    with stage(count) as advance:
        try:
            for item in items:
                if not threaded:
                    yield function(item)
                elif threads == 1:
                    yield _task_context().run(function, item)
                else:
                    pending.append(_pool(threads).submit(_task_context().run, function, item))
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


def threads_suit_members(seconds_each: float, steps: int = 1) -> bool:
    """Whether to give threads whole members of an ensemble, and not each member's row blocks.

    A member's work may be several `steps` with Python between them; each must be worth a hand-over.
    """
    return steps * SHORTEST_TASK_SECONDS < seconds_each < _LONGEST_MEMBER_SECONDS
