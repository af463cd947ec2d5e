"""R's summary functions. Each is worked out on the training rows, and is a constant from then on."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from ..._utils import Array, checks
from ..._utils.quantiles import quantiles
from ..sample import Extent, Sample, known_numbers
from ..values import Value, number


def summary(statistic: Callable[..., Any]) -> Callable[..., Value]:
    """Make the `learn` of a summary function from a statistic of samples, adding R's `na.rm`."""

    def learn(*samples: Sample, na_rm: bool = False, **options: Any) -> Value:
        if not checks.flag("na.rm", na_rm) and any(s.total(lambda v: int(v.missing.sum())) for s in samples):
            raise ValueError("its argument has missing values, which makes it NA. Add na.rm = TRUE")
        return number(statistic(*samples, **options))

    return learn


def extent(*samples: Sample) -> Extent:
    return reduce(operator.add, [sample.extent() for sample in samples])


def mean(x: Sample, trim: float = 0) -> float:
    """Return the mean, without the share `trim` of the values at each end."""
    if checks.number("trim", trim, 0, 0.49):
        ordered = np.sort(x.known())
        cut = int(trim * len(ordered))
        return ordered[cut : len(ordered) - cut].sum() / np.float64(len(ordered) - 2 * cut)
    # The sum over the count is exact where it can be, so that `x > mean(x)` has R's ties.
    count = x.total(lambda value: known_numbers(value).size)
    rough = x.extent().total / np.float64(count)
    return rough + x.total(lambda value: (known_numbers(value) - np.longdouble(rough)).sum()) / count


def variance(x: Sample) -> float:
    """Return the sample variance, whose divisor is n - 1."""
    x.example.vector()
    moments = x.moments()
    return moments.squares[0] / (moments.weight - 1) if moments.weight > 1 else np.nan


def quantile(x: Sample, probs: Any = (0, 0.25, 0.5, 0.75, 1), names: bool = True) -> Array:
    """Return the quantiles at `probs` by R's default rule, which is type 7."""
    shares = [checks.number("probs", share, 0, 1) for share in checks.entries(probs)]
    known = x.known()
    return np.array(quantiles(known, shares)) if len(known) else np.full(len(shares), np.nan)
