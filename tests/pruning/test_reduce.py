import copy
import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import stats

import rwnn as rw

from ..fitting.test_fitters import ENSEMBLES
from ..support import RAW, SMALL, dense_features, dense_layers, dense_ridge

pytestmark = pytest.mark.filterwarnings("ignore:apoz")
SHARES = st.sampled_from([0, 0.1, 0.35, 0.6])
NEURON_STEPS = st.one_of(
    st.fixed_dictionaries({"method": st.just("relief"), "p": SHARES}),
    st.fixed_dictionaries(
        {"method": st.just("apoz"), "p": SHARES | st.just(1), "type": st.sampled_from(["unif", "glbl"])}
    ),
    st.fixed_dictionaries(
        {
            "method": st.sampled_from(["cor", "ct"]),
            "rho": SHARES,
            "type": st.sampled_from(["pearson", "spearman"]),
        }
    ),
)
STEPS = (
    NEURON_STEPS
    | st.just({"method": "output"})
    | st.fixed_dictionaries({"method": st.sampled_from(["mag", "unif", "lamp"]), "p": SHARES})
    | st.just({"method": "relief", "type": "w", "p": 0.3})
)


@st.composite
def models(draw, fitters):
    sizes = draw(st.lists(st.integers(1, 6), min_size=1, max_size=3))
    control = {
        name: draw(st.booleans())
        for name in ("bias_output", "combine_input", "standardize", "r_compat", "feed_input")
    }
    control["bias_hidden"] = [draw(st.booleans()) for _ in sizes]
    control["activation"] = draw(st.sampled_from(["relu", "sigmoid", "silu"]))
    control |= draw(st.sampled_from([{}, {"combine_hidden": False}]))
    formula = draw(st.sampled_from(["y ~ .", "cbind(y, X5) ~ .", "cut(y, 3) ~ ."]))
    return draw(st.sampled_from(fitters))(
        formula, SMALL.head(60), sizes, 0.1, control=control, seed=draw(st.integers(0, 99))
    )


@settings(max_examples=120)
@given(
    models([rw.rwnn, *ENSEMBLES.values()]), st.lists(st.tuples(STEPS, st.booleans()), min_size=1, max_size=3)
)
def test_chains_keep_shapes_consistent_and_the_original_whole(model, steps):
    before, pruned = copy.deepcopy(model), model
    for step, retrain in steps:
        try:
            pruned = pruned.reduce_network(retrain=retrain, **step)
        except ValueError as error:
            assert "first hidden layer all zero" in str(error)
    for member in getattr(pruned, "models", [pruned]):
        assert member.n_hidden == tuple(W.shape[1] for W in member.weights.W)
        expected = dense_features(member, model.data.X) @ member.weights.beta + (
            0 if member.offset is None else member.offset
        )
        np.testing.assert_allclose(member.predict(model.data.X).reshape(expected.shape), expected, atol=1e-9)
    for old, new in zip(*(getattr(m, "models", [m]) for m in (before, model))):
        assert all(
            map(np.array_equal, [*old.weights.W, old.weights.beta], [*new.weights.W, new.weights.beta])
        )


@given(models([rw.rwnn]), NEURON_STEPS)
def test_removing_neurons_predicts_as_silencing_them(model, step):
    pruned = model.reduce_network(retrain=False, **step)
    silenced = [
        ~np.isin(old, new).any(axis=0) for old, new in zip(model.weights.W, pruned.weights.W, strict=True)
    ]
    expected = dense_features(model, model.data.X, silenced) @ model.weights.beta + (
        0 if model.offset is None else model.offset
    )
    np.testing.assert_allclose(pruned.predict().reshape(expected.shape), expected, atol=1e-7)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("rho", [0.5, 0.8, 0.93])
@pytest.mark.parametrize(
    ("kind", "measure"),
    [("pearson", stats.pearsonr), ("spearman", stats.spearmanr), ("kendall", stats.kendalltau)],
)
def test_correlations_agree_with_scipy(kind, measure, rho, absolute, activation):
    model = rw.rwnn("y ~ X1 + X3", SMALL, 14, 0.1, control={"activation": activation}, seed=2)
    hidden = dense_layers(model, model.data.X)[1].T
    r = [np.array([measure(hidden[i], hidden[j])[0] for i in range(j)]) for j in range(14)]
    r = list(map(np.abs, r)) if absolute else r
    by_size = [not (own >= rho).any() for own in r]
    by_test = [
        not (stats.norm.cdf((np.arctanh(own) - np.arctanh(rho)) * np.sqrt(197)) >= 0.05).any() for own in r
    ]
    for method, kept in [("correlation", by_size), ("correlationtest", by_test)]:
        pruned = model.reduce_network(method, type=kind, rho=rho, absolute=absolute)
        assert np.array_equal(pruned.weights.W[0], model.weights.W[0][:, kept])


def with_hidden(model, *W):
    return dataclasses.replace(model, weights=dataclasses.replace(model.weights, W=W))


@pytest.mark.parametrize("kind", ["pearson", "spearman", "kendall"])
def test_constant_neurons_correlate_with_nothing_and_copies_with_each_other(kind):
    model = with_hidden(rw.rwnn("y ~ X1", SMALL, 4, 0.1), np.array([[0.3, 0.7, 1, 1], [0, 0, 2, 2]]))
    assert model.reduce_network("cor", rho=1, type=kind).weights.W[0].tolist() == [[0.3, 0.7, 1], [0, 0, 2]]
    assert model.reduce_network("cor", rho=0, type=kind).n_hidden == (3,)


@pytest.mark.parametrize(
    "step",
    [
        {"method": "relief"},
        {"method": "apoz"},
        *({"method": "ct", "rho": 0.7, "type": t} for t in ("pearson", "spearman", "kendall")),
    ],
)
def test_pruning_counts_weights_as_repeats(step):
    counts, control = np.arange(200) % 4, {"activation": "relu"}
    weighted = rw.rwnn("y ~ .", SMALL, 15, 1, control=control, sample_weight=counts, seed=1)
    repeated = rw.rwnn("y ~ .", SMALL.loc[SMALL.index.repeat(counts)], 15, 1, control=control, seed=1)
    np.testing.assert_allclose(
        weighted.reduce_network(**step).predict(SMALL), repeated.reduce_network(**step).predict(SMALL)
    )


@pytest.mark.parametrize("combine_hidden", [False, True])
def test_an_all_zero_layer_goes_with_those_after_it(combine_hidden):
    model = rw.rwnn("y ~ .", SMALL, [4, 3, 2], 0.1, control=RAW | {"combine_hidden": combine_hidden})
    first, second, third = model.weights.W
    pruned = model.reduce_network(lambda m, X, y: with_hidden(m, first, 0 * second, third))
    assert pruned.n_hidden == (4,)
    np.testing.assert_allclose(
        pruned.weights.beta, dense_ridge(dense_features(pruned, model.data.X), model.data.y, 0.1)
    )
    with pytest.raises(ValueError, match="first hidden layer"):
        model.reduce_network("global", p=1)


def test_a_function_may_work_in_place_without_harming_the_original():
    def silence_bias(object, X, y, layer):
        object.weights.W[layer][0] = 0
        return object

    model = rw.bag_rwnn("y ~ .", SMALL, [3, 3], B=2)
    assert model.reduce_network(silence_bias, layer=1).models[1].bias.W == (True, False)
    assert model.models[1].weights.W[1][0].all()


def test_given_rows_replace_the_stored_ones():
    bare = rw.rwnn("y ~ .", SMALL, 6, 0.1, control=RAW | {"include_data": False}, seed=1)
    X, y = rw.example_data.iloc[500:600, 1:].to_numpy(), rw.example_data.y[500:600]
    pruned = bare.reduce_network("relief", X=X, y=y)
    np.testing.assert_allclose(pruned.weights.beta, dense_ridge(dense_features(pruned, X), y.to_frame(), 0.1))
    assert pruned.data is None
    assert np.array_equal(rw.rwnn("y ~ .", SMALL, 6, 0.1).reduce_network("relief", X=X, y=y).data.X, X)
    assert (bare.reduce_network("uniform", retrain=False).weights.W[0] == 0).any()
    with pytest.raises(ValueError, match="X= and y="):
        bare.reduce_network("uniform")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "global", "p": 20}, "p must be .* at most 1; got 20"),
        ({"method": "shrink"}, "method.*'lamp'.*'shrink'"),
        ({"method": "lamp", "rho": 0.5}, "takes p; got rho"),
        ({"method": "relief", "type": "layer"}, "type.*'neuron'"),
        ({"method": "ct", "alpha": 0}, "alpha"),
        ({"method": "output", "retrain": "no"}, "retrain"),
        ({"method": "output", "X": np.ones((3, 5))}, "y is missing"),
        ({"method": "output", "X": np.ones((3, 4)), "y": np.ones(3)}, "X must be a matrix with 5 columns"),
        ({"method": "stack", "tolerance": 0.9}, "tolerance.*largest weight"),
        ({"method": lambda object, X, y: None}, "an RWNN"),
        ({"method": lambda m, X, y: dataclasses.replace(m, lnorm="l3")}, "lnorm must be"),
        ({"method": lambda m, X, y: dataclasses.replace(m, lambda_=-3)}, "lambda_ must be"),
        ({"method": lambda m, X, y: with_hidden(m, m.weights.W[0][:, 1:])}, "weights.beta must have shape"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        rw.stack_rwnn("y ~ .", SMALL, 3, B=2).reduce_network(**arguments)


def test_a_correlation_may_be_named_by_its_beginning():
    model = rw.rwnn("y ~ .", SMALL, 30, 0.1, seed=1)
    short, full = (model.reduce_network("cor", rho=0.7, type=name) for name in ("K", "kendall"))
    assert short.n_hidden == full.n_hidden != model.reduce_network("cor", rho=0.7).n_hidden


def test_stack_is_only_for_stacks_and_apoz_warns_without_relu():
    model = rw.bag_rwnn("y ~ .", SMALL, 3, B=2)
    with pytest.raises(ValueError, match="stack_rwnn"):
        model.reduce_network("stacking")
    with pytest.warns(UserWarning, match="relu"):
        model.reduce_network("apoz")
