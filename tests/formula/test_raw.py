"""Raw designs, offsets and one-sided formulas, which the self-tuning model and the estimators use."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from rwnn.data.partitioned import PartitionedTable
from rwnn.formula.newdata import design, design_and_offset
from rwnn.formula.table import Table
from rwnn.formula.training import learn, learn_predictors

pytestmark = pytest.mark.filterwarnings("ignore:Dropped|.*Dask turns")
FRAME = pd.DataFrame(
    {
        "y": [0.5, 1.5, 2.5, 3.5, nan],
        "x": [1, nan, 3, 4, 5],
        "n": [1, 2, 4, 8, 16],
        "g": ["b", "a", None, "b", "only without y"],
        "f": pd.Categorical(["v", "u", "u", "v", "u"], ["v", "unused", "u"]),
        "o": pd.Categorical(["S", "L", "L", None, "S"], ["S", "M", "L"], ordered=True),
        "flag": pd.array([True, False, None, True, True]),
        "day": pd.to_datetime(["1970-01-02", None, "1970-01-04", "1970-01-05", "1970-01-06"]),
    }
)


def learned(formula, frame=FRAME, **options):
    training = learn(formula, Table(frame), {}, None, True, **{"raw": True} | options)
    return training.spec, training.arrays(training.evaluated)


def test_each_column_gives_one_column_and_only_a_missing_response_drops_a_row():
    with pytest.warns(UserWarning, match=r"Dropped 1 of 5 rows that have missing values \(y in 1\)"):
        spec, arrays = learned("y ~ .")
    expected = [
        [1, 1, 1, 0, 0, 1, 1],
        [nan, 2, 0, 1, 2, 0, nan],
        [3, 4, nan, 1, 2, nan, 3],
        [4, 8, 1, 0, nan, 1, 4],
    ]
    assert_array_equal(arrays.X, expected)
    assert_array_equal(design(spec, FRAME[:4]), expected)
    assert_array_equal(design(spec, arrays.X), expected)
    assert spec.columns == tuple(FRAME)[1:] and arrays.offset is None
    assert spec.level_counts == (0, 0, 2, 2, 0, 0, 0)
    assert spec.is_date == (False,) * 6 + (True,)


@pytest.mark.parametrize(
    ("term", "new", "expected"),
    [
        ("g", {"g": ["only without y", "new", None, "b"]}, [-1, -1, nan, 1]),
        ("f", {"f": ["unused", "new", None, "u"]}, [-1, -1, nan, 1]),
        ("factor(n)", {"n": [16, 3, nan, 8]}, [-1, -1, nan, 3]),
        ("relevel(f, 'u')", {"f": ["unused", "new", None, "u"]}, [-1, -1, nan, 0]),
        ("as.character(f)", {"f": ["unused", "new", None, "u"]}, [-1, -1, nan, 0]),
        ("o", {"o": ["M", "XL", None]}, [1, nan, nan]),
        ("I(o > 'S')", {"o": ["M", "XL", None]}, [1, nan, nan]),
        ("as.numeric(f)", {"f": ["u", "new"]}, [3, nan]),
        ("g:f", {"g": ["b", "b", "b", None, "a"], "f": ["v", "u", "new", "new", "u"]}, [1, -1, -1, nan, 0]),
        ("interaction(g, f)", {"g": ["b", "b", "new", None], "f": ["v", "u", "u", "u"]}, [0, -1, -1, nan]),
    ],
)
def test_unseen_levels_differ_from_missing_values(term, new, expected):
    spec, _ = learned(f"y ~ {term}")
    assert_array_equal(design(spec, new), np.array(expected)[:, None])
    assert_array_equal(spec.design_where_possible(Table(new))[0], np.array(expected)[:, None])


def test_interactions():
    spec, _ = learned("y ~ g * flag + n + n:g")
    assert spec.columns == ("g", "flag", "n", "g:flag", "gb:n")
    assert spec.level_counts == (2, 0, 0, 2, 0)
    new = {"g": ["b", "a", "new"], "flag": [True] * 3, "n": [3] * 3}
    assert_array_equal(design(spec, new)[:, 3:], [[1, 3], [-1, 0], [-1, nan]])
    colons = pd.DataFrame({"y": [0.5, 1], "a": ["p:q", "p"], "b": ["r", "q:r"]})
    assert learned("y ~ a:b", colons)[0].level_counts == (2,)


def test_columns_with_one_level_or_no_value_are_accepted():
    frame = FRAME[["y", "n"]].assign(
        one="a", none=None, empty=nan, top=pd.Categorical(["t"] * 5, ordered=True)
    )
    spec, arrays = learned("y ~ . + n:one + n:top + n:none + one:none", frame)
    assert_array_equal(arrays.X[0], [1, 0, nan, nan, 0, nan])
    assert spec.level_counts == (0, 1, 0, 0, 0, 0)
    assert_array_equal(design(spec, frame.assign(one="b", none="c", empty=2))[0], [1, -1, nan, 2, 0, nan])


@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
def test_dates_are_days_in_any_unit(unit):
    spec, arrays = learned("y ~ day")
    assert_array_equal(design(spec, {"day": FRAME.day.dt.as_unit(unit)[:4]}), arrays.X)


def test_a_matrix_must_hold_level_codes():
    with pytest.raises(ValueError, match="'g' must hold level codes from 0 to 1; got 2"):
        design(learned("y ~ g")[0], np.array([[2.0]]))


def test_infinite_values_are_still_refused():
    with pytest.raises(ValueError, match="'n' is infinite"):
        learned("y ~ .", FRAME.assign(n=np.inf))


@pytest.mark.parametrize("pattern", ["shop {}", "{}"])
def test_thousands_of_levels_that_repeat_are_a_factor_and_an_id_is_not(pattern):
    labels = [pattern.format(k % 12_000) for k in range(36_000)]
    frame = pd.DataFrame({"y": np.arange(36_000) / 7, "g": labels, "h": labels[::-1]})
    assert learned("y ~ g * h", frame)[0].level_counts == (12_000,) * 3
    parts = PartitionedTable(dd.from_pandas(frame, npartitions=3), None)
    assert learn("y ~ g", parts, {}, None, True, raw=True).spec.level_counts == (12_000,)
    with pytest.raises(ValueError, match="Column 'g'"):
        learned("y ~ g", frame.head(12_000))


def test_partitions_give_the_design_of_the_whole():
    formula = "y ~ . + g:f + x:g + factor(n) + offset(log(n))"
    spec, arrays = learned(formula, as_glm=True)
    source = PartitionedTable(dd.from_pandas(FRAME, npartitions=3), None)
    training = learn(formula, source, {}, None, True, raw=True, as_glm=True)
    parts = source.total(lambda table: Parts([training.arrays(training.evaluator(table))]))
    assert (training.spec.level_counts, training.spec.is_date) == (spec.level_counts, spec.is_date)
    assert_array_equal(np.vstack([part.X for part in parts.arrays]), arrays.X)
    assert_array_equal(np.concatenate([part.offset for part in parts.arrays]), arrays.offset)


class Parts:
    def __init__(self, arrays):
        self.arrays = arrays

    def __add__(self, other):
        return Parts(self.arrays + other.arrays)


@pytest.mark.parametrize("raw", [False, True])
def test_offsets_add_up_and_stay_out_of_the_design(raw):
    table = Table(FRAME.assign(z=7.0))
    training = learn(
        "y ~ offset(log2(n)) + z + stats::offset(x)", table, {}, None, True, raw=raw, as_glm=True
    )
    spec, (X, _, kept, offset) = training.spec, training.arrays(training.evaluated)
    assert spec.columns == ("z",) and kept.tolist() == [0, 2, 3]
    assert_allclose(offset, [1, 5, 7])
    variables = training.variables(table, X, kept)
    assert list(variables) == list(spec.inputs) == ["z", "n", "x"]
    assert_allclose(spec.design_where_possible(Table(variables))[1], offset)
    assert_allclose(design_and_offset(spec, FRAME.assign(z=1))[1], [1, nan, 5, 7, 9])
    with pytest.raises(ValueError, match=r"offset\(log2\(n\)\), which a matrix"):
        design_and_offset(spec, X)
    with pytest.raises(ValueError, match=r"offset\(log2\(n\)\) is infinite"):
        design_and_offset(spec, FRAME.assign(z=1, n=0))


@pytest.mark.parametrize(
    ("formula", "offsets", "message"),
    [
        ("y ~ x + offset(n)", False, "family="),
        ("y ~ x * offset(n)", True, "on its own"),
        ("y ~ x - offset(n)", True, "on its own"),
        ("y ~ log(offset(n))", True, "of its own"),
        ("y ~ x + offset(g)", True, "one column of numbers"),
        ("y ~ x + offset(log(n - 1))", True, "infinite"),
        ("y ~ offset(n)", True, "no predictors"),
    ],
)
def test_misused_offsets(formula, offsets, message):
    with pytest.raises(ValueError, match=message):
        learned(formula, as_glm=offsets)


def test_one_sided_formulas():
    everything = learn_predictors("~ .", Table(FRAME), {}, raw=True)
    assert everything.spec.columns == tuple(FRAME) and everything.spec.responses == ("y",)
    assert everything.X.shape == FRAME.shape and list(everything.variables) == list(FRAME)
    spec, X, offset, _ = learn_predictors("~ log(n, base) + f + offset(n)", Table(FRAME), {"base": 2}, False)
    assert spec.columns == ("log(n, base)", "funused", "fu")
    assert_allclose(X[:, 0], range(5))
    assert_array_equal(offset, FRAME.n)


@pytest.mark.parametrize(
    ("formula", "raw", "message"),
    [
        ("y ~ n", True, "starts with '~' and has no response"),
        ("~ n + x", False, r"missing values \(NaN\) in 1 of 5 rows \(x in 1\)"),
        ("~ g + offset(x)", True, r"offset\(x\) in 1"),
    ],
)
def test_one_sided_errors(formula, raw, message):
    with pytest.raises(ValueError, match=message):
        learn_predictors(formula, Table(FRAME), {}, raw)
