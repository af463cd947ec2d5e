"""Designs against the ones that R's model.matrix gave."""

import numpy as np
import pandas as pd
import pytest

import rwnn as rw
from rwnn.formula.newdata import design

from ..support import recorded

RECORDED = recorded("formulas")


def frame(name):
    def column(entry):
        values, kind = entry["values"], entry["kind"]
        if kind in ("factor", "ordered"):
            return pd.Categorical(values, entry["levels"], ordered=kind == "ordered")
        return pd.to_datetime(values) if kind.lower() == "date" else pd.Series(values)

    return pd.DataFrame({entry["name"]: column(entry) for entry in RECORDED["frames"][name]["columns"]})


@pytest.mark.filterwarnings("ignore:Dropped|The response|Among terms|Column 'm' has the separate")
@pytest.mark.parametrize("case", RECORDED["cases"], ids=lambda case: case["id"])
def test_gives_rs_design(case):
    model = rw.rwnn(case["formula"], frame(case["frame"]), 3, 1)
    assert list(model.columns) == case["columns"]
    assert model.spec.rows_used == len(case["rows"])
    np.testing.assert_allclose(model.data.X, case["X"], 1e-9, 1e-9)
    if case["y_kind"] == "numeric":
        np.testing.assert_allclose(model.data.y, case["y"], 1e-9, 1e-9)
    else:
        labels = [str(label).upper() for label in rw.classify(model.data.y, model.classes)]
        assert labels == [str(label).upper() for label in np.ravel(case["y"])]
    if "new_X" in case:
        expected = np.array(case["new_X"], float)
        if case["id"] == "cat25":
            # R numbers the new frame's own levels, so "hi" turns from 3 in training into 2. It must stay 3.
            expected[frame(case["new_frame"]).f == "hi", 0] = 3
        expected[np.isnan(expected).any(axis=1)] = np.nan
        np.testing.assert_allclose(design(model.spec, frame(case["new_frame"])), expected, 1e-9, 1e-9)
