"""The trials or prior weights of new rows under a family, which decide how wide their intervals are."""

import numpy as np

from .._utils import Array, checks
from .program import columns_read, run
from .spec import Spec
from .table import Table, columns_of
from .values import number


def trial_columns(spec: Spec, trials: object) -> list[str]:
    """The columns that trials may come from: the one that is named, the response's, and the weights'."""
    read = columns_read(spec.response.program) if spec.response else ()
    return [
        *(column.name for column in read),
        *(name for name in (trials, spec.weights) if isinstance(name, str)),
    ]


def _from_counts(spec: Spec, table: Table, rows: int) -> Array | None:
    """Successes plus failures. A count that is absent or blank need not matter, as in ``cbind(k, n - k)``."""
    assert spec.response is not None
    totals = []
    for stand_in in (0.0, 1.0):
        counts = {
            column.name: number(np.nan_to_num(column.read(table).data, nan=stand_in), column.names)
            if column.name in table
            else number(np.full((rows, len(column.names)) if column.names else rows, stand_in), column.names)
            for column in columns_read(spec.response.program)
        }
        totals.append(run(spec.response.program, Table(counts)).data.sum(axis=1))
    return np.where(totals[0] == totals[1], totals[0], np.nan)


def trials_of(spec: Spec, trials: object, newdata: object, rows: int) -> Array | None:
    """Each row's trials, from the argument `trials` or else from `newdata`. They are NaN where unknown."""
    columns = columns_of(newdata)
    table = Table({} if columns is None else columns)
    if trials is None and spec.response and run(spec.response.program, None).data.shape[1:] == (2,):
        return _from_counts(spec, table, rows)
    if trials is None and (spec.weights is None or spec.weights not in table):
        return None
    if newdata is None and isinstance(trials, str) and not rows > 1:
        return None  # Dask asks for the shape of the result with one row that has no columns.
    given = spec.weights if trials is None else trials
    values = table.column(given).data if isinstance(given, str) else checks.floats("trials", given)
    if values.shape not in ((), (1,), (rows,)) or (values < 0).any():
        raise checks.refusal("trials", trials, f"one number or {rows:,} of them, none negative")
    return np.broadcast_to(values, rows)
