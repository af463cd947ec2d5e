"""90% intervals from auto_rwnn, beside conformalised quantile regression on gradient boosting."""

import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

import rwnn as rw

from .measure import row, table
from .tables import geometric_mean, load, splits

LEVEL = 0.9
# The package, the table, the response, and columns that are labels or give the response away.
TABLES = [
    ("ggplot2", "diamonds", "price"),
    ("modeldata", "ames", "Sale_Price"),
    ("modeldata", "concrete", "compressive_strength"),
    ("modeldata", "hotel_rates", "avg_price_per_room", "country agent company arrival_date"),
    ("AER", "CPS1988", "wage"),
    ("modeldata", "deliveries", "time_to_delivery"),
    # The method was not developed on those that follow.
    ("Ecdat", "Computers", "price"),
    ("AER", "HousePrices", "price"),
    ("modeldata", "Sacramento", "price"),
    ("carData", "SLID", "wages"),
    ("Ecdat", "BudgetFood", "wfood"),
    ("AER", "CASchools", "read", "district school math"),
]


def quantile_regression(train, test, response):
    """Split CQR (Romano, Patterson and Candès, 2019). A random quarter of the training rows calibrates."""
    calibration = train.sample(frac=0.25, random_state=0)
    proper = train.drop(calibration.index)
    models = [
        HistGradientBoostingRegressor(loss="quantile", quantile=quantile, categorical_features="from_dtype")
        for quantile in ((1 - LEVEL) / 2, (1 + LEVEL) / 2)
    ]
    for model in models:
        model.set_params(random_state=0).fit(proper.drop(columns=response), proper[response])
    (low, high), (lower, upper) = (
        [model.predict(rows.drop(columns=response)) for model in models] for rows in (calibration, test)
    )
    misses = np.sort(np.maximum(low - calibration[response], calibration[response] - high))
    margin = misses[int(np.ceil(LEVEL * (len(misses) + 1))) - 1]
    return pd.DataFrame(np.sort([lower - margin, upper + margin], axis=0).T, test.index, ["lwr", "upr"])


def interval_score(bounds, y):
    """Winkler's score: the width, plus a multiple of the distance by which the interval misses."""
    misses = (bounds.lwr - y).clip(lower=0) + (y - bounds.upr).clip(lower=0)
    return (bounds.upr - bounds.lwr + 2 / (1 - LEVEL) * misses).mean()


def main(seed):
    warnings.simplefilter("ignore")
    table("90% intervals", "table", "rows", "score over CQR's", "coverage", "lowest fifth", "highest fifth")
    ratios = []
    for package, name, response, *unused in TABLES:
        frame = load(package, name, response, *unused)
        parts = splits(frame, seed, most=5 if len(frame) < 10_000 else 1)
        models = (rw.auto_rwnn(f"{response} ~ .", train, seed=seed) for train, _ in parts)
        ours = pd.concat(model.predict_interval(test, LEVEL) for model, (_, test) in zip(models, parts))
        theirs = pd.concat(quantile_regression(train, test, response) for train, test in parts)
        y = frame[response][ours.index]
        ratios.append(interval_score(ours, y) / interval_score(theirs, y))
        covered = y.between(ours.lwr, ours.upr)
        fifths = covered.groupby(pd.qcut(ours.fit.rank(method="first"), 5), observed=True).mean()
        row(
            name,
            f"{len(frame):,}",
            *(f"{v:.2f}" for v in (ratios[-1], covered.mean(), fifths.min(), fifths.max())),
        )
    row("geometric mean", "", f"{geometric_mean(ratios):.2f}", "", "", "")
