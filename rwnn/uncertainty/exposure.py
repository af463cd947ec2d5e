"""Intervals that follow a row's exposure: its trials, or under a log link the exponential of its offset.

They are calibrated on rates, with residuals on a common scale. A rate m from an exposure n has the variance
``sampling * V(m) / n + excess * V(m)^2``, where V is m, or m (1 - m) for a share. That is the form of the
negative binomial and of Williams's binomial model. The skew of small counts is taken out by the first term of
the Cornish-Fisher expansion: a residual is ``z * deviation + (z^2 - 1) * skew / 2``.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._utils import Array

_LEAST_VARIANCE = 1e-12
_EXCESS_RATIOS = np.r_[0, np.logspace(-3, 3, 25)]


def exposures(family: str | None, offset: Array | None, trials: Array | None) -> Array | None:
    """Each row's exposure, (rows,), where the family and the formula give one."""
    if family in ("poisson", "gamma"):
        return None if offset is None else np.exp(offset.clip(-300, 300))
    return trials if family == "binomial" else None


@dataclass(frozen=True, eq=False)
class Exposure:
    """The variance's two coefficients, the training rows' mean deviation, and their median exposure."""

    is_share: bool
    sampling: float
    excess: float
    unit: float
    typical: float

    @staticmethod
    def of(family: str | None, fit: Array, y: Array, sizes: Array, weights: Array) -> Exposure:
        """Estimate the variance by normal pseudo-likelihood, from held-out predictions. All are (rows,)."""
        result = Exposure(family == "binomial", 1.0, 0.0, 1.0, float(np.median(sizes)))
        rates, shares = result.rates(fit, sizes), weights / weights.sum()
        squares, sampling = (result.rates(y, sizes) - rates) ** 2 + 1e-300, result._variance(rates, sizes)[0]
        excess = (sampling * sizes) ** 2
        mixes = [(1.0, ratio * np.median(sampling / excess)) for ratio in _EXCESS_RATIOS]

        def loss(mix: tuple[float, float]) -> float:
            variance = mix[0] * sampling + mix[1] * excess
            return float(shares @ np.log(variance) + np.log(shares @ (squares / variance)))

        # An amount is not a sum of counts, so its relative error does not fall with the exposure.
        a, b = (0.0, 1.0) if family == "gamma" else min(mixes, key=loss)
        variance = a * sampling + b * excess
        scale = float(shares @ (squares / variance))
        unit = float(shares @ np.sqrt(scale * variance))
        return replace(result, sampling=scale * a, excess=scale * float(b), unit=unit)

    def rates(self, means: Array, sizes: Array) -> Array:
        return means if self.is_share else means / sizes

    def _variance(self, rates: Array, sizes: Array) -> tuple[Array, Array]:
        """The variance at these rates, and the skew: a third of the slope of its sampling part."""
        V = (rates * (1 - rates * self.is_share)).clip(min=_LEAST_VARIANCE)
        slope = 1 - 2 * rates * self.is_share
        return self.sampling * V / sizes + self.excess * V**2, self.sampling * slope / (3 * sizes)

    def residuals(self, fit: Array, y: Array, sizes: Array) -> Array:
        """The residuals on the common scale."""
        rates = self.rates(fit, sizes)
        (variance, skew), change = self._variance(rates, sizes), self.rates(y, sizes) - rates
        root = np.sqrt((variance + skew * (2 * change + skew)).clip(min=0))
        return self.unit * (2 * change + skew) / (np.sqrt(variance) + root)

    def responses(self, fit: Array, residuals: Array, sizes: Array) -> Array:
        """The responses that have these `residuals`. Each is on its residual's side of the prediction."""
        variance, skew = self._variance(self.rates(fit, sizes), sizes)
        with np.errstate(all="ignore"):
            z, turn = residuals / self.unit, -np.sqrt(variance) / skew  # The parabola turns back there.
            z = np.where(z * skew < -np.sqrt(variance), turn, z)
            change = np.where(np.isinf(z), z, z * np.sqrt(variance) + (z**2 - 1) * skew / 2)
        return fit + np.where(change * z < 0, 0, change) * (1 if self.is_share else sizes)
