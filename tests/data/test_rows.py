import numpy as np
import pytest

from rwnn.data.rows import Rows


@pytest.mark.parametrize("order", "CF")
def test_rows_are_indexed_as_arrays_are(order):
    X = np.arange(12.0).reshape(4, 3).copy(order)
    rows = Rows(X, X[:, :1].copy())
    assert np.array_equal(rows[np.array([2, -1])].X, X[[2, -1]])
    with pytest.raises(IndexError):
        rows[np.array([4])]
