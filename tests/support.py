"""Recorded answers, small data sets, and a plain dense network to compare with."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import rwnn as rw

ROOT = Path(__file__).parents[1]
SMALL = rw.example_data.head(200)
RAW = {"standardize": False}  # For tests that work a network out by hand on the inputs as they are.

DEFINITIONS = {
    "identity": lambda x: x,
    "bentidentity": lambda x: (np.sqrt(x**2 + 1) - 1) / 2 + x,
    "sigmoid": expit,
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "silu": lambda x: x * expit(x),
    "softplus": lambda x: np.logaddexp(0, x),
    "softsign": lambda x: x / (1 + abs(x)),
    "sqnl": lambda x: np.select([x < -2, x < 0, x <= 2], [-1, x + x**2 / 4, x - x**2 / 4], 1),
    "gaussian": lambda x: np.exp(-(x**2)),
    "sqrbf": lambda x: np.select([abs(x) <= 1, abs(x) < 2], [1 - x**2 / 2, (2 - abs(x)) ** 2 / 2], 0),
}


def recorded(name):
    return json.loads((ROOT / "tests" / "reference" / f"{name}.json").read_text(encoding="utf-8"))


def iris():
    from sklearn.datasets import load_iris

    bunch = load_iris()
    frame = pd.DataFrame(bunch.data, columns=["Sepal.Length", "Sepal.Width", "Petal.Length", "Petal.Width"])
    return frame.assign(Species=bunch.target_names[bunch.target])


def noisy(rows, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=list("abc"))
    return frame.assign(y=np.sin(2 * frame.a) + frame.b * frame.c / 2 + random.normal(0, 0.3, rows))


def with_ones(matrix, wanted=True):
    return np.column_stack([np.ones(len(matrix)), matrix]) if wanted else matrix


def dense_layers(model, X, silenced=None):
    """The scaled inputs and each layer's output; `silenced` has a mask per layer."""
    signals = [X if model.scaling is None else (X - model.scaling.center) / model.scaling.scale]
    for depth, (W, bias, name) in enumerate(zip(model.weights.W, model.bias.W, model.activation)):
        below = np.hstack([signals[0], signals[-1]]) if depth and model.feed_input else signals[-1]
        hidden = DEFINITIONS[name](with_ones(below, bias) @ W)
        signals.append(hidden if silenced is None else hidden * ~silenced[depth])
    return signals


def dense_features(model, X, silenced=None):
    inputs, *hidden = dense_layers(model, X, silenced)
    parts = [inputs] * model.combined.X + (hidden if model.combined.W else hidden[-1:])
    return with_ones(np.hstack(parts), model.bias.beta)


def dense_ridge(features, y, lambda_, free_first=False):
    if lambda_:
        penalty = np.sqrt(lambda_) * np.eye(features.shape[1])[int(free_first) :]
        features, y = np.vstack([features, penalty]), np.vstack([y, np.zeros((len(penalty), y.shape[1]))])
    return np.linalg.lstsq(features, y, rcond=None)[0]


def rmse(a, b):
    return float(np.sqrt(np.mean((np.asarray(a) - np.asarray(b)) ** 2)))


def peak_bytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def covered(model, test, level=0.9):
    bounds = model.predict_interval(test, level)
    return test.y.between(bounds.lwr, bounds.upr).mean()
