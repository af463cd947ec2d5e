"""Fits the self-tuning model around a trend in time."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..data.rows import RowSet, dense
from ..data.sample import RowSample
from ..data.times import time_column, time_range
from ..formula.spec import Spec
from ..network.scaling import MARGIN
from ..network.trend import Trend
from ..predictor import Predictor
from ..uncertainty.heldout import HeldOut

_SAMPLE_ROWS = 10_000
Chooser = Callable[[RowSet], tuple[Predictor, HeldOut]]


def around_trend(data: RowSet, spec: Spec, linear: Chooser, chosen: Chooser) -> tuple[Predictor, HeldOut]:
    """The model that is `chosen` for what a line in time leaves, with that line added again.

    The slope is that of the `linear` model of a sample, so other inputs keep what they explain.
    """
    if not (spec.time or any(spec.is_date)):
        return chosen(data)
    sample = RowSample.of(data, _SAMPLE_ROWS).rows
    column = time_column(spec, sample)
    first, last = (0, 0) if column is None else time_range(data, column)
    if column is None or not first < last:
        return chosen(data)
    straight, X = linear(sample)[0], sample.X[:1]
    start, end = (
        replace(straight.within(column, at, at), response_range=None).scores(X) for at in (first, last)
    )
    family, times = straight.family_name, dense(sample.X[:, [column]])
    # An offset moves all classes alike, so three or more get no line.
    slope = (end - start)[0] / (last - first) * (family != "binomial" or data.targets == 1)
    trend = Trend(column, first, float(np.median(np.r_[first, last, times[~np.isnan(times)]])), last, slope)
    predictor, (rows, scores, hold_out) = chosen(data.transform(partial(trend.removed, family)))
    has_offset = sample.offset is not None
    rows = trend.removed(family, rows, -1)
    held_out = HeldOut(
        rows if has_offset else replace(rows, offset=None), scores + trend.line(rows.X), hold_out
    )
    return replace(predictor.within(column, first - MARGIN * (last - first), last), trend=trend), held_out
