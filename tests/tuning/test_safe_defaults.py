"""Inputs on which a network is easily wild, or fools its own held-out errors."""

from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.datasets import load_diabetes, load_digits, make_swiss_roll
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold, cross_validate

import rwnn as rw

from ..support import SMALL, covered, dense_features, noisy, rmse

DIABETES = load_diabetes(as_frame=True, scaled=False).frame.rename(columns={"target": "y"}) + 0.5
TRAIN, TEST = DIABETES[:300], DIABETES[300:]
FITTERS = {
    "rwnn": partial(rw.rwnn, n_hidden=300),
    "ae": partial(rw.ae_rwnn, n_hidden=60),
    "bag": partial(rw.bag_rwnn, n_hidden=100, B=4),
    "boost": partial(rw.boost_rwnn, n_hidden=60, B=10, epsilon=0.3),
    "stack": partial(rw.stack_rwnn, n_hidden=100, B=3, optimise=True),
    "ed": partial(rw.ed_rwnn, n_hidden=[100, 100]),
    "lasso": partial(rw.rwnn, n_hidden=60, control={"lnorm": "l1"}),
    "auto": rw.auto_rwnn,
}
every_fitter = pytest.mark.parametrize("fitter", FITTERS.values(), ids=FITTERS)
lone_and_auto = pytest.mark.parametrize("fitter", [FITTERS["rwnn"], rw.auto_rwnn], ids=["rwnn", "auto"])


def linear_error(train, test):
    model = LinearRegression().fit(train.drop(columns="y"), train.y)
    return rmse(model.predict(test.drop(columns="y")), test.y)


def subjects(count, seed, visits=10):
    """Repeated measures: each subject has its own covariates and its own level."""
    random = np.random.default_rng(seed)
    subject = np.repeat(range(count), visits)
    frame = pd.DataFrame(random.normal(size=(count, 3))[subject], columns=list("abc"))
    frame = frame.assign(time=np.tile(range(visits), count), subject=subject + 1000 * seed)
    noise = random.normal(size=count)[subject] + random.normal(0, 0.2, len(frame))
    return frame.assign(y=frame.a + frame.time / 4 + noise)


@every_fitter
def test_raw_columns_need_no_settings(fitter):
    assert rmse(fitter("y ~ .", TRAIN, seed=1).predict(TEST), TEST.y) < 1.1 * linear_error(TRAIN, TEST)


def test_r_compat_keeps_rs_defaults_and_lambda_zero_is_least_squares():
    as_r, ours = (rw.rwnn("y ~ .", SMALL, 9, control={"r_compat": flag}) for flag in (True, False))
    assert (as_r.lambda_, as_r.scaling) == (0, None) and ours.lambda_ > 0 and ours.scaling is not None
    exact = rw.rwnn("y ~ .", TRAIN, 30, 0, control={"activation": "identity"})
    assert rmse(exact.predict(TEST), TEST.y) == pytest.approx(linear_error(TRAIN, TEST))


def test_a_small_fixed_lambda_on_dollars_and_percentages_stays_in_the_right_order():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"pay": random.lognormal(11, 0.5, 900), "share": random.uniform(0, 100, 900)})
    frame["y"] = frame.pay / 1e4 + frame.share / 20 + random.normal(size=900)
    model = rw.rwnn("y ~ .", frame[:600], 500, 0.01, seed=1)
    assert rmse(model.predict(frame[600:]), frame.y[600:]) < 1.5 * linear_error(frame[:600], frame[600:])


def test_rare_dummies_are_not_blown_up_and_many_inputs_do_not_saturate():
    X = np.random.default_rng(0).normal(size=(500, 300)) * 50
    X[:, 0], X[:, 1] = np.arange(500) == 7, (np.arange(500) < 3) * np.arange(500)
    scaling = rw.rwnn("y ~ X", {"X": X, "y": X[:, 2]}, 5, 1).scaling
    scaled = (X - scaling.center) / scaling.scale
    assert scaled.var(axis=0).sum() == pytest.approx(4)
    assert np.ptp(scaled[:, :2], axis=0) == pytest.approx(scaled[:, 2].std() * np.array([1, 12]))


COPIES = {
    "float32": lambda frame: pd.concat([frame, frame.astype("float32").astype(float)]),
    "remeasured": lambda frame: pd.concat([frame] * 3).assign(
        y=lambda f: f.y + np.random.default_rng(0).normal(size=len(f))
    ),
}


@every_fitter
@pytest.mark.parametrize("copied", COPIES.values(), ids=COPIES)
def test_copies_of_rows_are_held_out_together(fitter, copied):
    model = fitter("y ~ .", copied(TRAIN), seed=1)
    assert r2_score(TEST.y, model.predict(TEST)) > 0.42
    assert 50 < model.summary().held_out_error[0] < 65
    assert covered(model, TEST) > 0.85


@every_fitter
def test_near_copies_do_not_make_a_fit_wild(fitter):
    rounded = pd.concat([TRAIN, (TRAIN / TRAIN.std()).round(1) * TRAIN.std()])
    assert r2_score(TEST.y, fitter("y ~ .", rounded, seed=1).predict(TEST)) > 0.42


def test_many_copies_do_not_fool_an_estimator_that_keeps_only_a_sample():
    many = pd.concat([TRAIN] * 25).assign(y=lambda f: f.y + np.random.default_rng(0).normal(size=len(f)))
    model = rw.RWNNRegressor(300, random_state=0).fit(many.drop(columns="y"), many.y).model_
    assert r2_score(TEST.y, model.predict(TEST)) > 0.42 and covered(model, TEST) > 0.85


@lone_and_auto
def test_copies_in_different_partitions_are_held_out_together(fitter):
    twice = COPIES["float32"](TRAIN).reset_index(drop=True)
    lazy, eager = (fitter("y ~ .", data, seed=1) for data in (dd.from_pandas(twice, npartitions=2), twice))
    np.testing.assert_allclose(lazy.predict_interval(TEST), eager.predict_interval(TEST), 1e-5)


@every_fitter
def test_repeated_measures_do_not_explode_and_groups_give_honest_errors(fitter):
    train, test = subjects(60, 1), subjects(300, 2)
    unaware = fitter("y ~ . - subject", train, seed=1)
    assert rmse(unaware.predict(test), test.y) < test.y.std()
    grouped = fitter("y ~ .", train, groups="subject", seed=1)
    error = rmse(grouped.predict(test), test.y)
    assert "subject" not in grouped.columns and error < 0.85 * test.y.std()
    assert grouped.summary().held_out_error[0] == pytest.approx(error, rel=0.2)
    assert 0.84 < covered(grouped, test) < 0.98


@pytest.mark.parametrize("n_hidden", [None, 200])
@pytest.mark.parametrize("visits", [10, 100])
def test_estimators_take_groups_by_name_by_labels_or_by_routing(n_hidden, visits):
    train, test = subjects(60, 1, visits), subjects(300, 2, visits)
    estimator, X = rw.RWNNRegressor(n_hidden, random_state=0), train.drop(columns=["y", "subject"])
    by_name = sklearn.clone(estimator).fit(train.drop(columns="y"), train.y, groups="subject")
    by_labels = estimator.fit(X, train.y, groups=train.subject.tolist())
    np.testing.assert_allclose(by_name.predict(test), by_labels.predict(test[X.columns]), atol=1e-5)
    assert 0.84 < covered(by_labels.model_, test) < 0.995


def test_groups_reach_fit_through_metadata_routing():
    train = subjects(30, 1)
    X = train.drop(columns=["y", "subject"])
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = rw.RWNNRegressor(50).set_fit_request(groups=True)
        found = cross_validate(
            estimator, X, train.y, cv=GroupKFold(3), params={"groups": train.subject}, return_estimator=True
        )
    assert [len(set(own.model_.data.groups)) for own in found["estimator"]] == [20] * 3


def test_groups_on_dask_equal_those_in_memory():
    train = subjects(40, 1).sample(frac=1, random_state=0, ignore_index=True).astype({"subject": str})
    lazy, eager = (
        rw.rwnn("y ~ .", data, 80, groups="subject", seed=1) for data in (dd.from_pandas(train, 3), train)
    )
    np.testing.assert_allclose(lazy.predict_interval(train), eager.predict_interval(train), atol=1e-6)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([1, 2], "200 rows; got 2"),
        ([None, "a"] * 100, "missing in 100"),
        ([1] * 200, "two different"),
        (3, "name"),
    ],
)
def test_bad_groups_are_named(groups, message):
    with pytest.raises(ValueError, match=f"groups .*{message}"):
        rw.rwnn("y ~ .", SMALL, 5, groups=groups)


@lone_and_auto
def test_a_small_grid_of_inputs_keeps_each_cells_mean(fitter):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(4, size=(1500, 2)), columns=["a", "b"])
    truth = random.normal(size=(4, 4))[frame.a, frame.b]
    assert (
        rmse(fitter("y ~ .", frame.assign(y=truth + random.normal(0, 0.3, 1500)), seed=1).predict(), truth)
        < 0.07
    )


@lone_and_auto
@pytest.mark.parametrize(
    "values", [[0.3, 0.1 + 0.2], [0.3, 0.3], [0.3, float(np.float32(0.3))], [0, 0.1 + 0.2 - 0.3]]
)
def test_a_column_that_is_constant_up_to_rounding_is_ignored(fitter, values):
    model = fitter("y ~ .", SMALL.assign(k=values * 100), seed=1)
    np.testing.assert_allclose(model.predict(SMALL.assign(k=0.31)), model.predict(), atol=1e-6)


@pytest.mark.parametrize("n_hidden", [None, 300])
def test_test_columns_that_sit_slightly_off_do_no_harm(n_hidden):
    X, y = load_digits(return_X_y=True)
    train, test = ((part - part.mean(axis=0)) / part.std(axis=0).clip(1e-9) for part in (X[:900], X[900:]))
    assert rw.RWNNClassifier(n_hidden, random_state=0).fit(train, y[:900]).score(test, y[900:]) > 0.9


@pytest.mark.parametrize("name", ["rwnn", "stack", "lasso", "auto"])
def test_each_response_counts_on_its_own_scale(name):
    frame = noisy(300).assign(z=np.random.default_rng(1).normal(size=300))
    plain, scaled = (FITTERS[name]("cbind(y, z) ~ .", frame.assign(z=frame.z * k), seed=1) for k in (1, 1e4))
    assert rmse(scaled.predict()[:, 0], frame.y) == pytest.approx(
        rmse(plain.predict()[:, 0], frame.y), rel=0.1
    )


@pytest.mark.parametrize("n_hidden", [None, 40])
def test_an_estimators_model_keeps_its_calibration_and_its_counts_at_any_number_of_rows(n_hidden, tmp_path):
    frame = pd.concat([noisy(2400), noisy(2400)[:100]])
    X = frame[list("abc")]
    estimator = rw.RWNNClassifier(n_hidden, random_state=0).fit(X, frame.y > 0)
    estimator.model_.save(tmp_path / "model")
    np.testing.assert_array_equal(rw.load(tmp_path / "model").predict_proba(X), estimator.predict_proba(X))
    summary = str(estimator.model_.summary())
    assert "2,500 used" in summary and "unknown" not in summary


@pytest.mark.parametrize("bias_output", [True, False])
def test_an_edit_of_the_output_weights_always_reaches_the_next_prediction(bias_output):
    model = rw.rwnn("y ~ .", SMALL, 5, 1, control={"bias_output": bias_output, "standardize": False})
    before = model.predict()
    model.weights.beta[:] *= 2
    np.testing.assert_allclose(model.predict(), 2 * before)


@every_fitter
def test_an_input_is_followed_to_half_a_range_beyond_the_training_rows_and_no_further(fitter):
    model, (low, high) = fitter("y ~ .", SMALL, seed=1), SMALL.X1.agg(["min", "max"])
    for end, span in ((high, high - low), (low, low - high)):
        near, limit, far = (model.predict(SMALL.assign(X1=end + k * span)) for k in (0.4, 0.5, 1e9))
        np.testing.assert_allclose(far, limit, atol=1e-5)
        assert rmse(near, limit) > 1e-5


def test_a_linear_network_or_a_given_lambda_extrapolates_and_later_rows_widen_the_range():
    line = pd.DataFrame({"x": np.arange(3000.0), "y": np.arange(3000.0)})
    linear = rw.rwnn("y ~ x", line[:100], 5, control={"activation": "identity"})
    np.testing.assert_allclose(linear.predict(line), line.y, atol=1e-3)
    as_given = rw.rwnn("y ~ x", line[:100], 30, 1e-3)
    np.testing.assert_allclose(
        as_given.predict(line),
        dense_features(as_given, line[["x"]].to_numpy()) @ as_given.weights.beta[:, 0],
        atol=1e-6,
    )
    retrained = rw.rwnn("y ~ x", line[:100], 30).reduce_network("output", X=line[["x"]], y=line[["y"]])
    assert rmse(retrained.predict(line), line.y) < 5
    for first in (100, 2100):
        more = line.assign(x=line.x * 2, y=line.y * 2)
        estimator = rw.RWNNRegressor(30, random_state=0).fit(line[["x"]][:first], line.y[:first])
        assert rmse(estimator.partial_fit(more[["x"]], more.y).predict(more[["x"]]), more.y) < 5


def test_the_self_tuning_model_learns_known_subjects_and_is_tame_on_new_ones():
    known, new = (
        subjects(count, seed).assign(y=lambda f: f.y - f.a - f.time / 4)
        for count, seed in [(60, 1), (300, 2)]
    )
    is_later = np.random.default_rng(0).random(600) < 0.2
    model = rw.auto_rwnn("y ~ . - subject", known[~is_later], seed=1)
    assert rmse(model.predict(known[is_later]), known.y[is_later]) < 0.4
    assert 0.8 < covered(model, known[is_later]) < 0.98
    assert rmse(model.predict(new), new.y) < 1.5 * new.y.std()


@lone_and_auto
def test_subjects_whose_covariates_are_measured_with_noise_do_not_explode(fitter):
    random = np.random.default_rng(0)
    train, test = (
        subjects(count, seed).assign(y=lambda f: f.y - f.a - f.time / 4)
        for count, seed in [(50, 1), (300, 2)]
    )
    train[list("abc")] += random.normal(0, 0.05, (500, 3))
    assert rmse(fitter("y ~ a + b + c", train, seed=1).predict(test), test.y) < 1.5 * test.y.std()


@lone_and_auto
def test_a_curved_surface_is_not_taken_for_subjects(fitter):
    X, y = make_swiss_roll(1200, random_state=0)
    model = fitter("y ~ X", {"X": X[:900], "y": y[:900]}, seed=1)
    assert r2_score(y[900:], model.predict({"X": X[900:]})) > 0.995


def nearly_linear(rows, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.gamma(3, size=(rows, 15)) * 100).add_prefix("x")
    return frame.assign(y=frame @ np.linspace(-1, 1, 15) + random.normal(0, 10, rows))


@pytest.mark.parametrize(
    "fitter",
    [rw.rwnn, rw.ed_rwnn, partial(rw.bag_rwnn, B=3), partial(rw.stack_rwnn, B=3, optimise=True)],
    ids=["rwnn", "ed", "bag", "stack"],
)
def test_a_linear_response_with_little_noise_is_fitted_as_well_as_by_a_linear_model(fitter):
    train, test = nearly_linear(400, 1), nearly_linear(1000, 2)
    model, given = (fitter("y ~ .", train, 50, lambda_, seed=1) for lambda_ in (None, 1e-3))
    assert rmse(model.predict(test), test.y) < 1.25 * linear_error(train, test)
    assert rmse(given.predict(test), test.y) > 3 * linear_error(train, test)
    assert 0.85 < covered(model, test) < 0.95


def test_a_linear_response_is_fitted_well_on_many_rows_too():
    train, test = nearly_linear(8000, 1), nearly_linear(1000, 2)
    model = rw.rwnn("y ~ .", train, 50, seed=1)
    assert rmse(model.predict(test), test.y) < 1.25 * linear_error(train, test)
    assert abs(model.residuals().mean()) < 1e-4  # The final fit has seen every row.


def test_a_nearly_linear_network_is_the_same_on_dask_and_beta_is_in_scaled_units():
    train = nearly_linear(400, 1)
    model, lazy = (rw.rwnn("y ~ .", data, 50, seed=1) for data in (train, dd.from_pandas(train, 3)))
    assert np.allclose(lazy.predict(train), model.predict(train), atol=0.01)
    assert np.allclose(dense_features(model, model.data.X) @ model.weights.beta[:, 0], model.fitted())


@pytest.mark.parametrize(("rows", "copies"), [(250, 26), (300, 28)])
def test_many_copies_of_few_rows_are_not_interpolated(rows, copies):
    model = rw.rwnn("y ~ .", pd.concat([TRAIN[:rows]] * copies), 400, seed=1)
    assert rmse(model.predict(TEST), TEST.y) < 1.1 * linear_error(TRAIN, TEST)


def test_weights_that_add_up_to_one_do_not_silence_an_auto_encoder():
    plain, small = (
        rw.ae_rwnn("y ~ .", TRAIN, 30, sample_weight=np.full(300, weight), seed=1) for weight in (1, 1 / 300)
    )
    assert np.allclose(small.weights.W[0], plain.weights.W[0], atol=1e-6)
    assert rmse(small.predict(TEST), TEST.y) < 1.1 * linear_error(TRAIN, TEST)


@lone_and_auto
def test_intervals_leave_room_for_a_trend_that_goes_on(fitter):
    x = np.arange(200.0)
    model = fitter("y ~ x", {"x": x, "y": 2 * x + np.random.default_rng(0).normal(size=200)}, seed=1)
    later = pd.DataFrame({"x": [100, 230, 290, 400, 1000.0]}).assign(y=lambda frame: 2 * frame.x)
    assert covered(model, later) == 1
    assert np.ptp(model.predict_interval(later).iloc[0]) < 10
