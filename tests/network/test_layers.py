import numpy as np
import pytest
from scipy import stats

import rwnn as rw
from rwnn.network.activations import activated_product
from rwnn.network.layers import Layer, Network

from ..support import DEFINITIONS, RAW, SMALL, rmse, with_ones


def activated(name, x):
    x = np.array(x, float)
    with np.errstate(over="ignore"):
        activated_product(name, np.ones((1, 1), x.dtype), x[None].copy(), x[None])
    return x


@pytest.mark.parametrize("name", DEFINITIONS)
def test_activations_follow_their_definitions_and_stay_finite(name):
    x = np.concatenate([np.linspace(-40, 40, 80_001), [1e-12, -1e-9, 800, -800, 9e99, -9e99]])
    np.testing.assert_allclose(activated(name, x), DEFINITIONS[name](x), 1e-12, 1e-15)
    assert np.isnan(activated(name, np.full(3000, np.nan))).all()


@pytest.mark.parametrize("name", DEFINITIONS)
@pytest.mark.parametrize("rows", [1, 8, 9, 500])
def test_a_layer_follows_its_definition_on_few_and_many_rows_and_keeps_its_weights(name, rows):
    random = np.random.default_rng(rows)
    X, W = random.normal(size=(rows, 3)), np.asfortranarray(random.normal(size=(4, 6)))
    layer = Layer(W.copy("F"), True, name)
    features = Network(3, (layer,)).features(X)
    np.testing.assert_allclose(features[1:].T, DEFINITIONS[name](with_ones(X) @ W), 1e-12, 1e-14)
    assert np.array_equal(layer.weights, W)


def test_tanh_keeps_its_relative_precision_near_zero():
    x = np.geomspace(1e-200, 1, 5000)
    np.testing.assert_allclose(activated("tanh", x), np.tanh(x), 1e-12)


def first_layers(n_hidden, **control):
    return rw.rwnn("y ~ X1 + X2", SMALL, n_hidden, 1, control=control, seed=1).weights.W


def test_layers_are_filled_column_by_column_in_order():
    first, second = first_layers([4, 2], bias_hidden=[True, False])
    rw.set_seed(1)
    assert np.array_equal(np.append(first.ravel("F"), second.ravel("F")), rw.runif(20, -1, 1))


@pytest.mark.parametrize("n_features", [1, 2])
@pytest.mark.parametrize("name", ["runif", "rnorm"])
def test_a_named_distribution_gives_what_a_call_for_each_layer_would(name, n_features):
    sizes = []

    def one_layer(n):
        sizes.append(n)
        return rw.runif(n, -1, 1) if name == "runif" else rw.rnorm(n)

    named, called = (first_layers([4, 2, 3], rng=rng, n_features=n_features) for rng in (name, one_layer))
    assert sizes == [12, 10, 9]
    assert all(map(np.array_equal, named, called))


def test_halton_neurons_are_points_from_the_third_on():
    first, second = first_layers([2, 1], rng="halton", rng_pars={"min": 0, "max": 1})
    np.testing.assert_allclose(first.T, [[1 / 4, 2 / 3, 2 / 5], [3 / 4, 1 / 9, 3 / 5]])
    np.testing.assert_allclose(second.T, [[1 / 8, 4 / 9, 4 / 5]])


def test_torus_and_sobol_points():
    np.testing.assert_allclose(
        first_layers(2, rng="TOR")[0], 2 * (np.outer(np.sqrt([2, 3, 5]), [2, 3]) % 1) - 1
    )
    np.testing.assert_allclose(
        first_layers(6, rng="s")[0].T, 2 * stats.qmc.Sobol(3, scramble=False).random(8)[2:] - 1
    )


@pytest.mark.parametrize("r_compat", [False, True])
def test_orthogonal_weights_are_orthogonal(r_compat):
    wide, narrow = first_layers([8, 3], rng="orthogonal", rng_pars={"min": -2, "max": 2}, r_compat=r_compat)
    np.testing.assert_allclose(wide @ wide.T, 4 * np.eye(3), atol=1e-12)
    np.testing.assert_allclose(narrow.T @ narrow, 4 * np.eye(3), atol=1e-12)


def test_a_narrowing_orthogonal_layer_spans_its_inputs_leading_directions():
    model = rw.rwnn("y ~ .", SMALL, 2, control=RAW | {"rng": "o"})
    leading, W = np.linalg.svd(with_ones(model.data.X))[2][:2], model.weights.W[0]
    np.testing.assert_allclose(W @ W.T, leading.T @ leading, atol=1e-9)


def test_every_way_of_naming_a_distribution():
    rw.set_seed(1)
    uniforms = rw.runif(6).reshape(2, 3).T
    np.testing.assert_allclose(first_layers(2, rng=stats.expon(scale=2))[0], -2 * np.log1p(-uniforms))
    np.testing.assert_allclose(first_layers(2, rng=rw.runif)[0], 2 * uniforms - 1)
    assert np.array_equal(first_layers(2, rng=rw.rnorm)[0], first_layers(2, rng="rnorm")[0])
    assert (first_layers(2, rng=lambda n, value: [value] * n, rng_pars={"value": 3})[0] == 3).all()
    assert (first_layers(2, rng=lambda n, min, max: np.full(n, max - min))[0] == 2).all()


def test_quasi_random_neurons_differ_enough_to_fit():
    model = rw.rwnn("y ~ .", rw.example_data, 200, 0.01, control=RAW | {"rng": "halton"})
    assert rmse(model.predict(), rw.example_data.y) < 0.05
