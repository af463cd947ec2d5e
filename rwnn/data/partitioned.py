"""Dask frames as training rows and as new data. Partitions run the same code as rows in memory."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import accumulate
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.callbacks import Callback

from .._utils import Array, checks
from .._utils.blocks import add
from .._utils.caller import warn
from .._utils.parallel import in_one_thread, requested_threads, stage
from ..data.rows import Rows, random_folds
from ..formula.newdata import design_and_offset
from ..formula.spec import Spec
from ..formula.syntax import locating, names_in, parse
from ..formula.table import Table
from ..formula.training import Training
from ..formula.values import Level, Value
from ..random import Stream

# From a table, its weights and its groups: the rows, which rows they are, and any warnings.
Coder = Callable[[Training, Table, object, object], tuple[Rows, Array | slice, list[str]]]
Stored = tuple[int, Array, Array | None]  # A checksum of a partition's order, its y and its scores.

_BRANCHES = 4
_CACHED_BYTES = 256e6  # A design this small stays on the workers between passes.


def _run(function: Callable[[Any], Any], part: Any) -> Any:
    """A part without rows is None, and so is all that comes of it."""
    if part is None or (isinstance(part, pd.DataFrame) and not len(part)):
        return None
    with in_one_thread():
        return function(part)


def _task(function: Callable[[Any], Any], part: Any) -> Any:
    return dask.delayed(partial(_run, function), pure=False)(part)


def _merge(*summaries: Any) -> Any:
    present = [summary for summary in summaries if summary is not None]
    with in_one_thread():
        return reduce(add, present) if present else None


def _threads(**more: Any) -> dict[str, Any]:
    """The options that hold Dask's local threads to `n_jobs`. A scheduler that the user set takes none."""
    return {} if dask.base.get_scheduler() else {"num_workers": requested_threads(), **more}


def _total[Sum](function: Callable[[Any], Sum], parts: Sequence[Any]) -> Sum:
    return _merged([_task(function, part) for part in parts])


def _merged(level: list[Any]) -> Any:
    """Compute each part's summary where it is, and merge in a tree whose shape does not depend on timing."""
    leaves = {task.key for task in level}
    while len(level) > 1:
        level = [
            dask.delayed(_merge, pure=False)(*level[k : k + _BRANCHES])
            for k in range(0, len(level), _BRANCHES)
        ]
    with stage(len(leaves)) as advance:
        progress = Callback(posttask=lambda key, *_: advance() if key in leaves else None)
        total = level[0].compute(optimize_graph=False, **_threads(callbacks=[progress._callback]))
    if total is None:
        raise ValueError("The data have no rows that can be used.")
    return total


def _projected(frame: Any, wanted: set[str] | None) -> Any:
    """Without the columns that nothing reads, which then stay on disk."""
    if not isinstance(frame, dd.DataFrame):
        raise checks.refusal("A lazy data set", frame, "a Dask DataFrame")
    columns = [column for column in frame.columns if wanted is None or str(column) in wanted]
    return frame[columns] if 0 < len(columns) < len(frame.columns) else frame


def _kind_and_levels(
    name: str, table: Table
) -> Counter[tuple[str, tuple[Level, ...], str | None, str | None]]:
    value = table.column(name)
    if value.is_factor:
        return Counter([(value.kind, value.levels, None, None)])
    return Counter([] if value.missing.all() else [(value.kind, (), value.unit, value.zone)])


def _order(part: pd.DataFrame) -> int:
    some = part.iloc[:: 1 + len(part) // 20].astype(str)
    return zlib.crc32(pd.util.hash_pandas_object(some, index=False).to_numpy().tobytes())


class PartitionedTable:
    """The `Source` that a formula learns from."""

    whole, order = None, 0  # `order` is a checksum of the rows' order in the latest pass.

    def __init__(self, frame: Any, wanted: set[str] | None) -> None:
        self.parts = list(_projected(frame, wanted).to_delayed())
        self._empty = Table(frame._meta)
        self._dtypes = frame.dtypes.tolist()
        self.position = self._empty.position

    def total[Sum](self, function: Callable[[Table], Sum]) -> Sum:
        result, self.order = _total(lambda part: (function(Table(part)), _order(part)), self.parts)
        return result

    def column_levels(self, name: str) -> Value:
        value, dtype = self._empty.column(name), self._dtypes[self.position[name]]
        if dtype.kind in "fiubmM":
            return value
        if isinstance(dtype, pd.StringDtype):
            return Value("text", np.empty(0, np.intp))
        found = list(self.total(partial(_kind_and_levels, name))) or [("logical", (), None, None)]
        kind, longest, unit, zone = max(found, key=lambda entry: len(entry[1]))
        if len({kind for kind, *_ in found}) > 1:
            raise ValueError(
                f"Column {name!r} holds different kinds of value in different partitions. Give it one dtype."
            )
        levels = tuple(dict.fromkeys(level for _, own, *_ in found for level in own))
        if len(found) > 1:  # Each partition found its own categories, which pandas would have sorted.
            levels = tuple(sorted(levels, key=lambda level: (isinstance(level, str), level)))
        if kind == "ordered" and len(levels) > len(longest):
            raise ValueError(f"The ordered column {name!r} has different levels in different partitions.")
        return Value(
            kind, np.empty(0, np.intp), longest if kind == "ordered" else levels, unit=unit, zone=zone
        )


def _fingerprint(rows: Rows) -> int:
    return zlib.crc32(np.column_stack([rows.y, rows.X[:, 0]]).tobytes())


def _new_y(function: Callable[[Rows], Rows], source: Rows | None, stored: Stored | None) -> Stored | None:
    rows = _run(function, _with_y(source, stored))
    return None if source is None else (_fingerprint(source), rows.y, rows.scores)


def _with_y(source: Rows | None, stored: Stored | None) -> Rows | None:
    """A partition's rows with the stored response, which must belong to the same order of rows."""
    if source is None or stored is None:
        return source
    if stored[0] != _fingerprint(source):
        raise ValueError(
            "This fit needs each partition's rows in the same order on every pass, and after a shuffle or "
            "a merge they are not. Call persist() on the frame, or write it to Parquet first."
        )
    return replace(source, y=stored[1], scores=stored[2])


def _resampled(counts: Array, rows: Rows) -> Rows | None:
    return rows.resampled(counts) if counts.any() else None


@dataclass(frozen=True, eq=False)
class PartitionedRows:
    """The `RowSet` of a Dask frame: one lazy `Rows` per partition."""

    parts: list[Any]
    sizes: list[int]  # The rows in each part.
    inputs: int
    targets: int
    # It has the original parts, and a new y for each.
    stored: tuple[Sequence[Any], Sequence[Any]] | None = None
    parent: PartitionedRows | None = None  # Its mean serves these rows too.

    @property
    def count(self) -> int:
        return sum(self.sizes)

    @cached_property
    def y_mean(self) -> Array:
        if self.stored is not None:  # The response is a residual.
            return np.zeros(self.targets)
        if self.parent is not None:
            return self.parent.y_mean
        return self.total(lambda block: block.y.sum(axis=0), self.targets) / self.count

    def total[Sum](self, function: Callable[[Rows], Sum], width: int) -> Sum:
        return _total(lambda rows: rows.total(function, width), self.parts)

    def total_of_parts[Sum](self, function: Callable[[Rows, int], Sum]) -> Sum:
        def at(first: int) -> Callable[[Rows], Sum]:
            return lambda rows: function(rows, first)

        return _merged(list(map(_task, map(at, accumulate(self.sizes, initial=0)), self.parts)))

    def transform(self, function: Callable[[Rows], Rows], *, keep: bool = False) -> PartitionedRows:
        if not keep:
            return self._derived([_task(function, part) for part in self.parts])
        sources, old = self.stored or (self.parts, [None] * len(self.parts))
        update = dask.delayed(partial(_new_y, function), pure=False)
        new = dask.persist(*map(update, sources, old), optimize_graph=False, **_threads())
        parts = list(map(dask.delayed(_with_y, pure=False), sources, new))
        return replace(self, parts=parts, stored=(sources, new), parent=None)

    def _derived(self, parts: list[Any]) -> PartitionedRows:
        return replace(self, parts=parts, stored=None, parent=self)

    def _split(self, values: Array) -> list[Array]:
        return np.split(values, np.cumsum(self.sizes)[:-1])

    def bootstrap(self, stream: Stream) -> Array:
        return stream.counts_with_replacement(self.count)

    def resampled(self, bootstrap: Array | None) -> PartitionedRows:
        if bootstrap is None:
            return self
        counts = self._split(bootstrap)
        drawn = self._derived(
            [_task(partial(_resampled, own), part) for own, part in zip(counts, self.parts)]
        )
        return replace(drawn, sizes=[int(np.count_nonzero(own)) for own in counts])

    def with_folds(self, fold_of: Callable[[Rows, int], Array]) -> PartitionedRows:
        each = (
            partial(Rows.with_folds, fold_of=fold_of, first=first)
            for first in accumulate(self.sizes, initial=0)
        )
        return self._derived(list(map(_task, each, self.parts)))

    def folded(self, stream: Stream, folds: int) -> PartitionedRows:
        each = self._split(random_folds(stream, self.count, folds))
        return self._derived(
            [_task(partial(Rows.in_folds, fold=own), part) for own, part in zip(each, self.parts)]
        )


def _as_column(frame: Any, name: str, given: Any) -> tuple[Any, str | None]:
    """The frame with a column for the argument `name`, and that column's name."""
    if isinstance(given, dd.Series):
        return frame.assign(**{f"({name})": given}), f"({name})"
    if not isinstance(given, str | None):
        raise checks.refusal(name, given, "a column's name or a Dask Series, with a Dask frame")
    return frame, given


def training_rows(
    learn: partial[Training], code: Coder, frame: Any, sample_weight: object, groups: object, time: str | None
) -> tuple[Training, PartitionedRows]:
    """Have a formula `learn` from a Dask frame, and `code` the frame's partitions lazily.

    Samples and resamples go by a row's position in the whole frame, so they are those of a fit in memory.
    """
    frame, sample_weight = _as_column(frame, "sample_weight", sample_weight)
    frame, groups = _as_column(frame, "groups", groups)
    named, formula = tuple(column for column in (sample_weight, groups) if column is not None), learn.args[0]
    with locating(formula):
        names = {node.name for side in parse(formula) for node in names_in(side)}
    table = PartitionedTable(frame, None if "." in names else names | {*named, time or ""})
    training = learn(source=table, has_data=True, excluded=named)

    def described(index: int, part: pd.DataFrame) -> tuple[Counter[int], Counter[int], Counter[str], int]:
        rows, _, findings = code(training, Table(part), sample_weight, groups)
        return (
            Counter({index: rows.without_weightless().count}),
            Counter([rows.targets]),
            Counter(findings),
            _order(part),
        )

    sizes, (targets,), findings, order = _merged(
        [_task(partial(described, k), part) for k, part in enumerate(table.parts)]
    )
    for finding in list(findings)[:3]:
        warn(finding)
    is_shuffled = order != table.order

    def coded(part: pd.DataFrame) -> Rows | None:
        rows = code(training, Table(part), sample_weight, groups)[0].without_weightless()
        # After a shuffle, Dask's order changes on every pass, so there the rows' values decide it.
        rows = rows[np.argsort(rows.row_hashes, kind="stable")] if is_shuffled else rows
        return rows if rows.count else None

    parts, width = [_task(coded, part) for part in table.parts], training.spec.width
    if 8 * sizes.total() * (width + targets) < _CACHED_BYTES:
        parts = list(dask.persist(*parts, optimize_graph=False, **_threads()))
    return training, PartitionedRows(parts, [sizes[k] for k in range(len(parts))], width, targets)


def _predict_part(spec: Spec, function: Callable[..., Any], dtype: Any, part: pd.DataFrame) -> Any:
    with in_one_thread():
        result = function(*design_and_offset(spec, part), part)
    return result if dtype is None else result.astype(dtype, copy=False)


def lazy_prediction(
    spec: Spec, frame: Any, function: Callable[..., Any], row_axis: int, more: Iterable[str]
) -> Any:
    """`function` of each partition's design, as a Dask frame or as an array with rows on `row_axis`.

    `more` names any columns that the function reads besides the design's.
    """
    frame = _projected(frame, {*spec.inputs, *more})
    design_and_offset(spec, frame._meta)  # A missing column is an error now, and not when computing.
    # A missing row shows the result's shape, and a dtype that every partition can have.
    probe = function(np.full((1, spec.width), np.nan), None, None)
    if isinstance(probe, pd.DataFrame):
        meta = probe.iloc[:0].set_axis(frame._meta.index)
        return frame.map_partitions(partial(_predict_part, spec, function, None), meta=meta)
    dtype = probe.dtype
    results = map(dask.delayed(partial(_predict_part, spec, function, dtype), pure=False), frame.to_delayed())
    shape = tuple(np.nan if axis == row_axis else size for axis, size in enumerate(probe.shape))
    arrays = [da.from_delayed(result, shape, dtype, meta=probe) for result in results]
    return da.concatenate(arrays, axis=row_axis, allow_unknown_chunksizes=True)
