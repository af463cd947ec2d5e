"""Formulas from patsy, formulaic and lme4 work, or get a message that says what to write."""

import warnings

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rwnn as rw
from rwnn.formula.newdata import design
from rwnn.formula.values import sorted_levels

from ..support import noisy

FRAME = noisy(24).assign(g=list("pqrs") * 6, k=[10, 20, 30] * 8, flag=[True, False] * 12)
FRAME["body mass"] = FRAME.b**2
FRAME["o"] = pd.Categorical(FRAME.g, ordered=True)


def fit(formula, data=FRAME, **arguments):
    return rw.rwnn(formula, data, 3, 0.1, seed=1, **arguments)


@pytest.mark.parametrize(
    "right",
    [
        "C(g, Treatment('q'))",
        "C(g, Treatment(reference='r')) * a",
        "C(k, Treatment(20))",
        "C(o, contr.treatment)",
        "C(g, contr.treatment(base='q'))",
        "C(g, contr.SAS)",
        "C(g, Sum)",
        "C(g, contr.sum) * C(k, contr.helmert())",
        "0 + C(g, Sum)",
        "C(g, Helmert)",
        "C(g, contr.helmert(reverse=False, scale=True))",
        "C(g, Diff)",
        "C(g, contr.diff(backward=False))",
        "C(g, Poly)",
        "C(k, contr.poly(scores=[1, 2, 5]))",
        "C(g, levels=['s', 'p', 'r', 'q'])",
        "C(g, contrasts=Sum, levels=('s', 'p', 'r', 'q'))",
        "Q('body mass') + np.log(Q(\"body mass\"))",
        "center(a) + standardize(b) + scale(c, ddof=0) + standardize(a, ddof=1, rescale=False)",
        "{a + b} + I(a**2)",
        "(a + b + c)**2",
        "bs(a, df=5, include_intercept=False)",
    ],
)
def test_gives_formulaics_design(right, tmp_path):
    expected = formulaic.model_matrix(right, FRAME).drop(columns="Intercept", errors="ignore")
    with warnings.catch_warnings(action="error"):
        model = fit(f"y ~ {right}")
    assert_allclose(model.data.X, expected, atol=1e-10)
    model.save(tmp_path / "model")
    assert_allclose(design(rw.load(tmp_path / "model").spec, FRAME[5:6]), expected[5:6], atol=1e-10)


@pytest.mark.parametrize(
    ("term", "suffixes"),
    [
        ("C(g, contr.sum)", "1 2 3"),
        ("C(g, helmert)", "1 2 3"),
        ('C(g, contr = "contr.poly")', ".L .Q .C"),
        ("C(g, Treatment(1))", "p r s"),
        ("C(g, Treatment(-1))", "p q r"),
        ('C(k, contr.treatment("20"))', "10 30"),
    ],
)
def test_names_of_contrast_columns(term, suffixes):
    assert fit(f"y ~ {term}").columns == tuple(term + suffix for suffix in suffixes.split())


def test_a_quoted_response_is_left_out_of_the_dot():
    assert fit("Q('body mass') ~ .", FRAME[["body mass", "a"]]).columns == ("a",)


def test_the_users_own_center_comes_first_but_not_formulaics():
    def center(values):
        return values - 1

    assert_allclose(rw.rwnn("y ~ center(a)", FRAME, 3).data.X[:, 0], FRAME.a - 1)
    center = formulaic.transforms.center  # noqa: F811, F841
    assert_allclose(rw.rwnn("y ~ center(a)", FRAME, 3).data.X[:, 0], FRAME.a - FRAME.a.mean())


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("a + (1 | k)", "groups='k'"),
        ("a + (1 + a | g)", "groups='k'"),
        ("a + b | k", r"R reads \| as 'or'.*factor\(k\)"),
        (". | flag + k", "fixed effect"),
        ("a + (a || k)", "groups='k'"),
        ("C(g, Treatment('z'))", r"one of the levels \['p', 'q', 'r', 's'\]"),
        ("C(k, contr.treatment(base = 2))", r"in quotes, as in contr.treatment\('10'\)"),
        ("C(g, contr.sum(4))", "Leave out the number of levels"),
        ("C(g, contr.helmert(4))", "Leave out the number of levels"),
        ("C(g, Simple)", r"not a known coding. Write C\(g, Treatment"),
        ("C(g, levels=['p', 'q'])", "'r', which is not among its levels"),
        ("cr(a, df=4)", r"ns\(x, df = 4\)"),
        ("np.clip(a, 0, 1)", r"pmin\(pmax"),
        ("I(a - a.mean())", r"mean\(a\)"),
        ("I(a > 0 and b > 0)", "Write &"),
        ("I(not flag)", "Write !"),
        ("I(k % 3)", "%%"),
        ("I(k // 3)", "%/%"),
        ("I(1 if flag else 0)", "ifelse"),
        ("Q(a)", "in quotes"),
    ],
)
def test_other_spellings_say_what_to_write(right, message):
    with pytest.raises(ValueError, match=message):
        fit(f"y ~ {right}")


def test_a_bar_still_joins_conditions():
    expected = (FRAME.a > 0) | FRAME.flag
    assert_allclose(fit("y ~ (a > 0 | flag)").data.X[:, 0], expected)


@pytest.mark.parametrize("power", ["a**2", "a^2"])
def test_a_power_of_one_term_is_rs_and_says_so(power):
    with pytest.warns(UserWarning, match=r"a\^2 is just a. For the power, write I\(a\^2\)"):
        assert fit(f"y ~ a + {power}").columns == ("a",)


def test_a_sum_as_the_response_is_rs_and_says_so():
    with pytest.warns(UserWarning, match=r"cbind\(y, b\) for several"):
        assert fit("y + b ~ a").data.y.shape == (24, 1)


def test_indicator_responses_are_told_to_become_one_column():
    frame = FRAME[["a"]].join(pd.get_dummies(FRAME.g))
    advice = r"data\[\['p', 'q', 'r', 's'\]\].idxmax\(axis=1\)"
    with pytest.warns(UserWarning, match=advice):
        fit("cbind(p, q, r, s) ~ .", frame)
    with pytest.raises(ValueError, match=advice):
        fit("cbind(p, q, r, s) ~ .", frame, type="classification")
    assert fit("g ~ a", frame.assign(g=frame[list("pqrs")].idxmax(axis=1))).classes == tuple("pqrs")


def test_whole_numbers_warn_only_if_they_are_few():
    with warnings.catch_warnings(action="error"):
        fit("price ~ a", noisy(300).assign(price=np.arange(300) % 40 * 10))
        fit("price ~ a", noisy(12).assign(price=np.arange(12) * 10))
    with pytest.warns(UserWarning, match="type='classification'"):
        fit("k ~ a")


@pytest.mark.parametrize(
    "ordered",
    [
        "a A á à â å ä ã ą ā ae æ af",
        "e é è ê ě ë",
        "cote coté côte côté",
        "o ó ö õ ø oe œ p",
        "_1 -1 –1 (1 %1 +1 ±1 <18 >18 −1 ≤18 ≥18 $5 £5 €5 1 a",
        "l ł m ss ß st",
    ],
)
def test_levels_sort_as_in_an_english_r_session(ordered):
    assert sorted_levels(ordered.split()[::-1]) == tuple(ordered.split())
