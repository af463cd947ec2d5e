"""The losses of the output layer. `Y` and the linear predictor `eta` are (targets, rows) throughout."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from ..._utils import Array

FamilyName: TypeAlias = Literal["gaussian", "classes", "poisson", "gamma"]

_MAX_EXPONENT = 30  # keeps float32 clear of overflow, and of slow subnormal numbers


@dataclass(frozen=True)
class Family:
    """Squared error, softmax on columns of +1 and -1, or a Poisson or gamma loss with a log link."""

    name: FamilyName

    def loss(self, Y: Array, eta: Array) -> Array:
        """Half the deviance of each row, (rows,)."""
        if self.name == "gaussian":
            return ((Y - eta) ** 2).sum(axis=0) / 2
        if self.name == "classes":
            eta = eta - eta.max(axis=0)
            return np.log(_exp(eta).sum(axis=0)) - (eta * (Y > 0)).sum(axis=0)
        mean = _exp(eta)
        log_ratio = np.log(np.maximum(Y, 1e-30)) - eta
        if self.name == "poisson":
            return (Y * log_ratio - Y + mean).sum(axis=0)
        return (Y / mean - 1 - log_ratio).sum(axis=0)

    def derivatives(self, Y: Array, eta: Array) -> tuple[Array, Array]:
        """The loss's negative gradient by `eta`, (targets, rows), and the Hessian weights, (rows,).

        The targets share one weight per row, and so one Gram matrix. For softmax it is 2 max p (1 - p),
        which is exact for two classes and bounds the Hessian for more.
        """
        if self.name == "gaussian":
            return Y - eta, np.ones_like(eta[0])
        if self.name == "classes":
            p = _exp(eta - eta.max(axis=0))
            p /= p.sum(axis=0)
            return (Y > 0) - p, 2 * (p * (1 - p)).max(axis=0) + 1e-4
        mean = _exp(eta)
        if self.name == "poisson":
            return Y - mean, mean.max(axis=0)
        return Y / mean - 1, np.ones_like(eta[0])

    def intercept(self, Y: Array, weights: Array, offset: Array) -> Array:
        """The best constant, (targets,). Half a row is added where it could otherwise be infinite."""
        if self.name == "gaussian":
            return (Y - offset) @ weights / weights.sum()
        if self.name == "classes":
            return np.log(((Y > 0) @ weights + weights.mean() / 2) / weights.sum())
        if self.name == "poisson":
            return np.log(np.where(Y.any(axis=1), Y @ weights, weights.mean() / 2) / (_exp(offset) @ weights))
        return np.log((Y / _exp(offset)) @ weights / weights.sum())


def _exp(x: Array) -> Array:
    return np.exp(x.clip(-_MAX_EXPONENT, _MAX_EXPONENT))
