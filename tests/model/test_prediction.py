import dataclasses
from functools import partial

import numpy as np
import pandas as pd
import pytest

import rwnn as rw
from rwnn.model.labels import majority

from ..support import SMALL, iris, noisy

BELOW, CLOSE = "NO VALUE ABOVE THRESHOLD", "MARGIN SMALLER THAN BUFFER"
FRESH = noisy(4000, seed=99)


def test_classify():
    scores = [[0.9, 0.1, 0], [0, 0.5, 0.4], [0.2, 0.2, 0], [np.nan, 1, 0]]
    assert rw.classify(scores, [10, 20, 30]).tolist() == [10, 20, 10, None]
    assert rw.classify(scores, list("abc"), t=0.2, b=0.2).tolist() == ["a", CLOSE, BELOW, None]
    assert rw.classify(scores[1], [False, True, None]).tolist() == [True]
    assert rw.classify(scores[:2], [1, 2, 3]).dtype.kind == "i"
    with pytest.raises(ValueError, match="2 labels in C"):
        rw.classify(scores, ["a", "b"])


def test_abstentions_count_only_when_all_abstain_and_ties_go_to_the_first_class():
    members = np.array([[2, 2, 1, 4], [2, 3, 0, 4], [1, 3, 2, 4]])
    assert majority(members, classes=2).tolist() == [1, 3, 0, 4]


def test_labels_and_shapes_of_an_ensemble():
    flowers = iris()
    model = rw.bag_rwnn("Species ~ .", flowers, 4, 1, B=5, seed=1)
    each = rw.predict(model, flowers, "A", "class")
    assert each.shape == (5, 150) and model.predict(type="all").shape == (5, 150, 3)
    assert np.array_equal(model.predict(type="std", class_="V"), pd.DataFrame(each).mode().iloc[0])
    assert set(model.predict(class_="vote", t=100)) == {BELOW}
    assert model.predict(flowers.head(1).assign(**{"Sepal.Width": None}), class_="voting").tolist() == [None]


def test_std_is_weighted_and_stable():
    model = rw.stack_rwnn("I(y + 1e8) ~ .", SMALL, 4, 1, B=4, control={"standardize": True}, seed=1)
    model = dataclasses.replace(model, weights=np.array([0.5, 0.3, 0.2, 0]))
    p, w = model.predict(type="all") - 1e8, model.weights
    np.testing.assert_allclose(
        model.predict(type="s"), np.sqrt((w @ p**2 - (w @ p) ** 2) / (2 / 3)), atol=1e-6
    )
    assert np.isnan(rw.bag_rwnn("y ~ .", SMALL, 3, B=1).predict(type="std")).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rw.rwnn("y ~ .", SMALL, 3).predict(class_="classify"), "regression"),
        (lambda: rw.rwnn("y ~ .", SMALL, 3).predict(type="std"), "ensembles"),
        (lambda: rw.rwnn("y > 0.5 ~ .", SMALL, 3).predict(t=0), "class_="),
        (lambda: rw.boost_rwnn("y ~ .", SMALL, 3, B=2).predict(type="std"), "boosting"),
        (lambda: rw.boost_rwnn("y > 0.5 ~ .", SMALL, 3, B=2).predict(class_="voting"), "boosting"),
        (lambda: rw.rwnn("y ~ .", SMALL, 3, control={"include_data": False}).predict(), "include_data"),
        (
            lambda: rw.rwnn("y ~ .", SMALL, 3, control={"include_data": False}).predict_interval(SMALL),
            "training rows",
        ),
        (lambda: rw.rwnn("y ~ .", SMALL.head(1), 3).predict_interval(), "two different"),
        (lambda: rw.rwnn("y ~ .", SMALL, 3).predict_interval(level=90), "level.*90"),
        (lambda: rw.rwnn("y ~ .", SMALL, 3).predict_proba(), "classification"),
        (lambda: rw.rwnn("y > 0.5 ~ .", SMALL, 3).predict_interval(), "regression"),
        (lambda: rw.predict(SMALL), "object"),
    ],
)
def test_questions_without_an_answer_are_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    "fit",
    [
        lambda f, **k: rw.rwnn("y ~ .", f, 120, 1e-4, **k),
        lambda f, **k: rw.rwnn("y ~ .", f, 400, 0, **k),
        lambda f, **k: rw.rwnn("y ~ .", f, 100, "auto", sample_weight=np.full(len(f), 20), **k),
        lambda f, **k: rw.rwnn("y ~ .", pd.concat([f] * 3), 120, 1e-3, **k),
        lambda f, **k: rw.rwnn("y ~ .", f, 60, 0.01, control={"lnorm": "l1"}, **k),
        lambda f, **k: rw.bag_rwnn("y ~ .", f, 100, 1e-4, B=4, **k),
        lambda f, **k: rw.boost_rwnn("y ~ .", f, 60, 1e-3, B=8, epsilon=0.3, **k),
        lambda f, **k: rw.stack_rwnn("y ~ .", f, 100, 1e-3, B=4, optimise=True, **k),
        lambda f, **k: rw.ed_rwnn("y ~ .", f, [80, 80], 0.01, **k),
        lambda f, **k: rw.bag_rwnn("y ~ .", f, 100, 1e-3, B=3, **k).reduce_network("relief", p=0.2),
        lambda f, **k: rw.rwnn("y ~ .", f, 80, 0.1, **k).reduce_network("uniform", retrain=False, p=0.2),
    ],
    ids=["single", "wide", "weights", "repeats", "l1", "bag", "boost", "stack", "ed", "retrained", "pruned"],
)
def test_intervals_cover_fresh_rows_even_when_the_model_overfits(fit):
    covered = []
    for seed in range(4):
        interval = fit(noisy(300, seed), seed=seed).predict_interval(FRESH)
        covered.append(FRESH.y.between(interval.lwr, interval.upr).mean())
    assert 0.87 <= np.mean(covered) <= 0.93


def test_interval_frames_keep_the_index_and_the_missing_rows():
    new = SMALL.iloc[[5, 3]].assign(X1=[0, np.nan])
    model = rw.boost_rwnn("cbind(y, X5) ~ .", SMALL, 5, 1, B=2)
    rw.set_seed(1)
    narrow, wide = model.predict_interval(new, 0.5), model.predict_interval(new, level=0.99)
    assert rw.runif(1)[0] == pytest.approx(0.2655086631)
    assert list(wide.index) == [5, 3] and wide.loc[3].isna().all()
    assert wide.X5.lwr[5] < narrow.X5.lwr[5] < narrow.X5.fit[5] == model.predict(new)[0, 1]


@pytest.mark.parametrize("breaks", [[-np.inf, 0, np.inf], [-np.inf, -0.5, 1.5, np.inf]])
@pytest.mark.parametrize("fitter", [rw.rwnn, partial(rw.bag_rwnn, B=5)])
def test_probabilities_are_calibrated_and_agree_with_the_scores(fitter, breaks):
    model = fitter("cut(y, breaks, labels = FALSE) ~ .", noisy(800), 100, 0.01, type="c", seed=1)
    truth = np.searchsorted(breaks, FRESH.y) - 1
    shares = model.predict_proba(FRESH)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert (shares.argmax(axis=1) == model.predict(FRESH).argmax(axis=1)).mean() > 0.93
    assert shares.max(axis=1).mean() == pytest.approx((shares.argmax(axis=1) == truth).mean(), abs=0.03)
    np.testing.assert_allclose(shares.mean(axis=0), (model.data.y > 0).mean(axis=0), atol=0.03)


def test_probabilities_stay_finite_when_classes_separate_and_inputs_are_wild():
    model = rw.rwnn("Species ~ .", iris().head(100), 10, 0.1)
    shares = model.predict_proba(np.array([[1e50] * 4, [-1e9, 0, 0, 1], [5, 3.5, 1.4, 0.2], [np.nan] * 4]))
    assert np.isfinite(shares[:3]).all() and np.isnan(shares[3]).all()
    assert 0.9 < shares[2, 0] < 1


def test_pruning_that_changes_no_prediction_changes_no_interval():
    model = rw.rwnn("y ~ .", noisy(100), 200, 0.02, control={"lnorm": "l1"}, seed=1)
    pruned = model.reduce_network("output")
    assert pruned.n_hidden[0] < 100
    np.testing.assert_allclose(pruned.predict_interval(FRESH), model.predict_interval(FRESH), atol=1e-5)
