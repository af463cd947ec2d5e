"""The blocked fit against plain dense NumPy."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import rwnn as rw

from ..support import DEFINITIONS, RAW, SMALL, dense_features, dense_ridge, noisy, peak_bytes, rmse

EXAMPLE = rw.example_data


def scaled(frame, factor):
    return frame.assign(**{name: frame[name] * factor for name in frame.columns if name != "y"})


@pytest.mark.parametrize("lambda_", [0, 1e-6, 0.01, 10])
@pytest.mark.parametrize(
    ("data", "n_hidden", "control"),
    [
        (EXAMPLE, 50, {}),
        (EXAMPLE, [20, 15, 10], {"combine_input": True}),
        (EXAMPLE, 40, {"activation": "identity"}),
        (EXAMPLE.assign(copy=EXAMPLE.X1, zero=0.0), 30, {"combine_input": True, "activation": "relu"}),
        (EXAMPLE.head(30), 80, {}),
        (EXAMPLE.head(81), 80, {"activation": "tanh"}),
        (scaled(EXAMPLE, 1e4), 50, {}),
        (scaled(EXAMPLE.head(40), 1e4), 100, {"bias_output": False}),
        (noisy(30_000), 60, {"activation": "softplus"}),
    ],
    ids=["plain", "deep", "linear", "copies", "wide", "square", "large", "wide-large", "blocks"],
)
def test_equals_the_dense_solution(data, n_hidden, control, lambda_):
    model = rw.rwnn("y ~ .", data, n_hidden, lambda_, control=RAW | control, seed=3)
    features, y = dense_features(model, model.data.X), model.data.y
    beta = dense_ridge(features, y, lambda_)
    np.testing.assert_allclose(model.predict(), (features @ beta)[:, 0], atol=1e-6)
    np.testing.assert_allclose(model.weights.beta, beta, atol=1e-6 * np.abs(beta).max())
    freedom = len(y) - features.shape[1]
    sigma = np.sqrt(((y - features @ beta) ** 2).sum() / freedom) if freedom > 0 else np.nan
    np.testing.assert_allclose(model.sigma, sigma, 1e-6)


@given(
    st.lists(st.integers(1, 12), min_size=1, max_size=3),
    st.sampled_from(list(DEFINITIONS)),
    st.lists(st.booleans(), min_size=5, max_size=5),
    st.integers(3, 60),
)
def test_every_layout_equals_the_dense_solution(n_hidden, activation, flags, rows):
    names = ["bias_hidden", "bias_output", "combine_input", "combine_hidden", "standardize"]
    control = dict(zip(names, flags), activation=activation)
    model = rw.rwnn("cbind(y, X5) ~ .", EXAMPLE.head(rows), n_hidden, 0.1, control=control, seed=rows)
    features = dense_features(model, model.data.X)
    if control["standardize"] and not control["bias_output"]:
        features = np.column_stack([np.ones(rows), features])
    expected = features @ dense_ridge(features, model.data.y, 0.1, control["standardize"])
    np.testing.assert_allclose(model.predict(), expected, atol=1e-7)


def test_sigma_survives_a_nearly_perfect_fit():
    frame = noisy(5000)
    frame["y"] = 1000 + frame.a + 1e-7 * frame.y
    model = rw.rwnn("y ~ .", frame, 3, 0, control={"activation": "identity"}, seed=1)
    assert model.sigma == pytest.approx(np.sqrt((model.residuals() ** 2).sum() / 4996), rel=1e-4)


@pytest.mark.parametrize(
    ("data", "neurons", "lambda_"),
    [
        (EXAMPLE, 200, 0.01),
        (EXAMPLE, 700, 0.1),
        (EXAMPLE.head(40), 100, 0.01),
        (scaled(EXAMPLE, 1e4), 60, 0.01),
    ],
)
@pytest.mark.parametrize("activation", ["silu", "identity", "relu"])
def test_lasso_meets_its_optimality_conditions(data, neurons, lambda_, activation):
    model = rw.rwnn(
        "y ~ .", data, neurons, lambda_, control=RAW | {"lnorm": "l1", "activation": activation}, seed=1
    )
    features, beta = dense_features(model, model.data.X), model.weights.beta
    pull = 2 * features.T @ (model.data.y - features @ beta) / lambda_
    assert np.abs(pull).max() < 1.01
    assert np.abs(pull - np.sign(beta))[beta != 0].max() < 0.01


def test_standardize_ignores_units_and_the_responses_level():
    frame = SMALL.assign(constant=0.1)
    moved = scaled(frame, 1e5).assign(y=frame.y + 1e6, X1=frame.X1 + 1e4)
    first, second = (
        rw.rwnn("y ~ .", f, 30, 1, control={"standardize": True}, seed=1) for f in (frame, moved)
    )
    np.testing.assert_allclose(second.predict() - 1e6, first.predict(), atol=1e-7)


@pytest.mark.parametrize("fitter", [rw.rwnn, rw.ae_rwnn, rw.ed_rwnn, rw.boost_rwnn, rw.stack_rwnn])
@pytest.mark.parametrize("control", [{}, {"bias_output": False}, {"lnorm": "l1"}])
def test_standardize_leaves_the_mean_unpenalised(fitter, control):
    few = {"B": 2} if fitter in (rw.boost_rwnn, rw.stack_rwnn) else {}
    model = fitter("I(y + 1000) ~ .", SMALL, 5, 1e12, control=control | {"standardize": True}, **few)
    np.testing.assert_allclose(model.predict(), SMALL.y.mean() + 1000, atol=0.02)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("fitter", [rw.rwnn, partial(rw.stack_rwnn, B=2, optimise=True)])
@pytest.mark.parametrize("lambda_", [0, "auto"])
@pytest.mark.parametrize("rng", ["runif", "orthogonal"])
@pytest.mark.parametrize("factor", [1e152, 1e153, 1e200])
def test_overflowing_inputs_are_refused(fitter, lambda_, rng, factor):
    with pytest.raises(ValueError, match="overflow when squared"):
        fitter("y ~ .", scaled(SMALL, factor), 5, lambda_, control=RAW | {"rng": rng, "combine_input": True})


def test_float32_is_close_where_the_problem_allows_it(recwarn):
    control = {"activation": "tanh", "standardize": True}
    data = noisy(20_000)
    double = rw.rwnn("y ~ .", data, 40, 10, control=control, seed=1)
    single = rw.rwnn("y ~ .", data, 40, 10, control=control | {"dtype": "float32"}, seed=1)
    assert 0 < rmse(single.predict(), double.predict()) < 1e-3
    assert single.sigma == pytest.approx(double.sigma, rel=1e-3)
    assert not recwarn


@pytest.mark.parametrize("data", [EXAMPLE, scaled(EXAMPLE, 1e30)])
def test_float32_gives_way_to_float64_where_it_does_not(data):
    with pytest.warns(UserWarning, match="too ill-conditioned"):
        single = rw.rwnn("y ~ .", data, 100, 0, control=RAW | {"dtype": np.float32}, seed=1)
    assert np.array_equal(single.predict(), rw.rwnn("y ~ .", data, 100, 0, control=RAW, seed=1).predict())


def test_memory_does_not_grow_with_rows_times_neurons():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(150_000, 4)), columns=list("yabc"))
    peak = peak_bytes(lambda: rw.rwnn("y ~ .", frame, 150, 1, n_jobs=2).predict(frame, n_jobs=2))
    assert peak < 8 * 150_000 * 150 / 5
