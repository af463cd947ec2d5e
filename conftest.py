"""Fixtures shared by the tests and by the docstring examples."""

import os
import sys

import numpy as np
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


@pytest.fixture(autouse=True, scope="session")
def _example_names(doctest_namespace, tmp_path_factory):
    doctest_namespace.update(rw=rw, np=np, folder=tmp_path_factory.mktemp("examples"))
