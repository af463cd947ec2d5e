"""A member of the stack while it is being chosen, and its refit on all the rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..._utils import Array
from ...data.rows import Rows, RowSet
from ...network.layers import Layer, Network
from ...network.preprocessing import Preprocessing
from ...network.ramps import RAMPS, RampLayer
from ...solvers.fit import Fit, Objective
from .losses import Family


@dataclass(frozen=True)
class Member:
    """A network whose coefficients minimise sum(weights x loss) + lambda_ |coefficients[1:]|^2 / 2."""

    preprocessing: Preprocessing
    layer: Layer | RampLayer
    lambda_: float
    coefficients: Array  # (1 + neurons, targets), with the constant first

    def features(self, X: Array, folds: Array | None = None) -> Array:
        """The hidden neurons, (neurons, rows). Training rows come with their `folds`."""
        return self.layer.apply(self.preprocessing.apply(X, folds))

    def as_fit(self, family: str | None, preprocessing: Preprocessing) -> Fit:
        """The member as an ordinary fitted network, with its `preprocessing` for new rows."""
        if isinstance(self.layer, RampLayer):
            layer = Layer(self.layer.as_matrix(), False, RAMPS)
        else:
            layer = replace(self.layer, weights=self.layer.weights.astype(float))
        coefficients = self.coefficients.astype(float)
        if not layer.weights.size:  # No neuron helped, and a layer must have one.
            layer = Layer(np.zeros((1 + preprocessing.outputs, 1)), True, "identity")
            coefficients = np.vstack([coefficients, 0 * coefficients])
        objective = Objective("l2", self.lambda_, free_constant=True, family=family, tuned=True)
        network = Network(preprocessing.outputs, (layer,), scaling=preprocessing)
        return Fit(network, objective, coefficients, np.full(coefficients.shape[1], np.nan))


def refitted(members: Sequence[Member], rows: RowSet, family: Family) -> list[Member]:
    """Take one Newton step on all the rows from each member's fit to the sample.

    For squared error that is the whole solution. Rounding in float32 touches only the step, which is small.
    """

    def derivatives(member: Member, block: Rows) -> tuple[Array, Array]:
        features = np.empty((len(member.coefficients), block.count), np.float32)
        features[0], features[1:] = 1, member.features(block.X, block.fold)
        # The constant stays in float64, since it can be far larger than the rest.
        linear = member.coefficients[1:].T.astype(np.float32) @ features[1:] + member.coefficients[0, :, None]
        residuals, curvature = family.derivatives(
            block.y.T, linear + (0 if block.offset is None else block.offset)
        )
        gradient = features @ (residuals * block.row_weights).T.astype(np.float32)
        features *= np.sqrt(curvature * block.row_weights).astype(np.float32)
        return (features @ features.T).astype(float), gradient.astype(float)

    width = max(len(member.coefficients) for member in members)
    totals = rows.total(lambda block: [derivatives(member, block) for member in members], width)
    result = []
    for member, (gram, gradient) in zip(members, totals):
        penalty = member.lambda_ * (np.arange(len(gram)) > 0)
        damped = gram + np.diag(penalty + 1e-7 * gram.diagonal())
        step = np.linalg.solve(damped, gradient - penalty[:, None] * member.coefficients)
        result.append(replace(member, coefficients=member.coefficients + step))
    return result
