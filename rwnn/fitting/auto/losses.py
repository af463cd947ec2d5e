"""The losses of the output layer. `Y` and the linear predictor `eta` are (targets, rows) throughout."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from ..._utils import Array
from ...solvers import families

FamilyName: TypeAlias = Literal["gaussian", "classes", "poisson", "gamma"]


@dataclass(frozen=True)
class Family:
    """A family of `solvers.families`, laid out as the neurons are. "classes" is the binomial on +1 and -1."""

    name: FamilyName

    @property
    def _rows_first(self) -> families.Family:
        return families.FAMILIES["binomial" if self.name == "classes" else self.name]

    def loss(self, Y: Array, eta: Array) -> Array:
        """Half the deviance of each row, (rows,)."""
        return self._rows_first.deviance(Y.T, eta.T) / 2

    def derivatives(self, Y: Array, eta: Array) -> tuple[Array, Array]:
        """The loss's negative gradient by `eta`, (targets, rows), and the Hessian weights, (rows,)."""
        weights, residuals = self._rows_first.scoring(Y.T, self._rows_first.mean(eta.T))
        # Rows that are classified with certainty would leave a float32 Gram matrix singular.
        return residuals.T * weights, weights + 1e-4 * (self.name == "classes")

    def intercept(self, Y: Array, weights: Array, offset: Array) -> Array:
        """The best constant, (targets,). Half a row is added where it could otherwise be infinite."""
        if self.name == "gaussian":
            return (Y - offset) @ weights / weights.sum()
        if self.name == "classes":
            return np.log(((Y > 0) @ weights + weights.mean() / 2) / weights.sum())
        if self.name == "poisson":
            return np.log(
                np.where(Y.any(axis=1), Y @ weights, weights.mean() / 2)
                / (self._rows_first.mean(offset) @ weights)
            )
        return np.log((Y / self._rows_first.mean(offset)) @ weights / weights.sum())
