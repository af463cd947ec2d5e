"""The calibration that version 1 files hold, so that they give the intervals and probabilities they gave."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from .._utils import Array, checks

_LEVELS = np.linspace(0, 1, 1001)
_SOFTNESS = 0.05


@dataclass(frozen=True, eq=False)
class Version1Calibration:
    """One half-width per level and response, (levels, responses); or two slopes that all classes share."""

    error: Array
    half_widths: Array | None
    slopes: Array | None

    training_error = log_loss = class_shares = None

    def bounds(self, X: Array, fit: Array, level: float) -> tuple[Array, Array]:
        assert self.half_widths is not None
        half_width = np.array([np.interp(level, _LEVELS, column) for column in self.half_widths.T])
        return fit - half_width, fit + half_width

    def probabilities(self, X: Array, scores: Array) -> Array:
        """A softmax of the scores and of the logs of the probabilities that they estimate, kept positive."""
        scores = scores.clip(-1e6, 1e6)
        share = (scores + 1) / (2 * _SOFTNESS)
        with np.errstate(invalid="ignore"):  # Some rows may be missing.
            log_share = np.log(np.logaddexp(0, share.clip(min=-30))) + np.minimum(share + 30, 0)
        return softmax(np.stack([scores, log_share], axis=-1) @ self.slopes, axis=1)

    def is_consistent(self, inputs: int, outputs: int, are_classes: bool) -> bool:
        array, shape = (self.slopes, (2,)) if are_classes else (self.half_widths, (len(_LEVELS), outputs))
        has_errors = self.error.shape == (1 if are_classes else outputs,)
        return has_errors and array is not None and array.shape == shape and checks.all_finite(array)
