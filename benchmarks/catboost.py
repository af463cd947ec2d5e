"""auto_rwnn beside CatBoost with its defaults, on real tables that the method was not developed on."""

import time
import warnings

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor

import rwnn as rw

from .measure import duration, row, table
from .tables import geometric_mean, load, splits

# The package, the table, the response, its type, and columns that are labels or give the response away.
TABLES = [
    ("AER", "CPS1988", "wage", "regression", ""),
    ("AER", "CollegeDistance", "education", "regression", ""),
    ("AER", "NMES1988", "visits", "regression", "nvisits ovisits novisits"),
    ("AER", "HealthInsurance", "insurance", "classification", ""),
    ("AER", "GSS7402", "kids", "regression", "agefirstbirth"),
    ("AER", "Guns", "violent", "regression", "murder robbery"),
    ("carData", "Arrests", "released", "classification", ""),
    ("carData", "BEPS", "vote", "classification", ""),
    ("carData", "GSSvocab", "vocab", "regression", ""),
    ("carData", "MplsStops", "personSearch", "classification", "idNum date vehicleSearch"),
    ("DAAG", "nassCDS", "dead", "classification", "caseid injSeverity weight"),
    (
        "dplyr",
        "storms",
        "wind",
        "regression",
        "category status tropicalstorm_force_diameter hurricane_force_diameter",
    ),
    ("Ecdat", "HI", "whrswk", "regression", "wght"),
    ("Ecdat", "Schooling", "lwage76", "regression", "wage76"),
    ("Ecdat", "Benefits", "ui", "classification", ""),
    ("ISLR", "OJ", "Purchase", "classification", ""),
    ("lme4", "VerbAgg", "resp", "classification", "r2"),
    ("modeldata", "lending_club", "Class", "classification", ""),
    ("modeldata", "stackoverflow", "Salary", "regression", ""),
    ("modeldata", "wa_churn", "churn", "classification", ""),
    ("modeldata", "deliveries", "time_to_delivery", "regression", ""),
    ("mosaicData", "SaratogaHouses", "price", "regression", ""),
    ("openintro", "births14", "weight", "regression", "lowbirthweight"),
    ("openintro", "nycflights", "arr_delay", "regression", "year arr_time"),
    ("openintro", "yrbss", "weight", "regression", ""),
    ("stevedata", "gss_wages", "realrinc", "regression", ""),
    ("stevedata", "TV16", "votetrump", "classification", "uid"),
    ("survival", "flchain", "death", "classification", "futime chapter"),
    ("plm", "RiceFarms", "goutput", "regression", "noutput id"),
    ("ratdat", "surveys", "weight", "regression", "record_id"),
    ("causaldata", "scorecard", "earnings_med", "regression", "unitid"),
]


def timed(function):
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def ours(train, test, response, kind, seed):
    model, fitting = timed(lambda: rw.auto_rwnn(f"`{response}` ~ .", train, kind, seed=seed, progress=False))
    predictions, predicting = timed(lambda: (model.predict_proba if model.classes else model.predict)(test))
    return predictions, fitting, predicting


def theirs(train, test, response, kind, seed):
    """CatBoost takes categories as text, and dates as numbers."""
    X = pd.concat([train, test]).drop(columns=response)
    factors = list(X.select_dtypes("category"))
    X = X.astype(dict.fromkeys(factors, object)).fillna(dict.fromkeys(factors, "(missing)"))
    X = X.assign(**{name: (X[name] - pd.Timestamp(0)).dt.days for name in X.select_dtypes("datetime")})
    options = {"cat_features": factors, "random_seed": seed, "verbose": 0, "allow_writing_files": False}
    model = (CatBoostRegressor if kind == "regression" else CatBoostClassifier)(**options)
    fitting = timed(lambda: model.fit(X[: len(train)], train[response]))[1]
    predict = model.predict if kind == "regression" else model.predict_proba
    predictions, predicting = timed(lambda: predict(X[len(train) :]))
    return predictions, fitting, predicting


def loss(predictions, y):
    """The RMSE, or the log loss of classes that are numbered from 0."""
    if predictions.ndim == 1:
        return np.sqrt(np.mean((predictions - y) ** 2))
    return -np.log(predictions[np.arange(len(y)), y]).mean()


def main(seed):
    warnings.simplefilter("ignore")
    table("Beside CatBoost", "table", "rows x columns", "loss", "over CatBoost's", "fit", "CatBoost's fit")
    ratios = []
    for package, name, response, kind, unused in TABLES:
        frame = load(package, name, response, unused)
        if kind == "classification":
            frame[response] = pd.factorize(frame[response], sort=True)[0]
        ((train, test),) = splits(frame, seed, most=1)
        (own, fit, _), (other, other_fit, _) = (f(train, test, response, kind, seed) for f in (ours, theirs))
        ratios.append(loss(own, test[response]) / loss(other, test[response]))
        size, measure = (
            f"{len(frame):,} x {frame.shape[1] - 1}",
            "RMSE" if kind == "regression" else "log loss",
        )
        row(name, size, measure, f"{ratios[-1]:.3f}", duration(fit), duration(other_fit))
    row("geometric mean", "", "", f"{geometric_mean(ratios):.3f}", "", "")
