"""What single networks and ensembles can both do."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from .._utils import Array, checks
from .._utils.parallel import working
from ..data.rows import Rows
from ..formula.newdata import design, index_of, is_dask
from ..formula.spec import Spec
from ..formula.values import Level
from ..solvers.fit import Fit
from ..solvers.incremental import IncrementalState
from ..validation import heldout
from ..validation.calibration import Calibration, calibrate
from ..validation.search import independent_rows, with_held_out_weights
from . import report
from .answers import interval_frame, predicted, probabilities, shaped
from .labels import checked_limits
from .parts import Data
from .prediction import weighted_sum

if TYPE_CHECKING:
    from .objects import RWNN

_SHORT_TYPES = {"m": "mean", "a": "all", "s": "std", "standarddeviation": "std"}
_SHORT_CLASSES = {"c": "classify", "class": "classify", "v": "voting", "vote": "voting"}


class Model:
    """The methods of `RWNN` and `ERWNN`."""

    formula: str
    data: Data | None
    classes: tuple[Level, ...] | None
    spec: Spec
    inflation: float = 1.0

    def _members(self) -> tuple[tuple[RWNN, ...], Array, str | None]:
        """The networks, their weights and the ensemble's method."""
        raise NotImplementedError

    def _fits(self) -> tuple[list[Fit], Array]:
        """The networks as the solvers see them, and their weights."""
        members, weights, _ = self._members()
        return [member._fit() for member in members], np.asarray(weights)

    def _scores(self, X: Any) -> Array:
        return weighted_sum(*self._fits(), X)

    def _stored(self, purpose: str) -> Data:
        if self.data is None:
            raise ValueError(
                f"{purpose} needs the training rows, and this model has none. A model keeps them when it is "
                "fitted in memory with include_data=True, and saved with save(path, include_data=True)."
            )
        return self.data

    def _attach(self, calibration: Calibration | None, state: IncrementalState | None = None) -> None:
        """Keep these outside the fields, so that `dataclasses.replace` drops them with the old weights."""
        vars(self).update(_calibration=calibration, _state=state)

    def _held_out_members(self, purpose: str) -> tuple[Rows, Iterator[Array]]:
        """Training rows, and each member's predictions of them, each made without that row."""
        (fits, weights), state = self._fits(), vars(self).get("_state")
        rows = state.sample.rows if state else self._stored(purpose).rows
        problems = list(map(state.problem, range(len(fits)), fits)) if state and state.summaries else None
        return rows, heldout.member_predictions(
            fits, weights, rows, self._members()[2] == "boosting", problems
        )

    def _calibrated(self) -> Calibration:
        """The calibration, which is worked out on first use."""
        if vars(self).get("_calibration") is None:
            with working("calibrate"):
                rows, members = self._held_out_members("Calibrating intervals or probabilities")
                if not heldout.can_hold_out(rows):
                    raise ValueError("Held-out errors need at least two different training rows.")
                held_out: Any = sum(w * member for w, member in zip(self._members()[1], members, strict=True))
                held_out += (self.inflation - 1) * (held_out - rows.y)
                count = independent_rows(with_held_out_weights(rows))
                calibration = calibrate(held_out, rows.y, rows.row_weights, count, self.classes is not None)
            vars(self)["_calibration"] = calibration
        return vars(self)["_calibration"]

    def _known_calibration(self) -> Calibration | None:
        """The calibration if it is at hand or the stored rows can give it."""
        state = vars(self).get("_state")
        rows = state.sample.rows if state else self.data and self.data.rows
        can_calibrate = rows and self._is_estimated and heldout.can_hold_out(rows)
        return self._calibrated() if can_calibrate else vars(self).get("_calibration")

    @property
    def _is_estimated(self) -> bool:
        return all(member.weights.beta is not None for member in self._members()[0])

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

    def _on_rows(self, newdata: Any, function: Callable[[Array, Any], Any], row_axis: int = 0) -> Any:
        """`function` of the design and the index of `newdata`; lazily for a Dask frame."""
        if newdata is None:
            return function(self._stored("Predicting without newdata").X, None)
        if is_dask(newdata):
            from ..data.partitioned import lazy_prediction

            return lazy_prediction(self.spec, newdata, function, row_axis)
        return function(design(self.spec, newdata), index_of(newdata))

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
        method = self._members()[2]
        kind = "mean" if type is None else checks.choice("type", type, ("mean", "std", "all"), _SHORT_TYPES)
        if class_ is not None:
            class_ = checks.choice("class_", class_, ("classify", "voting"), _SHORT_CLASSES)
            if self.classes is None:
                raise ValueError(f"class_={class_!r} needs a classification, and this model is a regression.")
            if (class_, kind) == ("classify", "std"):
                raise checks.refusal("type", type, "'mean' or 'all' with class_='classify'")
            kind, (t, b) = "voting" if class_ == "voting" else kind, checked_limits(t, b)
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
        function = partial(predicted, *self._fits(), kind, self.classes if class_ else None, t, b)
        with nullcontext() if n_jobs is None and progress is None else working("predict", n_jobs, progress):
            return self._on_rows(newdata, function, row_axis=int(kind == "all"))

    def predict_interval(self, newdata: Any = None, level: float = 0.9) -> Any:
        """Predict with an interval that should hold a fresh response with probability `level`.

        The half-width is a quantile of the held-out absolute residuals, and so the same in every row.

        Parameters
        ----------
        newdata : frame, dict of columns or matrix, optional
            As for `predict`.
        level : float
            Between 0 and 1.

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
        function = partial(interval_frame, *self._fits(), self._calibrated(), level, self.spec.responses)
        return self._on_rows(newdata, function)

    def predict_proba(self, newdata: Any = None) -> Any:
        """Class probabilities, calibrated on held-out scores. The largest score has the largest one.

        Parameters
        ----------
        newdata : frame, dict of columns or matrix, optional
            As for `predict`.

        Returns
        -------
        ndarray of shape (rows, classes)
            Columns in the order of `classes`.

        Examples
        --------
        >>> model = rw.rwnn("I(y > 0.5) ~ .", rw.example_data, 50, 0.01, seed=1)
        >>> model.predict_proba(rw.example_data.head(3)).round(2)
        array([[1., 0.],
               [1., 0.],
               [0., 1.]])
        """
        if self.classes is None:
            raise ValueError("predict_proba needs a classification; for a regression, use predict_interval.")
        return self._on_rows(newdata, partial(probabilities, *self._fits(), self._calibrated()))

    def fitted(self) -> Array:
        """The predictions on the training rows.

        Examples
        --------
        >>> rw.rwnn("y ~ .", rw.example_data, 10).fitted().shape
        (2000,)
        """
        return shaped(self._scores(self._stored("fitted()").X))

    def residuals(self) -> Array:
        """The training responses minus `fitted`; for classes, of the +1 and -1 codes.

        Examples
        --------
        >>> bool(abs(rw.rwnn("y ~ .", rw.example_data, 10).residuals().mean()) < 1e-9)
        True
        """
        return shaped(self._stored("residuals()").y) - self.fitted()

    def coef(self) -> pd.DataFrame:
        """The output weights with named rows; for an ensemble, those of each member under its position.

        Examples
        --------
        >>> list(rw.rwnn("y ~ X1", rw.example_data, [2, 1], control={"combine_input": True}).coef().index)
        ['(Intercept)', 'X1', 'h1.1', 'h1.2', 'h2.1']
        """
        members, _, method = self._members()
        tables = [report.coefficients(member) for member in members]
        return pd.concat(dict(enumerate(tables)), names=["member", None]) if method else tables[0]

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
            return report.summary(self, *self._members())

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
            (the default for classes), "weights", "lambda", "ensemble", "importance" or "effect".
        ax : matplotlib Axes, optional
            Where to draw; a new figure if left out.
        **options
            ``variable=`` and ``level=`` for "effect"; ``top=`` for "importance"; ``member=`` for
            "weights" and "lambda"; ``response=`` to choose among several responses.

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

        return plot_model(self, kind, ax, options)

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
        members, _, method = self._members()
        return report.one_line(self, members, method)

    def _repr_html_(self) -> str:
        members, _, method = self._members()
        return report.outline(self, members, method)._repr_html_()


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
        rows. A row with a missing value gives NaN. A Dask frame gives a lazy Dask array.
    type : {"mean", "std", "all"}, default "mean"
        For an ensemble: the members' weighted sum, their standard deviation, or each member's
        prediction along a first axis.
    class_ : {"classify", "voting"}, optional
        Return labels and not scores: of the largest score, or by the members' majority.
    t, b : float, optional
        When to abstain; see `classify`.
    n_jobs : int, optional
        Threads; by default the cores that this process may use.
    progress : bool, optional
        Force the progress bar on or off.

    Returns
    -------
    ndarray
        Shape (rows,) for one response or for labels, and (rows, columns) otherwise.

    Examples
    --------
    >>> model = rw.bag_rwnn("I(y > 0.5) ~ .", rw.example_data, 20, 0.01, B=5, seed=1)
    >>> rw.predict(model, rw.example_data.head(3), class_="voting")
    array([False, False,  True])
    """
    if not isinstance(object, Model):
        raise checks.refusal("object", object, "a fitted RWNN or ERWNN")
    return object.predict(newdata, type, class_, t, b, n_jobs=n_jobs, progress=progress)
