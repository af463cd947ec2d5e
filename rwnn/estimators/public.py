"""The two estimators."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_array, column_or_1d

from .._utils import Array, checks
from .._utils.parallel import working
from ..data.rows import dense
from ..formula.response import class_targets
from ..formula.values import Level, as_level
from ..model.answers import interval_frame
from ..uncertainty.calibration import Calibration
from .base import NetworkEstimator


def _checked_y(y: Any, **options: Any) -> Any:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    return check_array(y, ensure_2d=False, input_name="y", **options)


class RWNNRegressor(RegressorMixin, NetworkEstimator):
    """Random weight neural network regression, which tunes itself when given no arguments.

    Unless `n_hidden`, `lambda_`, `activation`, `lnorm`, `standardize`, `autoencoder`, `ensemble` or
    `control` is set, it fits the model of `auto_rwnn`, which takes missing values. Setting any of them
    fits exactly the network that they describe. Either takes frames with text, categories and dates.

    Parameters
    ----------
    n_hidden : int or sequence of int, optional
        Neurons per layer; 300 if only other parameters describe the network.
    lambda_ : float or "auto"
        The output layer's penalty; a pair with `autoencoder`, as for `ae_rwnn`.
    formula : str, optional
        A one-sided formula on the columns of `X`, such as ``"~ log(a) + g"``. By default, all of them.
    family : {"gaussian", "binomial", "poisson", "gamma"}, optional
        As for `rwnn`. It allows ``offset()`` in the formula, and no `ensemble`.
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
        formula: str | None = None,
        family: str | None = None,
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
        tags.target_tags.positive_only = str(self.family).lower() not in ("none", "gaussian")
        tags.target_tags.multi_output = not tags.target_tags.positive_only
        return tags

    def _targets(
        self, y: Any, weights: Array | None, reset: bool, classes: Any
    ) -> tuple[Array, Array | None]:
        y = _checked_y(y, accept_sparse="csr", dtype=np.float64)
        if not self.__sklearn_tags__().target_tags.multi_output and y.shape[1:] == (1,):
            y = column_or_1d(y, warn=True)
        if reset:
            self._is_flat = y.ndim == 1
        return checks.matrix("y", dense(y)), weights

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: str | None = None
    ) -> Self:
        """Fit to `X`, a frame or a dense or sparse matrix, and `y`, (rows,) or (rows, responses).

        `groups` is one label per row, or the name of a column of `X`. A group is held out whole.
        `time` names the column of `X` that orders the rows, as for `rwnn`.

        Examples
        --------
        >>> rw.RWNNRegressor(n_hidden=[8, 4]).fit([[0], [1], [2]], [0, 1, 4]).model_.n_hidden
        (8, 4)
        """
        return self._first_fit(X, y, sample_weight, groups, time)

    @available_if(NetworkEstimator._learns_in_batches)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from one more batch. The first batches fix the hidden layers and the scaling.

        Examples
        --------
        >>> model = rw.RWNNRegressor(n_hidden=20, lambda_=0, random_state=0)
        >>> model.partial_fit([[0], [1]], [0, 1]).partial_fit([[2]], [4]).predict([[1], [2]]).round(6)
        array([1., 4.])
        """
        if not self.__sklearn_is_fitted__():
            return self._first_fit(X, y, sample_weight, None, None, expect_more=True)
        return self._extend(X, y, sample_weight)

    def predict(self, X: Any) -> Array:
        """Predict, in the shape that `y` had.

        Examples
        --------
        >>> rw.RWNNRegressor().fit([[0], [1], [2]], [0, 1, 4]).predict([[1.5]]).shape
        (1,)
        """
        model, design, offset = self._design(X)
        with working("predict", self.n_jobs):
            predictions = model.predictor.means(design, offset)
        return predictions[:, 0] if self._is_flat else predictions

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination. Successes and failures count as shares, weighted by their trials.

        Examples
        --------
        >>> X, y = [[0], [1], [2]], [[1, 9], [5, 5], [9, 1]]
        >>> rw.RWNNRegressor(5, 0, family="binomial").fit(X, y).score(X, y) > 0.99
        True
        """
        if self.family is not None and self.family.lower() == "binomial":
            model, design, offset = self._design(X)
            rows = model.coded(self._rows(design, offset, y, sample_weight, False))
            y, sample_weight = rows.y, rows.weights
        return super().score(X, y, sample_weight)

    def predict_interval(self, X: Any, level: float = 0.9, *, trials: Any = None) -> pd.DataFrame:
        """Predict with an interval, as `RWNN.predict_interval` does.

        Examples
        --------
        >>> list(rw.RWNNRegressor().fit([[0], [1], [2]], [0, 1, 4]).predict_interval([[1.5]]))
        ['fit', 'lwr', 'upr']
        """
        (model, design, offset), level = self._design(X), checks.number("level", level, 0, 1, strict=True)
        with working("predict", self.n_jobs):
            return interval_frame(model, level, trials, design, offset, X)


class RWNNClassifier(ClassifierMixin, NetworkEstimator):
    """Random weight neural network classification, which tunes itself when given no arguments.

    Parameters
    ----------
    n_hidden, lambda_, formula, family, activation, lnorm, standardize, autoencoder, ensemble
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
        formula: str | None = None,
        family: str | None = None,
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
        # A class that this batch lacks has no rows to weight.
        return totals.sum() / (np.count_nonzero(totals) or 1) / np.where(totals > 0, totals, 1)

    def _targets(
        self, y: Any, weights: Array | None, reset: bool, classes: Any
    ) -> tuple[Array, Array | None]:
        y = column_or_1d(_checked_y(y, dtype=None), warn=True)
        check_classification_targets(y)
        present, codes = np.unique(y, return_inverse=True)
        if reset:
            self.classes_ = present if classes is None else unique_labels(classes)
            if len(self.classes_) < 2:
                raise ValueError("y has only one class. For a first batch, list all of them in classes=.")
            if self.family is not None:
                checks.choice("A classifier's family", self.family, ["binomial"])
        position = {label: k for k, label in enumerate(self.classes_.tolist())}
        if new := [label for label in present.tolist() if label not in position]:
            raise ValueError(
                f"y has the class {new[0]!r}, which is not among {checks.shown(list(position))}. "
                "List every class in classes= at the first call of partial_fit."
            )
        codes = np.array([position[label] for label in present.tolist()])[codes]
        if self.class_weight is not None:
            weights = self._class_weights(codes, weights)[codes] * (1 if weights is None else weights)
        return class_targets(codes, len(position)), weights

    def _outputs(self, targets: int) -> tuple[tuple[Level, ...] | None, tuple[str, ...]]:
        return tuple(map(as_level, self.classes_.tolist())), ("y",)

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: str | None = None
    ) -> Self:
        """Fit to `X`, a frame or a dense or sparse matrix, and the labels `y`. See `RWNNRegressor.fit`.

        Examples
        --------
        >>> rw.RWNNClassifier().fit([[0], [1], [5], [6]], ["b", "b", "a", "a"]).classes_.tolist()
        ['a', 'b']
        """
        return self._first_fit(X, y, sample_weight, groups, time)

    @available_if(NetworkEstimator._learns_in_batches)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch. The first batch fixes the classes.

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
            return self._first_fit(X, y, sample_weight, None, None, classes, expect_more=True)
        if classes is not None and not np.array_equal(unique_labels(classes), self.classes_):
            raise checks.refusal(
                "classes", classes, f"those of the first batch, {checks.shown(self.classes_.tolist())}"
            )
        return self._extend(X, y, sample_weight)

    def decision_function(self, X: Any) -> Array:
        """The logs of the probabilities; with two classes, the log odds of the second.

        Examples
        --------
        >>> rw.RWNNClassifier().fit([[0], [1], [5], [6]], [0, 0, 1, 1]).decision_function([[6]]).shape
        (1,)
        """
        logs = np.log(self.predict_proba(X).clip(min=1e-300))
        return logs[:, 1] - logs[:, 0] if len(self.classes_) == 2 else logs

    def predict(self, X: Any) -> Array:
        """The class of the largest probability.

        Examples
        --------
        >>> rw.RWNNClassifier(random_state=0).fit([[0], [1], [5], [6]], [0, 0, 1, 1]).predict([[6]])
        array([1])
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Array:
        """Probabilities in the order of `classes_`, calibrated on held-out scores.

        Examples
        --------
        >>> rw.RWNNClassifier().fit([[0], [1], [5], [6]], [0, 0, 1, 1]).predict_proba([[6]]).shape
        (1, 2)
        """
        model, design, offset = self._design(X)
        with working("predict", self.n_jobs):
            # A single row or group leaves nothing to calibrate on.
            calibration = model.known_calibration() or Calibration(np.empty(0))
            return calibration.probabilities(design, model.predictor.scores(design, offset))


# Pickles name a class by its module. Naming the package keeps them valid when files move.
RWNNRegressor.__module__ = RWNNClassifier.__module__ = "rwnn"
