"""What single networks and ensembles can both do."""

import os
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from .._utils import Array, checks
from .._utils.parallel import working
from ..explain.effects import effect
from ..explain.importance import importance
from ..explain.shapley import explain
from ..formula.newdata import design_and_offset, is_dask
from ..formula.spec import Spec
from ..formula.trials import trial_columns
from ..formula.values import Level
from ..predictor import Predictor, on_threads
from ..solvers.families import as_shares
from ..trained import Data, Evidence, Trained
from . import report
from .answers import interval_frame, predicted, probabilities, shaped
from .labels import checked_limits

_SHORT_TYPES = {"m": "mean", "a": "all", "s": "std", "standarddeviation": "std"}
_SHORT_CLASSES = {"c": "classify", "class": "classify", "v": "voting", "vote": "voting"}


class Model:
    """The methods of `RWNN` and `ERWNN`."""

    formula: str
    data: Data | None
    classes: tuple[Level, ...] | None
    spec: Spec

    @cached_property
    def _evidence(self) -> Evidence:
        """This is not a field, so `dataclasses.replace` drops it along with the old weights."""
        return Evidence()

    def _predictor(self) -> Predictor:
        raise NotImplementedError

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the design's columns, as R's ``model.matrix`` gives them.

        Examples
        --------
        >>> rw.rwnn("y ~ X1 * log(X2)", rw.example_data, 5).columns
        ('X1', 'log(X2)', 'X1:log(X2)')
        """
        return self.spec.columns

    @property
    def outputs(self) -> tuple[Level, ...]:
        """What each column of a prediction stands for: the responses, or the classes.

        Examples
        --------
        >>> rw.rwnn("cbind(y, X5) ~ .", rw.example_data, 5).outputs
        ('y', 'X5')
        """
        return self.classes or self.spec.responses

    def _on_rows(
        self, newdata: Any, function: Callable[..., Any], row_axis: int = 0, more: Iterable[str] = ()
    ) -> Any:
        """`function` of the design, the offset and `newdata` itself; lazily for a Dask frame."""
        if newdata is None:
            data = trained(self).stored("Predicting without newdata")
            return function(data.X, data.offset, None)
        if is_dask(newdata):
            from ..data.partitioned import lazy_prediction

            return lazy_prediction(self.spec, newdata, function, row_axis, more)
        with on_threads(newdata.size if isinstance(newdata, pd.DataFrame | np.ndarray) else 0):
            return function(*design_and_offset(self.spec, newdata), newdata)

    def predict(
        self,
        newdata: Any = None,
        type: str | None = None,
        class_: str | None = None,
        t: float | None = None,
        b: float | None = None,
        *,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> Any:
        """Predict one row out for every row in. See `rwnn.predict` for the parameters.

        Examples
        --------
        >>> model = rw.rwnn("y ~ .", rw.example_data, 50, 0.01, seed=1)
        >>> model.predict(rw.example_data.head(2)).shape
        (2,)
        """
        model = replace(trained(self), data=None, evidence=Evidence())  # Dask's workers get no rows.
        method, limits = model.predictor.method, None
        if str(type).lower().startswith("prob"):
            raise ValueError(f"type={type!r} is not a kind of prediction here. Use predict_proba() for that.")
        kind = "mean" if type is None else checks.choice("type", type, ("mean", "std", "all"), _SHORT_TYPES)
        if class_ is not None:
            class_ = checks.choice("class_", class_, ("classify", "voting"), _SHORT_CLASSES)
            if not model.labels:
                raise ValueError(f"class_={class_!r} needs a classification, and this model is a regression.")
            if (class_, kind) == ("classify", "std"):
                raise checks.refusal("type", type, "'mean' or 'all' with class_='classify'")
            kind, limits = "voting" if class_ == "voting" else kind, checked_limits(t, b)
        elif t is not None or b is not None:
            raise ValueError("t and b apply to labels; pass class_='classify' or class_='voting' with them.")
        if method is None and kind in ("std", "all"):
            raise checks.refusal(
                "type", type, "'mean' for a single network; 'std' and 'all' are for ensembles"
            )
        if method == "boosting" and kind in ("std", "voting"):
            asked = "type='std'" if kind == "std" else "class_='voting'"
            raise ValueError(
                f"{asked} has no meaning for boosting, whose members predict residuals and not y."
            )
        function = partial(predicted, model, kind, limits)
        with nullcontext() if n_jobs is None and progress is None else working("predict", n_jobs, progress):
            return self._on_rows(newdata, function, row_axis=int(kind == "all"))

    def predict_interval(self, newdata: Any = None, level: float = 0.9, *, trials: Any = None) -> Any:
        """Predict with an interval that should hold a fresh response with probability `level`.

        Its width and its skew adapt to the row, and it widens away from the training data. A level that the
        training rows are too few to show gives infinite bounds.

        Parameters
        ----------
        newdata : frame, dict of columns or matrix, optional
            As for `predict`.
        level : float
            Between 0 and 1.
        trials : number, array or str, optional
            For a binomial share, or a Poisson rate or gamma mean that was fitted with weights: what each
            row's is taken over, or the name of that column. Left out, they come from the columns that gave
            them in training, or failing that are the training rows' median.

        Returns
        -------
        DataFrame
            Columns ``fit``, ``lwr`` and ``upr``; with several responses, those under each one's name.

        Examples
        --------
        >>> model = rw.rwnn("y ~ .", rw.example_data, 200, 0.01, seed=1)
        >>> list(model.predict_interval(rw.example_data.head(), level=0.95))
        ['fit', 'lwr', 'upr']
        """
        level = checks.number("level", level, 0, 1, strict=True)
        if self.classes is not None:
            raise ValueError("predict_interval needs a regression; for classes, use predict_proba.")
        model = trained(self)
        if newdata is None and trials is None and model.calibration().exposure:
            trials = model.stored("Predicting without newdata").trials
        function = partial(interval_frame, model.calibrated(), level, trials)
        more = trial_columns(self.spec, trials) if model.predictor.family_name else ()
        return self._on_rows(newdata, function, more=more)

    def predict_proba(self, newdata: Any = None) -> Any:
        """Class probabilities, calibrated on held-out scores.

        Those of `rwnn` with ``family="binomial"`` are the model's own.
        ``predict(class_="classify")`` goes by the scores, as R does, and so may differ near a boundary.

        Parameters
        ----------
        newdata : frame, dict of columns or matrix, optional
            As for `predict`.

        Returns
        -------
        ndarray of shape (rows, classes)
            Columns in the order of `classes`, or failure and success for a binomial response of numbers.

        Examples
        --------
        >>> model = rw.rwnn("I(y > 0.5) ~ .", rw.example_data, 50, 0.01, seed=1)
        >>> model.predict_proba(rw.example_data.head(3)).round(2)
        array([[1., 0.],
               [1., 0.],
               [0., 1.]])
        """
        model = trained(self)
        if not model.labels:
            raise ValueError("predict_proba needs a classification; for a regression, use predict_interval.")
        return self._on_rows(newdata, partial(probabilities, model.calibrated()))

    def fitted(self) -> Array:
        """The predictions on the training rows.

        Examples
        --------
        >>> rw.rwnn("y ~ .", rw.example_data, 10).fitted().shape
        (2000,)
        """
        model = trained(self)
        data = model.stored("fitted()")
        return shaped(model.by_output(model.predictor.means(data.X, data.offset)))

    def residuals(self) -> Array:
        """The training responses minus `fitted`. Classes are coded +1 and -1, or 1 and 0 if binomial.

        Examples
        --------
        >>> bool(abs(rw.rwnn("y ~ .", rw.example_data, 10).residuals().mean()) < 1e-9)
        True
        """
        model = trained(self)
        y = model.stored("residuals()").y
        return (
            shaped(model.by_output(as_shares(y)) if model.predictor.family_name == "binomial" else y)
            - self.fitted()
        )

    def coef(self) -> pd.DataFrame:
        """The output weights with named rows; for an ensemble, those of each member under its position.

        Examples
        --------
        >>> list(rw.rwnn("y ~ X1", rw.example_data, [2, 1], control={"combine_input": True}).coef().index)
        ['(Intercept)', 'X1', 'h1.1', 'h1.2', 'h2.1']
        """
        return report.coefficients(trained(self))

    def importance(self, newdata: Any = None, *, y: Any = None) -> pd.Series:
        """How much the held-out loss rises when each column of the data is shuffled, through all its terms.

        The loss is the mean squared error, a family's mean deviance, or the log loss of `predict_proba`.
        With several responses, each one's squared error is divided by its variance.

        Parameters
        ----------
        newdata : frame or dict of columns, optional
            Rows that the model has not seen, with their response. Left out, the training rows are used:
            each tenth of them is predicted by output layers that were refitted without it.
        y : array, optional
            The response of `newdata`, if that has no column for it, as for an estimator's model.

        Returns
        -------
        Series
            One value for each column that the formula's terms read, the largest first. Of over 300 columns,
            those that matter least are shuffled in groups, and share their group's rise.

        Examples
        --------
        >>> list(rw.rwnn("y ~ .", rw.example_data, 50, seed=1).importance().index[:2])
        ['X1', 'X3']
        """
        with working("importance"):
            return importance(trained(self), newdata, y)

    def explain(self, newdata: Any, background: Any = None, *, response: Level | None = None) -> pd.DataFrame:
        """Split each row's prediction into a baseline and a Shapley contribution from each data column.

        Under a family, and so for the classes of `auto_rwnn`, they are on the link's scale.

        Parameters
        ----------
        newdata : frame, dict of columns or matrix
            The rows to explain.
        background : frame, dict of columns or matrix, optional
            The rows to compare with, whose mean prediction is the baseline. By default, 50 training rows.
            Above that, the time grows with their number.
        response : label, optional
            Which of several responses or classes; by default the first response or the last class.

        Returns
        -------
        DataFrame
            A column for each that the formula reads, and "baseline". Each row adds up to its prediction.

        Examples
        --------
        >>> model, rows = rw.rwnn("y ~ X1 + log(X2)", rw.example_data, 50, seed=1), rw.example_data.head()
        >>> parts = model.explain(rows)
        >>> list(parts), np.allclose(parts.sum(axis=1), model.predict(rows))
        (['X1', 'X2', 'baseline'], True)
        """
        with working("explain"):
            return explain(trained(self), newdata, background, response)

    def effect(
        self,
        variable: str,
        by: str | None = None,
        *,
        confidence: float = 0.9,
        response: Level | None = None,
        background: Any = None,
    ) -> pd.DataFrame:
        """The partial dependence: the mean prediction when every training row is given one value of a column.

        It is on the response's scale, and for classes it is a probability.

        Parameters
        ----------
        variable : str
            The column of the data to vary, through all its terms.
        by : str, optional
            A second column to vary with it.
        confidence : float
            How often the band should hold the true mean, at each value.
        response : label, optional
            As for `explain`.
        background : frame or dict of columns, optional
            Other rows to average over. A model without its training rows needs them, and its band is NaN.

        Returns
        -------
        DataFrame
            The variable, any `by`, ``fit``, ``lwr`` and ``upr``. A column with gaps has a row for them.

        Examples
        --------
        >>> list(rw.rwnn("y ~ .", rw.example_data, 50, seed=1).effect("X1", by="X3"))
        ['X1', 'X3', 'fit', 'lwr', 'upr']
        """
        with working("effect"):
            return effect(trained(self), variable, by, confidence, response, background)

    def summary(self) -> report.Summary:
        """Describe the model, with its training and held-out error. It prints as text, or HTML in a notebook.

        Examples
        --------
        >>> print(rw.rwnn("y ~ .", rw.example_data, 50, 0.01, seed=1).summary())
        Random weight neural network (regression)
        Formula           y ~ .
        Rows              2,000 used, 0 dropped
        ...
        """
        with working("summary"):
            return report.summary(trained(self))

    def reduce_network(
        self, method: str | Callable[..., Any], retrain: bool = True, **arguments: Any
    ) -> Self:
        """Return a pruned copy. See `rwnn.reduce_network` for the parameters.

        Examples
        --------
        >>> model = rw.rwnn("y ~ .", rw.example_data, [10, 15], 2, seed=1)
        >>> model.reduce_network("relief", p=0.2).reduce_network("output").n_hidden
        (8, 12)
        """
        from ..pruning.reduce import reduce_network

        return reduce_network(self, method, retrain, **arguments)

    def plot(self, kind: str | None = None, ax: Any = None, **options: Any) -> Any:
        """Draw the model with matplotlib.

        Parameters
        ----------
        kind : str, optional
            "fitted" (observed against fitted; the default for regression), "residuals", "confusion"
            (the default for classes), "calibration", "roc", "weights", "lambda", "ensemble", "importance",
            "effect" or "explain".
        ax : matplotlib Axes, optional
            Where to draw; a new figure if left out.
        **options
            For "effect" and "explain", the arguments of those methods. ``level=`` makes "effect" draw a
            typical row's prediction interval. ``top=`` for "importance" and "explain"; ``newdata=`` for
            "importance", "calibration" and "roc"; ``member=`` for "weights" and "lambda"; ``response=`` to
            choose among several responses.

        Returns
        -------
        matplotlib Axes

        Examples
        --------
        >>> model = rw.rwnn("y ~ .", rw.example_data, 50, 0.01, seed=1)
        >>> model.plot("effect", variable="X1").get_xlabel()
        'X1'
        """
        from ..plots import plot_model

        return plot_model(trained(self), kind, ax, options)

    def save(self, path: str | os.PathLike[str], include_data: bool = False) -> None:
        """Write the model to one file that `rwnn.load` reads. If that fails, an existing file stays whole.

        Parameters
        ----------
        path : str or path
            The file to write.
        include_data : bool
            Whether the training rows go in too. Intervals and probabilities work without them.

        Examples
        --------
        >>> rw.rwnn("y ~ .", rw.example_data, 10).save(folder / "model.rwnn")
        """
        from ..io.archive import save

        save(self, path, include_data)

    def __getstate__(self) -> dict[str, Any]:
        from ..io.pickles import state_of

        return state_of(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        from ..io.pickles import restore

        restore(self, state)

    def __repr__(self) -> str:
        return report.one_line(trained(self))

    def _repr_html_(self) -> str:
        return report.outline(trained(self))._repr_html_()


def trained(model: Model) -> Trained:
    """A model as other parts take it. It is made afresh, so it follows any edit of the weights."""
    return Trained(model._predictor(), model.spec, model.classes, model.data, model._evidence)


def with_evidence[AnyModel: Model](model: AnyModel, evidence: Evidence) -> AnyModel:
    """A new model, which now knows what `evidence` holds."""
    vars(model._evidence).update(vars(evidence))
    return model


def predict(
    object: Model,
    newdata: Any = None,
    type: str | None = None,
    class_: str | None = None,
    t: float | None = None,
    b: float | None = None,
    *,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Any:
    """Predict from a network or an ensemble: one row out for every row in.

    Parameters
    ----------
    object : RWNN or ERWNN
        The model.
    newdata : frame, dict of columns or matrix, optional
        Columns are matched by name; a matrix has the columns of the design. Left out, the training
        rows. A row with a missing value gives NaN, except from `auto_rwnn`. A Dask frame gives a lazy
        Dask array.
    type : {"mean", "std", "all"}, default "mean"
        For an ensemble: the members' weighted sum, their standard deviation, or each member's
        prediction along a first axis.
    class_ : {"classify", "voting"}, optional
        Return labels and not scores: of the largest score, or by the members' majority.
    t, b : float, optional
        When to abstain; see `classify`. `t` is no decision threshold. For that, compare a column of
        `predict_proba` with it.
    n_jobs : int, optional
        Threads; by default the cores that this process may use.
    progress : bool, optional
        Force the progress bar on or off.

    Returns
    -------
    ndarray
        Shape (rows,) for one response or for labels, and (rows, columns) otherwise. Under a family,
        predictions are on the response's scale.

    Examples
    --------
    >>> model = rw.bag_rwnn("I(y > 0.5) ~ .", rw.example_data, 20, 0.01, B=5, seed=1)
    >>> rw.predict(model, rw.example_data.head(3), class_="voting")
    array([False, False,  True])
    """
    if not isinstance(object, Model):
        raise checks.refusal("object", object, "a fitted RWNN or ERWNN")
    return object.predict(newdata, type, class_, t, b, n_jobs=n_jobs, progress=progress)
