"""python -m benchmarks [section ...] [--seed N]"""

import argparse
import platform
from importlib import import_module

import numpy as np

from .measure import product_rate

SPEED = ["peers", "r", "interfaces"]
SECTIONS = [
    *SPEED,
    "catboost",
    "large",
    "uci",
    "defaults",
    "intervals",
    "forecasts",
    "bands",
    "features",
    "goals",
    "parquet",
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Print benchmark tables as Markdown.")
    parser.add_argument("sections", nargs="*", help=f"any of {SECTIONS}; by default {SPEED}")
    parser.add_argument("--seed", type=int, default=0, help="draws the data and the extra shapes")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"unknown sections {sorted(unknown)}")
    print(f"Python {platform.python_version()}, NumPy {np.__version__}, {product_rate() / 1e9:.0f} GFLOP/s")
    for section in arguments.sections or SPEED:
        import_module(f"benchmarks.{section}").main(arguments.seed)
