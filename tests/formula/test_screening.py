"""Badly read files are caught, ordinary data are not."""

import datetime
import decimal
import io
import re
import warnings

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rwnn as rw

from ..support import noisy

FRAME = noisy(120)[["y", "a"]]
NUMBERS = np.arange(120) % 40 * 137.25 - 900
DAYS = pd.Series(pd.date_range("2021-11-20", periods=40, freq="3D").repeat(3))
MONTHS = pd.Series(pd.date_range("2019-01-01", periods=40, freq="MS").repeat(3))
TIMES = DAYS + pd.Timedelta(hours=13, minutes=5)


def fit(data, formula="y ~ .", **arguments):
    return rw.rwnn(formula, data, 3, 0.1, seed=1, **arguments)


def quietly(data, formula="y ~ .", **arguments):
    with warnings.catch_warnings(action="error"):
        return fit(data, formula, **arguments)


def refusal(data, formula="y ~ ."):
    with pytest.raises(ValueError, match="Column 'v'") as caught:
        fit(data, formula)
    return str(caught.value)


def swapped(text):
    return text.translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize("formula", ["y ~ .", "v ~ a"])
@pytest.mark.parametrize(
    "written",
    [
        "{} kg".format,
        "{}km/h".format,
        "{}%".format,
        "${:.2f}".format,
        "USD {:,.2f}".format,
        "{:,.2f}".format,
        lambda v: f"{-v}-" if v < 0 else str(v),
        lambda v: f"(${-v:,.2f})" if v < 0 else f"${v:,.2f}",
        lambda v: str(v).replace("-", "−"),
        lambda v: swapped(f"{v}"),
        lambda v: swapped(f"{v:,.2f} €"),
        lambda v: swapped(f"{v:,.2f}").replace(".", "\xa0"),
        lambda v: f"{v:,.2f}".replace(",", "'"),
    ],
)
def test_numbers_as_text_are_refused(written, formula):
    data = FRAME.assign(v=list(map(written, NUMBERS)))
    assert re.search("mostly holds numbers.*pd.to_numeric", refusal(data, formula))


def test_a_stray_value_is_named_even_in_a_row_that_would_be_dropped():
    data = FRAME.assign(v=["kg", *map(str, NUMBERS[1:])], a=FRAME.a.mask(FRAME.index == 0))
    with pytest.warns(UserWarning, match="Dropped 1 "):
        assert "beside values such as 'kg'" in refusal(data)
    assert "such as '150 lb'" in refusal(FRAME.assign(v=[f"{k} kg" for k in range(119)] + ["150 lb"]))


def test_quarters_are_dates():
    assert "dates or times" in refusal(FRAME.assign(v=MONTHS.dt.to_period("Q").astype(str)))


@pytest.mark.parametrize("formula", ["y ~ .", "v ~ a"])
@pytest.mark.parametrize(
    ("dates", "form"),
    [
        *((DAYS, form) for form in ["%Y-%m-%d", "%d-%b-%y", "%m/%d/%Y", "%d.%m.%Y", "%B %d, %Y", "%d%b%Y"]),
        *((DAYS, form) for form in ["%Y/%m/%d", "%d %B %Y", "%a, %d %b %Y", "%m/%d/%y"]),
        *((MONTHS, form) for form in ["%Y-%m", "%b-%y", "%m/%Y", "%B %Y"]),
        *((TIMES, form) for form in ["%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p"]),
    ],
)
def test_dates_as_text_are_refused_however_few(dates, form, formula):
    data = FRAME.assign(v=dates.dt.strftime(form))
    for rows in (120, 54, 9):
        assert re.search("dates or times as text.*pd.to_datetime", refusal(data[:rows], formula))


def test_whole_numbers_beside_a_code_may_be_labels_and_only_warn():
    with pytest.warns(UserWarning, match="'136A'.*factor"):
        fit(FRAME.assign(v=[*map(str, range(39)), "136A"] * 3))


def test_a_few_quantities_warn_only_as_the_response():
    data = FRAME.assign(v=["$3.50", "$4.00", "$5.25"] * 40)
    assert quietly(data).columns == ("a", "v$4.00", "v$5.25")
    with pytest.warns(UserWarning, match="'v'.*pd.to_numeric"):
        fit(data, "v ~ a")
    with pytest.raises(ValueError, match="'v'.*pd.to_numeric"):
        fit(data, "v ~ a", type="regression")
    assert quietly(data, "v ~ a", type="classification").classes == quietly(data, "factor(v) ~ a").classes


@pytest.mark.parametrize(
    "label",
    [
        "site {}".format,
        "P{}".format,
        "{:05}".format,
        lambda k: f"{k}-{k + 4}",
        lambda k: f"{k // 3}{'ABC'[k % 3]}",
        lambda k: f"{k // 2}{'AB'[k % 2]}",
        lambda k: f"{1960 + k}-{61 + k:02}",
        "10.0.0.{}".format,
        "{} Main Street".format,
    ],
)
def test_ordinary_labels_pass(label):
    assert len(quietly(FRAME.assign(v=[label(k % 37) for k in range(120)])).columns) == 37


@pytest.mark.parametrize("dtype", [str, "category"])
@pytest.mark.parametrize("pair", [["b", "b "], ["b", "B"], ["a b", "a  b."], ["\xe9", "e\u0301"]])
def test_one_level_in_two_spellings_warns(pair, dtype):
    data = FRAME.assign(v=pd.Series([*pair, "other"] * 40, dtype=dtype))
    for formula in ("y ~ .", "v ~ a"):
        with pytest.warns(UserWarning, match="'v' has the separate levels"):
            fit(data, formula)
    assert len(quietly(data, "y ~ factor(v)").columns) == 2


def test_an_id_is_refused_as_a_categorical_too():
    data = FRAME.assign(v=pd.Categorical([f"user{k}@example.org" for k in range(120)]))
    advised = re.search(r"as in (log\(a \+ 9\) ~ \. - v)", refusal(data, "log(a + 9) ~ ."))[1]
    assert quietly(data, advised).columns == ("y",)
    assert len(quietly(data, "y ~ factor(v)").columns) == 119


@pytest.mark.parametrize("dtype", [str, "category"])
def test_a_level_that_read_csv_takes_for_missing_warns_at_prediction(dtype):
    data = FRAME.assign(v=pd.Series(["None", "Brick", "Stone"] * 40, dtype=dtype))
    model, file = fit(data), data.to_csv(index=False)
    with pytest.warns(UserWarning, match="'v'.*'None'.*keep_default_na=False"):
        model.predict(pd.read_csv(io.StringIO(file)))
    with warnings.catch_warnings(action="error"):
        assert_allclose(model.predict(pd.read_csv(io.StringIO(file), keep_default_na=False)), model.predict())
        model.predict(data.assign(v=data.v.mask(data.index == 1)))


@pytest.mark.parametrize(
    "objects",
    [
        [datetime.date(2020, 1, 1), datetime.date(2020, 1, 5)],
        [decimal.Decimal("1.50"), decimal.Decimal("2")],
        [True, False],
    ],
)
def test_objects_that_dask_made_text_are_refused(objects):
    data = FRAME.assign(v=pd.Series(objects * 60, dtype=object))
    assert "dataframe.convert-string" in refusal(dd.from_pandas(data, npartitions=2))
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = quietly(dd.from_pandas(data, npartitions=2))
    assert_allclose(lazy.predict(data), fit(data).predict(), atol=1e-6)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_value_that_swamps_the_rest_is_named_with_its_row(lazy):
    frame = noisy(1000).assign(w=1.0).set_axis(range(5000, 6000))
    wrap = (lambda data: dd.from_pandas(data, 2)) if lazy else (lambda data: data)
    with pytest.warns(UserWarning, match="response y is 9,999 in row 5017"):
        fit(wrap(frame.assign(y=frame.y.mask(frame.index.isin([5017, 5300]), 9999))))
    with pytest.warns(UserWarning, match="sample_weight is 1,000,000 in row 5600"):
        fit(wrap(frame.assign(w=frame.w.mask(frame.index == 5600, 1e6))), sample_weight="w")


def test_a_row_of_totals_is_named_also_by_an_estimator():
    sales = noisy(30).assign(y=lambda frame: np.exp(frame.y))
    sales.loc["Total"] = sales.sum()
    with pytest.warns(UserWarning, match="in row Total, which is the total of"):
        fit(sales)
    with pytest.warns(UserWarning, match="in row 30, which is the total of"):
        rw.RWNNRegressor(3).fit(sales[["a"]], sales.y)


@pytest.mark.parametrize("rows", [30, 1000])
def test_long_tails_stay_quiet(rows):
    random, frame = np.random.default_rng(0), noisy(rows)
    for _ in range(20):
        tails = random.lognormal(0, 2.5, rows), random.pareto(1, rows), random.standard_t(2, rows)
        for values in (*tails, tails[0] * (random.random(rows) < 0.1)):
            quietly(frame.assign(y=values), type="regression", sample_weight=random.lognormal(0, 2, rows))


def test_a_tiny_response_is_not_taken_for_whole_numbers():
    assert quietly(FRAME.assign(y=FRAME.y * 1e-9)).type == "regression"


@pytest.mark.parametrize("placeholder", ["9999-12-31", "1900-01-01", "1970-01-01"])
def test_a_placeholder_among_dates_is_named_with_its_row(placeholder):
    days = pd.date_range("2020-01-01", periods=400, unit="s")
    frame = noisy(400).assign(day=days)[["day", "y"]]
    quietly(frame)
    frame.loc[60, "day"] = np.datetime64(placeholder)
    with pytest.warns(UserWarning, match=f"'day' is {placeholder} in row 60"):
        fit(frame)
    estimator = rw.RWNNRegressor().fit(frame[["day"]][:50], frame.y[:50])
    with pytest.warns(UserWarning, match=f"'day' is {placeholder} in row 2"):
        estimator.partial_fit(frame[["day"]][58:62], frame.y[58:62])
    frame.loc[3, "day"], frame.loc[60:99, "day"] = None, np.datetime64(placeholder)
    with pytest.warns(UserWarning, match=f"'day' is {placeholder} in row 60"):
        rw.RWNNRegressor().fit(frame[["day"]], frame.y)


def test_a_placeholder_among_years_is_named_if_they_are_the_time():
    frame = noisy(200).assign(year=[0, *np.arange(199) % 20 + 2000])
    with pytest.warns(UserWarning, match="'year' is 0 in row 0"):
        fit(frame, time="year")


@pytest.mark.parametrize("pattern", ["2022M{:02}", "2022-W{:02}"])
def test_months_and_weeks_as_statistical_offices_write_them_are_dates(pattern):
    with pytest.raises(ValueError, match="holds dates or times as text"):
        fit(noisy(60).assign(period=[pattern.format(k % 12 + 1) for k in range(60)]))
