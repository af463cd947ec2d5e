"""Leave-one-out against refitting, and the choice of lambda."""

import numpy as np
import pandas as pd
import pytest

import rwnn as rw
from rwnn.solvers.problem import Problem
from rwnn.validation.plan import Plan
from rwnn.validation.search import Search

from ..support import dense_features, dense_ridge, noisy, rmse


def refitted_without_each_row(model, lambda_, weights):
    features, y = dense_features(model, model.data.X), model.data.y
    root, held_out = np.sqrt(weights)[:, None], []
    for row in range(len(y)):
        rest = np.arange(len(y)) != row
        beta = dense_ridge((root * features)[rest], (root * y)[rest], lambda_, model.scaling is not None)
        held_out.append(features[row] @ beta)
    return np.array(held_out)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(("neurons", "lambda_"), [(10, 0), (10, 0.5), (80, 0.01), (80, 1e-12)])
def test_held_out_predictions_equal_refits(neurons, lambda_, standardize):
    weights = np.random.default_rng(0).integers(1, 6, 40).astype(float)
    control = {"standardize": standardize, "activation": "tanh"}
    model = rw.rwnn("y ~ .", noisy(40), neurons, lambda_, control=control, sample_weight=weights, seed=1)
    ours = model._held_out("")[1]
    np.testing.assert_allclose(ours, refitted_without_each_row(model, lambda_, weights), 1e-5, 1e-5)


@pytest.mark.parametrize("neurons", [15, 70])
def test_auto_picks_the_lambda_that_refitting_finds_best(neurons):
    model = rw.rwnn("y ~ .", noisy(50), neurons, "auto", control={"standardize": True}, seed=1)
    rows = model.data.rows
    lambdas, errors, criterion = Search(
        Problem.of(model._network(), model._fit().objective, rows), Plan.of(rows, 1)
    ).curve
    exact = [
        np.mean((refitted_without_each_row(model, v, np.ones(50)) - model.data.y) ** 2) for v in lambdas[::4]
    ]
    np.testing.assert_allclose(errors[::4, 0], exact, 1e-4)
    assert model.lambda_ == lambdas[criterion.argmin()] >= lambdas[errors.argmin()]
    assert errors[criterion.argmin()] < 1.2 * errors.min()
    again = rw.rwnn("y ~ .", noisy(50), neurons, model.lambda_, control={"standardize": True}, seed=1)
    assert np.array_equal(again.predict(), model.predict())


@pytest.mark.parametrize(("rows", "lnorm"), [(100, "l2"), (100, "l1"), (500, "l1"), (15_000, "l2")])
def test_auto_is_close_to_the_best_lambda_on_fresh_rows(rows, lnorm):
    fresh = noisy(3000, seed=1)

    def error(lambda_):
        model = rw.rwnn("y ~ .", noisy(rows), 120, lambda_, control={"lnorm": lnorm}, seed=1)
        return rmse(model.predict(fresh), fresh.y)

    assert error("auto") < 1.15 * min(map(error, 10.0 ** np.arange(-5, 3)))


def test_auto_goes_as_low_as_badly_scaled_columns_need():
    frame = noisy(300).assign(a=lambda f: f.a * 1e7, y=lambda f: f.b + f.y / 100)
    model = rw.rwnn("y ~ .", frame, 20, "auto", control={"activation": "identity"}, seed=1)
    assert rmse(model.predict(), frame.y) < 0.02


def test_counts_on_a_small_grid_are_separate_observations():
    random = np.random.default_rng(0)
    group = random.choice(list("abc"), 900)
    chance = pd.Series(group).map({"a": 0.1, "b": 0.3, "c": 0.9})
    frame = {"g": group, "y": random.random(900) < chance}
    model = rw.rwnn("y ~ g", frame, 20, "auto", control={"standardize": True}, seed=1)
    np.testing.assert_allclose(model.predict_proba({"g": list("abc")})[:, 1], [0.1, 0.3, 0.9], atol=0.06)


@pytest.mark.parametrize("lambda_", [0, 0.5, "auto"])
@pytest.mark.parametrize(
    ("fitter", "arguments"),
    [
        (rw.rwnn, {}),
        (rw.rwnn, {"control": {"lnorm": "l1", "standardize": True}}),
        (rw.rwnn, {"control": {"rng": "orthogonal"}}),
        (rw.ae_rwnn, {"method": "l2", "control": {"standardize": True}}),
        (rw.ed_rwnn, {}),
        (rw.stack_rwnn, {"B": 3}),
    ],
)
def test_whole_weights_equal_repeated_rows(fitter, arguments, lambda_):
    frame, counts = noisy(80), np.random.default_rng(1).integers(0, 4, 80)
    weighted = fitter("y ~ .", frame, [6, 4], lambda_, sample_weight=counts, seed=1, **arguments)
    repeated = fitter("y ~ .", frame.loc[frame.index.repeat(counts)], [6, 4], lambda_, seed=1, **arguments)
    np.testing.assert_allclose(weighted.predict(frame), repeated.predict(frame), atol=1e-6)
    np.testing.assert_allclose(weighted.predict_interval(frame), repeated.predict_interval(frame), atol=1e-5)
    if isinstance(weighted, rw.RWNN):
        assert weighted.sigma == pytest.approx(repeated.sigma)


def test_weights_by_column_name_follow_the_rows_that_are_kept():
    frame = noisy(50).assign(w=np.arange(50.0))
    frame.loc[3, ["a", "w"]] = np.nan
    with pytest.warns(UserWarning, match="Dropped 1 "):
        by_name = rw.rwnn("y ~ .", frame, 5, 1, sample_weight="w", seed=1)
    clean = frame.dropna()
    assert np.array_equal(
        by_name.predict(), rw.rwnn("y ~ . - w", clean, 5, 1, sample_weight=clean.w, seed=1).predict()
    )


def test_small_weights_leave_sigma_its_rows():
    plain, shared = (
        rw.rwnn("y ~ .", noisy(100), 5, sample_weight=np.full(100, w), seed=1) for w in (1, 0.01)
    )
    assert shared.sigma == pytest.approx(plain.sigma / 10)


def test_auto_says_when_the_scale_is_too_small_for_any_lambda():
    with pytest.warns(UserWarning, match="Rescale"):
        rw.rwnn("I(y / 1e9) ~ .", noisy(300), 20, "auto", "r", {"lnorm": "l1"})
