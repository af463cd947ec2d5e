"""A fit from Parquet files through Dask, beside the same fit in memory. It needs 4 GB of disk, and Unix."""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import dask.dataframe as dd
import pandas as pd

import rwnn as rw

from .measure import dataset, duration, row, table

FILE_ROWS, FILES, INPUTS, NEURONS = 250_000, 80, 20, 200


def fit(files, lazily):
    frame = dd.read_parquet(files) if lazily else pd.read_parquet(files)
    start = time.perf_counter()
    rw.rwnn("y ~ .", frame, NEURONS, 0.01, seed=1, progress=False)
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, resident


def main(seed):
    table(
        f"From Parquet: {INPUTS} inputs, {NEURONS} neurons",
        "source",
        "rows",
        "time",
        "rows per second",
        "peak resident MB",
    )
    with tempfile.TemporaryDirectory() as folder:
        files = [str(Path(folder, f"{k:03}.parquet")) for k in range(FILES)]
        for k, file in enumerate(files):
            dataset(FILE_ROWS, INPUTS, seed + k)[2].to_parquet(file, use_dictionary=False)
        for count, lazily in ((FILES // 4, False), (FILES // 4, True), (FILES // 2, True), (FILES, True)):
            with ProcessPoolExecutor(
                1, get_context("forkserver")
            ) as fresh:  # so that the peak is this fit's own
                elapsed, resident = fresh.submit(fit, files[:count], lazily).result()
            rows = count * FILE_ROWS
            row(
                "Parquet" if lazily else "memory",
                f"{rows:,}",
                duration(elapsed),
                f"{rows / elapsed:,.0f}",
                f"{resident / 1e6:,.0f}",
            )
