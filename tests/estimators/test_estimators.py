import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import load_diabetes, load_wine, make_classification
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import rwnn as rw
from rwnn import RWNNClassifier, RWNNRegressor

from ..support import dense_features, dense_ridge, noisy, rmse

FRAME = noisy(5000)
X, Y = FRAME[list("abc")].to_numpy(), FRAME.y.to_numpy()


@parametrize_with_checks(
    [
        RWNNRegressor(),
        RWNNClassifier(),
        RWNNClassifier(20, family="binomial"),
        *(
            RWNNRegressor(size, family=family)
            for size in (None, 20)
            for family in ("gaussian", "poisson", "gamma")
        ),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_defaults_are_accurate_on_raw_columns():
    inputs, target = load_diabetes(return_X_y=True, scaled=False)
    ours, linear = (
        cross_val_score(m, inputs, target, cv=3, scoring="neg_root_mean_squared_error").mean()
        for m in (RWNNRegressor(random_state=0), LinearRegression())
    )
    assert -ours < -1.03 * linear
    assert cross_val_score(RWNNClassifier(random_state=0), *load_wine(return_X_y=True), cv=3).mean() > 0.96


def test_the_defaults_ignore_row_order_threads_and_weights_versus_repeats():
    counts = np.random.default_rng(0).integers(0, 4, 200)
    rows = np.random.default_rng(1).permutation(np.repeat(range(200), counts))
    weighted = RWNNRegressor(random_state=0).fit(X[:200], Y[:200], counts)
    assert np.array_equal(
        RWNNRegressor(random_state=0, n_jobs=1).fit(X[rows], Y[rows]).predict(X), weighted.predict(X)
    )


@pytest.mark.parametrize(
    ("parameters", "fitter", "arguments"),
    [
        ({}, rw.rwnn, {}),
        ({"autoencoder": "l2"}, rw.ae_rwnn, {"method": "l2"}),
        ({"ensemble": "bagging", "B": 3}, rw.bag_rwnn, {"B": 3}),
        ({"ensemble": "boosting", "B": 3, "epsilon": 0.5}, rw.boost_rwnn, {"B": 3, "epsilon": 0.5}),
        ({"ensemble": "stacking", "B": 3, "optimise": True}, rw.stack_rwnn, {"B": 3, "optimise": True}),
        ({"ensemble": "ed"}, rw.ed_rwnn, {}),
    ],
)
def test_parameters_reach_the_formula_functions_models(parameters, fitter, arguments):
    frame = FRAME.head(300)
    model = fitter("y ~ .", frame, [9, 6], "auto", control={"standardize": True}, seed=4, **arguments)
    estimator = RWNNRegressor([9, 6], random_state=4, **parameters).fit(frame[list("abc")], frame.y)
    np.testing.assert_allclose(
        estimator.predict_interval(frame[list("abc")]), model.predict_interval(), atol=1e-8
    )
    assert estimator.model_.columns == ("a", "b", "c")
    assert hasattr(estimator, "partial_fit") == (fitter in (rw.rwnn, rw.ed_rwnn))


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(
    ("cuts", "lambda_"),
    [([10, 11, 30], 0), ([30, 200], 0), ([50, 2500, 2501, 5000], 0.1), ([3000, 5000], 0.1)],
)
def test_batches_equal_one_fit_on_the_same_layers(cuts, lambda_, standardize):
    estimator = RWNNRegressor(80, lambda_, activation="tanh", standardize=standardize, random_state=0)
    for start, stop in zip([0, *cuts], cuts):
        estimator.partial_fit(X[start:stop], Y[start:stop])
    model = estimator.model_
    beta = dense_ridge(dense_features(model, X[:stop]), Y[:stop, None], lambda_, standardize)
    if standardize and stop < 80:  # the constant is not part of the norm
        features = dense_features(model, X[:stop])[:, 1:]
        slopes = np.linalg.pinv(features - features.mean(axis=0), 1e-12) @ Y[:stop, None]
        beta = np.vstack([Y[:stop].mean() - features.mean(axis=0) @ slopes, slopes])
    np.testing.assert_allclose(estimator.predict(X), dense_features(model, X) @ beta[:, 0], atol=1e-6)


@pytest.mark.parametrize("parameters", [{}, {"n_hidden": 150}])
@pytest.mark.parametrize("first", [5000, 300])
def test_many_rows_are_not_kept_and_intervals_still_cover(parameters, first):
    estimator = RWNNRegressor(random_state=0, **parameters).fit(X[:first], Y[:first])
    if first < 5000:
        estimator.partial_fit(X[first:], Y[first:])
    pickled = pickle.dumps(estimator)
    assert sum(value.tobytes() in pickled for value in Y) == 2000
    fresh = noisy(3000, seed=1)
    interval = estimator.predict_interval(fresh[list("abc")].to_numpy())
    assert 0.87 < fresh.y.between(interval.lwr, interval.upr).mean() < 0.93
    assert rmse(interval.fit, fresh.y) < 0.4


def test_a_late_class_is_learned_if_declared_and_otherwise_refused_without_harm():
    inputs, labels = load_wine(return_X_y=True)
    early, late = labels < 2, labels == 2
    declared = RWNNClassifier(40, random_state=0).partial_fit(inputs[early], labels[early], classes=[0, 1, 2])
    assert declared.partial_fit(inputs[late], labels[late]).score(inputs[late], labels[late]) > 0.95
    undeclared = RWNNClassifier(40, random_state=0).partial_fit(inputs[early], labels[early])
    before = undeclared.predict_proba(inputs)
    with pytest.raises(ValueError, match="class 2.*classes="):
        undeclared.partial_fit(inputs, labels)
    with pytest.raises(ValueError, match="one class"):
        undeclared.fit(inputs[late, :3], labels[late])
    assert np.array_equal(undeclared.predict_proba(inputs), before)


def test_balanced_class_weights_find_more_of_a_rare_class():
    inputs, labels = make_classification(1200, 6, weights=[0.95], class_sep=0.6, random_state=0)
    plain, balanced = (
        RWNNClassifier(40, class_weight=w, random_state=0).fit(inputs[:600], labels[:600])
        for w in (None, "balanced")
    )
    rare = inputs[600:][labels[600:] == 1]
    assert balanced.predict(rare).mean() > plain.predict(rare).mean() + 0.2


@pytest.mark.parametrize("n_hidden", [None, 30])
def test_sparse_input_gives_the_dense_model(n_hidden):
    inputs = X[:300] * (np.abs(X[:300]) > 0.8)
    models = [
        RWNNRegressor(n_hidden, random_state=0).fit(form(inputs), Y[:300])
        for form in (np.array, sparse.csc_array)
    ]
    np.testing.assert_allclose(
        models[1].predict(sparse.coo_matrix(inputs)), models[0].predict(inputs), atol=1e-7
    )


def test_a_parallel_grid_search_gives_the_serial_scores():
    pipeline = make_pipeline(StandardScaler(), RWNNRegressor(random_state=0))
    grid = {"rwnnregressor__n_hidden": [5, 60], "rwnnregressor__activation": ["tanh", "relu"]}
    serial, parallel = (GridSearchCV(pipeline, grid, cv=3, n_jobs=n).fit(X[:600], Y[:600]) for n in (1, 2))
    np.testing.assert_allclose(parallel.cv_results_["mean_test_score"], serial.cv_results_["mean_test_score"])
    assert parallel.best_params_["rwnnregressor__n_hidden"] == 60


def test_calibration_on_a_sample_is_not_fooled_by_interleaved_rows():
    target = X[:, 0] + np.tile([0.1, 1], 2500) * np.random.default_rng(0).normal(size=5000)
    interval = RWNNRegressor(20, random_state=0).fit(X, target).predict_interval(X)
    assert 0.87 < ((interval.lwr < target) & (target < interval.upr)).mean() < 0.93


@pytest.mark.parametrize("first", [1, 200])
def test_batches_teach_the_default_a_column_that_the_first_did_not_vary(first):
    inputs = X[:800].copy()
    inputs[:200, 1] = 0
    target = np.sin(inputs[:, 0]) + inputs[:, 1]
    estimator = RWNNRegressor(random_state=0).partial_fit(inputs[:first], target[:first])
    estimator.partial_fit(inputs[first:600], target[first:600])
    assert rmse(estimator.predict(inputs[600:]), target[600:]) < 0.2


@pytest.mark.parametrize("n_hidden", [None, 20])
@pytest.mark.parametrize("names", [["a", "b"], [2023, 2024], pd.RangeIndex(2)], ids=str)
def test_columns_are_matched_by_name(n_hidden, names):
    frame = pd.DataFrame(X[:100, :2], columns=names)
    estimator = RWNNRegressor(n_hidden, random_state=0).fit(frame, Y[:100])
    expected = estimator.predict(frame)
    np.testing.assert_array_equal(estimator.predict(frame[list(names)[::-1]]), expected)
    np.testing.assert_array_equal(estimator.predict(pl.from_pandas(frame)), expected)
    with pytest.raises(ValueError, match="no column"):
        estimator.predict(frame[[names[0]]])


def test_an_estimator_that_was_fitted_on_a_matrix_takes_any_frame_by_position():
    estimator = RWNNRegressor(20).fit(X[:100], Y[:100])
    np.testing.assert_allclose(estimator.predict(pl.DataFrame(X[:9])), estimator.predict(X[:9]))


@pytest.mark.parametrize("later", ["text", pd.Timestamp("2024-01-01"), 3.5])
def test_a_column_without_any_value_is_ignored_whatever_it_holds_later(later):
    frame = FRAME[:100].assign(empty=np.nan)
    estimator = RWNNRegressor(random_state=0).fit(frame.drop(columns="y"), frame.y)
    for model in (estimator, rw.auto_rwnn("y ~ .", frame, seed=0)):
        np.testing.assert_allclose(model.predict(frame.assign(empty=later)), model.predict(frame), atol=1e-6)
