"""Formulas, memory, float32, and how time grows with size."""

import subprocess
import sys
from functools import partial

import numpy as np

import rwnn as rw

from .measure import dataset, duration, peak_megabytes, row, seconds, table

IMPORT_TIMER = """
import numpy, pandas, scipy, formulaic, time
start = time.perf_counter()
import rwnn
print(time.perf_counter() - start)
"""


def overheads(seed):
    table("Formulas, memory and import", "what", "measured")
    for rows, inputs in ((1_000_000, 20), (500, 5000)):
        frame = dataset(rows, inputs, seed)[2]
        design = partial(
            rw.rwnn, "y ~ .", frame, 1, lambda_=0, control={"include_estimate": False, "standardize": False}
        )
        copy = f"{duration(seconds(frame.copy))}, {frame.size * 8 / 1e6:.0f} MB"
        row(
            f"`y ~ .` on {rows:,} x {inputs:,}",
            f"{duration(seconds(design))}, {peak_megabytes(design):.0f} MB (one copy: {copy})",
        )
    for inputs in (5, 784):
        frame = dataset(300, inputs, seed)[2]
        predict = partial(rw.rwnn("y ~ .", frame, 50, 0.1).predict, frame.head(1))
        row(f"one row from a frame of {inputs} columns", duration(seconds(predict)))
    frame = dataset(1_000_000, 10, seed)[2]
    peak = peak_megabytes(lambda: rw.rwnn("y ~ .", frame, 300, 0.01, progress=False).predict(frame))
    row(
        "fit and predict 1,000,000 x 10, 300 neurons",
        f"{peak:.0f} MB beside the frame's own {frame.size * 8 / 1e6:.0f} MB",
    )
    times = [float(subprocess.check_output([sys.executable, "-c", IMPORT_TIMER])) for _ in range(5)]
    row("`import rwnn` after its libraries", duration(min(times)))


def single_precision(seed):
    table(
        "float32",
        "rows x inputs, neurons",
        "float64",
        "float32",
        "lead",
        "RMS change of predictions / sd of y",
    )
    for rows, inputs, neurons in ((200_000, 20, 500), (1_000_000, 20, 100), (30_000, 784, 2000)):
        frame = dataset(rows, inputs, seed)[2]
        fits = [
            partial(
                rw.rwnn,
                "y ~ .",
                frame,
                neurons,
                0.01,
                control={"activation": "tanh", "dtype": dtype, "standardize": False},
                seed=1,
                progress=False,
            )
            for dtype in ("float64", "float32")
        ]
        double, single = (seconds(fit, 3) for fit in fits)
        change = (
            np.sqrt(np.mean(np.subtract(*(fit().predict(frame.head(5000)) for fit in fits)) ** 2))
            / frame.y.std()
        )
        row(
            f"{rows:,} x {inputs}, {neurons:,}",
            duration(double),
            duration(single),
            f"{double / single:.2f}x",
            f"{change:.0e}",
        )


def growth(seed):
    table("Ten times the size: bag_rwnn, 100 neurons", "rows", "inputs", "members", "time", "peak MB")
    for rows, inputs, members in ((50_000, 20, 10), (500_000, 20, 10), (50_000, 200, 10), (50_000, 20, 100)):
        fit = partial(rw.bag_rwnn, "y ~ .", dataset(rows, inputs, seed)[2], 100, 0.1, members, progress=False)
        row(f"{rows:,}", inputs, members, duration(seconds(fit)), f"{peak_megabytes(fit):.0f}")


def main(seed):
    overheads(seed)
    single_precision(seed)
    growth(seed)
