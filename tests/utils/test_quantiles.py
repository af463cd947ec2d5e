import numpy as np
import pytest
from hypothesis import given, strategies as st

import rwnn as rw
from rwnn._utils.quantiles import quantiles


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=30), st.lists(st.floats(0, 1), min_size=1))
def test_quantiles_are_numpys_up_to_rounding(values, shares):
    np.testing.assert_allclose(quantiles(np.array(values), shares), np.quantile(values, shares), atol=1e-7)


def test_infinite_values_have_quantiles():
    assert quantiles(np.array([np.inf, 1, np.inf]), [0, 0.25, 0.75]) == [1, np.inf, np.inf]


# The 0.28 quantile of 26 values is the eighth, though 25 * 0.28 rounds to above 7. R counts 19 from it.
def test_a_formula_cuts_exactly_at_a_value():
    x = np.arange(1, 27) / 10
    model = rw.rwnn("y ~ I(x >= quantile(x, 0.28))", {"x": x, "y": np.sin(x)}, 3, 0.1)
    assert model.data.X.sum() == 19


@pytest.mark.parametrize("r_compat", [False, True])
def test_pruning_cuts_exactly_at_a_value(r_compat):
    bag = rw.bag_rwnn("y ~ .", rw.example_data, 26, 0.1, B=60, control={"r_compat": r_compat}, seed=1)
    assert {member.n_hidden for member in bag.reduce_network("relief", p=0.28).models} == {(19,)}
