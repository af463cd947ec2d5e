"""What groups, times, families and each answer cost, through the formula, the estimators and Dask."""

import warnings
from functools import partial

import dask.dataframe as dd
import numpy as np

import rwnn as rw

from .measure import dataset, duration, peak_megabytes, row, seconds, table

ROWS = (2000, 20_000, 200_000)
NEURONS = 250
FIXED = {"lambda_": 0.1, "control": {"standardize": False}}


def calls(rows, inputs, seed):
    X, y, frame = dataset(rows, inputs, seed)
    random = np.random.default_rng(seed)
    sites, counts = random.integers(rows // 20, size=rows), random.poisson(np.exp(y.clip(-2, 2)))
    dated = frame.assign(date=np.datetime64("2020-01-01") + np.arange(rows) * 1500 // rows)
    lazy = dd.from_pandas(frame, npartitions=4)

    def fit(data=frame, **arguments):
        return partial(rw.rwnn, "y ~ .", data, NEURONS, seed=seed, progress=False, **arguments)

    def auto(data):
        return partial(rw.auto_rwnn, "y ~ .", data, seed=seed, progress=False)

    model, classifier, tuned = fit()(), fit(frame.assign(y=y > 0))(), auto(frame)()
    model.summary(), classifier.summary()
    return {
        "formula, fixed lambda on raw inputs": fit(**FIXED),
        "formula, defaults": fit(),
        "formula, groups": fit(groups=sites),
        "formula, poisson": fit(frame.assign(y=counts), family="poisson"),
        "formula, time": fit(dated, time="date"),
        "formula, auto_rwnn": auto(frame),
        "formula, auto_rwnn with a date": auto(dated),
        "formula, auto_rwnn with time": partial(auto(dated), time="date"),
        "estimator, fixed lambda on raw inputs": partial(
            rw.RWNNRegressor(NEURONS, 0.1, standardize=False).fit, X, y
        ),
        "estimator, defaults": partial(rw.RWNNRegressor(NEURONS).fit, X, y),
        "estimator, time": partial(rw.RWNNRegressor(NEURONS).fit, X, y, time="x0"),
        "estimator, self-tuning": partial(rw.RWNNRegressor(random_state=seed).fit, X, y),
        "Dask, fixed lambda on raw inputs": fit(lazy, **FIXED),
        "Dask, defaults": fit(lazy),
        "Dask, time": fit(dd.from_pandas(dated, npartitions=4), time="date"),
        "Dask, auto_rwnn": auto(lazy),
        "predict": partial(model.predict, frame),
        "predict_interval": partial(model.predict_interval, frame),
        "predict_proba": partial(classifier.predict_proba, frame),
        "predict, auto_rwnn": partial(tuned.predict, frame),
        "predict_interval, auto_rwnn": partial(tuned.predict_interval, frame),
        "predict later dates, auto_rwnn": partial(
            auto(dated)().predict, dated.assign(date=np.datetime64("2025-01-01"))
        ),
        "explain one row, auto_rwnn": partial(tuned.explain, frame[:1]),
        "effect, auto_rwnn": partial(tuned.effect, "x0"),
        "importance, auto_rwnn": tuned.importance,
    }


def main(seed):
    warnings.simplefilter("ignore")
    for inputs in (12, 150):
        cells = {}
        for rows in ROWS:
            for name, call in calls(rows, inputs, seed).items():
                cells.setdefault(name, []).append(duration(seconds(call, 1.5, least=1)))
                if rows == ROWS[-1]:
                    cells[name].append(f"{peak_megabytes(call):.0f}")
        title = f"Every interface: {inputs} inputs, {NEURONS} neurons"
        table(title, "call", *(f"{rows:,} rows" for rows in ROWS), f"peak MB at {ROWS[-1]:,}")
        for name, values in cells.items():
            row(name, *values)
