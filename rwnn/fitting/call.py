"""The path that every fitter takes: from a formula and data, through a method, to a model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from .._utils import checks
from .._utils.caller import callers_scope
from .._utils.parallel import working
from ..data.rows import RowSet
from ..formula.newdata import is_dask
from ..formula.spec import Spec
from ..formula.table import Table, columns_of
from ..formula.training import learn
from ..model.objects import as_model
from ..model.parts import Data
from ..random import seeded
from .methods import Method
from .settings import Settings

_SHORT_TYPES = {"r": "regression", "reg": "regression", "c": "classification", "class": "classification"}


class Call(NamedTuple):
    """The arguments that all fitters share, apart from those in the settings."""

    name: str
    formula: str
    data: Any
    type: str | None
    sample_weight: Any
    seed: int | None
    n_jobs: int | None
    progress: bool | None

    def fit(self, settings: Settings, method: Method) -> Any:
        if not isinstance(self.formula, str):
            raise checks.refusal("formula", self.formula, "a string such as 'y ~ x1 + x2'")
        kind = self.type
        if kind is not None:
            kind = checks.choice("type", kind, ("regression", "classification"), _SHORT_TYPES)
        scope = callers_scope()
        with seeded(self.seed), working(self.name, self.n_jobs, self.progress):
            data = None
            rows: RowSet
            if is_dask(self.data):
                from ..data.partitioned import training_rows

                spec, classes, rows = training_rows(self.formula, self.data, scope, kind, self.sample_weight)
            else:
                spec, data = self._in_memory(scope, kind, settings.control.include_data)
                classes, rows = data.C, data.rows
            fits, weights = method.fit(settings, rows)
        return as_model(
            fits, weights, method.name, spec, classes, data if settings.control.include_data else None
        )

    def _in_memory(
        self, scope: Mapping[str, Any], kind: str | None, keep_variables: bool
    ) -> tuple[Spec, Data]:
        columns = {} if self.data is None else columns_of(self.data)
        if columns is None:
            raise checks.refusal("data", self.data, "a data frame, a dict of columns or None")
        table = Table(columns)
        excluded = (self.sample_weight,) if isinstance(self.sample_weight, str) else ()
        training = learn(self.formula, table, scope, kind, self.data is not None, excluded)
        assert training.evaluated is not None
        X, y, kept = training.arrays(training.evaluated)
        weights = None if self.sample_weight is None else table.weights(self.sample_weight, kept)
        if weights is not None and not weights.any():
            raise ValueError("sample_weight is zero in every row that can be used.")
        variables = training.variables(table, X, kept) if keep_variables else {}
        return training.spec, Data(X, y, training.classes, weights, variables)
