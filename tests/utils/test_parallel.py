import _thread
import os
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import dask.dataframe as dd
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import rwnn as rw
from rwnn._utils import memory, parallel, progress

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
    monkeypatch.setattr(parallel, "_cores", lambda: 5)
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
    monkeypatch.setattr(parallel, "_cores", lambda: 8)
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


def in_new_process(script):
    prelude = "import threading, numpy as np, rwnn as rw\nfrom threadpoolctl import *\n"
    prelude += (
        "blas = lambda: {pool['num_threads'] for pool in threadpool_info() if pool['user_api'] == 'blas'}\n"
    )
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2", "MKL_NUM_THREADS": "2"}
    result = subprocess.run(
        [sys.executable, "-c", prelude + script], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


def test_blas_is_limited_during_any_call_and_left_as_found_whichever_thread_ends_last():
    in_new_process("""
before, seen = blas(), []
rw.mlp_train([0, 1], [0, 1], [2, 1, 2], 0.01, 2)
started, may_end = [threading.Event(), threading.Event()], [threading.Event(), threading.Event()]

def fit(k):
    def rng(n):
        started[k].set(), may_end[k].wait(), seen.append(blas())
        return np.ones(n)
    rw.rwnn("y ~ .", rw.example_data, 2, 1, control={"rng": rng})

threads = [threading.Thread(target=fit, args=[k]) for k in (0, 1)]
for thread, event in zip(threads, started):
    thread.start(), event.wait()
for thread, event in zip(threads, may_end):  # The first to start is the first to end.
    event.set(), thread.join()
assert seen == [{1}, {1}] and blas() == before, (seen, blas())

def limit():
    with threadpool_limits(1):
        seen.append(blas())

rw.rwnn("y ~ .", rw.example_data, 2, 1)
(thread := threading.Thread(target=limit)).start(), thread.join()
assert seen[2] == {1} and blas() == before
""")


@pytest.mark.skipif(sys.platform != "linux", reason="It needs fork and ulimit -v.")
def test_forked_workers_draw_their_own_networks_and_a_memory_limit_is_respected():
    in_new_process("""
import multiprocessing, resource
def first_weight(queue):
    queue.put(rw.rwnn("y ~ .", rw.example_data, 200, 1).weights.W[0][0, 0])

fork = multiprocessing.get_context("fork")
first_weight(queue := fork.Queue())
for _ in range(2):
    fork.Process(target=first_weight, args=[queue]).start()
assert len({queue.get(timeout=60) for _ in range(3)}) == 3

resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, resource.RLIM_INFINITY))
try:
    rw.runif(2 * 10**8)
except ValueError as error:
    assert "has 4.0 GB" in str(error)
else:
    raise AssertionError("not refused")
""")


@pytest.mark.parametrize(("n_jobs", "threads"), [(-1, 8), (-2, 7), (-20, 1), (3, 3), (20, 8)])
def test_n_jobs_counts_as_in_joblib(n_jobs, threads, monkeypatch):
    monkeypatch.setattr(parallel, "_cores", lambda: 8)
    with parallel.working("test", n_jobs):
        assert parallel.requested_threads() == threads


def test_one_job_starts_no_thread_in_calibration_or_on_dask(monkeypatch):
    monkeypatch.setattr(parallel, "_pool", None)  # Any use of our threads now fails.
    X = DATA[list("abc")]
    rw.RWNNRegressor(100, ensemble="bagging", B=2, n_jobs=1).fit(X, DATA.y).predict_interval(X)
    workers = set()
    frame = dd.from_pandas(DATA, 8).map_partitions(
        lambda part: (workers.add(threading.get_ident()), part)[1], meta=DATA
    )
    rw.boost_rwnn("y ~ .", frame, 5, 1, B=2, n_jobs=1)
    assert len(workers) == 1


def test_a_fit_does_not_keep_the_callers_variables_alive():
    big, power = np.ones(5), 2
    reference = weakref.ref(big)
    rw.rwnn("y ~ I(X1^power)", SMALL, 3)
    del big
    assert reference() is None
    held = locals()
    rw.rwnn("y ~ X1", SMALL, 3)
    assert held["power"] == power


def test_the_memory_limit_of_a_parent_cgroup_is_read(tmp_path, monkeypatch):
    (tmp_path / "slice" / "job").mkdir(parents=True)
    (tmp_path / "slice" / "memory.max").write_text("1000000\n")
    (tmp_path / "slice" / "job" / "memory.max").write_text("max\n")
    (tmp_path / "own").write_text("0::/slice/job\n")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "own")
    assert memory._machine_bytes.__wrapped__() == 1_000_000
