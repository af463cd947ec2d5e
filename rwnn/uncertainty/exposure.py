"""Intervals that follow a row's exposure: its trials, the exponential of its offset, or its prior weight.

They are calibrated on rates, with residuals on a common scale. A rate m from an exposure n has the variance
``sampling * V(m) / n + excess * V(m)^2``, where V is m, or m (1 - m) for a share. That is the form of the
negative binomial and of Williams's binomial model. A mean of n amounts has m^2 in both terms. The skew of
small counts is taken out by the first term of the Cornish-Fisher expansion: a residual is
``z * deviation + (z^2 - 1) * skew / 2``.
"""

from dataclasses import dataclass, replace

import numpy as np

from .._utils import Array
from ..data.rows import Rows

_LEAST_VARIANCE = 1e-12
_EXCESS_RATIOS = np.r_[0, np.logspace(-3, 3, 25)]


def exposures(family: str | None, offset: Array | None, trials: Array | None) -> Array | None:
    """Each row's exposure, (rows,), where the family and the formula or the weights give one."""
    return np.exp(offset.clip(-300, 300)) if offset is not None and family in ("poisson", "gamma") else trials


def exposure_kind(family: str | None, rows: Rows, are_frequencies: bool) -> str | None:
    """What the response is to its exposure: a "share", a "total", a "rate" or a "mean"; if it has any."""
    if family in ("poisson", "gamma") and rows.offset is not None:
        return "total"
    # A whole count is a single outcome, whose weight is a frequency or comes from a survey.
    is_ratio = rows.trials is not None and ((rows.y % 1).any() or (family == "gamma" and not are_frequencies))
    return {"binomial": "share", "poisson": "rate", "gamma": "mean"}.get(family or "") if is_ratio else None


@dataclass(frozen=True, eq=False)
class Exposure:
    """The variance's two coefficients, the training rows' mean deviation, and their median exposure."""

    kind: str
    sampling: float
    excess: float
    unit: float
    typical: float

    @staticmethod
    def of(family: str | None, kind: str, fit: Array, y: Array, sizes: Array, weights: Array) -> Exposure:
        """Estimate the variance by normal pseudo-likelihood, from held-out predictions. All are (rows,)."""
        result = Exposure(kind, 1.0, 0.0, 1.0, float(np.median(sizes)))
        rates, shares = result.rates(fit, sizes), weights / weights.sum()
        squares, sampling = (result.rates(y, sizes) - rates) ** 2 + 1e-300, result._variance(rates, sizes)[0]
        excess = replace(result, sampling=0.0, excess=1.0)._variance(rates, sizes)[0]
        mixes = [(1.0, ratio * np.median(sampling / excess)) for ratio in _EXCESS_RATIOS]

        def loss(mix: tuple[float, float]) -> float:
            variance = mix[0] * sampling + mix[1] * excess
            return float(shares @ np.log(variance) + np.log(shares @ (squares / variance)))

        # An amount is not a sum of counts, so its relative error does not fall with the exposure.
        a, b = (0.0, 1.0) if (family, kind) == ("gamma", "total") else min(mixes, key=loss)
        variance = a * sampling + b * excess
        scale = float(shares @ (squares / variance))
        unit = float(shares @ np.sqrt(scale * variance))
        return replace(result, sampling=scale * a, excess=scale * float(b), unit=unit)

    def rates(self, means: Array, sizes: Array) -> Array:
        return means / sizes if self.kind == "total" else means

    def _variance(self, rates: Array, sizes: Array) -> tuple[Array, Array]:
        """The variance at these rates, and the skew: a third of the slope of its sampling part."""
        is_share = self.kind == "share"
        V = (rates * (1 - rates * is_share)).clip(min=_LEAST_VARIANCE)
        of_one, slope = (V**2, 2 * V) if self.kind == "mean" else (V, 1 - 2 * rates * is_share)
        return self.sampling * of_one / sizes + self.excess * V**2, self.sampling * slope / (3 * sizes)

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
        return fit + np.where(change * z < 0, 0, change) * (sizes if self.kind == "total" else 1)
