"""Fixtures that all the tests share."""

import os
import sys

import pytest
from hypothesis import settings

import rwnn as rw

os.environ["MPLBACKEND"] = "Agg"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _fresh_state():
    rw.set_seed(2024)
    yield
    rw.set_options(r_compat=False)
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")
