"""The families against scikit-learn's generalised linear models, which an identity network reproduces."""

from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import GammaRegressor, LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.metrics import log_loss, mean_poisson_deviance

import rwnn as rw

from ..support import iris, noisy, recorded


def responses(rows, seed=0):
    random, frame = np.random.default_rng(seed), noisy(rows, seed)
    linear, exposure = frame.a / 2 - frame.b / 3 + np.sin(2 * frame.c) / 2, random.uniform(1, 9, rows)
    return frame.assign(
        exposure=exposure,
        count=random.poisson(exposure * np.exp(linear)),
        cost=random.gamma(2, np.exp(linear) * 500),
        sick=random.random(rows) < expit(2 * linear),
        kind=np.array(list("uvw"))[
            (np.outer(linear, [2, 0, -1]) + random.gumbel(size=(rows, 3))).argmax(axis=1)
        ],
        w=random.integers(1, 4, rows),
    )


FRAME, FRESH = responses(600), responses(3000, 1)
X = FRAME[list("abc")]
EXACT = {"solver": "newton-cholesky", "tol": 1e-12}


def linear(formula, family, data=FRAME, **arguments):
    return rw.rwnn(
        formula, data, 8, 0, family=family, control={"activation": "identity"}, seed=1, **arguments
    )


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    ("response", "family", "peer"),
    [
        ("y", "gaussian", LinearRegression()),
        ("count", "poisson", PoissonRegressor(alpha=0, **EXACT)),
        ("cost", "gamma", GammaRegressor(alpha=0, **EXACT)),
        ("sick", "binomial", LogisticRegression(alpha=1e-12, **EXACT)),
        ("kind", "binomial", LogisticRegression(alpha=1e-12, **EXACT)),
    ],
)
def test_a_linear_network_is_the_generalised_linear_model(response, family, peer, lazy):
    data = dd.from_pandas(FRAME, 2) if lazy else FRAME
    model = linear(f"{response} ~ a + b + c", family, data, sample_weight="w")
    peer.fit(X, FRAME[response], sample_weight=FRAME.w)
    expected = peer.predict_proba(X) if model.classes else peer.predict(X)
    np.testing.assert_allclose(model.predict(FRAME), expected, 2e-5)
    if model.classes:
        np.testing.assert_allclose(model.predict_proba(FRAME), expected, 2e-5)


def test_an_offset_is_part_of_the_linear_predictor_in_training_prediction_and_files(tmp_path):
    model = linear("count ~ a + b + c + offset(log(exposure))", "poisson")
    rates = PoissonRegressor(alpha=0, **EXACT).fit(
        X, FRAME["count"] / FRAME.exposure, sample_weight=FRAME.exposure
    )
    np.testing.assert_allclose(model.fitted(), rates.predict(X) * FRAME.exposure, 1e-6)
    model.save(tmp_path / "model")
    np.testing.assert_allclose(
        rw.load(tmp_path / "model").predict(FRAME.assign(exposure=1)), rates.predict(X), 1e-6
    )
    shifted = linear("y ~ a + offset(b)", "gaussian").predict(FRAME)
    np.testing.assert_allclose(shifted, linear("I(y - b) ~ a", None).predict() + FRAME.b, atol=1e-9)


def test_a_binomial_response_may_be_labels_zeros_and_ones_or_counts(recwarn):
    expected = linear("sick ~ a", "binomial", sample_weight="w").predict()[:, 1]
    for formula, weights in [("as.numeric(sick) ~ a", "w"), ("cbind(w * sick, w * !sick) ~ a", None)]:
        np.testing.assert_allclose(
            linear(formula, "binomial", sample_weight=weights).predict(), expected, 1e-7
        )
    assert not recwarn


@pytest.mark.parametrize("control", [{}, {"lnorm": "l1"}])
def test_auto_beats_the_linear_model_on_fresh_counts_and_its_intervals_cover(control):
    formula = "count ~ a + b + c + offset(log(exposure))"
    model = rw.rwnn(formula, FRAME, 60, family="poisson", control=control, seed=1)
    ours, plain = (
        mean_poisson_deviance(FRESH["count"], m.predict(FRESH)) for m in (model, linear(formula, "poisson"))
    )
    bounds = model.predict_interval(FRESH)
    assert ours < 0.9 * plain and (bounds.lwr >= 0).all()
    assert 0.87 < FRESH["count"].between(bounds.lwr, bounds.upr).mean() < 0.95
    assert mean_poisson_deviance(FRESH["count"], model.reduce_network("relief").predict(FRESH)) < plain


def test_auto_does_not_run_away_on_classes_that_nearly_separate():
    flowers = iris()
    model = rw.rwnn("Species ~ .", flowers[::2], 100, family="binomial", seed=1)
    assert log_loss(flowers.Species[1::2], model.predict_proba(flowers[1::2])) < 0.25


@pytest.mark.parametrize("first", [300, 2500])
def test_batches_come_close_to_one_fit(first):
    inputs, counts = FRESH[["a", "b", "exposure"]], FRESH["count"]
    options = {"activation": "identity", "family": "poisson", "formula": "~ a + b + offset(log(exposure))"}
    whole, batched = (rw.RWNNRegressor(5, 1e-3, random_state=0, **options) for _ in range(2))
    batched.partial_fit(inputs[:first], counts[:first]).partial_fit(inputs[first:], counts[first:])
    np.testing.assert_allclose(batched.predict(inputs), whole.fit(inputs, counts).predict(inputs), 2e-3)


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("y ~ a", "poisson", "holds -.*at least 0"),
        ("count ~ a", "gamma", "holds 0.*above 0"),
        ("count ~ a", "binomial", "shares from 0 to 1"),
        ("cbind(count, w) ~ a", "poisson", "one response"),
        ("kind ~ a", "poisson", "numeric response"),
        ("cost ~ a", "Gamma", "inverse link.*'gamma'"),
        ("kind ~ a + offset(b)", "binomial", "two classes"),
        ("y ~ a", "tweedie", "family must be one of"),
        ("y ~ a + offset(b)", None, "family="),
    ],
)
def test_a_response_that_the_family_cannot_have_is_refused(formula, family, message):
    with pytest.raises(ValueError, match=message):
        linear(formula, family)


def test_counts_by_category_are_separate_observations():
    cells = pd.DataFrame({"g": list("aabb"), "sick": [True, False] * 2, "n": [10, 90, 70, 30]})
    model = rw.rwnn("sick ~ g", cells, 10, family="binomial", sample_weight="n", seed=1)
    np.testing.assert_allclose(model.predict({"g": ["a", "b"]})[:, 1], [0.1, 0.7], atol=0.03)


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_sigma_is_the_root_of_pearsons_dispersion(family):
    frame = noisy(300).assign(y=lambda f: np.round(30 * np.exp(f.y / 3)))
    model = rw.rwnn("y ~ .", frame, 4, 0, family=family, seed=1)
    variance = model.fitted() ** (1 if family == "poisson" else 2)
    assert model.sigma == pytest.approx(np.sqrt((model.residuals() ** 2 / variance).sum() / 295), rel=1e-3)


@pytest.mark.parametrize("lnorm", ["l2", "l1"])
@pytest.mark.parametrize("family", ["poisson", "binomial"])
@pytest.mark.parametrize("events", [1, 3])
def test_a_few_events_among_noise_are_not_fenced_off(family, events, lnorm):
    for seed in range(4):
        frame = noisy(100, seed).assign(y=1.0 * (np.arange(100) < events))
        model = rw.rwnn("y ~ a + b", frame, 30, control={"lnorm": lnorm}, family=family, seed=1)
        assert model.predict(noisy(1000, 9)).mean() < 2 * events / 100


GLM = recorded("glm")


@pytest.mark.parametrize("case", GLM["cases"], ids=lambda case: f"{case['formula']}-{case['weighted']}")
@pytest.mark.parametrize(("neurons", "lazy"), [(8, False), (90, False), (8, True)])
def test_predictions_and_dispersion_are_those_of_rs_glm(case, neurons, lazy):
    frame = pd.DataFrame(GLM["data"])
    arguments = {"family": case["family"], "sample_weight": "w" if case["weighted"] else None, "seed": 1}
    data = dd.from_pandas(frame, 2) if lazy else frame
    model = rw.rwnn(case["formula"], data, neurons, 0, control={"activation": "identity"}, **arguments)
    np.testing.assert_allclose(model.predict(frame[:8]).reshape(8, -1)[:, -1], case["prediction"], 1e-4)
    assert model.sigma**2 == pytest.approx(case["dispersion"], rel=1e-4)


@pytest.mark.parametrize("fitter", [partial(rw.rwnn, n_hidden=20), rw.auto_rwnn], ids=["rwnn", "auto"])
def test_a_binary_outcome_is_one_model_however_it_is_spelled(fitter):
    frame = FRAME[:200].assign(k=lambda f: f.sick * 1, text=lambda f: np.where(f.sick, "yes", "no"))
    frame["factor"] = pd.Categorical(np.where(frame.sick, "ill", "well"), ["well", "ill"])
    first, *others = models = [
        fitter(f"{left} ~ a + b + offset(c)", frame, family="binomial", seed=1)
        for left in ("k", "cbind(k, 1 - k)", "sick", "text", "factor")
    ]
    assert [model.predict().shape for model in models] == [(200,)] * 2 + [(200, 2)] * 3
    assert [model.residuals().shape for model in models] == [(200,)] * 2 + [(200, 2)] * 3
    assert (first.predict(frame.assign(c=5)) > first.predict(frame.assign(c=1))).all()
    for model in others:
        np.testing.assert_allclose(model.predict().reshape(200, -1)[:, -1], first.predict())
        np.testing.assert_allclose(model.predict_proba(frame), first.predict_proba(frame))
        np.testing.assert_equal(getattr(model, "sigma", 0), getattr(first, "sigma", 0))
        ours, theirs = model.summary(), first.summary()
        assert (ours.title, ours.log_loss, ours.held_out_error) == (
            theirs.title,
            theirs.log_loss,
            theirs.held_out_error,
        )
    for kind in ("roc", "calibration"):
        np.testing.assert_allclose(*(model.plot(kind).lines[0].get_xydata() for model in (first, others[-1])))
    assert first.plot().get_title() == others[-1].plot().get_title()


def test_a_classifier_uses_its_offset():
    arguments = {"family": "binomial", "formula": "~ a + offset(c)", "activation": "identity"}
    estimator = rw.RWNNClassifier(8, 0, random_state=1, **arguments).fit(X, FRAME.sick)
    expected = linear("as.numeric(sick) ~ a + offset(c)", "binomial").predict()
    np.testing.assert_allclose(estimator.predict_proba(X)[:, 1], expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [[10], []], ids=["rwnn", "auto"])
def test_counts_that_are_all_zero_are_predicted_as_zero_without_complaint(size):
    fitter, frame = rw.rwnn if size else rw.auto_rwnn, rw.example_data[:200].assign(k=0)
    assert fitter("k ~ X1", frame, *size, family="poisson", seed=1).predict().max() < 1e-9


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_a_quasi_family_is_the_family_itself(family):
    assert (
        rw.rwnn("I(1 * (y > 0.5)) ~ X1", rw.example_data[:200], 3, family=f"quasi{family}").family == family
    )
