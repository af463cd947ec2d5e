"""The two estimators."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import validate_data

from .._utils import Array, checks
from .._utils.parallel import working
from ..data.rows import Rows, dense
from ..formula.newdata import index_of
from ..formula.training import class_targets
from ..formula.values import as_level
from ..model.answers import interval_frame
from .base import ARRAYS, NetworkEstimator


def _weights(sample_weight: Any, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    return checks.row_weights(
        np.full(rows, sample_weight) if checks.is_number(sample_weight) else sample_weight, rows
    )


class RWNNRegressor(RegressorMixin, NetworkEstimator):
    """Random weight neural network regression, which tunes itself when given no arguments.

    With `n_hidden`, `activation`, `lnorm`, `standardize`, `autoencoder`, `ensemble` and `control` all
    left alone, it fits a small stack of networks whose hidden weights follow the data. Setting any of
    them fits exactly the network that they describe.

    Parameters
    ----------
    n_hidden : int or sequence of int, optional
        Neurons per layer; 300 if only other parameters describe the network.
    lambda_ : float or "auto"
        The output layer's penalty; a pair with `autoencoder`, as for `ae_rwnn`.
    activation : str or sequence of str, optional
        As for `control_rwnn`.
    lnorm : {"l2", "l1"}
        Ridge or lasso.
    standardize : bool
        Centre and scale the inputs, and leave the constant unpenalised.
    autoencoder : {"l1", "l2"}, optional
        Pre-train the hidden layers as `ae_rwnn` does.
    ensemble : {"bagging", "boosting", "stacking", "ed"}, optional
        Fit as `bag_rwnn`, `boost_rwnn`, `stack_rwnn` or `ed_rwnn` does.
    B, epsilon, optimise, folds
        As for those functions.
    control : dict, optional
        Any other settings of `control_rwnn`.
    random_state : int or RandomState, optional
        An int draws the same weights as the formula functions' `seed`.
    n_jobs : int, optional
        Threads; by default the cores that this process may use.

    Attributes
    ----------
    model_ : RWNN or ERWNN
        The fitted model, with the chosen lambda in ``model_.lambda_``.
    n_features_in_ : int
    feature_names_in_ : ndarray
        Present if `X` had string column names.

    Examples
    --------
    >>> X, y = rw.example_data.drop(columns="y"), rw.example_data.y
    >>> rw.RWNNRegressor(random_state=0).fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.99
    True
    """

    def __init__(
        self,
        n_hidden: Any = None,
        lambda_: Any = "auto",
        *,
        activation: Any = None,
        lnorm: str = "l2",
        standardize: bool = True,
        autoencoder: str | None = None,
        ensemble: str | None = None,
        B: int = 100,
        epsilon: float = 0.1,
        optimise: bool = False,
        folds: int = 10,
        control: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._set_arguments(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _training(self, X: Any, y: Any, sample_weight: Any, reset: bool) -> tuple[Rows, bool]:
        X, y = validate_data(self, X, y, reset, multi_output=True, y_numeric=True, **ARRAYS)
        return self._rows(
            X, checks.finite_matrix("y", dense(y)), _weights(sample_weight, X.shape[0])
        ), y.ndim == 1

    def _first_fit(self, X: Any, y: Any, sample_weight: Any, expect_more: bool) -> Self:
        with self._unharmed_on_error():
            rows, self._is_flat = self._training(X, y, sample_weight, reset=True)
            names = ["y"] if rows.targets == 1 else [f"y{k}" for k in range(rows.targets)]
            self._fit(rows, names, classes=False, expect_more=expect_more)
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to `X` (rows, inputs), dense or sparse, and `y` (rows,) or (rows, responses).

        Examples
        --------
        >>> rw.RWNNRegressor(n_hidden=[8, 4]).fit([[0], [1], [2]], [0, 1, 4]).model_.n_hidden
        (8, 4)
        """
        return self._first_fit(X, y, sample_weight, expect_more=False)

    @available_if(NetworkEstimator._learns_in_batches)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from one more batch. The first batch fixes the hidden layers and the scaling.

        Examples
        --------
        >>> model = rw.RWNNRegressor(n_hidden=20, lambda_=0, random_state=0)
        >>> model.partial_fit([[0], [1]], [0, 1]).partial_fit([[2]], [4]).predict([[1], [2]]).round(6)
        array([1., 4.])
        """
        if not self.__sklearn_is_fitted__():
            return self._first_fit(X, y, sample_weight, expect_more=True)
        rows = self._training(X, y, sample_weight, reset=False)[0]
        checks.matrix("y", rows.y, len(self.model_.outputs))
        self._extend(rows)
        return self

    def predict(self, X: Any) -> Array:
        """Predict, in the shape that `y` had.

        Examples
        --------
        >>> rw.RWNNRegressor().fit([[0], [1], [2]], [0, 1, 4]).predict([[1.5]]).shape
        (1,)
        """
        predictions = self._scores(X)
        return predictions[:, 0] if self._is_flat else predictions

    def predict_interval(self, X: Any, level: float = 0.9) -> pd.DataFrame:
        """Predict with an interval, as `RWNN.predict_interval` does.

        Examples
        --------
        >>> list(rw.RWNNRegressor().fit([[0], [1], [2]], [0, 1, 4]).predict_interval([[1.5]]))
        ['fit', 'lwr', 'upr']
        """
        inputs, level = self._checked(X), checks.number("level", level, 0, 1, strict=True)
        model = self.model_
        fits, weights = model._fits()
        with working("predict", self.n_jobs):
            return interval_frame(
                fits, weights, model._calibrated(), level, model.outputs, inputs, index_of(X)
            )


class RWNNClassifier(ClassifierMixin, NetworkEstimator):
    """Random weight neural network classification, which tunes itself when given no arguments.

    Parameters
    ----------
    n_hidden, lambda_, activation, lnorm, standardize, autoencoder, ensemble
        As for `RWNNRegressor`.
    B, epsilon, optimise, folds, control, random_state, n_jobs
        As for `RWNNRegressor`.
    class_weight : dict or "balanced", optional
        What multiplies the weight of each class's rows. "balanced" gives the classes equal totals.

    Attributes
    ----------
    classes_ : ndarray
        The label of each score column.
    model_, n_features_in_, feature_names_in_
        As for `RWNNRegressor`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> rw.RWNNClassifier(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    def __init__(
        self,
        n_hidden: Any = None,
        lambda_: Any = "auto",
        *,
        activation: Any = None,
        lnorm: str = "l2",
        standardize: bool = True,
        autoencoder: str | None = None,
        ensemble: str | None = None,
        B: int = 100,
        epsilon: float = 0.1,
        optimise: bool = False,
        folds: int = 10,
        control: Any = None,
        class_weight: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._set_arguments(locals())

    class_weight: Any

    def _class_weights(self, codes: Array, weights: Array | None) -> Array:
        labels = self.classes_.tolist()
        if isinstance(self.class_weight, Mapping):
            if self.class_weight.keys() - set(labels) and set(labels) - self.class_weight.keys():
                raise checks.refusal(
                    "class_weight", self.class_weight, f"keyed by the classes {checks.shown(labels)}"
                )
            return np.array(
                [checks.number("class_weight", self.class_weight.get(label, 1), 0) for label in labels]
            )
        checks.choice("class_weight (unless it is a dict)", self.class_weight, ["balanced"])
        totals = np.bincount(codes, weights, len(labels))
        return totals.sum() / max(1, np.count_nonzero(totals)) / np.where(totals > 0, totals, 1)

    def _training(self, X: Any, y: Any, sample_weight: Any, reset: bool, classes: Any = None) -> Rows:
        X, y = validate_data(self, X, y, reset=reset, **ARRAYS)
        check_classification_targets(y)
        present, codes = np.unique(y, return_inverse=True)
        if reset:
            self.classes_ = present if classes is None else unique_labels(classes)
            if len(self.classes_) < 2:
                raise ValueError("y has only one class. For a first batch, list all of them in classes=.")
        position = {label: k for k, label in enumerate(self.classes_.tolist())}
        if new := [label for label in present.tolist() if label not in position]:
            raise ValueError(
                f"y has the class {new[0]!r}, which is not among {checks.shown(list(position))}. "
                "List every class in classes= at the first call of partial_fit."
            )
        codes = np.array([position[label] for label in present.tolist()])[codes]
        weights = _weights(sample_weight, len(codes))
        if self.class_weight is not None:
            weights = self._class_weights(codes, weights)[codes] * (1 if weights is None else weights)
        return self._rows(X, class_targets(codes, len(position)), weights)

    def _first_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any, expect_more: bool) -> Self:
        with self._unharmed_on_error():
            rows = self._training(X, y, sample_weight, True, classes)
            self._fit(
                rows, list(map(as_level, self.classes_.tolist())), classes=True, expect_more=expect_more
            )
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to `X` (rows, inputs), dense or sparse, and the labels `y`.

        Examples
        --------
        >>> rw.RWNNClassifier().fit([[0], [1], [5], [6]], ["b", "b", "a", "a"]).classes_.tolist()
        ['a', 'b']
        """
        return self._first_fit(X, y, sample_weight, None, expect_more=False)

    @available_if(NetworkEstimator._learns_in_batches)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch. The first batch fixes the hidden layers, the scaling and the classes.

        Pass `classes` with the first batch if it may lack some; a batch with any other class is refused.

        Examples
        --------
        >>> model = rw.RWNNClassifier(n_hidden=20, lambda_=0.01, random_state=0)
        >>> model.partial_fit([[0], [1]], [0, 0], classes=[0, 1]).partial_fit([[5]], [1]).predict([[5]])
        array([1])
        """
        if isinstance(self.class_weight, str):
            raise ValueError("class_weight='balanced' needs all rows at once. For partial_fit, pass a dict.")
        if not self.__sklearn_is_fitted__():
            return self._first_fit(X, y, sample_weight, classes, expect_more=True)
        if classes is not None and not np.array_equal(unique_labels(classes), self.classes_):
            raise checks.refusal(
                "classes", classes, f"those of the first batch, {checks.shown(self.classes_.tolist())}"
            )
        self._extend(self._training(X, y, sample_weight, reset=False))
        return self

    def decision_function(self, X: Any) -> Array:
        """Each class's score, near +1 for the row's class and -1 otherwise; with two classes, the second's.

        Examples
        --------
        >>> rw.RWNNClassifier().fit([[0], [1], [5], [6]], [0, 0, 1, 1]).decision_function([[6]]).shape
        (1,)
        """
        scores = self._scores(X)
        return (scores[:, 1] - scores[:, 0]) / 2 if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> Array:
        """The class of the largest score.

        Examples
        --------
        >>> rw.RWNNClassifier(random_state=0).fit([[0], [1], [5], [6]], [0, 0, 1, 1]).predict([[6]])
        array([1])
        """
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Array:
        """Probabilities in the order of `classes_`, calibrated on held-out scores.

        Examples
        --------
        >>> rw.RWNNClassifier().fit([[0], [1], [5], [6]], [0, 0, 1, 1]).predict_proba([[6]]).shape
        (1, 2)
        """
        scores = self._scores(X)
        return self.model_._calibrated().probabilities(scores)


# Pickles name a class by its module. Naming the package keeps them valid when files move.
RWNNRegressor.__module__ = RWNNClassifier.__module__ = "rwnn"
