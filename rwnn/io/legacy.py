"""What only old files hold, so that they predict as they did. Each class stands in for one of today's."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from .._utils import Array, Matrix, checks
from ..data.hashing import hashes
from ..data.rows import dense
from ..network.layers import Layer, Network
from ..network.preprocessing import Preprocessing
from ..network.scaling import Scaling
from ..uncertainty.calibration import Calibration

_LEVELS = np.linspace(0, 1, 1001)
_SOFTNESS = 0.05


@dataclass(frozen=True, eq=False, kw_only=True)
class BentScaling(Scaling):
    """Version 1: where the knee is positive, x first becomes ``asinh((x - origin) / knee)``."""

    origin: Array
    knee: Array

    def apply(self, inputs: Array, out: Array) -> Array:
        which, inputs = np.flatnonzero(self.knee), inputs.copy()
        inputs[which] = np.arcsinh((inputs[which] - self.origin[which, None]) / self.knee[which, None])
        return super().apply(inputs, out)


class SawtoothPreprocessing(Preprocessing):
    """Versions 2 to 5: where the period is positive, the value is the column modulo that."""

    def values(self, X: Matrix) -> Array:
        values, is_cycle = dense(X[:, self.columns]).T, self.periods > 0
        values[is_cycle] %= self.periods[is_cycle, None]
        return values


@dataclass(frozen=True, eq=False, kw_only=True)
class Version1Calibration(Calibration):
    """One half-width per level and response, (levels, responses); or two slopes that all classes share."""

    half_widths: Array | None
    slopes: Array | None

    def bounds(self, X: Matrix, fit: Array, level: float) -> tuple[Array, Array]:
        assert self.half_widths is not None
        half_width = np.array([np.interp(level, _LEVELS, column) for column in self.half_widths.T])
        return fit - half_width, fit + half_width

    def probabilities(self, X: Matrix, scores: Array) -> Array:
        """A softmax of the scores and of the logs of the probabilities that they estimate, kept positive."""
        assert self.slopes is not None
        scores = scores.clip(-1e6, 1e6)
        share = (scores + 1) / (2 * _SOFTNESS)
        with np.errstate(invalid="ignore"):  # Some rows may be missing.
            log_share = np.log(np.logaddexp(0, share.clip(min=-30))) + np.minimum(share + 30, 0)
        return softmax(np.stack([scores, log_share], axis=-1) @ self.slopes, axis=1)

    def is_consistent(self, inputs: int, outputs: int, are_classes: bool) -> bool:
        array, shape = (self.slopes, (2,)) if are_classes else (self.half_widths, (len(_LEVELS), outputs))
        has_errors = self.error.shape == (1 if are_classes else outputs,)
        return has_errors and array is not None and array.shape == shape and checks.all_finite(array)


@dataclass(frozen=True, eq=False)
class Fallback:
    """Version 3: the network that predicts for a self-tuning model's new subjects.

    A subject is a combination of values in `columns`, and `known` has the sorted keys of those in training.
    """

    columns: Array
    known: Array
    preprocessing: Preprocessing
    weights: Array  # (1 + inputs, neurons), with the bias first
    activation: str
    coefficients: Array  # (1 + neurons, targets), with the constant first

    def new_rows(self, X: Matrix) -> Array:
        values = dense(X[:, self.columns])
        keys = (hashes(np.where(np.isnan(values), np.nan, values), np.float32) >> 11).astype(np.int64)
        return np.flatnonzero(self.known.take(np.searchsorted(self.known, keys), mode="clip") != keys)

    def substituted(self, X: Matrix, outputs: Iterator[Array]) -> Iterator[Array]:
        layer, new = Layer(self.weights, True, self.activation), self.new_rows(X)
        network = Network(self.preprocessing.outputs, (layer,), preprocessing=self.preprocessing)
        own = network.features(X[new]).T @ self.coefficients
        for output in outputs:
            output[new] = own
            yield output


@dataclass(frozen=True, eq=False, kw_only=True)
class SubjectsCalibration(Calibration):
    """Version 3: the rows that go to the `fallback` have a calibration of their own."""

    fallback: Fallback
    for_new_subjects: Calibration

    def bounds(self, X: Matrix, fit: Array, level: float) -> tuple[Array, Array]:
        low, high = super().bounds(X, fit, level)
        if len(new := self.fallback.new_rows(X)):
            low[new], high[new] = self.for_new_subjects.bounds(X[new], fit[new], level)
        return low, high

    def probabilities(self, X: Matrix, scores: Array) -> Array:
        result = super().probabilities(X, scores)
        if len(new := self.fallback.new_rows(X)):
            result[new] = self.for_new_subjects.probabilities(X[new], scores[new])
        return result

    def is_consistent(self, inputs: int, outputs: int, are_classes: bool) -> bool:
        sizes = inputs, outputs, are_classes
        return super().is_consistent(*sizes) and self.for_new_subjects.is_consistent(*sizes)
