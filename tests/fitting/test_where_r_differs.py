"""The right answer for each place where R's RWNN 0.4 departs from its manual, in the order of the docs."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

import rwnn as rw

from ..support import (
    DEFINITIONS,
    RAW,
    SMALL,
    dense_features,
    dense_layers,
    dense_ridge,
    iris,
    rmse,
    with_ones,
)

EXAMPLE = rw.example_data
X = EXAMPLE.drop(columns="y").to_numpy()
LINEAR = with_ones(X) @ np.linalg.lstsq(with_ones(X), EXAMPLE.y, rcond=None)[0]
AS_R = {"r_compat": True}


def test_the_first_layer_is_activated():
    assert rmse(rw.rwnn("y ~ .", EXAMPLE, 500, 0.01, control=RAW, seed=1).predict(), EXAMPLE.y) < 0.03
    np.testing.assert_allclose(rw.rwnn("y ~ .", EXAMPLE, 500, control=AS_R).predict(), LINEAR, atol=1e-9)


@pytest.mark.parametrize("fitter", [rw.bag_rwnn, rw.stack_rwnn])
def test_members_see_every_feature(fitter):
    def seen(**control):
        members = fitter("y ~ .", SMALL, 4, B=3, control=control).models
        return {int(member.weights.W[0][1:].any(axis=1).sum()) for member in members}

    assert (seen(), seen(r_compat=True), seen(r_compat=True, n_features=4)) == ({5}, {2}, {4})


def test_the_feature_mask_spares_the_bias_and_survives_pre_training():
    for fitter in (rw.rwnn, lambda *args, **kwargs: rw.ae_rwnn(*args, method="l2", **kwargs)):
        W = fitter("y ~ .", SMALL, 4, control={"n_features": 2}).weights.W[0]
        assert W[0].all() and W[1:].any(axis=1).sum() == 2
    assert not rw.rwnn("y ~ .", SMALL, 4, control=AS_R | {"n_features": 2}).weights.W[0][0].any()
    assert rw.ae_rwnn("y ~ .", SMALL, 4, method="l2", control=AS_R | {"n_features": 2}).weights.W[0].all()


def test_a_quasi_random_point_is_a_neuron():
    W = rw.rwnn("y ~ X1", SMALL, 2, control={"rng": "halton"}).weights.W[0]
    np.testing.assert_allclose((W + 1) / 2, [[1 / 4, 3 / 4], [2 / 3, 1 / 9]])


def test_output_pruning_keeps_neurons_that_feed_a_later_layer():
    def pruned(**control):
        model = rw.rwnn("y ~ .", EXAMPLE, [8, 12], 200, control=control | {"lnorm": "l1"}, seed=5)
        return model, model.reduce_network("output", retrain=False)

    model, smaller = pruned()
    assert smaller.n_hidden[0] == 8 and smaller.n_hidden[1] < 12
    np.testing.assert_allclose(smaller.predict(), model.predict(), atol=1e-12)
    assert pruned(r_compat=True)[1].n_hidden[0] < 8


def test_l1_is_the_lasso():
    control = {
        "lnorm": "l1",
        "activation": "identity",
        "bias_hidden": False,
        "bias_output": False,
        "rng": np.ones,
    }
    for r_compat, expected in [(False, 2), (True, 4 / 3)]:
        model = rw.rwnn(
            "y ~ x", {"x": [1, 1], "y": [2, 2]}, 1, 1e-6, "r", RAW | control | {"r_compat": r_compat}
        )
        assert model.weights.beta.item() == pytest.approx(expected, abs=1e-5)


def test_the_option_sets_r_compat_and_a_fit_can_overrule_it():
    rw.set_options(r_compat=True)
    model = rw.bag_rwnn("y ~ .", SMALL, 3, B=2, control=rw.control_rwnn())
    assert not rw.rwnn("y ~ .", SMALL, 3, control={"r_compat": False}).r_compat
    rw.set_options(r_compat=False)
    assert model.r_compat and model.reduce_network("lamp").r_compat


@pytest.fixture(params=[False, True], ids=["default", "r_compat"])
def either_mode(request):
    rw.set_options(r_compat=request.param)


@pytest.mark.usefixtures("either_mode")
class TestNeverReproduced:
    def test_sigma_and_std_are_standard_deviations(self):
        model = rw.bag_rwnn("y ~ .", SMALL, [4, 3], 0.1, B=5)
        np.testing.assert_allclose(model.predict(type="std"), model.predict(type="all").std(axis=0, ddof=1))
        single = rw.rwnn("y ~ .", SMALL, 4, 0.1)
        assert single.sigma == pytest.approx(np.sqrt(((SMALL.y - single.predict()) ** 2).sum() / 195))

    def test_direct_links_predict_in_the_order_they_were_fitted(self):
        model = rw.rwnn("y ~ .", SMALL, [4, 3], 0.1, control=RAW | {"combine_input": True})
        features = dense_features(model, model.data.X)
        np.testing.assert_allclose(
            model.predict(SMALL), features @ dense_ridge(features, model.data.y, 0.1)[:, 0]
        )

    def test_every_class_can_be_predicted_and_voted_for(self):
        flowers = iris()
        model = rw.bag_rwnn("Species ~ .", flowers, [10, 20], 0.01, B=9, control={"n_features": 4})
        for how in ("classify", "voting"):
            assert (model.predict(class_=how) == flowers.Species).groupby(flowers.Species).mean().min() > 0.85

    def test_classify_abstains_only_when_asked(self):
        assert rw.classify([[-0.9, -0.2]], ["a", "b"]).tolist() == ["b"]

    @pytest.mark.parametrize(
        ("name", "x", "expected"),
        [("gaussian", 1, np.exp(-1)), ("sqrbf", 1.5, 0.125), ("softplus", 800, 800)],
    )
    def test_activations(self, name, x, expected):
        control = {
            "activation": name,
            "bias_hidden": False,
            "bias_output": False,
            "combine_hidden": False,
            "combine_input": False,
            "rng": np.ones,
        }
        model = rw.rwnn("y ~ X1", SMALL, [1, 1], control=RAW | control)
        model = dataclasses.replace(model, activation=("identity", name))
        assert model.predict({"X1": [x]}) == pytest.approx(expected * model.weights.beta.item())

    def test_least_squares_on_dependent_columns_has_the_least_norm(self):
        model = rw.rwnn("y ~ .", EXAMPLE, 50, 0, control=RAW | {"activation": "identity"})
        inverse = np.linalg.pinv(dense_features(model, X), rcond=1e-10)
        np.testing.assert_allclose(model.weights.beta, inverse @ model.data.y, atol=1e-10)

    def test_boosted_members_are_retrained_on_residuals(self):
        pruned = rw.boost_rwnn("y ~ .", SMALL, [5, 5], 0.1, B=6, control=RAW).reduce_network("relief", p=0.2)
        residual = pruned.data.y.copy()
        for member in pruned.models:
            features = dense_features(member, pruned.data.X)
            residual -= 0.1 * features @ dense_ridge(features, residual, 0.1)
        np.testing.assert_allclose(pruned.residuals(), residual[:, 0], atol=1e-9)

    @pytest.mark.filterwarnings("ignore:apoz")
    def test_apoz_drops_the_neurons_that_are_most_often_zero(self):
        model = rw.rwnn("y ~ .", SMALL, [4, 10], 0.1, control={"activation": "relu"})
        zeros = (dense_layers(model, model.data.X)[2] == 0).mean(axis=0)
        kept = np.sort(np.argsort(zeros, kind="stable")[:9])
        assert np.array_equal(model.reduce_network("apoz").weights.W[1], model.weights.W[1][:, kept])

    def test_nothing_to_prune_is_fine_and_so_is_a_function(self):
        model = rw.rwnn("y ~ .", SMALL, [3, 4], 0.1)
        for same in (model.reduce_network("relief", p=0), model.reduce_network(lambda object, X, y: object)):
            np.testing.assert_allclose(same.predict(), model.predict())

    def test_optimised_stacks_take_classes_and_ed_takes_two_lambdas(self):
        assert rw.stack_rwnn(
            "Species ~ .", iris(), 8, 0.1, B=3, optimise=True
        ).weights.sum() == pytest.approx(1)
        assert rw.ed_rwnn("y ~ .", SMALL, [3, 3], [2, 0.5], "l2").lambda_.tolist() == [0.5, 0.5]

    def test_auto_encoders_start_from_the_same_quasi_random_points(self):
        control = {"rng": "halton", "activation": "identity"}
        start = with_ones(X[:200]) @ rw.rwnn("y ~ .", SMALL, 4, control=RAW | control).weights.W[0]
        trained = rw.ae_rwnn("y ~ .", SMALL, 4, method="l2", control=RAW | control).weights.W[0]
        np.testing.assert_allclose(
            trained, dense_ridge(DEFINITIONS["identity"](start), with_ones(X[:200]), 1).T
        )

    def test_new_data_keep_their_rows_and_the_training_state(self):
        frame = SMALL.assign(g=list("abcd") * 50)
        model = rw.rwnn("y ~ scale(X1) + g", frame, [5, 5], 0.1)
        new = frame.iloc[[1, 2, 5, 6, 9]].assign(X1=lambda f: f.X1.mask(f.index == 5))
        expected = pd.Series(model.predict()).iloc[new.index].mask(new.X1.isna())
        np.testing.assert_allclose(model.predict(new), expected)


def test_rs_l1_warns_when_it_blows_up_and_the_lasso_does_not_blow_up():
    data = EXAMPLE.assign(twin=EXAMPLE.X1 + 1e-8 * EXAMPLE.X2)

    def fit(r_compat):
        control = {"lnorm": "l1", "activation": "identity", "r_compat": r_compat}
        return rw.rwnn("y ~ X1 + twin", data, 4, 0.5, control=control, seed=1)

    with pytest.warns(UserWarning, match="has blown up"):
        fit(True)
    assert rmse(fit(False).predict(), data.y) < data.y.std()


@pytest.mark.parametrize("share", [0.3, 0.5, 0.7])
def test_the_output_bias_goes_only_when_every_class_has_lost_it(share):
    model = rw.rwnn("cut(y, 3) ~ .", rw.example_data, [10, 5], 1, control={"r_compat": True}, seed=1)
    sizes = np.abs(model.weights.beta)
    kept = sizes[0] > np.quantile(sizes, share)
    assert model.reduce_network("uniform", False, p=share).bias.beta == kept.any()
