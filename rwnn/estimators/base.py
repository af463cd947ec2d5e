"""What the regressor and the classifier share: from parameters and checked arrays to a model."""

import numbers
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._utils import Array, Matrix, checks
from .._utils.caller import warn
from .._utils.parallel import working
from ..auto.tuned import self_tuned
from ..control import given_settings
from ..data.rows import Rows, joined
from ..data.sample import RowSample
from ..data.times import checked_time
from ..fitting import methods
from ..fitting.incremental import extended
from ..fitting.settings import Settings
from ..formula.screening import screen_extremes
from ..formula.spec import Spec
from ..formula.values import Level, Value
from ..model.base import trained
from ..model.objects import ERWNN, METHODS, RWNN, as_model
from ..random import seeded
from ..solvers.families import checked_response
from ..solvers.incremental import KEPT_ROWS, IncrementalState
from ..trained import Data, Evidence, Trained
from ..uncertainty.weighted import effective_size
from . import inputs

_DEFAULT_NEURONS = 300
_STREAMED_ROWS = 20_000  # Under `partial_fit`, a self-tuning model chooses again on this many.
_SHORT_ENSEMBLES = {"bag": "bagging", "boost": "boosting", "stack": "stacking"}


class NetworkEstimator(BaseEstimator):
    """The fitted model is `model_`, which also owns the calibration and what `partial_fit` goes on from."""

    n_hidden: Any
    lambda_: Any
    formula: str | None
    family: str | None
    activation: Any
    lnorm: str
    standardize: bool
    autoencoder: str | None
    ensemble: str | None
    B: int
    epsilon: float
    optimise: bool
    folds: int
    control: Any
    random_state: Any
    n_jobs: int | None
    model_: RWNN | ERWNN

    def _set_arguments(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _targets(
        self, y: Any, weights: Array | None, reset: bool, classes: Any
    ) -> tuple[Array, Array | None]:
        """The coded response (rows, targets), and the rows' weights."""
        raise NotImplementedError

    @contextmanager
    def _unharmed_on_error(self) -> Iterator[None]:
        """Checking the input already sets attributes, which must not outlive a fit that fails."""
        before = dict(self.__dict__)
        try:
            yield
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self._tunes_itself
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        # The usual test would take the parameter lambda_ for a fitted attribute.
        return hasattr(self, "model_")

    @property
    def _tunes_itself(self) -> bool:
        """Whether no parameter describes a network."""
        unset = all(
            v is None for v in (self.n_hidden, self.activation, self.autoencoder, self.ensemble, self.control)
        )
        return unset and (str(self.lnorm).lower(), str(self.lambda_).lower(), str(self.standardize)) in (
            ("l2", "auto", "True"),
            ("l2", "none", "True"),
        )

    def _learns_in_batches(self) -> bool:
        is_resampled = str(self.ensemble).lower().startswith(("bag", "boost")) or (
            self.ensemble and self.optimise
        )
        if self.autoencoder is not None or is_resampled:
            raise AttributeError(
                "Auto-encoders and resampled ensembles need all rows at once, so have no partial_fit."
            )
        return True

    def _settings(self) -> Settings:
        settings = given_settings(self.control)
        own = {"activation": self.activation, "lnorm": self.lnorm, "standardize": self.standardize}
        for name in settings.keys() & {*own, "n_hidden", "include_data", "include_estimate"}:
            advice = (
                "is a parameter of the estimator itself" if hasattr(self, name) else "is not for estimators"
            )
            raise ValueError(f"control must not hold {name!r}, which {advice}.")
        n_hidden = _DEFAULT_NEURONS if self.n_hidden is None else self.n_hidden
        # R's mistakes are for R's scripts, so set_options does not reach an estimator.
        control = {"r_compat": False} | settings | own
        return Settings.of(n_hidden, self.lambda_, self.autoencoder, control, self.family)

    def _method(self) -> methods.Method:
        if self.ensemble is None:
            return methods.SINGLE
        if self.family is not None:
            raise checks.refusal("family", self.family, "left out with ensemble=, which uses least squares")
        name = checks.choice("ensemble", self.ensemble, METHODS, _SHORT_ENSEMBLES)
        if name == "ed":
            return methods.ENSEMBLE_DEEP
        return methods.ensemble(name, self.B, self.epsilon, self.optimise, self.folds)

    def _seed(self) -> int:
        if isinstance(self.random_state, numbers.Integral):
            return checks.whole("random_state", self.random_state, 0, 2**32 - 1)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _rows(
        self, X: Matrix, offset: Array | None, y: Any, sample_weight: Any, reset: bool, classes: Any = None
    ) -> Rows:
        count, weights = X.shape[0], None
        if sample_weight is not None:
            given = np.full(count, sample_weight) if checks.is_number(sample_weight) else sample_weight
            weights = checks.row_weights(given, count)
        y = y if y is None or hasattr(y, "shape") else np.asarray(y)
        if y is not None and y.shape[:1] != (count,):
            raise ValueError(
                f"X and y have inconsistent numbers of samples: {count} rows, and y of shape {y.shape}."
            )
        targets, weights = self._targets(y, weights, reset, classes)
        return Rows(X, targets, weights, offset=offset)

    def _fit_rows(
        self, rows: Rows, spec: Spec, classes: tuple[Level, ...] | None, expect_more: bool
    ) -> Trained:
        """A new model of these rows, with what it needs to learn from more."""
        settings, method = self._settings(), self._method()
        with seeded(self._seed()), working(type(self).__name__, self.n_jobs):
            if self._tunes_itself:
                model = self_tuned(rows, spec, classes, settings.objective.family)
                size = _STREAMED_ROWS if expect_more else KEPT_ROWS
                state = IncrementalState.of(model.predictor.fits, rows, 0.0, bool(classes), size)
                model.evidence.state = replace(
                    state, chosen_at=state.sample.counts, chosen_from=_effective_rows(rows)
                )
                return model
            predictor = method.fit(settings._replace(expect_more=expect_more), rows, spec.measured)
            size = KEPT_ROWS if predictor.fits[0].summary is not None else max(KEPT_ROWS, rows.count)
            state = IncrementalState.of(predictor.fits, rows, settings.objective.lambda_, bool(classes), size)
        return Trained(predictor, spec, classes, None, Evidence(state=state))

    def _keep(self, model: Trained, variables: dict[str, Value]) -> None:
        """Make this the fitted model. If it keeps every row, they are its `data` too."""
        assert model.evidence.state is not None
        sample = model.evidence.state.sample
        has_rows = sample.rows.count == model.spec.rows_used and isinstance(sample.rows.X, np.ndarray)
        self.model_ = as_model(
            replace(model, data=Data.of(sample.rows, model.classes, variables) if has_rows else None)
        )

    def _first_fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        time: str | None,
        classes: Any = None,
        expect_more: bool = False,
    ) -> Self:
        with self._unharmed_on_error():
            family = self._settings().objective.family
            spec, design, offset, variables = inputs.learned(self, X, groups, self._tunes_itself)
            rows = self._rows(design, offset, y, sample_weight, True, classes)
            are_classes = hasattr(self, "classes_")
            is_measured = not (are_classes or family == "binomial" or offset is not None)
            responses = dict(zip(self._outputs(rows.targets)[1], rows.y.T)) if is_measured else {}
            for finding in screen_extremes(responses, rows.weights, spec.times(design, time), int):
                warn(finding)
            rows = checked_response("binomial" if are_classes and spec.raw else family, are_classes, rows)
            spec = replace(spec, time=checked_time(time, groups))
            rows = replace(rows, groups=inputs.groups_of(groups, X, rows.count))
            rows, used = inputs.timed(self, spec, X, rows), rows.row_weights > 0
            if not used.any():
                raise ValueError("sample_weight is zero in every row.")
            labels, names = self._outputs(rows.targets)
            spec = replace(spec, responses=names, rows_used=int(used.sum()), formula=_formula(names, spec))
            model = self._fit_rows(rows.without_weightless(), spec, labels, expect_more)
            self._keep(model, {name: value[used] for name, value in variables.items()})
        return self

    def _outputs(self, targets: int) -> tuple[tuple[Level, ...] | None, tuple[str, ...]]:
        """The classes, if any, and the names of the responses."""
        return None, ("y",) if targets == 1 else tuple(f"y{k}" for k in range(targets))

    def _chosen_again(
        self, state: IncrementalState, batch: Rows, spec: Spec, classes: tuple[Level, ...] | None
    ) -> Trained | None:
        """A new self-tuning model of the kept rows and the batch, if one is due."""
        kept = state.sample
        sample = kept + RowSample.of_batch(batch, kept.size, bool(classes), kept.count)
        at_hand = joined(kept.expanded, batch)
        effective = _effective_rows(at_hand)
        if not _is_due(state, sample, effective):
            return None
        model = self._fit_rows(at_hand, spec, classes, False)
        model.evidence.state = IncrementalState(sample, (), 0.0, 0.0, sample.counts, effective)
        return model

    def _extend(self, X: Any, y: Any, sample_weight: Any) -> Self:
        model, design, offset = self._design(X)
        predictor, state = model.predictor, model.evidence.state
        assert state is not None
        inputs.screen_blank(self, model.spec, X)
        if predictor.trend:
            inputs.screen_times(model.spec, predictor.trend, design)
        rows = model.coded(self._rows(design, offset, y, sample_weight, False))
        rows = inputs.timed(self, model.spec, X, rows).without_weightless()
        checks.matrix("y", rows.y, predictor.targets)
        if not rows.count:
            return self
        spec = replace(model.spec, rows_used=model.spec.rows_used + rows.count)
        grown = None
        if predictor.is_self_tuned:
            state = _with_room(state, bool(model.classes))
            grown = self._chosen_again(state, rows, spec, model.classes)
        if grown is None:
            with working(type(self).__name__, self.n_jobs):
                fits, state = extended(predictor, state, rows, spec.measured)
            # Leave-one-out would flatter neurons that the response chose, so those keep their calibration.
            evidence = replace(
                model.evidence if predictor.is_self_tuned else Evidence(), state=state, held_out=None
            )
            predictor = replace(predictor, fits=fits, stand_in=None).covering(rows)
            grown = Trained(predictor, spec, model.classes, None, evidence)
        self._keep(grown, {})
        return self

    def _design(self, X: Any) -> tuple[Trained, Matrix, Array | None]:
        check_is_fitted(self)
        return trained(self.model_), *inputs.coded(self, self.model_.spec, X)


def _effective_rows(rows: Rows) -> float:
    return effective_size(rows.row_weights, np.arange(rows.count))


def _with_room(state: IncrementalState, by_class: bool) -> IncrementalState:
    """The state with room for a stream, if it has less than the last choice of neurons took.

    The few rows that `fit` kept are then weighted to stand for the others.
    """
    if state.sample.size >= min(state.chosen_from, _STREAMED_ROWS):
        return state
    sample = RowSample.of_batch(state.sample.expanded, _STREAMED_ROWS, by_class)
    return replace(state, sample=sample, chosen_at=sample.counts)


def _is_due(state: IncrementalState, sample: RowSample, effective: float) -> bool:
    """Whether to choose the neurons again, now that the `sample` has grown and `effective` rows are at hand.

    That is when a class is new. It is also when the rows of any class have doubled, unless so few were
    kept that it would lose more than it gains.
    """
    before = state.sample.counts if state.chosen_at is None else state.chosen_at
    has_doubled = (sample.counts >= np.maximum(2 * before, 1)).any() and 2 * effective >= state.chosen_from
    return bool(
        (state.sample.is_complete and state.sample.count < KEPT_ROWS)
        or has_doubled
        or sample.counts[before == 0].any()
    )


def _formula(responses: Sequence[str], spec: Spec) -> str:
    """The two-sided formula that a model shows."""
    left = responses[0] if len(responses) == 1 else f"cbind({', '.join(responses)})"
    return f"{left} ~{spec.formula.partition('~')[2]}" if spec.is_plain else spec.formula
