"""What the regressor and the classifier share: from parameters and checked arrays to a model."""

from __future__ import annotations

import numbers
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .._utils import Array, checks
from .._utils.parallel import working
from ..control import given_settings
from ..data.rows import Rows
from ..fitting import methods
from ..fitting.adaptive import adaptive, merged
from ..fitting.incremental import extended
from ..fitting.settings import Settings
from ..formula.spec import numeric_spec
from ..model.objects import METHODS, as_model
from ..model.parts import Data
from ..random import seeded
from ..solvers.fit import Fit
from ..solvers.incremental import IncrementalState

ARRAYS: dict[str, Any] = {"accept_sparse": "csr", "dtype": np.float64}
_DEFAULT_NEURONS = 300
_SHORT_ENSEMBLES = {"bag": "bagging", "boost": "boosting", "stack": "stacking"}


class NetworkEstimator(BaseEstimator):
    n_hidden: Any
    lambda_: Any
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

    def _set_arguments(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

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
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        # The usual test would take the parameter lambda_ for a fitted attribute.
        return hasattr(self, "model_")

    def _learns_in_batches(self) -> bool:
        resampled = str(self.ensemble).lower().startswith(("bag", "boost")) or (
            self.ensemble and self.optimise
        )
        if self.autoencoder is not None or resampled:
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
        # R's mistakes are for R's scripts: set_options does not reach an estimator.
        return Settings.of(n_hidden, self.lambda_, self.autoencoder, {"r_compat": False} | settings | own)

    def _method(self) -> methods.Method:
        if self.ensemble is None:
            return methods.SINGLE
        name = checks.choice("ensemble", self.ensemble, METHODS, _SHORT_ENSEMBLES)
        if name == "ed":
            return methods.ENSEMBLE_DEEP
        return methods.ensemble(name, self.B, self.epsilon, self.optimise, self.folds)

    def _seed(self) -> int:
        if isinstance(self.random_state, numbers.Integral):
            return checks.whole("random_state", self.random_state, 0, 2**32 - 1)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _rows(self, X: Any, y: Array, weights: Array | None) -> Rows:
        if not isinstance(X, np.ndarray) and not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        return Rows(X, y, weights).without_weightless()

    def _fit(self, rows: Rows, outputs: Sequence[Any], classes: bool, expect_more: bool) -> None:
        if not rows.count:
            raise ValueError("sample_weight is zero in every row.")
        settings, method = self._settings(), self._method()
        shaping = (self.n_hidden, self.activation, self.autoencoder, self.ensemble, self.control)
        is_adaptive = (
            all(value is None for value in shaping) and settings.control.lnorm == "l2" and self.standardize
        )
        with seeded(self._seed()), working(type(self).__name__, self.n_jobs):
            if is_adaptive:
                rows = merged(rows)
                fits, weights, inflation = adaptive(rows, settings.objective, expect_more)
            else:
                (fits, weights), inflation = method.fit(settings, rows), 1.0
        state = IncrementalState.of(fits, rows, settings.objective.lambda_)
        self._keep(
            fits, weights, "stacking" if is_adaptive else method.name, state, outputs, classes, inflation
        )

    def _extend(self, rows: Rows) -> None:
        if rows.count:
            model, old = self.model_, vars(self.model_)["_state"]
            with working(type(self).__name__, self.n_jobs):
                fits, state = extended(model._fits()[0], old, rows)
            # The hidden layers saw only the first batch, whose share of the rows has fallen.
            inflation = 1 + (model.inflation - 1) * old.sample.count / state.sample.count
            _, weights, method = model._members()
            self._keep(fits, weights, method, state, model.outputs, bool(model.classes), inflation)

    def _keep(
        self,
        fits: list[Fit],
        weights: Array,
        method: str | None,
        state: IncrementalState,
        outputs: Sequence[Any],
        are_classes: bool,
        inflation: float,
    ) -> None:
        rows, classes = state.sample.rows, tuple(outputs) if are_classes else None
        names = list(getattr(self, "feature_names_in_", [f"x{k}" for k in range(rows.inputs)]))
        spec = numeric_spec(names, ["y"] if classes else outputs, state.sample.count)
        has_rows = state.sample.is_complete and isinstance(rows.X, np.ndarray)
        data = Data(rows.X, rows.y, classes, rows.weights) if has_rows else None
        self.model_: Any = as_model(fits, weights, method, spec, classes, data, inflation)
        self.model_._attach(None, state)

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **ARRAYS)

    def _scores(self, X: Any) -> Array:
        X = self._checked(X)
        with working("predict", self.n_jobs):
            return self.model_._scores(X)
