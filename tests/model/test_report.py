import numpy as np
import pytest
from sklearn.metrics import mean_poisson_deviance, roc_auc_score

import rwnn as rw

from ..support import RAW, SMALL, dense_features, noisy, rmse

HOSTILE = "<script>alert(1)</script>"


def test_summary_gives_the_facts_and_both_errors():
    with pytest.warns(UserWarning, match="Dropped"):
        model = rw.rwnn("y ~ .", SMALL.assign(X1=SMALL.X1.mask(SMALL.index < 3)), [40, 5], 0.25, seed=1)
    summary = model.summary()
    for fact in (
        "y ~ .",
        "197 used, 3 dropped",
        "40 silu, 5 silu",
        "l2, lambda 0.25",
        "445 of 445 hidden, 46 of 46",
    ):
        assert fact in str(summary)
    assert summary.training_error[0] == pytest.approx(rmse(model.residuals(), 0))
    assert summary.held_out_error[0] > summary.training_error[0]


def test_an_ensembles_summary_lists_members_and_stays_short():
    model = rw.stack_rwnn("y > 0.5 ~ .", SMALL, 3, 1, B=40, optimise=True)
    assert np.array_equal(model.summary().members.weight, model.weights)
    assert "misclassified" in str(model.summary()) and len(str(model.summary()).splitlines()) < 30
    assert len(repr(model)) < 150 and len(repr(model.data)) < 60


def test_summary_without_rows_says_what_it_cannot_know():
    assert "unknown" in str(rw.rwnn("y ~ .", SMALL, 3, control={"include_data": False}).summary())


def test_users_text_is_escaped_in_html():
    frame = SMALL.rename(columns={"X1": HOSTILE}).assign(y=[HOSTILE, "b&c"] * 100)
    model = rw.bag_rwnn(f"y ~ `{HOSTILE}`", frame, 3, B=2)
    for html in (model._repr_html_(), model.summary()._repr_html_()):
        assert "<script" not in html and "&lt;script&gt;" in html and "b&amp;c" in html


def test_coef_names_the_rows_of_beta():
    model = rw.rwnn(
        "cbind(y, X5) ~ X1", SMALL, [2, 1], 0.1, control=RAW | {"combine_input": True, "bias_output": False}
    )
    table = model.coef()
    assert list(table.index) == ["X1", "h1.1", "h1.2", "h2.1"] and list(table) == ["y", "X5"]
    np.testing.assert_allclose(dense_features(model, model.data.X) @ table.to_numpy(), model.fitted())
    assert rw.bag_rwnn("y ~ .", SMALL, 3, B=2).coef().loc[1].shape == (1 + 5 + 3, 1)


def test_each_error_stands_beside_a_constants():
    frame = noisy(300)
    summary = rw.auto_rwnn("y ~ .", frame, seed=1).summary()
    assert summary.constant_error == pytest.approx([frame.y.std(ddof=0)])
    assert repr(summary).count(f"a constant has {frame.y.std(ddof=0):.4g}") == 2
    assert summary.members.index.is_unique and summary.members.weight.sum() == pytest.approx(1)
    assert "selected ramps" in summary.members.index


def test_a_family_has_its_deviance_and_a_constant_keeps_the_offset():
    random = np.random.default_rng(0)
    frame = noisy(2000).assign(n=random.integers(1, 50, 2000))
    mean = frame.n * np.exp(frame.a / 2)
    frame["k"] = random.poisson(mean)
    summary = rw.rwnn("k ~ a + offset(log(n))", frame, 10, family="poisson", seed=1).summary()
    constant = frame.n * frame.k.sum() / frame.n.sum()
    assert summary.deviance == pytest.approx(mean_poisson_deviance(frame.k, mean), rel=0.02)
    assert (
        f"a constant has {mean_poisson_deviance(frame.k, constant):.4g}" in summary.facts["Held-out deviance"]
    )


def test_two_classes_have_the_auc_of_held_out_rows():
    train, test = noisy(2000), noisy(4000, 1)
    model = rw.rwnn("I(y > 0) ~ a", train, 20, seed=1)
    assert model.summary().auc == pytest.approx(
        roc_auc_score(test.y > 0, model.predict_proba(test)[:, 1]), abs=0.015
    )
    assert rw.rwnn("cut(y, 3) ~ a", train, 20, seed=1).summary().auc is None
