"""The members of an ensemble are as accurate as single networks, and take little memory."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st

import rwnn as rw

from ..support import DEFINITIONS, RAW, SMALL, dense_features, dense_ridge, noisy, peak_bytes

CONTROLS = st.fixed_dictionaries(
    {
        "activation": st.sampled_from(sorted(DEFINITIONS)),
        "bias_hidden": st.booleans(),
        "bias_output": st.booleans(),
        "combine_input": st.booleans(),
        "combine_hidden": st.booleans(),
        "standardize": st.booleans(),
    }
)
LAYERS = st.lists(st.integers(1, 6), min_size=1, max_size=3)
FORMULAS = st.sampled_from(["y ~ a", "y ~ .", "cbind(y, c) ~ a + b"])


@pytest.mark.parametrize("lambda_", [0, 1e-7])
def test_an_ill_conditioned_member_is_solved_precisely(lambda_):
    data = SMALL.assign(X1=SMALL.X1 + 300)
    for member in rw.stack_rwnn("y ~ .", data, 25, lambda_, B=8, seed=1, control=RAW).models:
        features, y = dense_features(member, data.drop(columns="y").to_numpy()), data[["y"]].to_numpy()
        np.testing.assert_allclose(
            member.predict(data), (features @ dense_ridge(features, y, lambda_))[:, 0], atol=1e-4
        )


@pytest.mark.parametrize("fitter", [rw.bag_rwnn, rw.boost_rwnn, rw.stack_rwnn])
def test_overflow_in_a_member_is_explained(fitter):
    for formula in ["cbind(y, I(y * 1e200)) ~ X1", "y ~ I(X1 * 1e200)"]:
        with pytest.raises(ValueError, match="overflow when squared"):
            fitter(formula, SMALL, 4, 1, B=8, type="regression", seed=1, control=RAW)


@given(FORMULAS, st.lists(LAYERS, min_size=1, max_size=3), CONTROLS, st.sampled_from([0, 1, 7]))
def test_members_of_mixed_forms_predict_in_their_order(formula, forms, control, rows):
    data = noisy(30)
    bags = [rw.bag_rwnn(formula, data, n_hidden, 1, B=3, control=control, seed=1) for n_hidden in forms]
    members = tuple(member for bag in bags for member in bag.models)
    weights = np.arange(len(members)) % 4 / 10
    model, new = replace(bags[0], models=members, weights=weights), noisy(rows, 1)
    each = np.array([member.predict(new) for member in members])
    np.testing.assert_allclose(model.predict(new, "all"), each, atol=1e-12)
    np.testing.assert_allclose(model.predict(new), np.tensordot(weights, each, 1), atol=1e-12)


def test_a_change_to_a_members_weights_reaches_the_next_prediction():
    model = rw.bag_rwnn("y ~ .", SMALL, 5, 1, B=4, seed=1)
    before = model.predict(type="all")
    model.models[2].weights.beta[:] *= 2
    np.testing.assert_allclose(model.predict(type="all"), before * [[1], [1], [2], [1]])


@pytest.mark.parametrize(("offset", "noise"), [(1e12, 1), (1e9, 1e-3), (0, 0)])
def test_a_residual_far_below_the_response_is_corrected_as_in_a_single_network(offset, noise):
    data = noisy(500)
    data["y"] = offset + data.a + noise * np.random.default_rng(1).normal(size=500)
    arguments = {"n_hidden": 80, "control": {"combine_input": True}, "type": "regression", "seed": 1}
    member, single = (
        rw.stack_rwnn("y ~ .", data, B=8, **arguments).models[0],
        rw.rwnn("y ~ .", data, **arguments),
    )
    np.testing.assert_allclose(member.predict(data), single.predict(data), 0, 0.05 * noise + 1e-10)


def test_a_row_that_a_member_did_not_draw_cannot_reach_it():
    wild = SMALL.assign(y=SMALL.y.mask(np.arange(200) == 0, 1e17))
    plain, spoiled = (
        rw.bag_rwnn("y ~ .", data, 10, 0.1, B=12, control={"standardize": True}, seed=1)
        for data in (SMALL, wild)
    )
    spared = [(a, b) for a, b in zip(plain.models, spoiled.models) if b.sigma < 1e6]
    assert spared
    for one, other in spared:
        np.testing.assert_allclose(one.weights.beta, other.weights.beta, 1e-9)


def test_ensembles_stay_small_with_many_weights_or_many_responses():
    random = np.random.default_rng(0)
    wide = {"X": random.normal(size=(60, 200)), "y": random.normal(size=60)}
    model = rw.bag_rwnn("y ~ X", wide, 50, 0.1, B=300, seed=1)  # 24 MB of weights
    assert peak_bytes(lambda: model.predict(wide["X"][:1])) < 8e6
    many = {"X": random.normal(size=(500, 3)), "Y": random.normal(size=(500, 1000))}
    assert peak_bytes(lambda: rw.bag_rwnn("Y ~ X", many, 2, 0.1, B=160, seed=1, n_jobs=1)) < 60e6
