"""One tanh layer in float64 with a ridge penalty, beside hpelm, scikit-elm and PyRCN."""

import contextlib
import io
import warnings
from functools import partial
from importlib.util import find_spec

import numpy as np

import rwnn as rw

from .measure import dataset, duration, product_rate, row, seconds, table

LAMBDA = 0.01
SHAPES = [
    (200, 5, 50),
    (2000, 20, 100),
    (20_000, 20, 200),
    (200_000, 20, 500),
    (1_000_000, 20, 100),
    (50_000, 600, 1000),
]


def by_formula(X, y, frame, neurons):
    model = rw.rwnn(
        "y ~ .", frame, neurons, LAMBDA, control={"activation": "tanh", "standardize": False}, progress=False
    )
    return lambda: model.predict(frame)


def by_estimator(X, y, frame, neurons):
    model = rw.RWNNRegressor(neurons, LAMBDA, activation="tanh", standardize=False).fit(X, y)
    return lambda: model.predict(X)


def hpelm(X, y, frame, neurons):
    from hpelm import ELM

    with contextlib.redirect_stdout(io.StringIO()):
        model = ELM(X.shape[1], 1, norm=LAMBDA, precision="double")
        model.add_neurons(neurons, "tanh")
        model.train(X, y, "r")
    return lambda: model.predict(X)


def skelm(X, y, frame, neurons):
    from skelm import ELMRegressor

    model = ELMRegressor(LAMBDA, n_neurons=neurons, ufunc="tanh").fit(X, y)
    return lambda: model.predict(X)


def pyrcn(X, y, frame, neurons):
    from pyrcn.extreme_learning_machine import ELMRegressor

    model = ELMRegressor(hidden_layer_size=neurons, input_activation="tanh", alpha=LAMBDA).fit(X, y)
    return lambda: model.predict(X)


def drawn_shapes(seed, count=3):
    """Large shapes that nothing was tuned to."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        inputs, neurons = int(2 ** random.uniform(2.5, 8)), int(2 ** random.uniform(6, 10.5))
        yield int(round(random.uniform(3e7, 8e7) / (neurons + inputs), -3)), inputs, neurons


def main(seed):
    warnings.simplefilter("ignore")
    peers = [peer for peer in (hpelm, skelm, pyrcn) if find_spec(peer.__name__)]
    names = [peer.__name__ for peer in peers]
    header = ("rows x inputs, neurons", "formula", "estimator", *names, "lead", "of product rate")
    table("Fits beside Python peers", *header, "lead in prediction")
    for rows, inputs, neurons in [*SHAPES, *drawn_shapes(seed)]:
        arguments = (*dataset(rows, inputs, seed), neurons)
        fits, predictions = [], []
        for fit in (by_formula, by_estimator, *peers):
            predictions.append(seconds(fit(*arguments), least=1))
            fits.append(seconds(partial(fit, *arguments), 2, least=1))
        # The slower of our two interfaces is set against the fastest peer.
        leads = [f"{min(times[2:]) / max(times[:2]):.1f}x" if peers else "-" for times in (fits, predictions)]
        rate = rows * neurons * (2 * inputs + neurons) / max(fits[:2]) / product_rate()
        row(f"{rows:,} x {inputs}, {neurons:,}", *map(duration, fits), leads[0], f"{rate:.0%}", leads[1])
