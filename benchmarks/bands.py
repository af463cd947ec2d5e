"""How often the 90% band of an effect holds the true curve, on simulated data."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

import rwnn as rw

from .measure import row, table

CURVES = {"flat": lambda x: 0 * x, "line": lambda x: x / 2, "kink": np.abs, "wave": lambda x: np.sin(2 * x)}
FITTERS = {
    "rwnn": (partial(rw.rwnn, n_hidden=100), None),
    "bag_rwnn": (partial(rw.bag_rwnn, n_hidden=50, B=10), None),
    "boost_rwnn": (partial(rw.boost_rwnn, n_hidden=50, B=10, epsilon=0.5), None),
    "auto_rwnn": (rw.auto_rwnn, None),
    "auto_rwnn, binomial": (partial(rw.auto_rwnn, family="binomial"), expit),
    "auto_rwnn, poisson": (partial(rw.auto_rwnn, family="poisson"), np.exp),
}


def coverage(fitter, inverse, curve, rows, random):
    frame = pd.DataFrame(random.uniform(-2, 2, (rows, 4)), columns=list("abcd"))
    others, mean = frame.b / 2 + frame.b * frame.c / 4, inverse or np.asarray
    draw = {
        None: partial(random.normal, scale=0.5),
        expit: partial(random.binomial, 1),
        np.exp: random.poisson,
    }
    frame["y"] = draw[inverse](mean(curve(frame.a) + others))
    effect = fitter("y ~ .", frame, seed=int(random.integers(10**6)), progress=False).effect("a")
    true = [mean(curve(a) + others).mean() for a in effect.a]
    return ((effect.lwr < true) & (true < effect.upr)).mean()


def main(seed):
    warnings.simplefilter("ignore")
    random = np.random.default_rng(seed)
    table("Effect bands", "fitter", *CURVES)
    for name, fitter in FITTERS.items():
        each = [
            [coverage(*fitter, curve, rows, random) for rows in (300, 2000) * 5] for curve in CURVES.values()
        ]
        row(name, *(f"{share:.2f}" for share in np.mean(each, axis=1)))
