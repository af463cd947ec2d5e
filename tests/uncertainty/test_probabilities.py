from dataclasses import astuple, replace

import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from rwnn.uncertainty.probabilities import fit_probabilities


def codes(labels, classes):
    return 2 * np.eye(classes)[labels] - 1


def calibrated(X, scores, labels, weights=None, groups=None, are_logits=False, is_code=None):
    return fit_probabilities(
        X,
        np.zeros(X.shape[1], bool) if is_code is None else is_code,
        scores,
        codes(labels, scores.shape[1]),
        np.ones(len(X)) if weights is None else weights,
        np.arange(len(X)) if groups is None else groups,
        are_logits,
    )


def draw(rng, logits):
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def least_squares(rng, X, labels, classes, neurons=30):
    """The leave-one-out scores of a random network."""
    hidden = np.tanh(X @ rng.uniform(-1, 1, (X.shape[1], neurons)) + rng.uniform(-1, 1, neurons))
    design, y = np.column_stack([np.ones(len(X)), hidden]), codes(labels, classes)
    solved = design @ np.linalg.inv(design.T @ design + 0.1 * np.eye(neurons + 1))
    return y - (y - solved @ (design.T @ y)) / (1 - (solved * design).sum(axis=1))[:, None]


def excess_loss(p, logits):
    """The expected log loss above that of the true probabilities, as a share of the latter."""
    truth = softmax(logits, axis=1)
    return (truth * np.log(p)).sum() / (truth * np.log(truth)).sum() - 1


def stratified(labels, most):
    rows = np.concatenate([np.flatnonzero(labels == k)[:most] for k in np.unique(labels)])
    return rows, (np.bincount(labels) / np.bincount(labels[rows]))[labels[rows]]


@pytest.fixture(scope="module")
def rare():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 5))
    logits = np.column_stack([np.zeros(len(X)), 1.6 * X[:, 0] + 1.2 * X[:, 1] - 9.3])
    labels = draw(rng, logits)
    return X, logits, labels, least_squares(rng, X, labels, 2)


@pytest.mark.parametrize("most", [2000, 30_000])
def test_a_few_dozen_positives_in_100_000_rows_give_nearly_the_true_log_loss(rare, most):
    X, logits, labels, scores = rare
    rows, weights = stratified(labels, most)
    p = calibrated(X[rows], scores[rows], labels[rows], weights).predict(X, scores)
    assert excess_loss(p, logits) < 0.03
    tail = logits[:, 1] < -9
    assert p[tail, 1].sum() < 3 * np.exp(logits[tail, 1]).sum()


def test_a_rare_class_among_common_ones_gets_its_share():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(40_000, 3))
    labels = draw(rng, X * [0, 2, 1.5] - [0, 0, 7])
    scores = least_squares(rng, X, labels, 3)
    rows, weights = stratified(labels, 1000)
    p = calibrated(X[rows], scores[rows], labels[rows], weights).predict(X, scores)
    assert p.mean(axis=0) == pytest.approx(np.bincount(labels) / len(X), rel=0.15)


def test_exact_least_squares_scores_are_mapped_without_help_from_the_inputs():
    rng = np.random.default_rng(2)
    logits = rng.normal(size=(10_000, 3)) * 2 - [0, 0, 5]
    X, scores = np.empty((10_000, 0)), 2 * softmax(logits, axis=1) - 1
    assert excess_loss(calibrated(X, scores, draw(rng, logits)).predict(X, scores), logits) < 0.04


def test_good_logits_are_left_nearly_as_they_are():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(500, 3))
    logits = 2 * X - [0, 1, 2]
    p = calibrated(X, logits, draw(rng, logits), are_logits=True).predict(X, logits)
    assert np.abs(p - softmax(logits, axis=1)).mean() < 0.02


def test_each_class_gets_its_own_slope_and_intercept():
    rng = np.random.default_rng(4)
    X, scores = np.empty((5000, 0)), 2 * rng.normal(size=(5000, 4))
    logits = log_softmax(scores, axis=1) * [1, 1, 0.4, 2] + [0, 2, 0, 0]
    labels = draw(rng, logits)
    p = calibrated(X, scores, labels, are_logits=True).predict(X, scores)
    assert excess_loss(p, logits) < 0.005
    assert p.mean(axis=0) == pytest.approx(np.bincount(labels) / 5000, abs=0.005)


def test_a_higher_score_never_lowers_its_class_probability():
    rng = np.random.default_rng(5)
    scores = rng.uniform(-1, 1, (500, 3))
    probabilities = calibrated(np.empty((500, 0)), scores, draw(rng, scores * [3, 3, -3]))
    for k in range(3):
        rising = np.linspace(-3, 3, 50)[:, None] * np.eye(3)[k]
        assert (np.diff(probabilities.predict(np.empty((50, 0)), rising)[:, k]) > 0).all()


def test_noise_and_level_codes_get_no_linear_terms():
    rng = np.random.default_rng(6)
    X = rng.normal(size=(200, 1000))
    labels = draw(rng, np.column_stack([2 * X[:, 7], 2 * X[:, 8]]))
    X[rng.random(X.shape) < 0.05] = np.nan
    probabilities = calibrated(X, np.zeros((200, 2)), labels, is_code=np.arange(1000) == 8)
    assert probabilities.columns.tolist() == [7]
    assert np.isfinite(probabilities.predict(X, np.zeros((200, 2)))).all()


def test_small_samples_keep_the_accuracy_of_good_scores():
    rng, gains = np.random.default_rng(7), []
    for _ in range(20):
        X = rng.normal(size=(2060, 4))
        labels, scores = draw(rng, 2 * X), 2 * softmax(2 * X, axis=1) - 1
        p = calibrated(X[:60], scores[:60], labels[:60]).predict(X, scores)
        gains.append(np.mean(p.argmax(axis=1) == labels) - np.mean(scores.argmax(axis=1) == labels))
    assert np.mean(gains) > -0.005


def test_many_classes_of_unequal_size():
    rng = np.random.default_rng(8)
    X, logits = rng.normal(size=(1500, 2)), 2 * rng.normal(size=(1500, 120)) - np.linspace(0, 8, 120)
    labels = draw(rng, logits)
    assert np.bincount(labels, minlength=120).min() == 0
    scores = logits + np.linspace(0, 8, 120)
    assert excess_loss(calibrated(X, scores, labels, are_logits=True).predict(X, scores), logits) < 0.05


def test_whole_weights_are_repeats_and_the_order_of_rows_does_not_matter():
    rng = np.random.default_rng(9)
    X = rng.normal(size=(400, 3))
    labels, weights = draw(rng, 2 * X), rng.integers(1, 4, 400)
    scores, rows = least_squares(rng, X, labels, 3), rng.permutation(np.arange(400).repeat(weights))
    weighted = calibrated(X, scores, labels, 1.0 * weights)
    repeated = calibrated(X[rows], scores[rows], labels[rows], None, rows)
    np.testing.assert_allclose(weighted.predict(X, scores), repeated.predict(X, scores), rtol=1e-7)


@pytest.mark.parametrize("are_logits", [False, True])
def test_one_wild_held_out_score_does_not_flatten_the_rest(are_logits):
    rng = np.random.default_rng(10)
    X, logits = np.empty((1000, 0)), 2 * rng.normal(size=(1000, 2))
    labels, scores = draw(rng, logits), logits if are_logits else 2 * softmax(logits, axis=1) - 1
    wild = np.vstack([-1e50 * codes(labels[0], 2), scores[1:]])
    assert excess_loss(calibrated(X, wild, labels, are_logits=are_logits).predict(X, scores), logits) < 0.03


@pytest.mark.parametrize("are_logits", [False, True])
@pytest.mark.parametrize("labels", [[0, 1], [0, 0, 0], [0] * 50 + [1] * 50 + [2]])
def test_separable_and_empty_classes_stay_strictly_between_0_and_1(labels, are_logits):
    labels = np.array(labels)
    X = np.column_stack([labels, np.full(len(labels), np.nan), np.ones(len(labels))])
    X[0, 2] = 1e50
    probabilities = calibrated(X, codes(labels, 4), labels, are_logits=are_logits)
    assert np.array_equal(probabilities.predict(X, codes(labels, 4)).argmax(axis=1), labels)
    scores = np.array([[1e50, -1e50, 0, 0], [np.inf, 0, 0, -np.inf], [1, -1, -1, -1], [np.nan, 0, 0, 0]])
    p = probabilities.predict(np.array([[1e50], [-np.inf], [np.nan], [0]]).repeat(3, axis=1), scores)
    assert ((p[:3] > 0) & (p[:3] < 1)).all() and np.isnan(p[3]).all()
    assert p[:3].sum(axis=1) == pytest.approx(1)


def test_the_result_holds_no_rows_and_checks_its_shapes():
    rng = np.random.default_rng(11)
    X = rng.normal(size=(777, 3))
    probabilities = calibrated(X, X, draw(rng, X))
    assert all(777 not in np.shape(field) for field in astuple(probabilities))
    assert probabilities.is_consistent(3, 3)
    assert not probabilities.is_consistent(2, 3) and not probabilities.is_consistent(3, 4)
    for name in ("shares", "intercepts", "slopes", "columns", "limits", "coefficients"):
        assert not replace(probabilities, **{name: getattr(probabilities, name)[1:]}).is_consistent(3, 3)
