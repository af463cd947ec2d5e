import numpy as np
import pytest

import rwnn as rw

from .support import recorded


@pytest.mark.parametrize("case", recorded("mlp"))
def test_gives_rs_numbers(case):
    Y, X = case["Y"], case["X"]
    rw.set_seed(case["seed"])
    fit = rw.mlp_train(Y, X, case["m"], case["eta"], case["iters"])
    skeleton = rw.mlp_skeleton(len(X[0]), case["m"], len(Y[0]))
    numeric, analytic, difference = rw.mlp_check_grad(Y, X, skeleton, fit.W[-1])
    ours = {"E": fit.E, "W_first": fit.W[0], "W_last": fit.W[-1]}
    ours |= {"numeric_gradient_at_W_last": numeric, "analytic_gradient_at_W_last": analytic}
    for name, values in ours.items():
        np.testing.assert_allclose(values, case[name], 1e-8, 1e-10, err_msg=name)
    assert np.array_equal(difference, analytic - numeric)

    wl = rw.relist(fit.W[-1], skeleton)
    fw = rw.mlp_forward(X, wl)
    assert np.mean((fw["o"] - Y) ** 2) == pytest.approx(fit.E[-1])
    np.testing.assert_allclose(
        rw.unlist(rw.mlp_grad(X, skeleton, fw, rw.mlp_backward(Y, X, wl, fw))), analytic
    )
    assert list(fw) == ["s1", "h1", "s2", "h2", "s3", "h3", "o"]
    np.testing.assert_allclose(fw["h3"], np.tanh(fw["s3"]))


def test_a_diverging_run_says_so():
    with pytest.warns(UserWarning, match="eta=5 is too large"):
        rw.mlp_train(np.arange(50), np.arange(50), [2, 2, 2], 5, 200)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rw.mlp_train([1, 2], [1, 2], [2, 2], 0.1, 1), "m must be three"),
        (lambda: rw.mlp_train([1, 2], [1, 2, 3], [2, 2, 2], 0.1, 1), "same number of rows"),
        (lambda: rw.mlp_train([1, np.nan], [1, 2], [2, 2, 2], 0.1, 1), "Y must be finite"),
        (lambda: rw.mlp_train([1, 2], [1, 2], [2, 2, 2], -1, 1), "eta"),
        (lambda: rw.mlp_train([1, 2], [1, 2], [2, 2, 2], 0.1, 10**13), "iters.*memory"),
        (lambda: rw.relist([1, 2], rw.mlp_skeleton(1, [1, 1, 1], 1)), "8 numbers; got 2"),
        (
            lambda: rw.mlp_forward([[1, 2]], rw.mlp_skeleton(1, [1, 1, 1], 1)),
            "X must be a matrix with 1 column",
        ),
        (lambda: rw.mlp_forward([[1]], np.zeros(8)), "relist"),
        (lambda: rw.mlp_forward([[1]], rw.mlp_skeleton(1, [1, 1, 1], 1) | {"w2": np.eye(2)}), "w2 and w2_0"),
        (lambda: rw.mlp_grad([[1]], rw.mlp_skeleton(1, [1, 1, 1], 1), {}, {}), "fw must be a dict"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("part", [{"b": 1}, None, "one", [[1], [2, 3]]])
def test_unlist_names_the_part_that_is_not_numbers(part):
    with pytest.raises(ValueError, match=r"x\['a'\] must be an array of numbers"):
        rw.unlist({"w": [1], "a": part})
