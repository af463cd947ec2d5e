"""Draws an ensemble's members in batches, and shares those among threads.

The calling thread draws in R's order; other threads only compute.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from typing import NamedTuple, TypeVar

from ..core import Array
from ..core.bundles import bundle_size
from ..core.draws import Draw
from ..core.prepared import MOST_VALUES, Task, values_per_row
from ..core.rows import Rows, RowSet
from ..core.stream import current
from ..core.threads import ordered_map, threads_suit_members
from .recipe import Recipe

Result = TypeVar("Result")

_FEWEST_BATCHES = 4  # so that threads have something to share


class _Drawn(NamedTuple):
    state: Array | None  # of the stream, to replay the bootstrap
    bootstrap: Array | None
    weights: Draw


def _draw(recipe: Recipe, rows: RowSet, method: str) -> _Drawn:
    state = bootstrap = None
    if method != "stacking":
        stream = current()
        with stream.lock:
            state, bootstrap = stream.state, rows.bootstrap(stream)
    return _Drawn(state, bootstrap, recipe.draw(rows.inputs, r_takes_a_third=method != "boosting"))


def _batch_size(recipe: Recipe, rows: RowSet, B: int) -> int:
    if recipe.pretraining:  # which is slow enough alone
        return 1
    values = 1 + rows.inputs + sum(recipe.n_hidden) + rows.targets
    size = bundle_size(values, recipe.hidden_weights(rows.inputs), values_per_row(rows, recipe.objective))
    return min(size, -(-B // _FEWEST_BATCHES))


def each_member(
    recipe: Recipe, rows: RowSet, B: int, method: str, work: Callable[[list[Task]], Iterable[Result]]
) -> Generator[tuple[Result, Array | None]]:
    """For each member in order, what `work` on its batch gives, and the state that replays its bootstrap."""
    size = _batch_size(recipe, rows, B)

    def task(drawn: _Drawn) -> Task:
        seen = rows.resampled(drawn.bootstrap) if recipe.shapes_layers_by_rows else rows
        return Task(recipe.network(drawn.weights, seen), recipe.objective, drawn.bootstrap)

    def finished(batch: list[_Drawn]) -> list[tuple[Result, Array | None]]:
        return list(zip(work(list(map(task, batch))), (drawn.state for drawn in batch)))

    starts = range(0, B, size)
    batches = ([_draw(recipe, rows, method) for _ in range(min(size, B - start))] for start in starts)
    threaded = isinstance(rows, Rows) and threads_suit_members(size * recipe.seconds_per_row * rows.count)
    for results in ordered_map(finished, batches, len(starts), threaded, 4 * MOST_VALUES):
        yield from results
