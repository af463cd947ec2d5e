"""The example data of the R package."""

from pathlib import Path

import pandas as pd


def _load_example_data() -> pd.DataFrame:
    package = Path(__file__).parent
    in_wheel = package / "example_data.csv"
    path = in_wheel if in_wheel.exists() else package.parent / "data" / in_wheel.name
    return pd.read_csv(path).copy()  # The copy joins the columns in one block.


example_data = _load_example_data()
