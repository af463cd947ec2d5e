import matplotlib.pyplot as plt
import numpy as np
import pytest

import rwnn as rw

from ..support import SMALL, noisy

FRAME = noisy(150).assign(g=["$\\frac{$", "_b", "c"] * 50).rename(columns={"c": "$\\bad{$"})
EVERYWHERE = ["weights", "lambda", "importance", "effect"]


@pytest.mark.parametrize(
    ("formula", "kind"),
    [("y ~ .", kind) for kind in ("fitted", "residuals", "ensemble", *EVERYWHERE)]
    + [("g ~ .", kind) for kind in ("confusion", "calibration", "roc", "ensemble", *EVERYWHERE)],
)
def test_plots_draw_on_the_given_axes_with_labels_and_spare_the_stream(formula, kind):
    model = rw.bag_rwnn(formula, FRAME, [6, 4], 0.1, B=3)
    _, ax = plt.subplots()
    rw.set_seed(1)
    assert model.plot(kind, ax) is ax
    ax.figure.canvas.draw()  # fails if a name is taken for mathematics
    assert ax.get_xlabel() and ax.get_ylabel()
    assert rw.runif(1)[0] == pytest.approx(0.2655086631)


def test_importance_is_by_variable_and_finds_the_one_that_matters():
    ax = rw.rwnn("y ~ poly(X1, 2) * X2 + X4", SMALL, 30, 0.1, seed=1).plot("importance")
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert sorted(names) == ["X1", "X2", "X4"] and names[-1] == "X1"


def test_with_a_level_the_effect_is_a_typical_prediction_with_its_interval():
    model = rw.rwnn("y ~ a + I(a^2) + g", FRAME, 20, 0.1)
    x, line = model.plot("effect", variable="a", level=0.9).lines[0].get_data()
    np.testing.assert_allclose(line, model.predict({"a": x, "g": [FRAME.g[0]] * len(x)}))
    ax = model.plot("effect", variable="g", level=0.5)
    levels = ["_b", FRAME.g[0], "c"]
    heights = [np.ptp(segment[:, 1]) for segment in ax.collections[0].get_segments()]
    np.testing.assert_allclose(
        heights,
        model.predict_interval({"a": [FRAME.a.quantile(0.5, "lower")] * 3, "g": levels}, 0.5).eval(
            "upr - lwr"
        ),
    )


def test_pruned_weights_are_masked():
    model = rw.rwnn("y ~ .", SMALL, 10).reduce_network("uniform", p=0.5)
    assert model.plot("weights").images[0].get_array().mask.sum() == 30


def test_the_training_curve_shows_every_iteration():
    fit = rw.mlp_train([0, 1], [0, 1], [2, 1, 2], 0.01, 7)
    assert np.array_equal(fit.plot().lines[0].get_ydata(), fit.E)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("pie", {}, "kind"),
        ("confusion", {}, "classification"),
        ("ensemble", {}, "single network"),
        ("effect", {"variable": "X9"}, "variable must be one of"),
        ("fitted", {"top": 3}, "takes response"),
    ],
)
def test_bad_requests_leave_no_figure(kind, options, message):
    with pytest.raises(ValueError, match=message):
        rw.rwnn("y ~ .", SMALL, 3).plot(kind, **options)
    assert not plt.get_fignums()


@pytest.mark.parametrize(
    "term", ["interaction(f, k, drop = TRUE)", "factor(k + (f == 'u'))", "I(1 / (k + (f == 'u')))"]
)
@pytest.mark.parametrize("response", ["y", "I(y > 0)"])
def test_made_up_rows_that_the_formula_cannot_code_are_left_out(term, response):
    # Training never has ("v", 0), but shuffling or varying k makes it.
    data = noisy(150).assign(f=["u", "u", "v"] * 50, k=[0, 1, 1] * 50)
    model = rw.rwnn(f"{response} ~ a + {term}", data, 10, 0.1, seed=1)
    rises = [bar.get_width() for bar in model.plot("importance").patches]
    assert len(rises) == 3 and np.isfinite(rises).all()
    assert np.isfinite(model.plot("effect", plt.subplots()[1], variable="k").lines[0].get_ydata()).all()
    with pytest.raises(ValueError, match=r"not in the training data|infinite"):
        model.predict({"a": [0], "f": ["v"], "k": [0]})


def test_an_effect_has_a_line_for_each_level_and_a_map_for_two_numbers():
    model = rw.rwnn("y ~ a * g + b", FRAME, 20, seed=1)
    ax, frame = model.plot("effect", variable="g", by="a"), model.effect("a", "g")
    ax.figure.canvas.draw()
    for line, (_, own) in zip(ax.lines, frame.groupby("g", sort=False)):
        np.testing.assert_allclose(line.get_xydata(), own[["a", "fit"]])
    assert len(ax.get_legend().get_texts()) == 3
    assert sorted(ax.lines[3].get_xdata()) == sorted(FRAME.a)
    heights = model.plot("effect", variable="a", by="b").collections[0]
    assert [heights.zmin, heights.zmax] == model.effect("a", "b").fit.agg(["min", "max"]).tolist()


@pytest.mark.parametrize("top", [1, 10])
def test_a_waterfall_leads_from_the_baseline_to_the_prediction(top):
    model = rw.rwnn("y ~ .", FRAME, 20, seed=1)
    ax = model.plot("explain", newdata=FRAME[:1], top=top)
    ax.figure.canvas.draw()
    assert len(ax.patches) == min(top + 1, 4)
    assert ax.patches[0].get_x() == pytest.approx(model.explain(FRAME[:1]).baseline[0])
    assert ax.patches[-1].get_x() + ax.patches[-1].get_width() == pytest.approx(model.predict(FRAME[:1])[0])


def test_several_rows_get_a_dot_for_each_contribution():
    model = rw.rwnn("g ~ .", FRAME, 20, seed=1)
    ax = model.plot("explain", newdata=FRAME[:9], response="_b")
    ax.figure.canvas.draw()
    dots = np.concatenate([own.get_offsets()[:, 0] for own in ax.collections])
    expected = model.explain(FRAME[:9], response="_b").drop(columns="baseline")
    np.testing.assert_allclose(np.sort(dots), np.sort(expected, axis=None))
