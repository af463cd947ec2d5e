"""Each fitter against its definition, worked out with dense NumPy."""

import dataclasses
import warnings

import numpy as np
import pytest
from scipy.optimize import minimize

import rwnn as rw

from ..support import (
    DEFINITIONS,
    RAW,
    SMALL,
    dense_features,
    dense_ridge,
    iris,
    noisy,
    peak_bytes,
    rmse,
    with_ones,
)

X, Y = SMALL.drop(columns="y").to_numpy(), SMALL[["y"]].to_numpy()
ENSEMBLES = {
    "bag": lambda *args, **kwargs: rw.bag_rwnn(*args, B=4, **kwargs),
    "boost": lambda *args, **kwargs: rw.boost_rwnn(*args, B=12, epsilon=0.4, **kwargs),
    "stack": lambda *args, **kwargs: rw.stack_rwnn(*args, B=4, **kwargs),
    "optimised": lambda *args, **kwargs: rw.stack_rwnn(*args, B=4, optimise=True, folds=3, **kwargs),
    "ed": rw.ed_rwnn,
}


def drawn(rows, neurons):
    return rw.runif(rows * neurons, -1, 1).reshape(neurons, rows).T


def silu_features(W):
    return with_ones(DEFINITIONS["silu"](with_ones(X) @ W))


def test_iris_classifies():
    flowers = iris()
    model = rw.rwnn("Species ~ .", flowers, 30, 0.01, seed=1)
    assert model.classes == model.data.C == ("setosa", "versicolor", "virginica")
    assert (model.predict(flowers, class_="classify") == flowers.Species).mean() > 0.97


def test_auto_encoder_layers_are_transposed_decoders():
    model = rw.ae_rwnn("y ~ .", SMALL, [7, 4], [2, 0.1], "l2", seed=1, control=RAW)
    rw.set_seed(1)
    signal = X
    for W in model.weights.W:
        inputs = with_ones(signal)
        expected = dense_ridge(DEFINITIONS["silu"](inputs @ drawn(*W.shape)), inputs, 2).T
        np.testing.assert_allclose(W, expected, atol=1e-9)
        signal = DEFINITIONS["silu"](inputs @ expected)


def test_bagged_members_are_fits_to_their_resamples():
    model = rw.bag_rwnn("y ~ .", SMALL, 6, 0.1, B=3, seed=1, control=RAW)
    rw.set_seed(1)
    for member in model.models:
        rows = rw.sample(200, 200, replace=True)
        np.testing.assert_allclose(
            member.weights.beta, dense_ridge(silu_features(drawn(6, 6))[rows], Y[rows], 0.1)
        )
        assert member.data is None


def test_boosting_follows_the_residual():
    model = rw.boost_rwnn("y ~ .", SMALL, 6, 0.1, B=5, epsilon=0.3, seed=1, control=RAW)
    rw.set_seed(1)
    residual = Y.copy()
    for _ in range(5):
        rows, features = rw.sample(200, 200, replace=True), silu_features(drawn(6, 6))
        residual -= 0.3 * features @ dense_ridge(features[rows], residual[rows], 0.1)
    np.testing.assert_allclose(model.residuals(), residual[:, 0], atol=1e-9)


@pytest.mark.parametrize("formula", ["y ~ .", "cut(y, 3) ~ ."])
@pytest.mark.parametrize("lambda_", [0, 0.1])
@pytest.mark.parametrize("standardize", [False, True])
def test_optimised_weights_minimise_the_cross_validated_error(formula, lambda_, standardize):
    control = {"standardize": standardize}
    model = rw.stack_rwnn(formula, SMALL, 8, lambda_, B=5, optimise=True, folds=7, control=control, seed=1)
    rw.set_seed(1)
    fold, y = np.empty(200, int), model.data.y
    fold[rw.sample(200)] = [*np.repeat(range(7), 28), 0, 1, 2, 3]
    held_out = np.empty((5, *y.shape))
    for own, member in zip(held_out, model.models):
        features = dense_features(member, X)
        for k in range(7):
            own[fold == k] = features[fold == k] @ dense_ridge(
                features[fold != k], y[fold != k], lambda_, standardize
            )
    best = minimize(
        lambda w: ((np.tensordot(w, held_out, 1) - y) ** 2).mean(),
        np.full(5, 0.2),
        bounds=[(0, 1)] * 5,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-14,
    )
    np.testing.assert_allclose(model.weights, best.x, atol=1e-4)


def test_ed_members_put_an_output_layer_on_one_layer_each():
    model = rw.ed_rwnn("y ~ .", SMALL, [6, 5, 4], [1, 0.1], "l2", control=RAW | {"combine_input": True})
    for member, predictions in zip(model.models, model.predict(type="all")):
        features = dense_features(member, X)
        assert features.shape[1] == 6 + member.n_hidden[-1]
        np.testing.assert_allclose(predictions, (features @ dense_ridge(features, Y, 0.1))[:, 0], atol=1e-9)


@pytest.mark.parametrize(("method", "rng"), [(None, "runif"), ("l2", "runif"), (None, "orthogonal")])
def test_feed_input_shows_every_layer_the_inputs(method, rng):
    control = RAW | {"feed_input": True, "rng": rng}
    model = rw.ed_rwnn("y ~ .", SMALL, [6, 5, 4], 0.1, method, control=control)
    assert [len(W) for W in model.models[-1].weights.W] == [6, 12, 11]
    for member, predictions in zip(model.models, model.predict(type="all")):
        features = dense_features(member, X)
        np.testing.assert_allclose(predictions, (features @ dense_ridge(features, Y, 0.1))[:, 0], atol=1e-9)


def test_ed_warns_only_when_combine_hidden_is_asked_for():
    with warnings.catch_warnings(action="error"):
        rw.ed_rwnn("y ~ .", SMALL, [3, 3], control=rw.control_rwnn(activation="tanh"))
    with pytest.warns(UserWarning, match="combine_hidden"):
        model = rw.ed_rwnn("y ~ .", SMALL, [3, 3], control=rw.control_rwnn(combine_hidden=True))
    assert not model.models[1].combined.W


@pytest.mark.parametrize("fitter", ENSEMBLES.values(), ids=ENSEMBLES)
@pytest.mark.parametrize(("method", "lambda_"), [(None, "auto"), ("l1", 0.01), ("l2", ["auto", 0.01])])
@pytest.mark.parametrize("formula", ["y ~ .", "cbind(y, X5) ~ .", "I(y > 0.5) ~ ."])
def test_every_ensemble_learns_every_kind_of_response(fitter, method, lambda_, formula):
    model = fitter(formula, SMALL, [12, 8], lambda_, method=method, sample_weight=1 + SMALL.X2, seed=1)
    y = model.data.y
    assert rmse(model.predict().reshape(y.shape), y) < 0.75 * rmse(y.mean(axis=0), y)
    np.testing.assert_allclose(
        np.tensordot(model.weights, model.predict(type="all"), 1), model.predict(), atol=1e-9
    )


def test_ensemble_predictions_do_not_hold_every_member():
    model = rw.bag_rwnn("y ~ .", noisy(100), 2, 1, B=100)
    rows = noisy(100_000)
    peak = peak_bytes(lambda: (model.predict(rows, n_jobs=2), model.predict(rows, "std", n_jobs=2)))
    assert peak < 8 * 100 * 100_000 / 2


def test_without_an_estimate_only_the_layers_are_drawn():
    model = rw.rwnn("y ~ .", SMALL, 4, control={"include_estimate": False}, seed=1)
    assert model.weights.output is None
    assert np.array_equal(model.weights.hidden[0], rw.rwnn("y ~ .", SMALL, 4, seed=1).weights.W[0])
    assert "not estimated" in str(model.summary())
    with pytest.raises(ValueError, match="include_estimate"):
        model.predict()


def test_the_model_does_not_follow_the_callers_data():
    columns = {name: values.to_numpy(copy=True) for name, values in SMALL.items()} | {"w": np.ones(200)}
    models = [rw.rwnn(f, columns, 4, sample_weight=columns["w"]) for f in ("y ~ X1", "y ~ I(X1) + log(X2)")]
    before = [(model.residuals(), model.data.sample_weight.copy()) for model in models]
    for values in columns.values():
        values[:] = 7
    np.testing.assert_array_equal([(model.residuals(), model.data.sample_weight) for model in models], before)
    with pytest.raises(dataclasses.FrozenInstanceError):
        models[0].lambda_ = 1


def test_a_control_object_yields_to_the_fitter_and_to_replace():
    control = dataclasses.replace(rw.control_rwnn(n_hidden=[2, 2, 2], lnorm="L1"), combine_input=True)
    model = rw.rwnn("y ~ .", SMALL, np.array([3.0, 4.0]), 1, "R", control)
    assert (model.n_hidden, model.lnorm, model.combined.X) == ((3, 4), "l1", True)
    assert rw.rwnn("y ~ .", SMALL, control=control).n_hidden == (2, 2, 2)


def test_whole_number_responses_warn_unless_the_type_is_given():
    frame = SMALL.assign(y=np.arange(200) % 3 * 5)
    with pytest.warns(UserWarning, match="whole numbers") as caught:
        rw.rwnn("y ~ .", frame, 3)
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        assert rw.rwnn("y ~ .", frame, 3, type="c").classes == (0, 5, 10)
        assert rw.rwnn("y ~ .", frame, 3, type="reg").classes is None


@pytest.mark.parametrize(
    ("fitter", "arguments", "message"),
    [
        (rw.rwnn, {"n_hidden": None}, "n_hidden must be .* got None"),
        (rw.rwnn, {"n_hidden": [3, 0]}, "n_hidden must be a whole number of at least 1; got 0"),
        (rw.rwnn, {"n_hidden": 2.5}, "n_hidden.*2.5"),
        (rw.rwnn, {"n_hidden": True}, "n_hidden.*True"),
        (rw.rwnn, {"n_hidden": 10**9}, "n_hidden.*GB of memory"),
        (rw.rwnn, {"n_hidden": 10**400}, "n_hidden.*GB of memory"),
        (rw.rwnn, {"lambda_": -1}, "lambda_.*-1"),
        (rw.rwnn, {"lambda_": np.nan}, "lambda_.*nan"),
        (rw.rwnn, {"lambda_": "best"}, "lambda_.*'auto'.*'best'"),
        (rw.rwnn, {"type": "other"}, "type.*'regression'.*'other'"),
        (rw.rwnn, {"formula": 3}, "formula must be a string"),
        (rw.rwnn, {"data": X}, "data must be a data frame"),
        (rw.rwnn, {"seed": "a"}, "seed"),
        (rw.rwnn, {"n_jobs": 0}, "n_jobs.*0"),
        (rw.rwnn, {"progress": "yes"}, "progress"),
        (rw.rwnn, {"sample_weight": [1, 2]}, "sample_weight.*200 rows"),
        (rw.rwnn, {"sample_weight": -np.ones(200)}, "sample_weight.*-1"),
        (rw.rwnn, {"sample_weight": np.zeros(200)}, "sample_weight is zero"),
        (rw.rwnn, {"control": 3}, "control must be"),
        (rw.rwnn, {"control": {"activaton": "tanh"}}, "Did you mean 'activation'"),
        (rw.rwnn, {"control": {"activation": "swish"}}, "activation.*'silu'.*'swish'"),
        (rw.rwnn, {"control": {"activation": ["tanh"] * 2}}, "activation.*1 layers"),
        (rw.rwnn, {"control": {"bias_output": 1}}, "bias_output must be True or False"),
        (rw.rwnn, {"control": {"n_features": 6}}, "n_features.*1 to 5; got 6"),
        (rw.rwnn, {"control": {"lnorm": "l3"}}, "lnorm"),
        (rw.rwnn, {"control": {"dtype": "int8"}}, "dtype"),
        (rw.rwnn, {"control": {"rng": "rexp"}}, "rng.*'halton'"),
        (rw.rwnn, {"control": {"rng": "rnorm", "rng_pars": {"min": 0}}}, "rng_pars.*'mean'"),
        (rw.rwnn, {"control": {"rng_pars": {"min": 2}}}, "min < max"),
        (rw.rwnn, {"control": {"rng": lambda n: [1]}}, "rng must return n numbers"),
        (rw.rwnn, {"control": {"rng": lambda n, a: 1}}, "rng_pars"),
        (rw.ed_rwnn, {"n_hidden": [3 * 10**7, 1], "data": rw.example_data}, "n_hidden.*GB of memory"),
        (rw.ae_rwnn, {"method": None}, "method"),
        (rw.ae_rwnn, {"lambda_": [1, 2, 3]}, "lambda_"),
        (rw.bag_rwnn, {"lambda_": [1, 2]}, "lambda_.*method"),
        (rw.bag_rwnn, {"B": 0}, "B must"),
        (rw.bag_rwnn, {"B": 10**12}, "B=.*GB of memory"),
        (rw.boost_rwnn, {"epsilon": 2}, "epsilon.*2"),
        (rw.boost_rwnn, {"control": {"include_estimate": False}}, "include_estimate"),
        (rw.stack_rwnn, {"optimise": True, "folds": 201}, "folds.*2 to 200"),
        (rw.stack_rwnn, {"optimise": "yes"}, "optimise"),
    ],
)
def test_bad_arguments_are_named(fitter, arguments, message):
    with pytest.raises(ValueError, match=message):
        fitter(**{"formula": "y ~ .", "data": SMALL, "n_hidden": 3} | arguments)


def test_settings_are_checked_whatever_was_fitted_before():
    activation = ["tanh"]
    assert rw.rwnn("y ~ .", SMALL, 3, control={"activation": activation}).activation == ("tanh",)
    activation[0] = "relu"
    assert rw.rwnn("y ~ .", SMALL, 3, control={"activation": activation}).activation == ("relu",)
    assert rw.rwnn("y ~ .", SMALL, 3, control={"combine_input": True}).combined.X
    with pytest.raises(ValueError, match="combine_input must be True or False; got 1"):
        rw.rwnn("y ~ .", SMALL, 3, control={"combine_input": 1})
