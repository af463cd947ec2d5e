"""Dask frames, on local threads and on a cluster of two worker processes."""

import os
import subprocess
import sys

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import rwnn as rw

from ..support import noisy

pytestmark = pytest.mark.filterwarnings("ignore:Dropped")
FRAME = noisy(900).assign(g=["u", "v"] * 425 + ["only last"] * 50, w=np.arange(900) % 3)
FRAME.loc[7, "a"] = np.nan
FORMULA = "y ~ scale(a) + b * g + cut(c, 3) + I(c > mean(c)) + c"


def partitioned(frame=FRAME):
    return dd.from_map(
        lambda rows: frame.iloc[rows],
        [slice(0, 0), slice(0, 300), slice(300, 301), slice(301, None)],
        meta=frame.head(0),
    )


@pytest.fixture(scope="module")
def cluster():
    # Workers of our own and no nannies: a cluster can hang on closing while a nanny restarts a lost one.
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as scheduler:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
        command += ["--no-nanny", "--nthreads=1", "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]
        workers = [subprocess.Popen(command) for _ in range(2)]
        try:
            with Client(scheduler, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=60)
                yield client
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


@pytest.fixture(params=["threads", "cluster"])
def _scheduler(request):
    with dask.config.set(
        scheduler=request.getfixturevalue("cluster") if request.param == "cluster" else None
    ):
        yield


@pytest.mark.usefixtures("_scheduler")
@pytest.mark.parametrize(
    ("fitter", "formula", "arguments"),
    [
        (rw.rwnn, FORMULA, {"lambda_": 0.1}),
        (rw.rwnn, "y ~ a + b", {"lambda_": 0, "control": {"activation": "identity"}}),
        (
            rw.rwnn,
            "y ~ .",
            {"lambda_": "auto", "sample_weight": "w", "control": {"standardize": True, "rng": "o"}},
        ),
        (rw.rwnn, "g ~ a + factor(w)", {"lambda_": 1, "control": {"lnorm": "l1"}}),
        (rw.ae_rwnn, "y ~ .", {"lambda_": 0.1}),
        (rw.ed_rwnn, "cbind(y, c) ~ .", {}),
    ],
)
def test_equals_the_fit_in_memory(fitter, formula, arguments):
    lazy, eager = (fitter(formula, data, [12, 6], seed=1, **arguments) for data in (partitioned(), FRAME))
    assert lazy.data is None and (lazy.columns, lazy.classes) == (eager.columns, eager.classes)
    np.testing.assert_allclose(lazy.predict(partitioned()).compute(), eager.predict(FRAME), atol=1e-6)


@pytest.mark.parametrize(
    ("fitter", "arguments"),
    [
        (rw.bag_rwnn, {}),
        (rw.boost_rwnn, {"epsilon": 0.6, "control": {"standardize": True}}),
        (rw.stack_rwnn, {"optimise": True, "folds": 4}),
    ],
)
def test_resampled_ensembles_match_those_in_memory_and_repeat_on_a_cluster(fitter, arguments, cluster):
    fresh = noisy(2000, seed=1)

    def predictions(data):
        return fitter("y ~ a + b + c", data, 60, 0.01, B=4, seed=1, **arguments).predict(fresh)

    first, eager = predictions(partitioned()), predictions(FRAME)
    with dask.config.set(scheduler=cluster):
        again = predictions(partitioned())
    assert np.array_equal(first, again)
    np.testing.assert_allclose(first, eager, atol=1e-6)


def test_losing_a_worker_changes_nothing(cluster, tmp_path):
    marker = tmp_path / "died"

    def die_once(part):
        if len(part) == 1 and not marker.exists():
            marker.touch()
            os._exit(1)
        return part

    expected = rw.bag_rwnn("y ~ .", partitioned(), 10, 0.1, B=2, seed=1).predict(FRAME)
    with dask.config.set(scheduler=cluster):
        frame = partitioned().map_partitions(die_once, meta=partitioned()._meta)
        survived = rw.bag_rwnn("y ~ .", frame, 10, 0.1, B=2, seed=1).predict(FRAME)
    assert marker.exists()
    np.testing.assert_array_equal(survived, expected)


def test_parquet_categories_and_a_series_of_weights(tmp_path):
    partitioned().to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path).astype({"g": "category"})
    lazy = rw.rwnn("y ~ a + g", frame, 8, 0.1, sample_weight=frame.w * 2, seed=1)
    eager = rw.rwnn("y ~ a + g", FRAME.astype({"g": "category"}), 8, 0.1, sample_weight=FRAME.w * 2, seed=1)
    np.testing.assert_allclose(lazy.predict(FRAME), eager.predict(FRAME), atol=1e-9)


def test_every_kind_of_prediction_is_lazy():
    def fail(part):
        raise AssertionError("computed")

    frame = partitioned()
    labels, numbers = (rw.bag_rwnn(formula, FRAME, 5, 1, B=2) for formula in ("y > 0 ~ a + g", "y ~ a + g"))
    calls = [
        lambda rows: labels.predict(rows, "all"),
        lambda rows: labels.predict(rows, class_="voting"),
        labels.predict_proba,
        lambda rows: numbers.predict(rows, "std"),
        numbers.predict_interval,
    ]
    for call in calls:
        call(frame.map_partitions(fail, meta=frame._meta))
        eager = np.asarray(call(FRAME))
        pd.testing.assert_series_equal(
            *(pd.Series(np.ravel(values)) for values in (call(frame).compute(), eager))
        )
    with pytest.raises(ValueError, match="no column 'g'"):
        numbers.predict(frame[["a"]])


@pytest.mark.parametrize("term", ["poly(b, 2)", "median(b)", "bs(b, df = 5)", "own(b)"])
def test_terms_that_need_all_rows_at_once_are_refused_by_name(term):
    own = np.sin  # noqa: F841
    with pytest.raises(ValueError, match="all rows at once") as caught:
        rw.rwnn(f"y ~ I(c * {term})", partitioned(), 3)
    assert str(caught.value).startswith(term)


def test_lazy_intervals_line_up_with_their_frame_when_the_index_repeats():
    frame, model = partitioned().reset_index(drop=True), rw.rwnn("y ~ b", FRAME, 5, 1)
    joined = frame.assign(fit=model.predict_interval(frame).fit).compute()
    np.testing.assert_allclose(joined.fit, model.predict(joined))


@pytest.mark.parametrize("fitter", [rw.bag_rwnn, rw.boost_rwnn])
def test_resampling_a_shuffled_frame_repeats_with_its_seed(fitter, monkeypatch):
    monkeypatch.setattr("rwnn.data.partitioned._CACHED_BYTES", 0)
    shuffled = partitioned().map_partitions(lambda part: part.sample(frac=1))
    first, again = (fitter("y ~ b + c", shuffled, 10, B=2, seed=1).predict(FRAME) for _ in range(2))
    np.testing.assert_allclose(first, again, atol=1e-9)


def test_arrow_dates_count_as_days():
    days = pd.Series(pd.date_range("1970-01-01", periods=900)).dt.date.astype("date32[pyarrow]")
    lazy = rw.rwnn("y ~ day", partitioned(FRAME.assign(day=days)), 3, 1, seed=1)
    np.testing.assert_allclose(
        lazy.predict({"day": [days[5]]}),
        rw.rwnn("y ~ day", FRAME.assign(day=range(900)), 3, 1, seed=1).predict([[5]]),
        atol=1e-8,
    )
