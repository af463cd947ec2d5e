"""The path that every fitter takes: from a formula and data, through a method, to a model."""

from __future__ import annotations

import inspect
from collections import ChainMap
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..core import checks
from ..core.rows import RowSet
from ..core.stream import seeded
from ..core.threads import working
from ..formula.spec import Spec
from ..formula.table import Table, columns_of
from ..formula.training import learn
from ..formula.values import Level
from ..model.newdata import is_dask
from ..model.objects import ERWNN, RWNN, network_fields
from ..model.parts import Data
from .methods import Fitted, Method
from .recipe import Recipe

_SHORT_TYPES = {"r": "regression", "reg": "regression", "c": "classification", "class": "classification"}


def _callers_scope() -> Mapping[str, Any]:
    """The caller's variables, and those of the running functions that it is written inside."""
    inner = checks.caller()[0]
    scopes, outer = [inner.f_locals], inner.f_back
    while outer is not None and inner.f_code.co_flags & inspect.CO_NESTED:
        if any(constant is inner.f_code for constant in outer.f_code.co_consts):
            inner = outer
            scopes.append(outer.f_locals)
        outer = outer.f_back
    return ChainMap(*scopes, inner.f_globals)


class Call(NamedTuple):
    """The arguments that all fitters share, apart from those in the recipe."""

    name: str
    formula: str
    data: Any
    type: str | None
    sample_weight: Any
    seed: int | None
    n_jobs: int | None
    progress: bool | None

    def fit(self, recipe: Recipe, method: Method) -> Any:
        if not isinstance(self.formula, str):
            raise checks.refusal("formula", self.formula, "a string such as 'y ~ x1 + x2'")
        kind = self.type
        if kind is not None:
            kind = checks.choice("type", kind, ("regression", "classification"), _SHORT_TYPES)
        scope = _callers_scope()
        with seeded(self.seed), working(self.name, self.n_jobs, self.progress):
            data = None
            rows: RowSet
            if is_dask(self.data):
                from ..partitioned import training_rows

                spec, classes, rows = training_rows(self.formula, self.data, scope, kind, self.sample_weight)
            else:
                spec, data = self._in_memory(scope, kind, recipe.control.include_data)
                classes, rows = data.C, data.rows
            fitted = method(recipe, rows)
        return as_model(fitted, spec, classes, data if recipe.control.include_data else None)

    def _in_memory(
        self, scope: Mapping[str, Any], kind: str | None, keep_variables: bool
    ) -> tuple[Spec, Data]:
        columns = {} if self.data is None else columns_of(self.data)
        if columns is None:
            raise checks.refusal("data", self.data, "a data frame, a dict of columns or None")
        table = Table(columns)
        weight_column = self.sample_weight if isinstance(self.sample_weight, str) else None
        training = learn(self.formula, table, scope, kind, self.data is not None, weight_column)
        assert training.evaluated is not None
        X, y, kept = training.arrays(training.evaluated)
        weights = None if self.sample_weight is None else table.weights(self.sample_weight, kept)
        if weights is not None and not weights.any():
            raise ValueError("sample_weight is zero in every row that can be used.")
        variables = training.variables(table, X, kept) if keep_variables else {}
        return training.spec, Data(X, y, training.classes, weights, variables)


def as_model(
    fitted: Fitted, spec: Spec, classes: tuple[Level, ...] | None, data: Data | None
) -> RWNN | ERWNN:
    members = tuple(
        RWNN(
            formula=spec.formula,
            data=None if fitted.method else data,
            type="regression" if classes is None else "classification",
            classes=classes,
            spec=spec,
            bootstrap=member.bootstrap,
            **network_fields(member.network, member.objective, member.fit),
        )
        for member in fitted.members
    )
    if fitted.method is None:
        return members[0]
    return ERWNN(spec.formula, data, members, fitted.weights, fitted.method, classes, spec, fitted.widening)
