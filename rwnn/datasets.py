"""The example data of the R package."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd


def _load_example_data() -> pd.DataFrame:
    package = Path(__file__).parent
    in_wheel = package / "example_data.csv"
    path = in_wheel if in_wheel.exists() else package.parent / "data" / in_wheel.name
    header, *lines = path.read_text(encoding="ascii").splitlines()
    # NumPy reads every digit; the default parser of pandas 2 can miss the last one.
    return pd.DataFrame(np.loadtxt(lines, delimiter=","), columns=header.split(","), copy=True)


example_data = _load_example_data()
