"""R's six fitters with their default lambda and scaling on raw data, beside a ridge regression."""

import warnings

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rwnn as rw

from .measure import row, table
from .tables import geometric_mean, load, splits

NEURONS = 100
FITTERS = [rw.rwnn, rw.ae_rwnn, rw.bag_rwnn, rw.boost_rwnn, rw.stack_rwnn, rw.ed_rwnn]
# The package, the table, the response, and columns that are labels or give the response away.
TABLES = [
    ("datasets", "attitude", "rating"),
    ("datasets", "mtcars", "mpg"),
    ("MASS", "UScrime", "y"),
    ("datasets", "swiss", "Fertility"),
    ("datasets", "rock", "perm"),
    ("carData", "Prestige", "prestige"),
    ("datasets", "airquality", "Ozone"),
    ("MASS", "birthwt", "bwt", "low"),
    ("MASS", "cpus", "perf", "name estperf"),
    ("ISLR", "Hitters", "Salary"),
    ("palmerpenguins", "penguins", "body_mass_g"),
    ("ISLR", "Auto", "mpg", "name"),
    ("ISLR", "Credit", "Balance", "ID"),
    ("MASS", "Boston", "medv"),
    ("AER", "HousePrices", "price"),
    ("ISLR", "College", "Apps"),
    ("modeldata", "concrete", "compressive_strength"),
    ("mosaicData", "SaratogaHouses", "price"),
    ("modeldata", "ames", "Sale_Price"),
    ("AER", "NMES1988", "visits"),
    ("Ecdat", "Computers", "price"),
    ("modeldata", "hotel_rates", "avg_price_per_room", "agent company country arrival_date"),
    ("AER", "CPS1988", "wage"),
    ("ggplot2", "diamonds", "price"),
]
# The package, the table, the response, the subject, the predictors, and visits whose response is one too.
REPEATED = [
    ("datasets", "ChickWeight", "weight", "Chick", "Time Diet", (0, 2)),
    ("datasets", "Theoph", "conc", "Subject", "Wt Dose Time", ()),
    ("lme4", "sleepstudy", "Reaction", "Subject", "Days", (0, 2)),
    ("nlme", "Milk", "protein", "Cow", "Time Diet", (0, 1)),
    ("nlme", "BodyWeight", "weight", "Rat", "Time Diet", (0,)),
    ("MASS", "epil", "y", "subject", "trt base age period", ()),
    ("geepack", "dietox", "Weight", "Pig", "Time Evit Cu Start", ()),
    ("geepack", "respiratory", "outcome", "id", "center treat sex age baseline visit", ()),
    ("AER", "Grunfeld", "invest", "firm", "value capital year", ()),
    ("AER", "Fatalities", "afatal", "state", "year unemp income beertax baptist mormon dry", ()),
    ("AER", "USSeatBelts", "fatalities", "state", "year miles income age", ()),
    ("plm", "EmplUK", "wage", "firm", "year emp capital output", ()),
    # The guards were not developed on those that follow.
    ("Ecdat", "Cigarette", "packpc", "state", "year pop income tax avgprs", ()),
    ("nlme", "Soybean", "weight", "Plot", "Time Variety", (0, 1)),
    ("nlme", "Spruce", "logSize", "Tree", "days", (0,)),
    ("nlme", "Phenobarb", "conc", "Subject", "Wt Apgar time", ()),
    ("plm", "Parity", "is", "country", "time ls lp il", ()),
]


def dummies(frame, *kept):
    coded = pd.get_dummies(frame.drop(columns=list(kept)), drop_first=True, dtype=float)
    return coded.join(frame[list(kept)]).dropna()


def rmse(parts, predict):
    return np.sqrt(np.mean(np.concatenate([predict(train, test) - test.y_ for train, test in parts]) ** 2))


def network(fitter, seed, formula="y_ ~ ."):
    size = [] if fitter is rw.auto_rwnn else [NEURONS]
    return lambda train, test: fitter(formula, train, *size, seed=seed).predict(test)


def ridge(train, test):
    model = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 5, 17)))
    return model.fit(train.drop(columns="y_"), train.y_).predict(test.drop(columns="y_"))


def independent_rows(seed):
    table("Test RMSE over a ridge regression's", "table", "rows x inputs", *(f.__name__ for f in FITTERS))
    ratios = []
    for package, name, response, *unused in TABLES:
        frame = dummies(load(package, name, response, *unused).rename(columns={response: "y_"}), "y_")[
            :50_000
        ]
        parts = splits(frame, seed, most=5 if len(frame) < 1000 else 1)
        ratios.append([rmse(parts, network(fitter, seed)) for fitter in FITTERS] / rmse(parts, ridge))
        row(name, f"{len(frame):,} x {frame.shape[1] - 1}", *(f"{ratio:.2f}" for ratio in ratios[-1]))
    for name, summary in (("geometric mean", geometric_mean(ratios)), ("worst", np.max(ratios, axis=0))):
        row(name, "", *(f"{ratio:.2f}" for ratio in summary))


def repeated_measures(seed):
    fitters = [*FITTERS, rw.auto_rwnn]
    title = "New subjects: RMSE over the mean's, and the coverage of rwnn's 90% intervals with groups="
    table(title, "table", *(fitter.__name__ for fitter in fitters), "coverage")
    for package, name, response, subject, predictors, visits in REPEATED:
        frame = load(package, name, response).rename(columns={response: "y_", subject: "subject_"})
        for visit in visits:
            frame[f"visit{visit}"] = frame.groupby("subject_").y_.transform(
                lambda y, k=visit: y.iloc[: k + 1].iloc[-1]
            )
        frame = frame[["y_", "subject_", *predictors.split(), *(f"visit{visit}" for visit in visits)]]
        parts = splits(dummies(frame, "y_", "subject_"), seed, "subject_")
        errors = [rmse(parts, network(fitter, seed, "y_ ~ . - subject_")) for fitter in fitters]
        covered = []
        for train, test in parts:
            bounds = rw.rwnn("y_ ~ .", train, NEURONS, groups="subject_", seed=seed).predict_interval(test)
            covered += test.y_.between(bounds.lwr, bounds.upr).tolist()
        ratios = errors / rmse(parts, lambda train, test: train.y_.mean())
        row(name, *(f"{ratio:.2f}" for ratio in ratios), f"{np.mean(covered):.2f}")


def main(seed):
    warnings.simplefilter("ignore")
    independent_rows(seed)
    repeated_measures(seed)
