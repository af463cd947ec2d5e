import _thread
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import rwnn as rw
from rwnn._utils import parallel, progress

from ..support import SMALL, noisy

DATA = noisy(20_000)


def blas_threads():
    return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]


@pytest.mark.parametrize(
    ("fitter", "arguments"),
    [
        (rw.rwnn, {"lambda_": 0}),
        (rw.rwnn, {"lambda_": "auto"}),
        (rw.ae_rwnn, {}),
        (rw.bag_rwnn, {"B": 5}),
        (rw.boost_rwnn, {"B": 3}),
        (rw.stack_rwnn, {"B": 3, "optimise": True, "lambda_": 1}),
        (rw.bag_rwnn, {"B": 12, "lambda_": 1}),
        (rw.boost_rwnn, {"B": 12, "lambda_": 1}),
        (rw.ed_rwnn, {}),
    ],
)
@pytest.mark.parametrize("rows", [3000, 20_000])
def test_the_model_is_the_same_on_any_number_of_threads(fitter, arguments, rows, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 5)
    one, *more = (
        fitter("y ~ .", DATA[:rows], [30, 10], seed=1, n_jobs=n, **arguments).predict(n_jobs=n)
        for n in (1, 2, 5)
    )
    assert all(np.array_equal(one, other) for other in more)


def test_overlapping_fits_agree_with_lone_ones_and_restore_blas():
    def fit(seed):
        return rw.rwnn("y ~ .", DATA, 60, 0.1, seed=seed).predict()

    with threadpool_limits(2, "blas"):
        before, alone = blas_threads(), list(map(fit, range(6)))
        with ThreadPoolExecutor(3) as pool:
            assert all(map(np.array_equal, pool.map(fit, range(6)), alone))
        with pytest.raises(ValueError, match="neither a column"):
            rw.rwnn("y ~ nothing", DATA, 5)
        assert blas_threads() == before


def test_a_worker_process_keeps_to_its_share_of_the_cores(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    with parallel.working("test"):
        assert parallel.requested_threads() == 3


def test_ctrl_c_stops_a_threaded_fit_without_starting_more_members():
    drawn = []

    def rng(n):
        drawn.append(threading.current_thread())
        if len(drawn) == 10:
            _thread.interrupt_main()
        return rw.runif(n)

    before = blas_threads()
    with pytest.raises(KeyboardInterrupt):
        rw.bag_rwnn("y ~ .", DATA, 30, 1, B=5000, control={"rng": rng}, n_jobs=2)
    assert drawn == [threading.main_thread()] * 10
    assert blas_threads() == before


@pytest.mark.parametrize(
    ("wanted", "watched", "patience", "shown"),
    [
        (True, False, 99, True),
        (False, True, 0, False),
        (None, True, 0, True),
        (None, False, 0, False),
        (None, True, 99, False),
    ],
)
def test_when_the_progress_bar_appears(wanted, watched, patience, shown, monkeypatch, capsys):
    monkeypatch.setattr(progress, "PATIENCE_SECONDS", patience)
    monkeypatch.setattr(progress, "_someone_watches", lambda: watched)
    rw.bag_rwnn("y ~ .", SMALL, 5, B=3, progress=wanted)
    printed = capsys.readouterr().err
    assert "bag_rwnn: 100%" in printed if shown else printed == ""


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_tasks_keep_the_callers_numpy_error_settings(n_jobs):
    with parallel.working("test", n_jobs), np.errstate(over="ignore"):
        settings = list(parallel.ordered_map(lambda _: np.geterr()["over"], range(3), 3, True))
    assert settings == ["ignore"] * 3
