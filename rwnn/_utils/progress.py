"""One progress bar per call, which appears once the work turns out to be slow."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

PATIENCE_SECONDS = 2.0


def _someone_watches() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Progress:
    """Shows how far the current pass is. Stages nest: the blocks of a member move the members' bar."""

    def __init__(self, label: str, wanted: bool | None) -> None:
        self._label = label
        self._wanted = wanted
        self._started = time.monotonic()
        self._stages: list[list[int]] = []
        self._bar: Any = None
        self._show()

    @contextmanager
    def stage(self, steps: int) -> Iterator[Callable[[], None]]:
        """Yield the function to call after each of the `steps`."""
        stage = [0, steps]

        def advance() -> None:
            stage[0] += 1
            self._show()

        self._stages.append(stage)
        try:
            yield advance
        finally:
            self._stages.pop()

    def _show(self) -> None:
        if self._wanted is None and time.monotonic() - self._started > PATIENCE_SECONDS:
            self._wanted = _someone_watches()
        if not self._wanted:
            return
        if self._bar is None:
            from tqdm import tqdm

            layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
            self._bar = tqdm(desc=self._label, total=1000, bar_format=layout, miniters=0)
        share = 0.0
        for done, steps in reversed(self._stages):
            share = (done + share) / steps
        self._bar.update(int(1000 * min(share, 1)) - self._bar.n)

    def close(self, finished: bool) -> None:
        if self._bar is not None:
            if finished:
                self._bar.n = self._bar.total
            self._bar.close()
