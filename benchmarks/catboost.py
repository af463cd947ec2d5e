"""auto_rwnn beside CatBoost and LightGBM with their defaults, on real tables of any size."""

import time
import warnings

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor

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


def theirs(train, test, response, kind, seed, library):
    """Both take dates as numbers. CatBoost takes categories as text."""
    X = pd.concat([train, test]).drop(columns=response)
    X = X.assign(**{name: (X[name] - pd.Timestamp(0)).dt.days for name in X.select_dtypes("datetime")})
    if library == "CatBoost":
        factors = list(X.select_dtypes("category"))
        X = X.astype(dict.fromkeys(factors, object)).fillna(dict.fromkeys(factors, "(missing)"))
        options = {"cat_features": factors, "verbose": 0, "allow_writing_files": False}
        model = (CatBoostRegressor if kind == "regression" else CatBoostClassifier)(
            random_seed=seed, **options
        )
    else:
        model = (LGBMRegressor if kind == "regression" else LGBMClassifier)(random_state=seed, verbose=-1)
    fitting = timed(lambda: model.fit(X[: len(train)], train[response]))[1]
    predict = model.predict if kind == "regression" else model.predict_proba
    predictions, predicting = timed(lambda: predict(X[len(train) :]))
    return predictions, fitting, predicting


def loss(predictions, y):
    """The RMSE, or the log loss of classes that are numbered from 0."""
    if predictions.ndim == 1:
        return np.sqrt(np.mean((predictions - y) ** 2))
    return -np.log(predictions[np.arange(len(y)), y]).mean()


def compare(title, lists, seed):
    """Print a row for each table, and summaries of each of the `lists` and of the tables without factors."""
    warnings.simplefilter("ignore")
    header = (
        "loss over CatBoost's",
        "LightGBM's",
        "lead over CatBoost",
        "LightGBM's lead",
        "prediction over CatBoost's",
    )
    table(title, "table, response", "rows x columns", "fit", *header)
    results = {}

    def ratios(values):
        return (f"{value:.3f}" if k < 2 else f"{value:.1f}x" for k, value in enumerate(values))

    for group, tables in lists.items():
        for package, name, response, kind, unused in tables:
            frame = load(package, name, response, unused)
            if kind == "classification":
                frame[response] = pd.factorize(frame[response], sort=True)[0]
            ((train, test),) = splits(frame, seed, most=1)
            case = train, test, response, kind, seed
            own, cat, light = ours(*case), theirs(*case, "CatBoost"), theirs(*case, "LightGBM")
            losses = [loss(side[0], test[response]) / loss(cat[0], test[response]) for side in (own, light)]
            values = [*losses, cat[1] / own[1], own[1] / light[1], own[2] / cat[2]]
            for key in {
                "all",
                group,
                "all" if len(frame.select_dtypes("category").columns) else "no factors",
            }:
                results.setdefault(key, []).append(values)
            label = f"{name}, {response}" + " (classes)" * (kind == "classification")
            row(label, f"{len(frame):,} x {frame.shape[1] - 1}", duration(own[1]), *ratios(values))
    for key, values in sorted(results.items()):
        row(f"geometric mean: {key} ({len(values)})", "", "", *ratios(geometric_mean(values)))
    row("median", "", "", *ratios(np.median(results["all"], axis=0)))


def main(seed):
    compare("Real tables", {"all": TABLES}, seed)
