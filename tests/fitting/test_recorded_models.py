"""Fits and prunings against the numbers that R 4.4.3 with RWNN 0.4 gave."""

import numpy as np
import pytest

import rwnn as rw

from ..support import recorded


@pytest.mark.parametrize("case", recorded("models"), ids=lambda case: case["id"])
def test_gives_rs_numbers(case):
    arguments = case["args"] | {"control": case["args"].get("control", {}) | {"r_compat": True}}
    rw.set_seed(case["seed"])
    model = getattr(rw, case["function"])(case["formula"], rw.example_data, **arguments)
    for step in case["reduce"]:
        model = model.reduce_network(**step)
    first = model.models[0] if isinstance(model, rw.ERWNN) else model
    fitted = model.predict().reshape(model.data.y.shape)
    ours = {
        "prediction": lambda: fitted[:8],
        "mse": lambda: np.mean((fitted - model.data.y) ** 2),
        "n_hidden": lambda: first.n_hidden,
        "variance": lambda: np.square(first.sigma),
        "W": lambda: np.concatenate([W.ravel() for W in first.weights.W]),
        "beta": lambda: first.weights.beta,
        "weights": lambda: model.weights,
        "member_variance": lambda: model.predict(type="std")[:8] ** 2,
    }
    for name, expected in case["expect"].items():
        if name == "W":
            expected = np.concatenate([np.ravel(W) for W in expected])
        np.testing.assert_allclose(np.ravel(ours[name]()), np.ravel(expected), 1e-7, 1e-7, err_msg=name)
