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

from ..control import given_settings
from ..core import Array, checks
from ..core.rows import Rows
from ..core.stream import seeded
from ..core.threads import working
from ..fitting import methods
from ..fitting.adaptive import adaptive, merged
from ..fitting.call import as_model
from ..fitting.recipe import Recipe
from ..formula.spec import numeric_spec
from ..model.objects import METHODS
from ..model.parts import Data
from .memory import Memory

ARRAYS: dict[str, Any] = {"accept_sparse": "csr", "dtype": np.float64}
_DEFAULT_NEURONS = 300
_SHORT_ENSEMBLES = {"bag": "bagging", "boost": "boosting", "stack": "stacking"}


def is_clean(array: Any, dimensions: int) -> bool:
    """Whether scikit-learn's checks, which take longer than a small fit, would return this array as it is."""
    is_plain = type(array) is np.ndarray and array.dtype == np.float64 and array.ndim == dimensions
    return is_plain and array.size > 0 and checks.all_finite(array)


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

    def _recipe(self) -> Recipe:
        settings = given_settings(self.control)
        own = {"activation": self.activation, "lnorm": self.lnorm, "standardize": self.standardize}
        for name in settings.keys() & {*own, "n_hidden", "include_data", "include_estimate"}:
            advice = (
                "is a parameter of the estimator itself" if hasattr(self, name) else "is not for estimators"
            )
            raise ValueError(f"control must not hold {name!r}, which {advice}.")
        n_hidden = _DEFAULT_NEURONS if self.n_hidden is None else self.n_hidden
        # R's mistakes are for R's scripts: set_options does not reach an estimator.
        return Recipe.of(n_hidden, self.lambda_, self.autoencoder, {"r_compat": False} | settings | own)

    def _method(self) -> methods.Method:
        if self.ensemble is None:
            return methods.single
        name = checks.choice("ensemble", self.ensemble, METHODS, _SHORT_ENSEMBLES)
        if name == "ed":
            return methods.ensemble_deep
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
        recipe, method = self._recipe(), self._method()
        shaping = (self.n_hidden, self.activation, self.autoencoder, self.ensemble, self.control)
        is_adaptive = (
            all(value is None for value in shaping) and recipe.control.lnorm == "l2" and self.standardize
        )
        with seeded(self._seed()), working(type(self).__name__, self.n_jobs):
            rows = merged(rows) if is_adaptive else rows
            fitted = adaptive(rows, recipe.objective, expect_more) if is_adaptive else method(recipe, rows)
        self._keep(Memory.of(fitted, rows, recipe.objective.lambda_, classes), outputs)

    def _extend(self, rows: Rows) -> None:
        if rows.count:
            with working(type(self).__name__, self.n_jobs):
                self._keep(self._memory.extended(rows), self.model_.outputs)

    def _keep(self, memory: Memory, outputs: Sequence[Any]) -> None:
        rows, classes = memory.rows, tuple(outputs) if memory.classes else None
        names = list(getattr(self, "feature_names_in_", [f"x{k}" for k in range(rows.inputs)]))
        spec = numeric_spec(names, ["y"] if classes else outputs, memory.count)
        has_rows = memory.is_complete and isinstance(rows.X, np.ndarray)
        self._memory = memory
        self.model_ = as_model(
            memory.fitted, spec, classes, Data(rows.X, rows.y, classes, rows.weights) if has_rows else None
        )

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, skip_check_array=is_clean(X, 2), **ARRAYS)

    def _scores(self, X: Any) -> Array:
        X = self._checked(X)
        with working("predict", self.n_jobs):
            return self.model_.predictor.mean(X)
