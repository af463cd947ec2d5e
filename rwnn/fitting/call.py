"""The path that every formula fitter takes: from a formula and data, through a method, to a model."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from .._utils import Array, checks
from .._utils.caller import callers_scope, warn
from .._utils.parallel import working
from ..data.groups import group_keys
from ..data.rows import Rows, RowSet
from ..data.times import checked_time, times_of
from ..formula.newdata import is_dask
from ..formula.screening import screen_extremes
from ..formula.spec import Spec
from ..formula.table import Table, columns_of
from ..formula.training import Training, learn
from ..formula.values import Level
from ..random import seeded
from ..solvers.families import checked_response
from ..solvers.incremental import IncrementalState
from ..trained import Data, Evidence, Trained
from .methods import Method
from .settings import Settings

_SHORT_TYPES = {"r": "regression", "reg": "regression", "c": "classification", "class": "classification"}
_ROWS_CALIBRATED_FROM_DASK = 10_000


class Design(NamedTuple):
    """What a formula made of the data. `data` is None for a Dask frame."""

    spec: Spec
    classes: tuple[Level, ...] | None
    rows: RowSet
    data: Data | None


class Call(NamedTuple):
    """The arguments that all fitters share, apart from those in the settings."""

    name: str
    formula: str
    data: Any
    type: str | None
    groups: Any
    time: str | None
    sample_weight: Any
    seed: int | None
    n_jobs: int | None
    progress: bool | None

    def _kind(self, family: str | None) -> str | None:
        """The kind of response that `type` and the family ask for."""
        kind = self.type
        if kind is not None:
            kind = checks.choice("type", kind, ("regression", "classification"), _SHORT_TYPES)
        if family is None or (family == "binomial" and kind):
            return kind
        if kind == "classification":
            raise checks.refusal("family", family, "'binomial' or left out, for a classification")
        return "either" if family == "binomial" else "regression"

    def design(self, family: str | None, keep_variables: bool, raw: bool = False) -> Design:
        """Read the formula against the data. `raw` keeps missing values and level codes in the design."""
        if not isinstance(self.formula, str):
            raise checks.refusal("formula", self.formula, "a string such as 'y ~ x1 + x2'")
        time = checked_time(self.time, self.groups)
        read = partial(
            learn, self.formula, scope=callers_scope(), kind=self._kind(family), raw=raw, as_glm=bool(family)
        )
        if is_dask(self.data):
            from ..data.partitioned import training_rows

            training, lazy = training_rows(
                read, partial(_coded, family, time), self.data, self.sample_weight, self.groups, time
            )
            return Design(self._spec(training, lazy), training.classes, lazy, None)
        columns = {} if self.data is None else columns_of(self.data)
        if columns is None:
            raise checks.refusal("data", self.data, "a data frame, a dict of columns or None")
        table = Table(columns)
        named = tuple(column for column in (self.sample_weight, self.groups) if isinstance(column, str))
        training = read(source=table, has_data=self.data is not None, excluded=named)
        rows, kept, findings = _coded(family, time, training, table, self.sample_weight, self.groups)
        if not rows.row_weights.any():
            raise ValueError("sample_weight is zero in every row that can be used.")
        for finding in findings:
            warn(finding)
        data = Data.of(
            rows, training.classes, training.variables(table, rows.X, kept) if keep_variables else {}
        )
        return Design(self._spec(training, rows), training.classes, data.rows, data)

    def _spec(self, training: Training, rows: RowSet) -> Spec:
        """The spec, naming only the successes where those and the failures have become one share."""
        weights = self.sample_weight if isinstance(self.sample_weight, str) else None
        return replace(
            training.spec, responses=training.spec.responses[: rows.targets], time=self.time, weights=weights
        )

    def fit(self, settings: Settings, method: Method) -> Trained:
        """The model that `method` fits to the data."""
        keeps_data = settings.control.include_data
        with seeded(self.seed), working(self.name, self.n_jobs, self.progress):
            spec, classes, rows, data = self.design(settings.objective.family, keeps_data)
            predictor = method.fit(settings, rows, spec.measured)
            model = Trained(predictor, spec, classes, data if keeps_data else None)
            if data is not None or not settings.control.include_estimate:
                return model
            # Dask's rows will be gone, so the model is calibrated now, on a sample that is not kept.
            state = IncrementalState.of(predictor.fits, rows, None, bool(classes), _ROWS_CALIBRATED_FROM_DASK)
            calibration = replace(model, evidence=Evidence(state=state)).known_calibration()
            return replace(model, evidence=Evidence(calibration))


def _coded(
    family: str | None,
    time: str | None,
    training: Training,
    table: Table,
    sample_weight: object,
    groups: object,
) -> tuple[Rows, Array | slice, list[str]]:
    """A table or a partition as rows, which of its rows those are, and any warnings about their values."""
    X, y, kept, offset = training.arrays(training.evaluated or training.evaluator(table))
    weights = None if sample_weight is None else table.weights(sample_weight, kept)
    keys = None if groups is None else group_keys(groups, table, kept)
    times = None if time is None else times_of(time, table, kept)
    is_measured = not (training.classes or family == "binomial" or offset is not None)
    responses = dict(zip(training.spec.responses, y.T)) if is_measured else {}
    findings = screen_extremes(
        responses, weights, training.spec.times(X, time), lambda row: table.labels[kept][row]
    )
    family = "binomial" if training.classes and training.spec.raw else family
    return (
        checked_response(family, bool(training.classes), Rows(X, y, weights, None, keys, offset, time=times)),
        kept,
        findings,
    )
