"""A model as typed objects: its predictor, its formula, and what it knows of its errors."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ._utils import Array, Matrix
from ._utils.parallel import working
from .data.holdout import HoldOut
from .data.rows import Rows
from .data.sample import RowSample
from .data.times import time_column, time_range
from .formula.spec import Spec
from .formula.values import Level, Value
from .predictor import Predictor
from .solvers.families import checked_response, class_shares
from .solvers.incremental import IncrementalState
from .uncertainty.bounds import with_horizon
from .uncertainty.calibration import Calibration, calibrate, for_all_rows
from .uncertainty.forecasts import Forecasts, from_origins, in_time, refitted
from .uncertainty.heldout import HeldOut, member_predictions


@dataclass(frozen=True, eq=False, repr=False)
class Data:
    """The training rows: the design X, the coded response y, the classes C and any sample weights."""

    X: Array
    y: Array
    C: tuple[Level, ...] | None = None
    sample_weight: Array | None = None
    variables: dict[str, Value] = field(default_factory=dict)  # The columns behind X, unless X is just those.
    groups: Array | None = None  # A key for each row's group.
    offset: Array | None = None  # The sum of the formula's offset() terms.
    time: Array | None = None
    trials: Array | None = None  # What a share, a rate or a mean is taken over. The weights include them.

    @staticmethod
    def of(rows: Rows, classes: tuple[Level, ...] | None, variables: dict[str, Value]) -> Data:
        return Data(
            rows.X, rows.y, classes, rows.weights, variables, rows.groups, rows.offset, rows.time, rows.trials
        )

    @property
    def rows(self) -> Rows:
        """The rows that have any weight."""
        rows = Rows(self.X, self.y, self.sample_weight, None, self.groups, self.offset)
        return replace(rows, time=self.time, trials=self.trials).without_weightless()

    def __repr__(self) -> str:
        return f"Data(X of shape {self.X.shape}, y of shape {self.y.shape})"


@dataclass(eq=False)
class Evidence:
    """What a model knows beyond its weights. An estimator, a file and a pickle all go through this."""

    calibration: Calibration | None = None  # It is worked out on first use.
    state: IncrementalState | None = None  # What `partial_fit` goes on from.
    # `auto_rwnn` chooses neurons by the response, so it gives its own held-out scores. They are not saved.
    held_out: HeldOut | None = None
    # What adds the allowance for forecasts to its calibration. That takes refits, so it waits until needed.
    pending: Callable[[Calibration], Calibration] | None = None


@dataclass(frozen=True, eq=False)
class Trained:
    """What `RWNN` and `ERWNN` show under R's names. A method's `purpose` is for its errors."""

    predictor: Predictor
    spec: Spec
    classes: tuple[Level, ...] | None
    data: Data | None = None
    evidence: Evidence = field(default_factory=Evidence)

    @property
    def outputs(self) -> tuple[Level, ...]:
        return self.classes or self.spec.responses

    @property
    def labels(self) -> tuple[Level, ...]:
        """What the columns of the probabilities stand for. There are none for a plain regression."""
        return self.classes or (0, 1) * (self.predictor.family_name == "binomial")

    @property
    def is_classifier(self) -> bool:
        """Whether each row has one label, be it a class or a binomial 0 or 1."""
        if self.classes or not self.labels:
            return bool(self.classes)
        return getattr(self.known_calibration(), "class_shares", None) is not None

    def coded(self, rows: Rows) -> Rows:
        """New rows with their response checked, and with two classes in as many columns as the fit has."""
        if self.classes and self.predictor.targets == rows.targets:
            return rows
        return checked_response(self.predictor.family_name, self.classes is not None, rows)

    def by_output(self, means: Array) -> Array:
        """Means with a column for each of the `outputs`. A single share of two classes gives both."""
        return class_shares(means) if means.shape[-1] < len(self.outputs) else means

    @property
    def is_estimated(self) -> bool:
        return all(fit.coefficients.size for fit in self.predictor.fits)

    @property
    def can_hold_out(self) -> bool:
        has_rows = self.is_estimated and (self.evidence.state or self.data) is not None
        return has_rows and self.sample("")[1].folds().count > 1

    def stored(self, purpose: str) -> Data:
        if self.data is None:
            raise ValueError(
                f"{purpose} needs the training rows, and this model has none. A model keeps them when it is "
                "fitted in memory with include_data=True, and saved with save(path, include_data=True)."
            )
        return self.data

    def sample(self, purpose: str) -> tuple[RowSample, HoldOut]:
        """The training rows that have weight, or the sample kept of them, and how to hold them out."""
        if state := self.evidence.state:
            return state.sample, HoldOut.of(state.sample.rows, self.spec.measured)
        rows = self.stored(purpose).rows
        return RowSample.of(rows, rows.count), HoldOut.of(rows, self.spec.measured)

    def held_out_members(self, sample: RowSample, hold_out: HoldOut) -> Iterator[Array]:
        """Each member's scores for the sampled rows, each made without that row."""
        fits, state = [fit.estimated() for fit in self.predictor.fits], self.evidence.state
        problems = list(map(state.problem, range(len(fits)), fits)) if state and state.summaries else []
        sample = replace(sample, rows=self.predictor.detrended(sample.rows))
        members = map(self.predictor.limited, member_predictions(self.predictor, sample, hold_out, problems))
        return (
            members
            if (trend := self.predictor.trend) is None
            else (own + trend.line(sample.rows.X) for own in members)
        )

    def _forecasts(self, rows: Rows, column: int | None) -> Forecasts | None:
        rows, folds = in_time(rows, column)
        return from_origins(rows, folds, refitted(self.predictor, rows)) if folds else None

    def _scored(self, sample: RowSample, hold_out: HoldOut) -> tuple[HeldOut, Forecasts | None]:
        """The sample's held-out scores, and with a time the forecasts that they are part of."""
        if hold_out.folds().count < 2:
            raise ValueError("Held-out errors need at least two different training rows, groups or times.")
        if hold_out.kind == "time" and (forecasts := self._forecasts(sample.expanded, None)):
            return forecasts.held_out(hold_out), forecasts
        members = zip(self.predictor.weights, self.held_out_members(sample, hold_out), strict=True)
        scores = sum((weight * member for weight, member in members), np.zeros(sample.rows.y.shape))
        return HeldOut(sample.expanded, scores, hold_out), None

    def held_out(self, purpose: str) -> HeldOut:
        """Training rows that stand for them all, with the model's held-out scores."""
        return self.evidence.held_out or self._scored(*self.sample(purpose))[0]

    def calibrate(self, held_out: HeldOut) -> Calibration:
        """Calibrate on these held-out scores, and keep the result."""
        is_code, are_classes = np.asarray(self.spec.level_counts) > 0, self.classes is not None
        self.evidence.calibration = calibrate(self.predictor, held_out, is_code, are_classes)
        return self.evidence.calibration

    def _calibrated_afresh(self) -> Calibration:
        sample, hold_out = self.sample("Calibrating intervals or probabilities")
        held_out, forecasts = self._scored(sample, hold_out)
        calibration, rows = self.calibrate(held_out), sample.expanded
        if rows.time is not None:
            calibration = for_all_rows(calibration, self.predictor, held_out, rows)
        column = time_column(self.spec, rows) if calibration.intervals else None
        if column is None or not (forecasts := forecasts or self._forecasts(rows, column)):
            return calibration
        return with_horizon(
            self.predictor, calibration, column, np.array(time_range(rows, column)), forecasts
        )

    def calibration(self) -> Calibration:
        """The calibration, which is completed on first use."""
        known, pending = self.evidence.calibration, self.evidence.pending
        if known is not None and pending is None:
            return known
        with working("calibrate"):
            known = pending(known) if known and pending else self._calibrated_afresh()
        self.evidence.calibration, self.evidence.pending = known, None
        return known

    def known_calibration(self) -> Calibration | None:
        """The calibration, if it is at hand or the rows that are kept can give it. It may lack a horizon."""
        return self.evidence.calibration or (self.calibration() if self.can_hold_out else None)

    def probabilities(self, X: Matrix, offset: Array | None) -> Array:
        """The calibrated probabilities of the classes, (rows, classes)."""
        calibration = self.calibration()
        with self.predictor.on_threads(X):
            return calibration.probabilities(X, self.predictor.scores(X, offset))

    def calibrated(self) -> Trained:
        """The model with its calibration and without any training row, as Dask's workers get it."""
        return Trained(self.predictor, self.spec, self.classes, None, Evidence(self.calibration()))
