import numpy as np
import pytest
from hypothesis import given, strategies as st

import rwnn as rw

from .support import SMALL, recorded


@pytest.mark.parametrize("case", recorded("streams"), ids=lambda case: str(case["seed"]))
def test_gives_rs_draws(case):
    rw.set_seed(case["seed"])
    np.testing.assert_allclose(rw.runif(5, -1, 1), case["runif"], 1e-11)
    np.testing.assert_allclose(rw.rnorm(5, 2, 3), case["rnorm"], 1e-11)
    assert rw.sample(10, 10).tolist() == case["sample_10"]
    assert rw.sample(2000, 8, replace=True).tolist() == case["sample_2000_replace"]
    assert rw.sample(65536, 8, replace=True).tolist() == case["sample_65536_replace"]
    assert rw.sample(100000, 8).tolist() == case["sample_100000"]
    assert rw.sample(1, 1).tolist() == case["sample_1"]
    np.testing.assert_allclose(rw.runif(2), case["runif_after"], 1e-11)


def one_index(n):
    bits = (n - 1).bit_length()
    while True:
        value = 0
        for _ in range(bits // 16 + 1):
            value = 65536 * value + int(65536 * rw.runif(1)[0])
        if (value := value % 2**bits) < n:
            return value


@given(st.integers(-100, 100), st.integers(1, 70_000) | st.integers(1, 40), st.integers(0, 40), st.booleans())
def test_sampling_in_bulk_equals_one_draw_at_a_time(seed, n, size, replace):
    size = size if replace else min(size, n)
    rw.set_seed(seed)
    pool, expected = list(range(n)), []
    for _ in range(size):
        index = one_index(len(pool))
        expected.append(pool[index])
        if not replace:
            pool[index] = pool[-1]
            pool.pop()
    following = rw.runif(1)
    rw.set_seed(seed)
    assert rw.sample(n, size, replace).tolist() == expected
    assert rw.runif(1) == following


@pytest.mark.parametrize("rng", ["runif", lambda n: rw.rnorm(n)])
def test_seed_argument_equals_set_seed_and_spares_the_shared_stream(rng):
    rw.set_seed(5)
    expected = rw.bag_rwnn("y ~ .", SMALL, 4, 1, B=2, control={"rng": rng}).predict()
    rw.set_seed(9)
    following = rw.runif(1)
    rw.set_seed(9)
    assert np.array_equal(
        rw.bag_rwnn("y ~ .", SMALL, 4, 1, B=2, control={"rng": rng}, seed=5).predict(), expected
    )
    assert rw.runif(1) == following


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: rw.set_seed(1.5), "seed"),
        (lambda: rw.runif(-1), "n must"),
        (lambda: rw.runif(1, 2, 1), "max"),
        (lambda: rw.rnorm(1, sd=-1), "sd"),
        (lambda: rw.sample(3, 4), "size"),
        (lambda: rw.runif(10**15), "memory"),
    ],
)
def test_bad_arguments_are_named(call, named):
    with pytest.raises(ValueError, match=named):
        call()
