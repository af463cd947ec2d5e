"""Badly read files are caught, ordinary data are not, and the advice works when it is followed."""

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


def followed(message, data):
    """Run the first conversion that a message gives."""
    code = re.search(r"pd\.to_\w+\(data.*?\)(?=\. |, or|; )", message)[0]
    return eval(code, {"pd": pd, "data": data})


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
def test_numbers_as_text_get_code_that_recovers_them(written, formula):
    data = FRAME.assign(v=list(map(written, NUMBERS)))
    assert_allclose(followed(refusal(data, formula), data), NUMBERS)


def test_the_options_for_reading_the_file_again_work():
    texts = [swapped(f"{v:,.2f}") for v in NUMBERS[:-2]] + ["?", "n.a."]
    file = FRAME.assign(v=texts).to_csv(index=False, sep=";", decimal=",")
    data = FRAME.assign(v=pd.read_csv(io.StringIO(file), sep=";").v)
    message, expected = refusal(data), [*NUMBERS[:-2], np.nan, np.nan]
    options = eval("dict({})".format(re.search("Read the file with (.*), or convert", message)[1]))
    assert_allclose(pd.read_csv(io.StringIO(file), sep=";", **options).v, expected)
    assert_allclose(followed(message, data), expected)


def test_the_advice_also_fits_the_rows_that_would_be_dropped():
    data = FRAME.assign(v=["kg", *map(str, NUMBERS[1:])], a=FRAME.a.mask(FRAME.index == 0))
    with pytest.warns(UserWarning, match="Dropped 1 "):
        assert_allclose(followed(refusal(data), data)[1:], NUMBERS[1:])


def test_what_is_ambiguous_or_would_be_lost_is_said():
    assert re.search(
        "thousands=','.*decimal=','", refusal(FRAME.assign(v=[f"1,{k}" for k in range(100, 220)]))
    )
    assert "'150 lb', which have to be corrected" in refusal(
        FRAME.assign(v=[f"{k} kg" for k in range(119)] + ["150 lb"])
    )
    early = [f"{1 + k % 12:02}/{1 + k // 12:02}/2022" for k in range(120)]
    assert re.search("'%d/%m/%Y'.*'%m/%d/%Y'", refusal(FRAME.assign(v=early)))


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
def test_dates_as_text_get_code_that_recovers_them(dates, form, formula):
    data = FRAME.assign(v=dates.dt.strftime(form))
    assert (followed(refusal(data, formula), data) == dates).all()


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
        with pytest.warns(UserWarning, match="'v' has the separate levels") as caught:
            fit(data, formula)
    merged = eval(re.search(r"data\[.*\)(?=\. Write)", str(caught[0].message))[0])
    assert len(quietly(data.assign(v=merged), "y ~ v").columns) == 1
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
