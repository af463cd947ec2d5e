"""Models that R fitted are read, predict as R does, and are refused where the file cannot say enough."""

import bz2
import gzip
import json
import struct
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rwnn as rw

from ..support import ROOT

FOLDER = ROOT / "tests" / "reference" / "rds"
CASES = {case["id"]: case for case in json.loads((FOLDER / "answers.json").read_text())}
ANSWERS = json.loads((FOLDER / "more" / "answers.json").read_text())
TRAIN, NEW = (pd.read_csv(FOLDER / "more" / name, parse_dates=["day"]) for name in ("train.csv", "new.csv"))
NEED_DATA = {"unlabelled": "labels of the classes", "kinds": "columns of g", "bases": r"scale\(a\)"}
# The header of a binary file of version 2, and then the word that starts a list with a class.
HEADER = b"X\n" + struct.pack(">4i", 2, 0x40403, 0x20300, 0x313)


def frame_of(case):
    frame = pd.DataFrame(case["data"])
    return frame.assign(**{name: pd.Categorical(frame[name], own) for name, own in case["levels"].items()})


def recorded(name):
    return rw.read_rds(FOLDER / f"{name}.rds", frame_of(CASES[name]) if CASES[name]["data"] else None)


def more(name, data=None):
    return rw.read_rds(FOLDER / "more" / f"{name}.rds", data)


def assert_as_r(ours, theirs):
    assert_allclose(np.ravel(ours), np.ravel(theirs), rtol=0, atol=1e-8)


@pytest.mark.parametrize("name", CASES)
def test_recorded_models_predict_as_r_does_also_after_saving(name, tmp_path):
    model, case = recorded(name), CASES[name]
    assert model.r_compat
    model.save(tmp_path / "model.rwnn", include_data=True)
    for each in (model, rw.load(tmp_path / "model.rwnn")):
        assert_as_r(each.predict(pd.DataFrame(case["new"])), case["prediction"])


@pytest.mark.parametrize("name", ANSWERS)
def test_other_settings_and_formats_predict_as_r_does(name):
    rows = TRAIN.head(6) if name in ("ascii", "bases") else NEW
    assert_as_r(more(name, TRAIN).predict(rows), ANSWERS[name])
    if name in NEED_DATA:
        with pytest.raises(ValueError, match=f"{NEED_DATA[name]}.*data="):
            more(name)
    else:
        assert_as_r(
            more(name).predict(rows[["a", "b"]].to_numpy() if name == "matrix" else rows), ANSWERS[name]
        )


def test_the_fields_have_our_meaning():
    model = recorded("deep")
    assert (model.formula, model.activation) == ("y ~ X1 + X2 + X3 + X4 + X5", ("identity", "silu"))
    assert (model.n_hidden, model.lambda_, model.lnorm) == ((8, 5), 0.01, "l2")
    assert model.sigma == pytest.approx(np.sqrt((model.residuals() ** 2).sum() / (120 - 14)))
    members = recorded("ed").models
    assert [(m.n_hidden, m.data) for m in members] == [((5,), None), ((5, 4), None), ((5, 4, 3), None)]
    assert recorded("responses").outputs == ("y", "X5")
    assert more("matrix").columns == ("V1", "V2")
    assert more("unestimated").weights.beta is None


def test_a_formula_of_many_terms_is_read_and_the_recursion_limit_is_put_back():
    limit = sys.getrecursionlimit()
    assert more("wide").columns == tuple(f"V{k}" for k in range(2, 602))
    assert sys.getrecursionlimit() == limit


@pytest.mark.parametrize(
    ("name", "classes"),
    [("numbers", (2, 4, 10)), ("logicals", (False, True)), ("numerals", ("10", "2", "4"))],
)
def test_labels_are_the_names_of_the_stored_response(name, classes):
    assert repr(more(name).classes) == repr(classes)


def test_classes_need_no_frame_and_have_probabilities():
    model, iris = rw.read_rds(FOLDER / "classes.rds"), pd.DataFrame(CASES["classes"]["data"])
    assert model.classes == ("setosa", "versicolor", "virginica")
    assert (np.array(model.classes)[model.predict_proba(iris).argmax(axis=1)] == iris.Species).mean() > 0.9
    assert model.importance(iris).index[0].startswith("Petal")


@pytest.mark.parametrize("name", ["deep", "bag", "boost"])
def test_a_model_is_pruned_and_validated_as_one_fitted_here(name):
    model, unseen = recorded(name), rw.example_data.tail(1000)
    interval = model.predict_interval(unseen)
    assert 0.82 < unseen.y.between(interval.lwr, interval.upr).mean() < 0.98
    assert "120 used" in str(model.summary())
    pruned = model.reduce_network("relief", p=0.25)
    assert sum(getattr(pruned, "models", [pruned])[0].n_hidden) < sum(
        getattr(model, "models", [model])[0].n_hidden
    )


def test_only_boosted_members_get_resamples_that_stand_in_for_those_of_r():
    assert len({member.bootstrap.tobytes() for member in recorded("boost").models}) == 3
    assert [member.bootstrap for member in recorded("bag").models] == [None] * 3


def test_plots_of_variables_work_where_the_columns_are_known():
    assert more("bzip2").plot("effect", variable="my x").get_xlabel() == "my x"
    assert set(recorded("factors").importance().index) == {"wool", "tension"}
    assert set(more("xz", TRAIN).importance().index) == {"a", "b"}
    with pytest.raises(ValueError, match="only its design matrix"):
        more("xz").importance()


def test_the_order_of_levels_is_recovered_from_the_stored_design():
    case = CASES["factors"]
    for frame in (case["data"], pd.DataFrame(case["data"]).astype({"tension": "category"})):
        assert_as_r(rw.read_rds(FOLDER / "factors.rds", frame).predict(case["new"]), case["prediction"])


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("factors", lambda d: None, "levels or columns of wool.*data="),
        ("factors", lambda d: d.head(50), "50 complete rows, and the model was fitted on 54"),
        ("factors", lambda d: d[::-1], "values of 'woolB'"),
        ("factors", lambda d: d.assign(breaks=d.breaks + 1), r"response log\(breaks\) differs"),
        ("factors", lambda d: d.assign(wool=d.wool.str.lower()), "'woolb' where R's design has.*'woolB'"),
        ("factors", lambda d: d.drop(columns="wool"), "'wool' is neither a column"),
        ("classes", lambda d: d.assign(Species=d.Species.str.upper()), "has the classes.*SETOSA"),
        ("no_data", lambda d: None, "'wool', 'tension'.*data="),
        ("no_data", lambda d: d.astype({"tension": str}), "residual variance.*Give tension as a Categorical"),
    ],
)
def test_a_missing_or_wrong_frame_is_refused_by_name(name, change, message):
    with pytest.raises(ValueError, match=message):
        rw.read_rds(FOLDER / f"{name}.rds", change(frame_of(CASES[name])))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("frame", "not an RWNN or an ERWNN.*data.frame"),
        ("workspace", r"workspace.*saveRDS\(\)"),
        ("broken", r"model\$weights\$beta should be a matrix of 8 rows, and has 7"),
        ("ed_unordered", "order of its output weights cannot be known"),
    ],
)
def test_other_contents_are_refused(name, message):
    with pytest.raises(ValueError, match=message):
        more(name)


def test_a_function_in_the_formula_is_never_looked_up():
    def plogis(x):
        pytest.fail("The caller's function was run.")

    for data in (None, TRAIN):
        with pytest.raises(ValueError, match="calls 'plogis'"):
            rw.read_rds(FOLDER / "more" / "unknown.rds", data)


@pytest.mark.parametrize(
    ("name", "message"), [("sqrbf", "differ from R's"), ("boost_direct", "wrong residuals")]
)
def test_a_fault_of_r_that_is_in_the_weights_warns(name, message):
    with pytest.warns(UserWarning, match=message):
        more(name)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a file that R's saveRDS wrote"),
        (gzip.compress(gzip.compress(HEADER)), "not a file that R's saveRDS wrote"),
        (HEADER[:-4] + struct.pack(">2i", 14, 2**31 - 1), "not an RWNN"),
        (HEADER + struct.pack(">i", 2**31 - 1), "too large"),
        (HEADER + struct.pack(">3i", 1, 14, 2**31 - 1), "too large"),
        (HEADER + struct.pack(">3i", 1, 14, -1), "too large"),
        (HEADER + struct.pack(">3i", 1, 21, 2**31 - 1), "too large"),
        (
            bz2.compress(HEADER + struct.pack(">3i", 1, 14, 2**27)) + bz2.compress(bytes(2**20)) * 1024,
            "too large",
        ),
        (bz2.compress(bytes(2**20)) * 10_000, "not a file that R's saveRDS wrote"),
    ],
    ids=["empty", "nested", "vector", "list", "numbers", "negative", "bytecode", "bomb", "zeros"],
)
def test_sizes_are_refused_before_they_are_unpacked(content, message, tmp_path):
    (tmp_path / "bad.rds").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        rw.read_rds(tmp_path / "bad.rds")


@pytest.mark.parametrize("name", ["plain", "ascii", "bzip2", "xz", "direct"])
def test_a_truncated_file_is_refused(name, tmp_path):
    content = (FOLDER / "more" / f"{name}.rds").read_bytes()
    for length in (20, len(content) // 2, len(content) - 1):
        (tmp_path / "bad.rds").write_bytes(content[:length])
        with pytest.raises(ValueError, match="truncated"):
            rw.read_rds(tmp_path / "bad.rds")


def test_each_reader_points_to_the_other(tmp_path):
    with pytest.raises(ValueError, match="use rwnn.read_rds"):
        rw.load(FOLDER / "deep.rds")
    more("lasso").save(tmp_path / "model.rwnn")
    with pytest.raises(ValueError, match="use rwnn.load"):
        rw.read_rds(tmp_path / "model.rwnn")


def test_without_rdata_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "rdata.parser._ascii", None)
    with pytest.raises(ImportError, match=r"rwnn\[r\]"):
        more("plain")


@pytest.mark.parametrize("is_factor", [False, True])
def test_an_ordered_factor_of_many_levels_has_the_stored_coding(is_factor, tmp_path):
    frame = pd.read_csv(FOLDER / "more" / "ordered.csv")
    frame = frame.assign(o=pd.Categorical(frame.o, ordered=True)) if is_factor else frame
    more("ordered", frame).save(tmp_path / "model")
    assert_as_r(rw.load(tmp_path / "model").predict(frame[::-1]), frame.fit[::-1])
    with pytest.raises(ValueError, match="not the frame"):
        more("ordered", frame.assign(o=np.roll(frame.o, 1)[np.r_[1, 0, 2:50]]))


def test_an_intact_file_with_a_glm_attached_is_not_called_damaged():
    with pytest.raises(ValueError, match="glm was added") as caught:
        more("attached")
    assert "damaged" not in str(caught.value)
