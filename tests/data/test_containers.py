"""The same values give the same model, whatever holds them and however they are partitioned."""

import datetime
from functools import partial
from itertools import pairwise

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings, strategies as st

import rwnn as rw

from ..support import noisy

FITTERS = [
    partial(rw.rwnn, "y ~ a + b + text + level + size + day", n_hidden=15),
    partial(rw.rwnn, "cbind(s, f) ~ a + level", n_hidden=10, family="binomial"),
    partial(rw.bag_rwnn, "y ~ a + level", n_hidden=10, B=3, sample_weight="s"),
    partial(rw.boost_rwnn, "y ~ a + size", n_hidden=5, B=3),
    partial(rw.stack_rwnn, "y ~ a + b", n_hidden=5, B=3, optimise=True, groups="text"),
    partial(rw.auto_rwnn, "y ~ a + level + size"),
]


def mixed(rows, seed):
    random = np.random.default_rng(seed)
    return noisy(rows, seed).assign(
        text=random.choice(list("pqrstuvwxyz"), rows),
        level=np.sort(random.choice(["b", "a", "C", "d"], rows))[::-1],
        size=pd.Categorical.from_codes(random.integers(3, size=rows), ["S", "M", "L"], ordered=True),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(99, size=rows), "D"),
        s=random.integers(3, size=rows),
        f=random.integers(3, size=rows),
    )


def in_parts(frame, cuts):
    parts = [slice(*ends) for ends in pairwise([0, *sorted(cuts), len(frame)])]
    return dd.from_map(lambda rows: frame.iloc[rows], parts, meta=frame.head(0)).astype({"level": "category"})


def answers(model, frame):
    return np.append(model.predict_interval(frame, 0.8), getattr(model, "sigma", 0))


@pytest.mark.parametrize("fitter", FITTERS, ids=lambda fitter: fitter.args[0])
@settings(max_examples=4)
@given(st.integers(0, 99), st.lists(st.integers(0, 120), max_size=4))
def test_the_library_and_the_partitioning_do_not_matter(fitter, seed, cuts):
    plain = mixed(120, seed)
    frame = plain.astype({"level": "category"})
    enums = {"size": pl.Enum(["S", "M", "L"])}
    expected = answers(fitter(frame, seed=1), plain)
    for other in (pa.Table.from_pandas(frame), in_parts(plain, cuts)):
        np.testing.assert_allclose(answers(fitter(other, seed=1), plain), expected, 1e-4, 1e-4)
    in_polars = pl.from_pandas(plain.astype({"size": str})).cast(enums)
    np.testing.assert_allclose(
        *(answers(fitter(data, seed=1), plain) for data in (in_polars, plain)), 1e-4, 1e-4
    )


def test_samples_of_many_rows_do_not_depend_on_the_partitioning():
    frame = mixed(25_000, 0)
    first, second, eager = (
        rw.rwnn("y ~ a + b + c", data, 20, seed=1)
        for data in (in_parts(frame, [9]), in_parts(frame, [7000, 20_000]), frame)
    )
    np.testing.assert_allclose(answers(first, frame[:99]), answers(second, frame[:99]), 1e-6)
    np.testing.assert_allclose(first.predict(frame[:99]), eager.predict(frame[:99]), 1e-6)


def test_records_times_of_day_and_distant_dates_are_read():
    frame = noisy(48).assign(clock=[datetime.time(k // 2, 30 * (k % 2)) for k in range(48)])
    frame["end"] = [datetime.date(9999, 12, 31), datetime.date(1970, 1, 2)] * 24
    model = rw.rwnn("y ~ a + clock + end", frame, 5)
    np.testing.assert_allclose(model.data.X[:2, 1:], [[0, 2_932_896], [1 / 48, 1]])
    np.testing.assert_allclose(model.predict(frame.to_dict("records")), model.predict())
