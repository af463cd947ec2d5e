"""Data as people really have them."""

import decimal
import io
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

import rwnn as rw

from ..support import noisy

FRAME = noisy(60).assign(
    k=np.arange(60) % 7,
    g=["north", "South", "east"] * 20,
    flag=np.arange(60) % 4 == 0,
    f=pd.Categorical(["lo", "hi"] * 30, ["lo", "hi"]),
    day=pd.date_range("1970-01-01", periods=60),
)
CONTAINERS = {
    "reordered": lambda f: f.set_axis([7] * len(f)),
    "nullable": lambda f: f.convert_dtypes(),
    "arrow dtypes": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda f: f.astype(object).assign(f=f.f, day=f.day.dt.date),
    "decimals": lambda f: f.assign(a=f.a.map(decimal.Decimal), day=f.day.dt.tz_localize("UTC")),
    "arrays": lambda f: {name: column.to_numpy() for name, column in f.items()} | {"f": f.f},
    "lists": lambda f: f.to_dict("list") | {"f": f.f.array},
    "polars": lambda f: pl.from_pandas(f).to_dict() | {"f": f.f},
    "arrow table": lambda f: pa.Table.from_pandas(f, preserve_index=False),
}
STATEFUL = """y ~ scale(a) * g + poly(b, 2) + bs(c, df = 5) + ns(k, 2) + cut(a, 3) + I(b > mean(b)) +
    factor(k) + as.numeric(f) + flag + day"""


def fit(formula="y ~ .", data=FRAME):
    return rw.rwnn(formula, data, 8, 0.1, seed=1)


MODEL, STATEFUL_MODEL = fit(), fit(STATEFUL)


@pytest.mark.parametrize("convert", CONTAINERS.values(), ids=CONTAINERS)
def test_the_same_values_give_the_same_model(convert):
    assert np.array_equal(fit(data=convert(FRAME)).predict(), MODEL.predict())
    holed = FRAME.assign(a=FRAME.a.mask(FRAME.index == 1), g=FRAME.g.mask(FRAME.index == 2))
    np.testing.assert_allclose(
        MODEL.predict(convert(holed)), np.where(np.isin(range(60), [1, 2]), np.nan, MODEL.predict())
    )


@given(
    st.lists(st.integers(0, 59), min_size=1, max_size=5),
    st.permutations(list(FRAME)),
    st.sampled_from(list(CONTAINERS)),
)
def test_a_rows_prediction_is_the_same_in_any_batch_order_and_container(rows, columns, container):
    batch = CONTAINERS[container](FRAME.iloc[rows][columns])
    np.testing.assert_allclose(STATEFUL_MODEL.predict(batch), STATEFUL_MODEL.predict()[rows], atol=1e-9)


def test_single_rows_and_no_rows():
    for row in (FRAME.iloc[5], FRAME.iloc[5].to_dict(), MODEL.data.X[5], FRAME.iloc[[5]].astype({"f": str})):
        np.testing.assert_allclose(MODEL.predict(row), MODEL.predict()[[5]])
    assert STATEFUL_MODEL.predict(FRAME.head(0)).shape == (0,)
    assert np.isnan(MODEL.predict(FRAME.head(2).assign(g=np.nan, a=None, f=None))).all()


def test_any_column_names_work_with_the_dot():
    frame = noisy(30).set_axis([0, "two words", "a`b", "y"], axis=1)
    model = fit(data=frame)
    assert model.columns == ("`0`", "`two words`", "`a\\`b`")
    assert np.array_equal(model.predict(frame), fit(data=noisy(30)).predict())


def test_large_frames_in_either_memory_order():
    values = np.random.default_rng(0).normal(size=(9000, 4))
    for order in "CF":
        frame = pd.DataFrame(np.array(values, order=order), columns=list("aybc"), copy=False)
        model = fit(data=frame)
        assert np.array_equal(model.data.X, values[:, [0, 2, 3]])
        assert not np.shares_memory(model.data.X, frame.to_numpy())


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        (FRAME.assign(g="west"), "'g'.*'west' was not in the training data"),
        (FRAME.assign(f=pd.Categorical(["mid"] * 60)), "'f'.*'mid'"),
        (FRAME.drop(columns="b"), "no column 'b'"),
        (FRAME.assign(a=["1", "?"] * 30), "'a' held numbers in training, but now holds '\\?'"),
        (FRAME.assign(g=3), "'g' held text in training, but now holds 3"),
        (FRAME.assign(flag=2), "'flag'.*2"),
        (FRAME.assign(b=np.inf), "'b' is infinite"),
        (pd.concat([FRAME, FRAME.a], axis=1), "more than one column named 'a'"),
        (np.ones((2, 3)), "design's 9 columns"),
        ("frame", "newdata"),
    ],
)
def test_new_data_errors_name_the_column_and_the_value(changed, message):
    with pytest.raises(ValueError, match=message):
        MODEL.predict(changed)


def test_an_unseen_level_inside_a_call_is_an_error():
    with pytest.raises(ValueError, match="factor\\(k\\): the level 9"):
        STATEFUL_MODEL.predict(FRAME.assign(k=9))


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        (FRAME.assign(b=-np.inf), "'b' is infinite"),
        (FRAME.assign(y=np.inf), "'y' is infinite"),
        (FRAME.assign(c=np.nan), "No rows are left.*c in 60"),
        (FRAME.head(0), "no rows"),
        (FRAME[["y"]], "no predictors"),
        (FRAME.assign(y="a"), "y has only one class"),
        (FRAME.assign(g="a"), "'g' has only the level 'a'"),
        (pd.concat([FRAME, FRAME.a], axis=1), "more than one column named 'a'"),
        (FRAME.assign(b=[[1]] * 60), "'b'.*lists"),
        (FRAME.assign(b=1j), "'b'.*complex"),
        ({"y": [1.5, 2], "x": [1, 2, 3]}, "'x' has 3 rows"),
    ],
)
def test_training_errors_name_the_column(changed, message):
    with pytest.raises(ValueError, match=message):
        fit(data=changed)


def test_a_design_too_large_for_memory_names_its_term():
    frame = noisy(3000).assign(i=range(3000))
    with pytest.raises(ValueError, match="factor\\(i\\):factor\\(a\\).*GB of memory"):
        fit("y ~ factor(i):factor(a)", frame)


CLEAN = noisy(40).round(3)


def read(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (read(CLEAN.to_csv(index=False, sep=";", decimal=","), sep=";"), "Column '.'.*decimal=','"),
        (read(CLEAN.to_csv(index=False, sep=";")), "sep=';'"),
        (
            read(CLEAN.assign(b=CLEAN.b.mask(CLEAN.index == 3)).to_csv(index=False, na_rep="?")),
            "'b'.*na_values='\\?'",
        ),
        (read("A title,,,\n" + CLEAN.to_csv(index=False)), "skiprows"),
        (CLEAN.assign(code=[f"P-{k}" for k in range(40)]), "'code'.*'P-0'.*y ~ . - code.*factor\\(code\\)"),
        (CLEAN.assign(day=pd.date_range("2020", periods=40).astype(str)), "'day'.*pd.to_datetime"),
    ],
)
def test_badly_read_files_get_the_column_and_the_cure(frame, message):
    with pytest.raises(ValueError, match=message):
        fit(data=frame)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (read(CLEAN.to_csv()), "'Unnamed: 0'.*index_col"),
        (CLEAN.assign(patient_id=range(100, 140)), "'patient_id'"),
        (CLEAN.assign(doors=["2", "4", "5", "?"] * 10), "'doors'.*na_values"),
        (read(CLEAN.to_csv(index=False) + ",,,\n,,,\n"), "Dropped 2 of 42"),
    ],
)
def test_suspect_files_get_one_warning(frame, message):
    with pytest.warns(UserWarning, match=message) as caught:
        fit(data=frame)
    assert len(caught) == 1


def test_a_repeated_formula_looks_at_each_frame_afresh():
    numbers = FRAME[["y", "a", "k"]]
    labels = numbers.assign(k=pd.Categorical(numbers.k % 3))
    columns = [fit(data=frame).spec.columns for frame in (numbers, labels, numbers)]
    assert columns == [("a", "k"), ("a", "k1", "k2"), ("a", "k")]
    fit(data=numbers.assign(row_id=FRAME.b))
    for _ in range(2):
        with pytest.warns(UserWarning, match="'row_id'"):
            fit(data=numbers.assign(row_id=range(60)))


def test_the_cures_work_quietly():
    frame = CLEAN.assign(code=[f"P-{k}" for k in range(40)])
    with warnings.catch_warnings(action="error"):
        assert fit("y ~ . - code", frame).columns == ("a", "b", "c")
        assert len(fit("y ~ factor(code)", frame).columns) == 39


def test_durations_and_arrow_dictionaries_keep_their_meaning():
    hours = list(np.arange(60) * np.timedelta64(12, "h"))
    ordered = pd.Categorical(["b", "a"] * 30, ["b", "unused", "a"], ordered=True)
    expected = fit("y ~ t + o", FRAME.assign(t=np.arange(60) / 2, o=ordered)).data.X
    for column in (pa.array(ordered), pd.Series(pd.arrays.ArrowExtensionArray(pa.array(ordered)))):
        assert np.array_equal(fit("y ~ t + o", {"y": FRAME.y, "t": hours, "o": column}).data.X, expected)


def test_huge_integer_labels_are_exact_or_refused():
    labels = [2**63 + 1, 5, 2**63 + 2]
    model = fit("v ~ a", FRAME.assign(v=pd.Categorical(labels * 20)))
    assert rw.classify(model.data.y[:3], model.classes).tolist() == labels
    with pytest.raises(ValueError, match="Convert them to text"):
        fit("y ~ factor(v)", FRAME.assign(v=2**53 + np.arange(60) % 3))


@pytest.mark.parametrize("term", ["ifelse(a > -9, v, 0)", "I(v == 1.5)"])
def test_badly_read_columns_are_caught_inside_calls(term):
    with pytest.raises(ValueError, match="decimal=|compares numbers with the text"):
        fit(f"y ~ {term}", FRAME.assign(v=[f"{k},5" for k in range(60)]))


@pytest.mark.parametrize("ordered", [False, True])
def test_a_level_without_a_training_row_keeps_its_column_and_is_unseen(ordered):
    frame = FRAME.assign(f=pd.Categorical(FRAME.f, ["lo", "mid", "hi"], ordered))
    model = fit("y ~ a + f", frame)
    assert len(model.columns) == 3
    np.testing.assert_allclose(model.predict(frame), model.predict())
    with pytest.raises(ValueError, match="'f'.*'mid' was not in the training data, which had 'lo', 'hi'"):
        model.predict({"a": [0], "f": ["mid"]})
    assert np.isnan(model.predict({"a": [np.nan], "f": ["mid"]})).all()


def test_series_whose_indexes_disagree_are_refused():
    backwards = FRAME.b[::-1]
    for call in (
        lambda: fit(data={"y": FRAME.y, "b": backwards}),
        lambda: MODEL.predict(dict(FRAME) | {"b": backwards}),
        lambda: rw.rwnn("y ~ backwards", FRAME, 3),
        lambda: rw.rwnn("y ~ a", FRAME, 3, sample_weight=backwards.abs()),
    ):
        with pytest.raises(ValueError, match="The index of '(b|backwards|sample_weight)' differs"):
            call()
    assert np.array_equal(fit(data={"y": FRAME.y, "b": backwards.to_numpy()}).data.X[:, 0], backwards)
    assert rw.rwnn("y ~ backwards", FRAME.set_axis(range(100, 160)), 3).columns == ("backwards",)


ZONED = FRAME.day.dt.tz_localize("Asia/Tokyo")


@pytest.mark.parametrize("formula", ["y ~ day", "y ~ sqrt(abs(day)) + a"])
@pytest.mark.parametrize(
    ("trained", "given", "message"),
    [
        (FRAME.day, 44927, "now holds numbers. Convert it with pd.to_datetime"),
        (FRAME.day, "2020-01-01", "now holds text. Convert it with pd.to_datetime"),
        (FRAME.day, ZONED, r"now holds times with a time zone.*tz_localize\(None\)"),
        (ZONED, FRAME.day, r"now holds dates or times without a time zone.*tz_localize\(zone\)"),
        (FRAME.day - FRAME.day[0], 3600, "held durations"),
        (FRAME.k, FRAME.day, "held numbers in training, but now holds dates"),
    ],
)
def test_a_change_between_numbers_dates_and_zones_is_refused(trained, given, message, formula):
    model = fit(formula, FRAME.assign(day=trained))
    for container in (pd.DataFrame, pl.from_pandas, pa.Table.from_pandas):
        with pytest.raises(ValueError, match=f"'day'.*{message}"):
            model.predict(container(FRAME.assign(day=given)))


def test_the_same_instants_predict_the_same_in_any_zone_and_unit():
    model = fit("y ~ day", FRAME.assign(day=ZONED))
    for day in (ZONED.dt.as_unit("ns"), ZONED.dt.tz_convert("UTC"), ZONED.dt.tz_convert("America/Lima")):
        for column in (day, day.astype(object), pl.from_pandas(day), pa.array(day)):
            np.testing.assert_allclose(model.predict({"day": column}), model.predict())
    assert np.isnan(model.predict({"day": [np.nan]})).all()


def test_masked_entries_are_missing():
    hidden = np.arange(60) == 3
    expected = np.where(hidden, np.nan, MODEL.predict())
    matrix = np.ma.masked_array(MODEL.data.X, hidden[:, None] & (np.arange(9) == 1))
    np.testing.assert_allclose(MODEL.predict(matrix), expected)
    for name, dtype in (("k", int), ("g", object), ("day", "datetime64[ns]")):
        column = np.ma.masked_array(FRAME[name].to_numpy(dtype), hidden)
        np.testing.assert_allclose(MODEL.predict(dict(FRAME) | {name: column}), expected)


def test_arrow_tables_leave_out_a_named_index_and_take_unsigned_dictionaries():
    table = pa.Table.from_pandas(FRAME.set_axis(pd.Index(np.arange(60) ** 2, name="key")))
    unsigned = table["f"].cast(pa.dictionary(pa.uint32(), pa.string()))
    table = table.set_column(table.column_names.index("f"), "f", unsigned)
    assert np.array_equal(fit(data=table).data.X, MODEL.data.X)
    frame = FRAME.assign(f=pd.arrays.ArrowExtensionArray(unsigned))
    assert np.array_equal(fit(data=frame).data.X, MODEL.data.X)
