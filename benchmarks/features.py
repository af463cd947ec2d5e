"""Time and peak memory of every feature, on narrow and wide data of four sizes."""

import tempfile
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import rwnn as rw
from rwnn.network.activations import ACTIVATIONS

from .measure import dataset, duration, peak_megabytes, row, seconds, table

ROWS = (200, 2000, 20_000, 200_000)
NEURONS, MEMBERS = 100, 10
PRUNINGS = [
    *(
        (method, {})
        for method in ("global", "uniform", "lamp", "apoz", "relief", "output", "correlationtest")
    ),
    *(("correlation", {"type": kind}) for kind in ("pearson", "spearman", "kendall")),
]


def fits(X, y, frame):
    def fit(fitter=rw.rwnn, n_hidden=NEURONS, lambda_=0.1, **named):
        return partial(fitter, "y ~ .", frame, n_hidden, lambda_, seed=1, progress=False, **named)

    return {
        **{f"rwnn, {name}": fit(control={"activation": name}) for name in ACTIVATIONS},
        "rwnn, lambda 0": fit(lambda_=0),
        "rwnn, l1": fit(control={"lnorm": "l1"}),
        "rwnn, auto": fit(lambda_="auto"),
        "rwnn, l1 auto": fit(lambda_="auto", control={"lnorm": "l1"}),
        "ae_rwnn, l1": fit(rw.ae_rwnn),
        "ae_rwnn, l2": fit(rw.ae_rwnn, method="l2"),
        "bag_rwnn": fit(rw.bag_rwnn, B=MEMBERS),
        "boost_rwnn": fit(rw.boost_rwnn, B=MEMBERS),
        "stack_rwnn": fit(rw.stack_rwnn, B=MEMBERS),
        "stack_rwnn, optimised": fit(rw.stack_rwnn, B=MEMBERS, optimise=True),
        "ed_rwnn, 3 layers": fit(rw.ed_rwnn, [NEURONS] * 3),
        "RWNNRegressor(100, 0.1)": partial(rw.RWNNRegressor(NEURONS, 0.1).fit, X, y),
        "RWNNClassifier(100, 0.1)": partial(rw.RWNNClassifier(NEURONS, 0.1).fit, X, y > 0),
        "RWNNRegressor()": partial(rw.RWNNRegressor(random_state=0).fit, X, y),
        "mlp_train, 10 steps": partial(rw.mlp_train, y, X, [20, 5, 20], 1e-7, 10, progress=False),
    }


def uses(X, y, frame, path):
    single = rw.rwnn("y ~ .", frame, NEURONS, 0.1, seed=1)
    stack = rw.stack_rwnn("y > 0 ~ .", frame, NEURONS, 0.1, B=MEMBERS, seed=1)
    estimator = rw.RWNNRegressor(NEURONS, 0.1).fit(X, y)
    stack.save(path)
    single.summary()  # Calibration is timed on its own.
    predictions = {
        "predict": single.predict,
        "predict_interval": single.predict_interval,
        "predict, ensemble mean": stack.predict,
        **{f"predict, ensemble {kind}": partial(stack.predict, type=kind) for kind in ("std", "all")},
        **{f"predict, {how}": partial(stack.predict, class_=how) for how in ("classify", "voting")},
        "predict_proba": stack.predict_proba,
        "estimator predict": lambda rows: estimator.predict(X[: len(rows)]),
    }
    others = {
        "calibration, on first use": lambda: replace(single).predict_interval(frame.head(1)),
        **{
            ", ".join([method, *named.values()]): partial(single.reduce_network, method, **named)
            for method, named in PRUNINGS
        },
        "stack pruning": partial(stack.reduce_network, "stack"),
        "save, once calibrated": partial(stack.save, path),
        "load": partial(rw.load, path),
    }
    return predictions, others


def main(seed):
    warnings.simplefilter("ignore")
    for inputs in (10, 200):
        cells, peaks = {}, {}
        for rows in ROWS:
            X, y, frame = dataset(rows, inputs, seed)
            with tempfile.TemporaryDirectory() as folder:
                predictions, others = uses(X, y, frame, Path(folder, "model"))
                calls = (
                    fits(X, y, frame)
                    | {name: partial(call, frame) for name, call in predictions.items()}
                    | others
                )
                for name, call in calls.items():
                    if name not in cells:
                        cells[name] = [
                            seconds(partial(predictions[name], frame.head(1)), 0.05)
                            if name in predictions
                            else None
                        ]
                    if rows == ROWS[-1]:
                        peaks[name] = peak_megabytes(call)
                    cells[name].append(seconds(call, 0.1, least=1 if rows >= 20_000 else 2))
        title = f"Every feature: {inputs} inputs, {NEURONS} neurons, {MEMBERS} members"
        table(title, "call", "1 row", *(f"{rows:,}" for rows in ROWS), f"peak MB at {ROWS[-1]:,}")
        for name, times in cells.items():
            row(name, *map(duration, times), f"{peaks[name]:.0f}")
