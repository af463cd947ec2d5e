"""Holds BLAS to one thread while we work, so that our own threads share out the cores.

A product that BLAS does not split also rounds the same way on any number of cores.

Some libraries (OpenBLAS, as NumPy ships it) have one limit for the whole process, and threadpoolctl lets
only the thread that set it lift it. Calls in different threads can end in any order, so a thread of our
own holds that limit from the start of the first call to the end of the last. Other libraries (MKL) have a
limit per thread, so every thread that computes also limits whatever it still finds unlimited.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from queue import SimpleQueue

import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be found.
from threadpoolctl import ThreadpoolController


@cache
def _libraries() -> list[ThreadpoolController]:
    found = ThreadpoolController().select(user_api="blas")
    return [found.select(filepath=library.filepath) for library in found.lib_controllers]


def limited_in_this_thread() -> ExitStack:
    """Limit each library that this thread finds unlimited. Closing the result restores them."""
    limits = ExitStack()
    for library in _libraries():
        threads = library.lib_controllers[0].get_num_threads
        if threads() != 1:
            with ExitStack() as attempt:
                attempt.enter_context(library.limit(limits=1))
                # A limit that the user holds in another thread does not yield, and is not ours to restore.
                if threads() == 1:
                    limits.push(attempt.pop_all())
    return limits


class _ProcessLimit:
    """Counts the calls under way, and has its own thread set the limit for as long as there are any."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._calls: set[object] = set()
        self._requests: SimpleQueue[tuple[bool, threading.Lock]] = SimpleQueue()
        self._thread: threading.Thread | None = None

    def _serve(self) -> None:
        limits = ExitStack()
        while True:
            wanted, done = self._requests.get()
            try:
                limits.close()
                if wanted:
                    limits = limited_in_this_thread()
            finally:
                done.release()

    def _request(self, wanted: bool) -> None:
        if self._thread is None or not self._thread.is_alive():
            self._thread = threading.Thread(target=self._serve, name="rwnn-blas", daemon=True)
            self._thread.start()
        done = threading.Lock()
        done.acquire()
        self._requests.put((wanted, done))
        done.acquire()

    @contextmanager
    def held(self) -> Iterator[None]:
        call = object()
        try:
            with self._lock:
                self._calls.add(call)
                if len(self._calls) == 1:
                    self._request(True)
            yield
        finally:
            with self._lock:
                self._calls.discard(call)
                if not self._calls:
                    self._request(False)


_process_limit = _ProcessLimit()
if hasattr(os, "register_at_fork"):  # A forked child has none of its parent's threads.
    os.register_at_fork(after_in_child=_process_limit.__init__)  # type: ignore[misc]


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Run the body with BLAS on one thread, and leave BLAS as it was found."""
    with _process_limit.held(), limited_in_this_thread():
        yield
