"""The self-tuning model on frames as they come."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import partial_dependence
from sklearn.metrics import mean_poisson_deviance

import rwnn as rw
from rwnn.network.preprocessing import fit_factor, fit_scalings, level_totals

from ..support import noisy, rmse


def messy(rows, seed):
    """A threshold that interacts with a factor, telling gaps, a factor of many levels, and a weekday."""
    random, frame = np.random.default_rng(seed), noisy(rows, seed)
    shop, is_gap = random.integers(60, size=rows), random.random(rows) < 0.2
    day = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(300, size=rows), "D"))
    frame = frame.assign(g=random.choice(["u", "v"], rows), shop=[f"shop {k}" for k in shop], day=day)
    signal = 2 * (frame.a > 0) * (frame.g == "u") + 2 * is_gap + np.sin(7 * shop) + (day.dt.day_of_week > 4)
    return frame.assign(b=frame.b.mask(is_gap), y=signal + random.normal(0, 0.3, rows))


TRAIN, TEST = messy(1500, 0), messy(1000, 1)
X = TRAIN.drop(columns="y")
MODEL = rw.auto_rwnn("y ~ .", TRAIN, seed=1)


def test_it_uses_gaps_levels_and_dates_and_knows_its_error():
    error = rmse(MODEL.predict(TEST), TEST.y)
    assert MODEL.spec.rows_used == 1500 and MODEL.data.X.shape[1] == 6 and error < 0.5
    assert MODEL.summary().held_out_error[0] == pytest.approx(error, rel=0.2)


def test_a_new_level_is_an_average_one_and_dates_work_in_any_unit():
    new = MODEL.predict(TEST.assign(shop="unheard of"))
    assert new.mean() == pytest.approx(TEST.y.mean(), abs=0.25)
    for unit in ("s", "ns"):
        assert np.array_equal(MODEL.predict(TEST.assign(day=TEST.day.dt.as_unit(unit))), MODEL.predict(TEST))


def test_the_estimator_and_dask_give_the_same_model_on_any_number_of_threads():
    estimator = rw.RWNNRegressor(random_state=1, n_jobs=1).fit(X, TRAIN.y)
    assert np.array_equal(estimator.predict(TEST), MODEL.predict(TEST))
    lazy = rw.auto_rwnn("y ~ .", dd.from_pandas(TRAIN, 2), seed=1)
    np.testing.assert_allclose(lazy.predict(TEST), MODEL.predict(TEST), atol=1e-6)
    effect = partial_dependence(estimator, X[:200], ["a"], grid_resolution=2)["average"][0]
    assert effect[1] - effect[0] == pytest.approx(1, abs=0.3)


def test_a_factor_of_noise_with_many_levels_fools_nothing():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"g": [f"g{k}" for k in random.integers(500, size=1500)], "y": random.normal(size=1500)}
    )
    model = rw.auto_rwnn("y ~ g", frame, seed=1)
    assert model.summary().held_out_error[0] > 0.96 and model.predict().std() < 0.3


def test_counts_with_an_offset_and_shares():
    random, frame = np.random.default_rng(0), noisy(800).assign(years=np.tile([1, 9], 400))
    rate = np.exp(np.sin(frame.a))
    frame = frame.assign(n=random.poisson(frame.years * rate), k=random.binomial(9, rate / 3))
    counts = rw.auto_rwnn("n ~ a + offset(log(years))", frame, family="poisson", seed=1)
    assert mean_poisson_deviance(rate, counts.predict(frame.assign(years=1))) < 0.02
    shares = rw.auto_rwnn("cbind(k, 9 - k) ~ a", frame, family="binomial", seed=1)
    assert rmse(shares.predict(frame), rate / 3) < 0.04


def test_later_batches_refit_the_output_layers():
    rows = messy(2100, 3)
    estimator = rw.RWNNRegressor(random_state=0).fit(rows.drop(columns="y"), rows.y)
    before = estimator.predict(TEST)
    estimator.partial_fit(X, TRAIN.y + 1)
    assert (estimator.predict(TEST) - before).mean() == pytest.approx(1500 / 3600, abs=0.05)


@pytest.mark.parametrize("kind", ["fitted", "weights", "lambda", "ensemble", "importance", "effect"])
def test_it_has_the_plots_of_any_ensemble(kind):
    assert MODEL.plot(kind).get_xlabel()


def test_pruning_and_a_missing_n_hidden_name_it():
    with pytest.raises(ValueError, match="auto_rwnn"):
        MODEL.reduce_network("relief")
    with pytest.raises(ValueError, match="auto_rwnn"):
        rw.rwnn("y ~ .", TRAIN)


def test_a_training_rows_level_means_know_neither_its_own_fold_nor_the_held_out_one():
    random = np.random.default_rng(0)
    X, folds, y = random.integers(20, size=(600, 1)) * 1.0, np.arange(600) % 4, random.normal(size=600)
    swapped = y.copy()
    for level in range(20):  # This moves response between folds 0 and 1, and keeps each level's total.
        swapped[np.argmax((X[:, 0] == level) & (folds == 0))] += 1
        swapped[np.argmax((X[:, 0] == level) & (folds == 1))] -= 1
    totals = (
        level_totals(X[:, 0], 20, folds, 4, np.array([np.ones(600), own, y**2])) for own in (y, swapped)
    )
    before, after = (fit_factor(0, own, 0).apply(X, folds) for own in totals)
    np.testing.assert_allclose(before[:, folds == 1], after[:, folds == 1], atol=1e-6)
    assert not np.allclose(before[:, folds == 2], after[:, folds == 2], atol=1e-3)


def test_long_tails_are_pulled_in_for_some_members():
    X = np.random.default_rng(0).lognormal(0, 2, (2000, 1))
    linear, bent = (own.apply(X)[0] for own in fit_scalings(X, np.arange(1), np.zeros(1, bool)))
    assert np.ptp(np.percentile(bent, [25, 75])) > 5 * np.ptp(np.percentile(linear, [25, 75]))


def test_a_smooth_response_gets_more_neurons():
    X = np.random.default_rng(0).uniform(-1, 1, (4000, 5))
    y = np.sin(3 * X[:, 0] + 2 * X[:, 1]) * np.cos(3 * X[:, 2] - 2 * X[:, 3]) + X[:, 4] * X[:, 0]
    model = rw.RWNNRegressor(random_state=0).fit(X[:3000], y[:3000])
    assert max(member.n_hidden[0] for member in model.model_.models) >= 1000
    assert rmse(model.predict(X[3000:]), y[3000:]) < 0.15
