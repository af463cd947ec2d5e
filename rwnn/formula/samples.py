"""What a function may learn about an argument from the training rows, and the summaries built on that."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from ..core import Array, checks
from ..core.caching import cached_property
from ..core.quantiles import quantiles
from ..core.rows import add
from ..core.summaries import Moments
from .table import Source, Table
from .values import Level, Value, number, sorted_levels

Sum = TypeVar("Sum")


@dataclass(frozen=True)
class Extent:
    low: float
    high: float
    total: float

    def __add__(self, other: Extent) -> Extent:
        return Extent(min(self.low, other.low), max(self.high, other.high), self.total + other.total)


def _known(value: Value) -> Array:
    data = value.numbers().ravel()
    return data[~np.isnan(data)]


@dataclass(frozen=True, eq=False)
class Sample:
    """An expression over the training rows. `evaluate` takes None for no rows at all."""

    evaluate: Callable[[Table | None], Value]
    source: Source

    @cached_property
    def example(self) -> Value:
        """The value on all rows if they are in memory, and otherwise on none: it shows the kind."""
        return self.evaluate(self.source.whole)

    def total(self, function: Callable[[Value], Sum]) -> Sum:
        if self.source.whole is not None:
            return function(self.example)
        evaluate = self.evaluate
        return self.source.total(lambda table: function(evaluate(table)))

    def in_memory(self) -> Value:
        if self.source.whole is None:
            raise ValueError(
                "it needs all rows at once, which a Dask frame does not give. "
                "Work out the numbers first and write them in the formula, or add the column to the frame"
            )
        return self.example

    def known(self) -> Array:
        """The numbers that are not missing."""
        return _known(self.in_memory())

    def extent(self) -> Extent:
        def of(value: Value) -> Extent:
            known = _known(value)
            return Extent(known.min(initial=np.inf), known.max(initial=-np.inf), known.sum())

        return self.total(of)

    def moments(self) -> Moments:
        return self.total(lambda value: Moments.of(_known(value)[None]))

    def levels(self) -> tuple[Level, ...]:
        """The values present: in a factor's own order, or sorted."""
        present = self.total(lambda value: Counter(value.present()))
        if self.example.is_factor:
            return tuple(level for level in self.example.levels if level in present)
        return sorted_levels(present)


def summary(statistic: Callable[..., Any]) -> Callable[..., Value]:
    """One of R's summary functions. Its result is a constant from then on."""

    def learn(*samples: Sample, na_rm: bool = False, **options: Any) -> Value:
        if not checks.flag("na.rm", na_rm) and any(s.total(lambda v: int(v.missing.sum())) for s in samples):
            raise ValueError("its argument has missing values, which makes it NA. Add na.rm = TRUE")
        return number(statistic(*samples, **options))

    return learn


def extent(*samples: Sample) -> Extent:
    return reduce(add, [sample.extent() for sample in samples])


def mean(x: Sample, trim: float = 0) -> float:
    if checks.number("trim", trim, 0, 0.49):
        ordered = np.sort(x.known())
        cut = int(trim * len(ordered))
        return ordered[cut : len(ordered) - cut].sum() / np.float64(len(ordered) - 2 * cut)
    # The sum over the count is exact where it can be, so that `x > mean(x)` has R's ties.
    count = x.total(lambda value: _known(value).size)
    rough = x.extent().total / np.float64(count)
    return rough + x.total(lambda value: (_known(value) - np.longdouble(rough)).sum()) / count


def variance(x: Sample) -> float:
    x.example.vector()
    moments = x.moments()
    return moments.squares[0] / (moments.weight - 1) if moments.weight > 1 else np.nan


def quantile(x: Sample, probs: Any = (0, 0.25, 0.5, 0.75, 1), names: bool = True) -> Array:
    shares = [checks.number("probs", share, 0, 1) for share in checks.entries(probs)]
    known = x.known()
    return np.array(quantiles(known, shares)) if len(known) else np.full(len(shares), np.nan)
