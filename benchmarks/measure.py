"""Timing, memory, data and tables."""

import time
import tracemalloc
from functools import cache

import numpy as np
import pandas as pd


def seconds(function, budget=1.0, least=2):
    """The best of at least `least` calls, and of as many more as fit in `budget` seconds."""
    times = []
    while len(times) < least or (sum(times) < budget and len(times) < 2000):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    time.sleep(0.15)  # BLAS threads spin for a while after a call, and would slow whatever is timed next
    return min(times)


def peak_megabytes(function):
    """The most that one call has allocated at a time, its result included."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


@cache
def product_rate():
    """Floating-point operations per second in a large matrix product on all cores."""
    matrix = np.random.default_rng(0).normal(size=(2500, 2500))
    return 2 * 2500**3 / seconds(lambda: matrix @ matrix, 2)


def dataset(rows, inputs, seed):
    """X, y and both as a frame. Inputs are scaled so that tanh neurons do not saturate."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, inputs)) * min(1, 3 / np.sqrt(inputs))
    y = np.sin(X[:, 0] + X[:, 1]) + X[:, 2] * X[:, 3] + random.normal(0, 0.1, rows)
    columns = pd.DataFrame(np.column_stack([y, X]), columns=["y", *(f"x{k}" for k in range(inputs))])
    return X, y, columns.copy()


def duration(value):
    if value is None:
        return "-"
    return f"{value:.3g} s" if value >= 0.9995 else f"{value * 1000:.3g} ms"


def table(title, *header):
    print(f"\n### {title}\n")
    row(*header)
    row(*["---"] * len(header))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
