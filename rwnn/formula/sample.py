"""Gives a function the statistics of its argument over the training rows, in memory or part by part."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._utils import Array
from .._utils.moments import Moments
from .table import Source, Table
from .values import Level, Value, sorted_levels


@dataclass(frozen=True)
class Extent:
    """The minimum, the maximum and the sum of some numbers. Extents merge with `+`."""

    low: float
    high: float
    total: float

    def __add__(self, other: Extent) -> Extent:
        return Extent(min(self.low, other.low), max(self.high, other.high), self.total + other.total)


def known_numbers(value: Value) -> Array:
    """Return the entries that are not missing, as a vector."""
    data = value.numbers().ravel()
    return data[~np.isnan(data)]


@dataclass(frozen=True, eq=False)
class Sample:
    """An expression over the training rows. `evaluate` gives its value on a table, or on no rows for None."""

    evaluate: Callable[[Table | None], Value]
    source: Source

    @cached_property
    def example(self) -> Value:
        """The value on all rows if they are in memory, and otherwise on none, which still shows its kind."""
        return self.evaluate(self.source.whole)

    def total[Sum](self, function: Callable[[Value], Sum]) -> Sum:
        """Apply `function` to the value on each part of the rows, and add up the results."""
        if self.source.whole is not None:
            return function(self.example)
        evaluate = self.evaluate
        return self.source.total(lambda table: function(evaluate(table)))

    def in_memory(self) -> Value:
        """Return the value on all rows, for a statistic that cannot be added up from parts."""
        if self.source.whole is None:
            raise ValueError(
                "it needs all rows at once, which a Dask frame does not give. "
                "Work out the numbers first and write them in the formula, or add the column to the frame"
            )
        return self.example

    def known(self) -> Array:
        """Return the numbers that are not missing. They must be in memory."""
        return known_numbers(self.in_memory())

    def extent(self) -> Extent:
        def of(value: Value) -> Extent:
            known = known_numbers(value)
            return Extent(known.min(initial=np.inf), known.max(initial=-np.inf), known.sum())

        return self.total(of)

    def moments(self) -> Moments:
        return self.total(lambda value: Moments.of(known_numbers(value)[None]))

    def levels(self) -> tuple[Level, ...]:
        """Return the values that occur, in a factor's own order or else sorted."""
        present = self.total(lambda value: Counter(value.present()))
        if self.example.is_factor:
            return tuple(level for level in self.example.levels if level in present)
        return sorted_levels(present)
