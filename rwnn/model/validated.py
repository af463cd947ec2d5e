"""What a model knows of its own errors: held-out predictions, the calibration, and importance.

The model is the one owner of its calibration. An estimator, a file and a pickle all go through it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._utils import Array
from .._utils.parallel import working
from ..data.rows import Rows
from ..data.sample import RowSample
from ..formula.spec import Spec
from ..formula.values import Level
from ..network.preprocessing import FEW_LEVELS
from ..solvers.families import family_of, with_offset
from ..solvers.fit import Fit
from ..solvers.incremental import IncrementalState
from ..validation import heldout
from ..validation.calibration import Calibration, calibrate, log_losses
from ..validation.units import FOLDS, Units
from ..validation.version1 import Version1Calibration
from . import importance
from .parts import Data
from .prediction import weighted_sum

AnyCalibration = Calibration | Version1Calibration


class Validated:
    """The base of `Model`. Its methods that start with an underscore serve the rest of the package."""

    data: Data | None
    classes: tuple[Level, ...] | None
    spec: Spec
    family: str | None
    # These are not fields, so `dataclasses.replace` drops them along with the old weights.
    _calibration: AnyCalibration | None = None
    _state: IncrementalState | None = None
    # `auto_rwnn` chooses neurons by the response, so it gives its own held-out scores. These are not saved.
    _chosen_without: tuple[Rows, Array, Units] | None = None

    def _members(self) -> tuple[tuple[Any, ...], Array, str | None]:
        """The networks as `RWNN` objects, their weights, and the ensemble's method."""
        raise NotImplementedError

    def _fits(self) -> tuple[list[Fit], Array]:
        """The networks as the solvers see them, and their weights."""
        members, weights, _ = self._members()
        return [member._fit() for member in members], np.asarray(weights)

    @property
    def _is_estimated(self) -> bool:
        return all(member.weights.beta is not None for member in self._members()[0])

    def _scores(self, X: Any) -> Array:
        """The weighted sum of the networks' outputs, (rows, targets), before any offset or link."""
        return weighted_sum(*self._fits(), X)

    def _means(self, X: Any, offset: Array | None) -> Array:
        """The predictions on the response's scale, (rows, targets)."""
        return family_of(self.family).mean(with_offset(self._scores(X), offset))

    def _attach(self, calibration: AnyCalibration | None, state: IncrementalState | None = None) -> None:
        vars(self).update(_calibration=calibration, _state=state)

    def _with_data(self, data: Data | None) -> Any:
        """The same model, with all that it knows of its errors, and with these training rows."""
        model = replace(self, data=data)  # type: ignore[type-var]
        vars(model).update({name: value for name, value in vars(self).items() if name.startswith("_")})
        return model

    def _stored(self, purpose: str) -> Data:
        if self.data is None:
            raise ValueError(
                f"{purpose} needs the training rows, and this model has none. A model keeps them when it is "
                "fitted in memory with include_data=True, and saved with save(path, include_data=True)."
            )
        return self.data

    def _sample(self, purpose: str) -> RowSample:
        """The training rows that have weight, or the sample that is kept of them."""
        if self._state is not None:
            return self._state.sample
        rows = self._stored(purpose).rows
        return RowSample.of(rows, rows.count)

    def _held_out_members(self, sample: RowSample, units: Units) -> Iterator[Array]:
        """Each member's scores for the sampled rows, each made without that row."""
        (fits, weights), state = self._fits(), self._state
        problems = list(map(state.problem, range(len(fits)), fits)) if state and state.summaries else []
        return heldout.member_predictions(
            fits, weights, sample, units, self._members()[2] == "boosting", problems
        )

    def _held_out(self, purpose: str) -> tuple[Rows, Array, Units]:
        """Training rows that stand for them all, the model's held-out scores for those, and their units."""
        if self._chosen_without is not None:
            return self._chosen_without
        sample = self._sample(purpose)
        units = Units.of(sample.rows)
        if not heldout.can_hold_out(sample.rows):
            raise ValueError("Held-out errors need at least two different training rows, in two groups.")
        members = zip(self._members()[1], self._held_out_members(sample, units), strict=True)
        scores: Any = sum(weight * member for weight, member in members)
        return sample.expanded, scores + (getattr(self, "inflation", 1) - 1) * (scores - sample.rows.y), units

    def _calibrate(self, rows: Rows, held_out: Array, units: Units, are_logits: bool = False) -> Calibration:
        is_code, are_classes = np.asarray(self.spec.level_counts) > 0, self.classes is not None
        is_tuned = any(member.tuned for member in self._members()[0])
        return calibrate(
            rows,
            self._scores(rows.X),
            held_out,
            units,
            is_code,
            self.family,
            are_classes,
            is_tuned,
            are_logits,
        )

    def _calibrated(self) -> AnyCalibration:
        """The calibration, which is worked out on first use."""
        calibration = self._calibration
        if calibration is None:
            with working("calibrate"):
                calibration = self._calibrate(*self._held_out("Calibrating intervals or probabilities"))
            self._attach(calibration, self._state)
        return calibration

    def _known_calibration(self) -> AnyCalibration | None:
        """The calibration, if it is at hand or the rows that are kept can give it."""
        has_rows = self._is_estimated and (self._state or self.data)
        if self._calibration or not (has_rows and heldout.can_hold_out(self._sample("").rows)):
            return self._calibration
        return self._calibrated()

    def _row_losses(self, fits: list[Fit], weights: Array, scales: Array, rows: Rows) -> Array:
        linear = with_offset(weighted_sum(fits, weights, rows.X), rows.offset)
        if self.classes:
            return log_losses(self._calibrated().probabilities(rows.X, linear), rows.y)
        return family_of(self.family).deviance(rows.y / scales, linear / scales)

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
            One value for each column that the formula reads, the largest first.

        Examples
        --------
        >>> list(rw.rwnn("y ~ .", rw.example_data, 50, seed=1).importance().index[:2])
        ['X1', 'X3']
        """
        (fits, weights), purpose = self._fits(), "Without newdata, importance"
        with working("importance"):
            if newdata is not None:
                columns, rows = importance.new_columns(self.spec, self.classes, self.family, newdata, y)
                models, rows = [fits], replace(rows, fold=np.zeros(rows.count, np.intp))
            else:
                rows = self._sample(purpose).expanded
                data = self.data or Data(rows.X, rows.y)
                columns = importance.stored_columns(self.spec, data, purpose)
                rows = replace(rows, fold=Units.of(rows).ids(rows) % FOLDS)
                if max(self.spec.level_counts) > FEW_LEVELS:
                    # A refit would learn to read each row's own response from its level's target mean.
                    models = [fits] * FOLDS
                else:
                    models = heldout.fold_models(fits, weights, rows, self._members()[2] == "boosting")
            sample = RowSample.of(rows, importance.MOST_ROWS, self.classes is not None)
            rows, columns = (
                sample.expanded,
                {name: value[sample.positions] for name, value in columns.items()},
            )
            spread = rows.y.std(axis=0) if rows.targets > 1 else np.ones(1)
            scales = np.where(spread > 0, spread, 1)
            parts = [
                (np.flatnonzero(rows.fold == fold), partial(self._row_losses, model, weights, scales))
                for fold, model in enumerate(models)
            ]
            loss = (
                "log loss"
                if self.classes
                else "squared error"
                if self.family in (None, "gaussian")
                else "deviance"
            )
            return importance.permutation_importance(self.spec, columns, rows, parts, loss)
