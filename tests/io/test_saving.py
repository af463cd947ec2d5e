import copy
import dataclasses
import json
import os
import pickle
import pickletools
import subprocess
import sys
import zipfile

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

import rwnn as rw
from rwnn.network.ramps import Products

from ..support import ROOT, noisy

FRAME = noisy(80).assign(g=["α", "b", "c", "b"] * 20, k=np.arange(80) % 3, flag=np.arange(80) % 5 == 0)
FRAME["o"] = pd.Categorical(FRAME.k, [2, 0, 1], ordered=True)
RICH = """scale(a) * g + poly(b, 2) + ns(c, 2) + bs(c, 4) + cut(a, c(-Inf, 0, Inf)) + o +
    I(k %in% c(1, NA) | flag) + np.arcsinh(b) + interaction(flag, k) + ifelse(g == 'b', a, mean(b))"""
FIXTURES = ROOT / "tests" / "saved"


def every_kind():
    plain = {"standardize": True, "bias_output": False, "combine_input": True}
    models = {
        "network": rw.rwnn(
            f"y ~ {RICH}", FRAME, [5, 3], "auto", control=plain, sample_weight=FRAME.k, seed=1
        ),
        "auto-encoder": rw.ae_rwnn("cbind(y, a) ~ b + c", FRAME, 4, control={"r_compat": True}, seed=1),
        "bag": rw.bag_rwnn("g ~ a + b", FRAME, [4, 3], 0.1, B=2, seed=1),
        "boost": rw.boost_rwnn("flag ~ a + g", FRAME, 4, 0.1, B=2, control=plain, seed=1),
        "stack": rw.stack_rwnn(
            "factor(k) ~ a + b", FRAME, 4, 0.1, B=3, optimise=True, control={"lnorm": "l1"}, seed=1
        ),
        "ed": rw.ed_rwnn("y ~ a + b", FRAME, [4, 3], 0.1, seed=1),
    }
    models["pruned"] = models["bag"].reduce_network("relief", p=0.3).reduce_network("lamp", False, p=0.3)
    return models


MODELS = every_kind()


def answers(model, frame=FRAME):
    calibrated = model.predict_proba(frame) if model.classes else model.predict_interval(frame).to_numpy()
    return np.append(model.predict(frame), calibrated)


def test_every_kind_predicts_bit_for_bit_in_a_new_process(tmp_path):
    models = MODELS | {"default": rw.RWNNRegressor(random_state=0).fit(FRAME[list("abc")], FRAME.y).model_}
    for name, model in models.items():
        model.save(tmp_path / name)
        joblib.dump(model, tmp_path / f"{name}.joblib")
    script = """
import sys, joblib, numpy as np, rwnn
from tests.io.test_saving import answers
for path in sys.argv[1:]:
    np.save(path + ".npy", [answers(rwnn.load(path)), answers(joblib.load(path + ".joblib"))])
"""
    subprocess.run(
        [sys.executable, "-c", script, *(tmp_path / name for name in models)], cwd=ROOT, check=True
    )
    for name, model in models.items():
        assert np.array_equal(np.load(tmp_path / f"{name}.npy"), [answers(model)] * 2), name


@pytest.mark.parametrize("name", MODELS)
def test_version_1_files_open_whole(name):
    loaded, expected = rw.load(FIXTURES / "v1" / f"{name}.rwnn"), np.load(FIXTURES / "v1" / "answers.npz")
    np.testing.assert_allclose(answers(loaded), expected[name], 1e-9, 1e-9)
    np.testing.assert_allclose(
        copy.copy(loaded).reduce_network("output").summary().training_error, expected[f"{name} error"], 1e-6
    )


def added_frame():
    return FRAME.assign(a=FRAME.a.mask(FRAME.flag), many=[f"level {k % 12}" for k in range(80)])


def added_in_version_2():
    """The models that the version 2 files hold, beside some of `MODELS`."""
    holed = added_frame()
    return {
        "auto": rw.auto_rwnn("I(y + 3 * (b > 0)) ~ a + b + g + many", holed, seed=1),
        "poisson": rw.rwnn(
            "k ~ b + C(g, contr.sum) + offset(c / 9)", holed, 4, family="poisson", groups="many", seed=1
        ),
        "fed": rw.ed_rwnn("g ~ b + c", holed, [4, 3], control={"feed_input": True}, seed=1),
    }


def added_in_version_4():
    return {"linked": rw.rwnn("y ~ b + c", FRAME, 4, seed=1)}


def added_in_version_5():
    """A model with products. Its rows are too few for them, so they are put in by hand."""
    model = rw.auto_rwnn("y ~ b + c", FRAME, seed=1)
    member, random = model.models[0], np.random.default_rng(0)
    products = (Products(0, np.array([[0, 1], [-1, 1], [1, 0.0]]), random.normal(size=(1, 2, 4))),)
    weights = dataclasses.replace(member.weights, beta=np.vstack([member.weights.beta, [1]]))
    member = dataclasses.replace(member, products=products, weights=weights)
    return {"products": dataclasses.replace(model, models=(member,), weights=np.ones(1))}


def added_in_version_6():
    frame = added_frame()
    return {
        "trend": rw.auto_rwnn("y ~ b + c", frame, time="b", seed=1),
        "exposure": rw.rwnn("I(round(exp(y))) ~ b + offset(c / 2)", frame, 4, family="poisson", seed=1),
    }


def added_in_version_7():
    return {"measured": rw.rwnn("flag ~ b + c", FRAME, 4, family="binomial", seed=1)}


def added_in_version_8():
    return {"limited": rw.rwnn("exp(y) ~ b + c", FRAME, 4, family="gamma", seed=1)}


def added_in_version_9():
    return {
        "gaps": rw.auto_rwnn("I(y + 20 * flag * c) ~ a + b", added_frame(), seed=1),
        "rate": rw.rwnn("exp(y) ~ b", FRAME, 4, family="poisson", sample_weight=FRAME.k + 1, seed=1),
    }


@pytest.mark.parametrize(
    ("version", "name"),
    [
        *(("v2", name) for name in ("auto", "poisson", "fed", "network", "boost")),
        ("v3", "bounded"),
        ("v3", "fallback"),
        ("v4", "linked"),
        ("v5", "products"),
        ("v6", "trend"),
        ("v6", "exposure"),
        ("v7", "measured"),
        ("v8", "limited"),
        ("v9", "gaps"),
        ("v9", "rate"),
    ],
)
def test_later_files_and_pickles_open_whole(version, name):
    frame, expected = added_frame(), np.load(FIXTURES / version / "answers.npz")[name]
    pickled = pickle.loads((FIXTURES / version / "models.pickle").read_bytes())[name]
    for model in (rw.load(FIXTURES / version / f"{name}.rwnn"), pickled):
        np.testing.assert_allclose(answers(model, frame), expected, 1e-5, 1e-5)
        assert len(model.data.X) == 80


def test_pickles_of_the_first_release_predict_and_go_on_learning():
    objects = rw.load_old_pickle(FIXTURES / "v1" / "objects.pickle")
    expected, X = np.load(FIXTURES / "v1" / "answers.npz"), FRAME[list("abc")]
    for name in ("network", "boost", "pruned"):
        np.testing.assert_allclose(answers(objects["models"][name]), expected[name], 1e-9, 1e-9)
    np.testing.assert_allclose(objects["classifier"].predict_proba(X), objects["probabilities"], 1e-6)
    regressor = objects["regressor"].partial_fit(X[9:30], FRAME.y[9:30])
    np.testing.assert_allclose(regressor.predict(X), objects["after another batch"], 1e-9, 1e-9)


def test_old_files_can_be_saved_again(tmp_path):
    for path in FIXTURES.glob("*/*.rwnn"):
        model, frame = rw.load(path), added_frame() if path.parent.name != "v1" else FRAME
        model.save(tmp_path / "model")
        np.testing.assert_array_equal(answers(rw.load(tmp_path / "model"), frame), answers(model, frame))


def test_a_pickle_with_inflated_residuals_keeps_its_wider_intervals():
    model = rw.stack_rwnn("y ~ a", FRAME, 4, 1, B=2)
    state = model.__getstate__() | {"inflation": 1.5}
    (inflated := object.__new__(rw.ERWNN)).__setstate__(state)
    assert inflated.summary().held_out_error == pytest.approx(1.5 * model.summary().held_out_error)


def test_pickles_name_only_the_public_classes():
    estimator = rw.RWNNRegressor(5, control=rw.control_rwnn()).fit(
        np.tile(FRAME[list("abc")], (30, 1)), [*FRAME.y] * 30
    )
    for thing in (*MODELS.values(), estimator):
        names = {
            text for _, text, _ in pickletools.genops(pickle.dumps(thing)) if str(text).startswith("rwnn")
        }
        assert names == {"rwnn"}


def test_training_rows_go_in_only_on_request(tmp_path):
    y, x = FRAME.y.to_numpy(), FRAME.a.to_numpy()
    model = rw.bag_rwnn("y ~ log(x + 9)", None, 4, 0.1, B=2)
    for include_data in (False, True):
        model.save(tmp_path / "model", include_data=include_data)
        content, loaded = (tmp_path / "model").read_bytes(), rw.load(tmp_path / "model")
        assert [value.tobytes() in content or str(value).encode() in content for value in (x[0], y[0])] == [
            include_data
        ] * 2
        assert (loaded.data is not None) == include_data
    assert np.array_equal(dataclasses.replace(loaded).predict_interval(), model.predict_interval())


def test_labels_keep_their_types_and_unestimated_models_save(tmp_path):
    for name in ("bag", "boost", "stack"):
        MODELS[name].save(tmp_path / "model")
        assert repr(rw.load(tmp_path / "model").classes) == repr(MODELS[name].classes)
    rw.rwnn("y ~ a", FRAME, 3, "auto", control={"include_estimate": False}).save(tmp_path / "model")
    assert rw.load(tmp_path / "model").weights.beta is None


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    path, own = tmp_path / "model", np.sin  # noqa: F841
    path.write_bytes(b"old")
    with pytest.raises(ValueError, match="your own function, in own\\(a\\)"):
        rw.rwnn("y ~ own(a)", FRAME, 3).save(path)

    def disk_full(descriptor):
        raise OSError("disk full")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="disk full"):
        MODELS["ed"].save(path)
    assert path.read_bytes() == b"old" and list(tmp_path.iterdir()) == [path]


def rewritten(path, change, name="network"):
    with zipfile.ZipFile(FIXTURES / "v1" / f"{name}.rwnn") as archive:
        description, numbers = json.loads(archive.read("model.json")), archive.read("arrays.npy")
    change(description)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps(description))
        archive.writestr("arrays.npy", numbers)
    return path


def fields(description, record):
    return next(entry["fields"] for entry in description["records"] if entry["record"] == record)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(version=99), "newer"),
        (lambda d: d.update(format="other"), "not an rwnn model"),
        (lambda d: d["arrays"][0].update(shape=[10**12]), "does not hold"),
        (lambda d: fields(d, "RWNN").update(n_hidden=[5, 4]), "n_hidden"),
        (lambda d: fields(d, "RWNN").update(activation=["silu", "exec"]), "activation"),
        (lambda d: fields(d, "RWNN").update(lambda_="1"), "lambda_"),
        (lambda d: fields(d, "Bias").update(beta=True), "beta"),
        (lambda d: fields(d, "Apply").update(function="eval"), "inconsistent"),
        (lambda d: d["records"][0].update(record="UserCall"), "inconsistent"),
    ],
)
def test_altered_files_are_refused(tmp_path, change, message):
    with pytest.raises(ValueError, match=f"Cannot load .*{message}"):
        rw.load(rewritten(tmp_path / "model", change))


@pytest.mark.parametrize("field", ["levels", "names"])
@pytest.mark.parametrize("entries", [["u", "v"], ["u", "v", "w"]])
def test_a_numeric_column_that_claims_levels_or_several_columns_is_refused(tmp_path, field, entries):
    path = rewritten(tmp_path / "model", lambda d: fields(d, "Variable").update({field: entries}), "ed")
    with pytest.raises(ValueError, match="Cannot load .*the (levels|columns) of a"):
        rw.load(path)


def test_foreign_files_and_files_too_large_to_unpack_are_refused(tmp_path, monkeypatch):
    joblib.dump(MODELS["ed"], tmp_path / "pickle")
    np.savez(tmp_path / "other.npz", x=[1])
    for name in ("pickle", "other.npz"):
        with pytest.raises(ValueError, match="not an rwnn model"):
            rw.load(tmp_path / name)
    with zipfile.ZipFile(tmp_path / "large", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", " " * 10**7)
    monkeypatch.setattr("rwnn._utils.memory.memory_bytes", lambda: 10**7)
    with pytest.raises(ValueError, match="unpacking it would need"):
        rw.load(tmp_path / "large")


@settings(max_examples=150)
@given(st.floats(0, 0.9999), st.booleans())
def test_a_cut_or_a_flipped_byte_never_gives_another_model(tmp_path_factory, place, cut):
    original, path = FIXTURES / "v1" / "bag.rwnn", tmp_path_factory.getbasetemp() / "damaged"
    content = bytearray(original.read_bytes())
    index = int(place * len(content))
    content[index] ^= 0xFF
    path.write_bytes(content[:index] if cut else content)
    try:
        loaded = rw.load(path)
    except ValueError as error:
        assert "Cannot load" in str(error)
    else:  # a byte of the archive's own bookkeeping
        assert not cut and np.array_equal(answers(loaded), answers(rw.load(original)))
