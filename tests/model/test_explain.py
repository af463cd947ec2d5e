"""Shapley contributions, effects, and importance on many columns."""

import itertools
import math
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy.special import expit, softmax

import rwnn as rw

from ..support import noisy, peak_bytes


def messy(rows, seed=0):
    random = np.random.default_rng(seed)
    frame = noisy(rows, seed).assign(g=random.choice(["u", "v", "w"], rows), n=random.integers(1, 9, rows))
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(300, size=rows), "D")
    frame["y"] += frame.a * frame.b * (frame.g == "u")
    return frame.assign(k=random.poisson(frame.n * np.exp(frame.a / 2)), gaps=frame.c.mask(frame.b > 1))


FRAME = messy(300)


def by_definition(predict, row, background, names):
    def worth(subset):
        return predict(background.assign(**{name: row[name] for name in subset})).mean()

    def share(name):
        others = [other for other in names if other != name]
        subsets = (own for size in range(len(names)) for own in itertools.combinations(others, size))
        return sum((worth((*own, name)) - worth(own)) / math.comb(len(others), len(own)) for own in subsets)

    return [*(share(name) / len(names) for name in names), worth(())]


@pytest.mark.parametrize(
    ("fitter", "formula"),
    [
        (partial(rw.rwnn, n_hidden=30), "y ~ a + poly(b, 2) + g + day"),
        (partial(rw.boost_rwnn, n_hidden=10, B=3), "y ~ a * b * g"),
        (rw.auto_rwnn, "y ~ a + gaps + g + day"),
    ],
)
def test_contributions_are_the_shapley_values(fitter, formula):
    model, row = fitter(formula, FRAME, seed=1), FRAME[FRAME.gaps.isna()].tail(1)
    parts = model.explain(row, FRAME[:20])
    assert parts.index.equals(row.index)
    expected = by_definition(model.predict, row.iloc[0], FRAME[:20], list(parts)[:-1])
    assert parts.iloc[0].tolist() == pytest.approx(expected, abs=1e-5)


def wide(rows, columns, seed=0):
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, columns))).add_prefix("x")
    return frame.assign(y=3 * frame.x0 + frame.x1 * frame.x2)


def test_on_many_columns_sums_and_pairs_are_still_exact():
    frame = wide(200, 20)
    model = rw.rwnn("y ~ . + x1:x2", frame, 30, 0, control={"activation": "identity"}, seed=1)
    row, others = frame.iloc[0], frame[100:]
    parts = model.explain(frame[:1], others).iloc[0]
    pair = ((row.x1 - others.x1) * (row.x2 + others.x2) / 2).mean()
    assert [parts.x0, parts.x1, parts.x7] == pytest.approx(
        [3 * (row.x0 - others.x0.mean()), pair, 0], abs=1e-6
    )


@settings(max_examples=10)
@given(st.integers(3, 14), st.integers(1, 70), st.integers(0, 99))
def test_contributions_add_up_and_do_not_depend_on_the_other_rows(columns, backgrounds, seed):
    frame = wide(80, columns, seed)
    model = rw.rwnn("y ~ .", frame, 10, seed=seed)
    parts = model.explain(frame[:3], frame[-backgrounds:])
    assert parts.sum(axis=1).to_numpy() == pytest.approx(model.predict(frame[:3]))
    assert parts.baseline[0] == pytest.approx(model.predict(frame[-backgrounds:]).mean())
    pd.testing.assert_frame_equal(model.explain(frame[2:3], frame[-backgrounds:]), parts[2:])


def test_under_a_family_they_add_up_on_the_scale_of_the_link():
    new = FRAME[:4].assign(g=["u", "new", None, "V "])

    def totals(model, response=None):
        return model.explain(new, response=response).sum(axis=1).to_numpy()

    counts = rw.auto_rwnn("k ~ a + g + offset(log(n))", FRAME, family="poisson", seed=1)
    assert np.exp(totals(counts)) == pytest.approx(counts.predict(new), rel=1e-4)
    two = rw.auto_rwnn("I(y > 0) ~ a + g", FRAME.astype({"g": "category"}), seed=1)
    assert pytest.approx(two.predict(new), abs=1e-5) == expit([totals(two, False), totals(two)]).T
    three = rw.auto_rwnn("g ~ a + y", FRAME, seed=1)
    assert (
        pytest.approx(three.predict(new), abs=1e-5)
        == softmax([totals(three, own) for own in "uvw"], axis=0).T
    )


def test_a_row_without_a_prediction_has_no_contributions():
    parts = rw.rwnn("y ~ a + c", FRAME, 5).explain({"a": [0, np.nan], "c": [1, 1]})
    assert parts.isna().sum(axis=1).tolist() == [0, 3]


def test_a_loaded_model_is_given_a_background(tmp_path):
    model = rw.auto_rwnn("y ~ a + g", FRAME, seed=1)
    model.save(tmp_path / "model.rwnn")
    loaded = rw.load(tmp_path / "model.rwnn")
    with pytest.raises(ValueError, match="background="):
        loaded.explain(FRAME[:1])
    pd.testing.assert_frame_equal(loaded.explain(FRAME[:2], FRAME[:9]), model.explain(FRAME[:2], FRAME[:9]))
    assert loaded.effect("a", background=FRAME).fit.tolist() == pytest.approx(model.effect("a").fit.tolist())
    assert model.explain(FRAME[:1]).baseline[0] == pytest.approx(model.predict().mean(), abs=0.05)


def test_an_estimator_of_many_rows_is_explained_in_its_columns():
    frame = messy(2500)
    X = frame[["a", "g", "day", "gaps"]].assign(kind=frame.g.astype("category"), flag=frame.b > 0)
    estimator = rw.RWNNRegressor(random_state=0).fit(X, frame.y)
    assert estimator.model_.explain(X[:2]).sum(axis=1).tolist() == pytest.approx(
        estimator.predict(X[:2]), abs=1e-4
    )
    effect = estimator.model_.effect("g")
    assert effect.fit.tolist() == pytest.approx(
        [estimator.predict(X.assign(g=g)).mean() for g in "uvw"], abs=0.05
    )


def test_memory_does_not_grow_with_the_rows_explained():
    frame = wide(3000, 12)
    model = rw.rwnn("y ~ .", frame, 5, seed=1)
    few, many = (peak_bytes(partial(model.explain, frame[:rows])) for rows in (800, 3000))
    assert many < 1.3 * few


@pytest.mark.parametrize(("variable", "by"), [("a", None), ("day", None), ("gaps", "g"), ("g", "n")])
def test_an_effect_is_the_mean_prediction_with_the_column_set(variable, by):
    model = rw.auto_rwnn("k ~ a + gaps + g + day + offset(log(n))", FRAME, family="poisson", seed=1)
    effect, names = model.effect(variable, by), [variable, by][: 1 + bool(by)]
    assert list(effect) == [*names, "fit", "lwr", "upr"]
    assert ((effect.lwr > 0) & (effect.lwr < effect.fit) & (effect.fit < effect.upr)).all()
    assert effect[variable].isna().any() == (variable == "gaps")
    for _, row in effect.iloc[[0, 1, -1]].iterrows():
        assert row.fit == pytest.approx(model.predict(FRAME.assign(**row[names])).mean(), rel=1e-3)


def test_an_effect_on_many_rows_has_the_level_of_them_all():
    frame = wide(6000, 4).eval("y = x0 + 20 * x3")
    frame["y"] += np.random.default_rng(1).normal(0, 200, 6000)
    model = rw.rwnn("y ~ .", frame, 5, 1, control={"activation": "identity"}, seed=1)
    row = model.effect("x0").iloc[3]
    assert row.fit == pytest.approx(model.predict(frame.assign(x0=row.x0)).mean())


@pytest.fixture
def _few_profiles(monkeypatch):
    """An effect then takes its shape from 50 rows, which is quicker."""
    monkeypatch.setattr("rwnn.explain.effects._PREDICTIONS", 0)


@pytest.mark.usefixtures("_few_profiles")
@pytest.mark.parametrize(
    ("fitter", "family"),
    [
        (partial(rw.rwnn, n_hidden=20), None),
        (rw.auto_rwnn, None),
        (partial(rw.rwnn, n_hidden=20), "binomial"),
    ],
)
def test_the_band_holds_the_true_curve_about_as_often_as_it_says(fitter, family):
    held, inverse = [], expit if family else np.asarray
    for seed in range(12):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame(random.uniform(-2, 2, (400, 2)), columns=["a", "b"])
        mean = inverse(np.sin(1.5 * frame.a) + frame.b / 2)
        frame["y"] = random.binomial(1, mean) if family else random.normal(mean, 0.5)
        effect = fitter("y ~ .", frame, family=family, seed=seed).effect("a")
        true = [inverse(np.sin(1.5 * a) + frame.b / 2).mean() for a in effect.a]
        held.append(((effect.lwr < true) & (true < effect.upr)).mean())
    assert 0.84 < np.mean(held) < 0.98


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("aa",), "variable must be one of"), (("a", "a"), "another column"), (("a", "y"), "by must be one of")],
)
def test_an_effect_of_no_column_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        rw.rwnn("y ~ a + b", FRAME, 3).effect(*arguments)


def test_importance_leaves_the_offset_as_it_is():
    alone, also = (
        rw.rwnn(f"k ~ a {term} + offset(log(n))", FRAME, 5, family="poisson", seed=1).importance()
        for term in ("", "+ n")
    )
    assert list(alone.index) == ["a"]
    assert abs(also.n) < 0.05 * also.a


def test_importance_finds_the_few_that_matter_among_thousands():
    frame = wide(150, 2000).eval("y = 2 * x5 + x1234")
    rises = rw.auto_rwnn("y ~ .", frame[:100], seed=1).importance(frame[100:])
    assert list(rises.index[:2]) == ["x5", "x1234"] and len(rises) == 2000


def test_the_effect_of_a_date_is_the_mean_over_a_cycle_that_it_steps_over():
    days = pd.date_range("2020-01-03", periods=1400)
    noise = np.random.default_rng(0).normal(0, 0.1, 1400)
    frame = pd.DataFrame({"day": days, "y": 7.0 * (days.day_of_week == 4) + noise})
    model = rw.auto_rwnn("y ~ day", frame, seed=1)
    curve = model.effect("day")
    assert curve.fit.to_numpy() == pytest.approx(1, abs=0.2)
    assert np.ptp(curve.fit) < 0.2 and curve.day.dt.day_of_week.nunique() == 1
    assert np.ptp(model.effect("day", background=frame[100:114]).fit) == pytest.approx(7, abs=0.5)


def shops(seed, count=100):
    random = np.random.default_rng(seed)
    effects, codes = random.normal(size=count), np.arange(600) % count
    frame = pd.DataFrame({"shop": [f"s{k:03}" for k in codes], "x": random.normal(size=600)})
    return frame.assign(y=effects[codes] + frame.x + random.normal(size=600)), effects + frame.x.mean()


@pytest.mark.usefixtures("_few_profiles")
def test_the_band_allows_for_the_means_of_many_levels():
    hits = []
    for seed in range(2):
        frame, truth = shops(seed)
        band = rw.auto_rwnn("y ~ .", frame, seed=1).effect("shop")
        hits += [*((band.lwr <= truth) & (truth <= band.upr))]
    assert 0.85 < np.mean(hits) < 0.97


def test_other_rows_get_a_band_and_every_level_a_curve():
    frame = shops(0, 30)[0]
    model = rw.rwnn("y ~ .", frame, 10, seed=1)
    pd.testing.assert_frame_equal(model.effect("shop", background=frame[::-1]), model.effect("shop"))
    assert model.effect("x", background=frame.assign(x=frame.x + 20)).lwr.isna().all()
    assert model.effect("x", by="shop").shop.nunique() == 30
    assert model.plot("effect", variable="shop").get_xlabel() == "shop, the commonest 25 of 30"
