"""Intervals, probabilities and importance, through the models that users fit."""

from dataclasses import replace
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import rwnn as rw

from ..support import covered, noisy

lone_and_auto = pytest.mark.parametrize(
    "fitter", [partial(rw.rwnn, n_hidden=50), rw.auto_rwnn], ids=["rwnn", "auto"]
)


def prices(rows, seed):
    frame = noisy(rows, seed)
    noise = np.random.default_rng(seed + 99).normal(0, 0.25, rows)
    return frame.assign(y=np.exp(7 + 0.8 * frame.a.clip(-2.5, 2.5) + 0.2 * frame.b + noise))


def defaults(rows, seed):
    """Credit defaults: the balance drives a rare class, and the income is large but idle."""
    random = np.random.default_rng(seed)
    balance = random.normal(835, 480, rows).clip(0)
    chance = expit(-10.65 + 0.0055 * balance)
    return pd.DataFrame(
        {"income": random.normal(3e4, 1e4, rows), "balance": balance, "y": random.random(rows) < chance}
    )


@lone_and_auto
@pytest.mark.parametrize("lazy", [False, True])
def test_intervals_on_prices_cover_the_cheap_and_the_dear_and_stay_above_zero(fitter, lazy):
    train, test = prices(4000, 0), prices(8000, 1)
    model = fitter("y ~ .", dd.from_pandas(train, 2) if lazy else train, seed=1)
    bounds = model.predict_interval(test)
    by_fifth = test.y.between(bounds.lwr, bounds.upr).groupby(pd.qcut(bounds.fit, 5), observed=True).mean()
    assert by_fifth.between(0.85, 0.95).all() and (bounds.lwr >= 0).all()


@pytest.mark.parametrize(("rows", "weighted"), [(10, False), (20, False), (40, False), (40, True)])
def test_intervals_keep_their_level_on_few_rows_and_under_weights(rows, weighted):
    fresh, shares = noisy(500, 999), []
    for seed in range(30):
        weights = np.random.default_rng(seed).lognormal(0, 1.5, rows) if weighted else None
        bounds = rw.rwnn("y ~ .", noisy(rows, seed), 30, sample_weight=weights, seed=seed).predict_interval(
            fresh
        )
        shares.append(fresh.y.between(bounds.lwr, bounds.upr).mean())
    assert 0.88 < np.mean(shares) < 0.98


def test_a_level_that_the_rows_cannot_show_is_infinite_and_intervals_widen_away_from_the_data():
    bounds = rw.rwnn("y ~ .", noisy(15), 10, seed=1).predict_interval(level=0.999)
    assert (bounds.lwr == -np.inf).all() and (bounds.upr == np.inf).all()
    near, far = (
        rw.rwnn("y ~ .", noisy(500), 50, seed=1).predict_interval([[0, 0, 0], [15, 0, 0]]).eval("upr - lwr")
    )
    assert far > 2 * near


def test_intervals_allow_for_a_lambda_that_the_same_rows_chose():
    model = rw.rwnn("y ~ .", noisy(30), 10, seed=1)
    chosen, given = (own.predict_interval().eval("upr - lwr") for own in (model, replace(model, tuned=False)))
    np.testing.assert_allclose(chosen, (1 + 3 / 30) * given, 1e-3)


def test_the_optimism_of_a_sample_is_scaled_to_that_of_all_the_rows():
    train, test = (
        noisy(12_000, seed).assign(y=np.random.default_rng(seed + 9).normal(size=12_000)) for seed in (0, 1)
    )
    estimator = rw.RWNNRegressor(400, 1e-4, activation="relu", random_state=0)
    model = estimator.fit(train[list("abc")], train.y, groups=train.index // 2).model_
    summary = model.summary()
    assert 1.01 < summary.held_out_error[0] / summary.training_error[0] < 1.15
    assert 0.88 < covered(model, test) < 0.925


@pytest.mark.parametrize("n_hidden", [None, 50])
def test_a_rare_class_gets_its_own_share(n_hidden):
    frame = noisy(count := 40_000 if n_hidden else 10_000)
    labels = np.where(np.arange(count) % 667 == 0, "rare", np.where(frame.y > 0, "up", "down"))
    estimator = rw.RWNNClassifier(n_hidden, random_state=0).fit(frame[list("abc")], labels)
    shares = estimator.predict_proba(frame[list("abc")])
    assert shares[:, 1].mean() == pytest.approx(0.0015, rel=0.3)
    assert np.array_equal(estimator.predict(frame[list("abc")]), estimator.classes_[shares.argmax(axis=1)])


def test_a_few_positives_among_many_rows_do_as_well_as_in_a_logistic_regression():
    random = np.random.default_rng(0)
    X = random.normal(size=(200_000, 3))
    y = random.random(200_000) < expit(-8.5 + 1.5 * X[:, 0])
    ours, peer = (
        log_loss(y[100_000:], model.fit(X[:100_000], y[:100_000]).predict_proba(X[100_000:]))
        for model in (rw.RWNNClassifier(50, random_state=0), LogisticRegression())
    )
    assert ours < 1.05 * peer


@lone_and_auto
def test_probabilities_are_right_in_the_tail_and_importance_finds_what_drives_them(fitter):
    train, test = defaults(10_000, 0), defaults(10_000, 1)
    model, low = fitter("y ~ .", train, seed=1), test[test.balance < 1000]
    # About seven such rows default in training, so their expected number is known to a factor of two.
    assert 0.5 < model.predict_proba(low)[:, 1].sum() / expit(-10.65 + 0.0055 * low.balance).sum() < 2
    for rises in (model.importance(), model.importance(test)):
        assert rises.name == "log loss" and rises.balance > 20 * abs(rises.income)
    summary = model.summary()
    assert summary.log_loss == pytest.approx(log_loss(test.y, model.predict_proba(test)), rel=0.2)
    assert summary.class_shares[True] == pytest.approx(train.y.mean()) and "Class shares" in str(summary)


@pytest.mark.parametrize("fitter", [partial(rw.rwnn, n_hidden=150, lambda_=1e-3), rw.auto_rwnn])
def test_importance_is_held_out_so_a_memorised_column_gains_little(fitter):
    frame = noisy(600).assign(y=lambda f: f.a + np.random.default_rng(5).normal(size=600))
    rises = fitter("y ~ .", frame, seed=1).importance()
    assert rises.a > 1.5 and rises.b < 0.15 and rises.c < 0.15


def test_importance_reads_a_transformed_response_as_in_training_or_takes_it_as_y():
    model, fresh = rw.rwnn("scale(y) ~ a + b", noisy(300), 20, seed=1), noisy(200, 1)
    y = (fresh.y - noisy(300).y.mean()) / noisy(300).y.std()
    pd.testing.assert_series_equal(model.importance(fresh), model.importance(fresh[["a", "b"]], y=y))
    with pytest.raises(ValueError, match="no column 'y'"):
        model.importance(fresh[["a", "b"]])
    with pytest.raises(ValueError, match="predict_proba"):
        model.predict(type="prob")
