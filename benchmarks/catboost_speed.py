"""The time of auto_rwnn and of CatBoost's defaults, on a made-up table of twelve numbers and a factor."""

import numpy as np
import pandas as pd

from .catboost import loss, ours, theirs
from .measure import dataset, duration, row, table

ROWS = (1000, 10_000, 100_000, 1_000_000)
TEST_ROWS = 20_000


def main(seed):
    header = ("rows", "fit", "CatBoost's", "lead", "predict", "CatBoost's", "RMSE over CatBoost's")
    table("Time beside CatBoost", *header)
    for rows in ROWS:
        random, frame = np.random.default_rng(seed + 1), dataset(rows + TEST_ROWS, 12, seed)[2]
        codes = random.integers(6, size=len(frame))
        frame["g"] = pd.Categorical.from_codes(codes, list("abcdef"))
        frame["y"] += (frame.x4 > 0.5) * codes / 3 + random.normal(0, 0.5, len(frame))
        train, test = frame[:rows], frame[rows:]
        own, other = (side(train, test, "y", "regression", seed) for side in (ours, theirs))
        fits, predictions = ([duration(own[k]), duration(other[k])] for k in (1, 2))
        ratio = loss(own[0], test.y) / loss(other[0], test.y)
        row(f"{rows:,}", *fits, f"{other[1] / own[1]:.1f}x", *predictions, f"{ratio:.2f}")
