"""The parts of the formula language that the recorded cases do not reach. Expected values are R's."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

import rwnn as rw
from rwnn.formula.syntax import FormulaError
from rwnn.formula.table import Table
from rwnn.formula.training import learn

pytestmark = pytest.mark.filterwarnings("ignore:Dropped|The response|Among terms|Column 'g' has the separate")
FRAME = pd.DataFrame(
    {
        "y": [0.5, 1.5, 0.25, 2.5, 1.0, 3.0],
        "x": [-2.5, -1.0, 0.15, 1.0, 2.5, 4.0],
        "k": [1, 2, 3, 1, 2, 3],
        "g": ["b", "A", "a", "b", "é", "a"],
        "n": [1.0, np.nan, 0.0, 1.0, np.nan, 0.0],
        "o": pd.Categorical(list("SMLSML"), list("SML"), ordered=True),
    }
)


def fit(formula, data=FRAME):
    return rw.rwnn(formula, data, 3, 0.1, seed=1)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("2*k^2", [2, 8, 18, 2, 8, 18]),
        ("-k**2 + 2^-1", [-0.5, -3.5, -8.5, -0.5, -3.5, -8.5]),
        ("k * 2^3^2 / 512", [1, 2, 3, 1, 2, 3]),
        ("-k %% 3 + -k %/% 2", [1, 0, -2, 1, 0, -2]),
        ("!k == 1 & k < 3", [0, 1, 0, 0, 1, 0]),
        ("is.na(n > 0 & k == 2) + 2 * is.na(n > 0 | k == 2)", [0, 1, 0, 0, 1, 0]),
        ("n %in% c(NA, 0)", [0, 1, 1, 0, 1, 1]),
        ("g %in% c('a', \"\\u00e9\")", [0, 0, 1, 0, 1, 1]),
        ("g < 'B'", [1, 1, 1, 1, 0, 1]),
        ("o >= 'M'", [0, 1, 1, 0, 1, 1]),
        ("round(x) + round(x, 1)", [-4.5, -2, 0.1, 2, 4.5, 8]),
        ("pmax(n, 0.5, na.rm = T) + pmin(k, 2L)", [2, 2.5, 2.5, 2, 2.5, 2.5]),
        ("log(base = 2, 2^k) + np.square(k)", [2, 6, 12, 2, 6, 12]),
        ("k > quantile(k, 0.5) | False", [0, 0, 1, 0, 0, 1]),
        ("k / sum(k) + max(k, 5) - min(x) + var(k)", np.array([1, 2, 3, 1, 2, 3]) / 12 + 8.3),
        ("as.integer(x)", [-2, -1, 0, 1, 2, 4]),
        ("as.numeric(as.character(factor(k * 10)))", [10, 20, 30, 10, 20, 30]),
        ("as.numeric(factor(g))", [3, 2, 1, 3, 4, 1]),
        ("as.numeric(relevel(factor(k), ref = '3'))", [2, 3, 1, 2, 3, 1]),
        (
            "cut(x, seq(-4, 4, by = 4), labels = FALSE, right = FALSE, include.lowest = TRUE)",
            [1, 1, 2, 2, 2, 2],
        ),
    ],
)
def test_expressions(expression, expected):
    np.testing.assert_allclose(fit(f"y ~ I({expression})").data.X[:, 0], expected)


def test_names_that_are_not_columns_come_from_the_caller():
    y, x, limit = FRAME.y.to_numpy(), FRAME[["x", "k"]].to_numpy(), 2  # noqa: F841

    def shifted(values, by):
        return values - by

    loose = rw.rwnn("y ~ x", n_hidden=3)
    assert loose.columns == ("x1", "x2")
    assert np.array_equal(loose.predict({"x": x}), loose.predict(x))
    model = rw.rwnn("y ~ shifted(k, by = mean(k)) + I(k > limit)", FRAME, 3)
    limit = 0  # noqa: F841
    np.testing.assert_allclose(model.predict({"k": [3]}), model.predict([[1, 1]]))


def test_a_function_that_looks_at_other_rows_is_refused():
    def centred(values):
        return values - values.mean()

    with pytest.raises(ValueError, match="centred.*depends on the other rows"):
        rw.rwnn("y ~ centred(x)", FRAME, 3)


def test_the_response_is_left_out_of_the_right_side_but_not_of_interactions():
    with pytest.warns(UserWarning, match="also on the right"):
        model = fit("y ~ y * x")
    assert model.columns == ("x", "y:x")
    np.testing.assert_allclose(model.data.X[:, 1], FRAME.x * FRAME.y)


def test_removed_columns_drop_training_rows_but_prediction_does_not_need_them():
    model = fit("y ~ . - n", FRAME[["y", "x", "n"]])
    assert len(model.data.X) == 4
    assert np.isfinite(model.predict(FRAME[["x"]])).all()


def test_thousands_of_predictors_and_long_sums():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 10_001))).add_prefix("v")
    terms = " + ".join(frame.columns[1:])
    assert np.array_equal(fit(f"v0 ~ {terms}", frame).data.X, frame.iloc[:, 1:])
    summed = pickle.loads(pickle.dumps(fit(f"v0 ~ I({terms})", frame.copy())))
    np.testing.assert_allclose(summed.data.X[:, 0], frame.iloc[:, 1:].sum(axis=1))


@pytest.mark.parametrize("wrap", ["({})", "abs({})", "abs(1 + 2 * {})", "(k + {})"])
def test_nesting_works_up_to_its_limit(wrap):
    term = "x"
    for _ in range(100):
        term = wrap.format(term)
    assert np.isfinite(fit(f"y ~ {term}").predict(FRAME)).all()
    with pytest.raises(ValueError, match="nested over 100"):
        fit(f"y ~ ({term})")


def test_a_pickled_model_predicts_in_a_new_process(tmp_path):
    model = fit("y ~ scale(x) * g + ns(x, 2) + poly(k, 2) + o")
    (tmp_path / "model").write_bytes(pickle.dumps((model, FRAME, model.predict())))
    script = (
        "import pickle, sys; m, f, p = pickle.load(open(sys.argv[1], 'rb')); assert (m.predict(f) == p).all()"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "model"]).returncode == 0


@pytest.mark.parametrize(
    ("formula", "message", "position"),
    [
        ("y ~ x +", "found the end", 8),
        ("y x", "'~'", 3),
        ("~ x", "needs a response", 1),
        ("y ~ x k", "backticks", 7),
        ("y ~ (x", "Expected '\\)'", 7),
        ("y ~ 'x", "never closed", 5),
        ("y ~ d$x", "data=", 6),
        ("y ~ xx", "Did you mean 'x'", 5),
        ("y ~ lgo(x)", "Did you mean 'log'", 5),
        ("y ~ eval('1')", "not known", 5),
        ("y ~ 2 * x", "use I", 5),
        ("y ~ x^k", "whole number", 7),
        ("y ~ 1", "no predictors", 5),
        ("y ~ x + offset(k)", "offset", 9),
        ("y ~ log(g)", "log\\(g\\): it needs numbers", 5),
        ("y ~ log(x, 2, 3)", "too many", 5),
        ("y ~ I(x + c(1, 2))", "2 values", 9),
        ("y ~ I(n - mean(n))", "na.rm = TRUE", 11),
        ("y ~ I(x == 'a')", "numbers with the text", 9),
        ("y ~ poly(k, 3)", "distinct values", 5),
        ("y ~ cut(x)", "'breaks'", 5),
        ("y ~ I(x %in% 1:1e12)", "steps", 15),
        ("y ~ " + "*".join(f"I(x + {k})" for k in range(40)), "expand to", 13),
    ],
)
def test_errors_point_at_their_place(formula, message, position):
    with pytest.raises(FormulaError, match=f"(?s){message}.*At position {position} "):
        fit(formula)


def gives_a_design_or_our_error(formula):
    try:
        model = fit(formula)
    except FormulaError as error:
        assert "^" in str(error)
    except ValueError as error:
        assert any(
            words in str(error)
            for words in ("No rows are left", "infinite", "only the level", "only one class", "overflow")
        )
    else:
        assert model.data.X.shape == (model.spec.rows_used, len(model.columns))
        if not model.spec.rows_dropped:
            np.testing.assert_allclose(model.predict(FRAME.iloc[[4]])[0], model.predict()[4], 1e-6, 1e-6)


ATOMS = st.sampled_from(
    [*FRAME, "x", "k", ".", "0", "1", "2", "0.5", "'a'", "NA", "TRUE", "Inf", "c(1, 2)", "c('a', 'b')"]
)
FUNCTIONS = [
    "I",
    "c",
    "cbind",
    "log",
    "round",
    "pmin",
    "ifelse",
    "is.na",
    "mean",
    "quantile",
    "sd",
    "max",
    "factor",
    "ordered",
    "relevel",
    "interaction",
    "cut",
    "as.numeric",
    "as.character",
    "scale",
    "poly",
    "bs",
    "ns",
    "np.isnan",
    "seq",
    "C",
    "Treatment",
    "contr.poly",
    "standardize",
    "offset",
]
OPERATORS = ["+", "-", "*", "/", ":", "^", "%in%", "%%", "==", "<", "&", "|"]
EXPRESSIONS = st.recursive(
    ATOMS,
    lambda inner: (
        st.builds(
            "{}({})".format,
            st.sampled_from([*FUNCTIONS, "", "-", "!"]),
            st.lists(inner, min_size=1, max_size=3).map(", ".join),
        )
        | st.builds("{} {} {}".format, inner, st.sampled_from(OPERATORS), inner)
    ),
    max_leaves=5,
)


@settings(max_examples=600)
@given(st.just("y") | EXPRESSIONS, EXPRESSIONS)
def test_any_expression_gives_a_design_or_our_error(left, right):
    gives_a_design_or_our_error(f"{left} ~ {right}")


@settings(max_examples=300)
@given(st.text() | st.text("xy~+-*(),.`'\\ 1eL%:=#\n").map("y ~ {}".format))
def test_any_text_gives_a_design_or_our_error(formula):
    gives_a_design_or_our_error(formula)


def test_the_scope_reaches_through_comprehensions_and_its_values_are_copied():
    degree, factor = 2, np.array([2.0])  # noqa: F841
    (model,) = [rw.rwnn("y ~ poly(x, degree) + I(k * factor)", FRAME, size) for size in [3]]
    factor[0] = 7
    assert len(model.columns) == 3
    np.testing.assert_allclose(model.predict(FRAME), model.predict())


def test_a_function_that_imputes_from_other_rows_is_refused():
    def filled(values):
        known = values[~np.isnan(values)]
        return np.where(np.isnan(values), known.mean() if len(known) else 0, values)

    with pytest.raises(ValueError, match="depends on the other rows"):
        rw.rwnn("y ~ filled(v)", FRAME.assign(v=[1, np.nan, 2, 3, 4, 5]), 3)


def test_dates_compare_with_dates():
    frame, start = FRAME.assign(day=pd.date_range("2020-01-01", periods=6)), pd.Timestamp("2020-01-02")  # noqa: F841
    model = rw.rwnn("y ~ I(day > start & day <= as.Date('2020-01-04'))", frame, 3)
    assert model.data.X[:, 0].tolist() == [0, 0, 1, 1, 0, 0]


def test_a_frame_as_a_matrix_is_matched_by_name():
    block = FRAME[["x", "k"]]
    model = rw.rwnn("y ~ block", FRAME, 3)
    np.testing.assert_allclose(model.predict({"block": block[["k", "x"]]}), model.predict())
    with pytest.raises(ValueError, match="no column 'k'"):
        model.predict({"block": FRAME[["y", "x"]]})


def test_the_dot_leaves_out_the_excluded_columns():
    spec = learn("y ~ . + k", Table(FRAME), {}, None, True, excluded=("n", "o", "g", "k")).spec
    assert spec.columns == ("x", "k")
