"""Leave-one-out against refitting, and the choice of lambda."""

import numpy as np
import pandas as pd
import pytest

import rwnn as rw
from rwnn.model.base import trained
from rwnn.tuning.neighbourhoods import nearest_rows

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
    ours = trained(model).held_out("").scores
    np.testing.assert_allclose(ours, refitted_without_each_row(model, lambda_, weights), 1e-5, 1e-5)


def test_on_independent_rows_lambda_has_the_greatest_restricted_likelihood():
    model = rw.rwnn("y ~ .", noisy(6000), 16, seed=1)
    features, y = dense_features(model, model.data.X)[:, 1:], model.data.y[:, 0]
    features[:, :3] *= 4
    features, y = features - features.mean(axis=0), y - y.mean()

    def criterion(lambda_):
        system = features.T @ features / lambda_ + np.eye(19)
        squares = y @ y - y @ features @ np.linalg.solve(system, features.T @ y) / lambda_
        return 5999 * np.log(squares) + np.linalg.slogdet(system)[1]

    assert model.lambda_ == pytest.approx(min(10 ** np.arange(-6, 6, 0.25), key=criterion))


def test_neighbourhood_errors_equal_refits():
    frame = noisy(100)
    X, y = frame[list("abc")].to_numpy(), frame[["y"]].to_numpy()
    near = nearest_rows(X, 1)
    factor = X @ np.linalg.cholesky(np.linalg.inv(X.T @ X + 2 * np.eye(3)))
    expected = 0
    for members in near.rows[near.places]:
        for left_out in (members, members[:1]):
            beta = dense_ridge(np.delete(X, left_out, 0), np.delete(y, left_out, 0), 2)
            expected += (y[members[0]] - X[members[0]] @ beta).item() ** 2
    residuals = y - X @ dense_ridge(X, y, 2)
    assert near.places.shape == (100, 10)
    assert near.error(factor[near.rows], residuals[near.rows]) == pytest.approx(expected)


@pytest.mark.parametrize(("rows", "lnorm"), [(100, "l2"), (100, "l1"), (500, "l1"), (15_000, "l2")])
def test_auto_is_close_to_the_best_lambda_on_fresh_rows(rows, lnorm):
    fresh = noisy(3000, seed=1)

    def error(lambda_):
        model = rw.rwnn("y ~ .", noisy(rows), 120, lambda_, control={"lnorm": lnorm}, seed=1)
        return rmse(model.predict(fresh), fresh.y)

    # On few rows, a neighbourhood leaves a wide gap, and that favours a smoother fit.
    assert error("auto") < (1.25 if rows < 1000 else 1.15) * min(map(error, 10.0 ** np.arange(-5, 3)))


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
