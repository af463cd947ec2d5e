"""A member of the stack while it is being chosen, and its refit on all the rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._utils import Array
from ..data.rows import Rows, RowSet
from ..network.layers import Layer, Network
from ..network.preprocessing import Preprocessing
from ..network.ramps import RAMPS, RampLayer
from ..solvers.families import Family
from ..solvers.fit import Fit, Objective
from .newton import derivatives, factored


@dataclass(frozen=True)
class Member:
    """A network whose coefficients minimise sum(weights x loss) + lambda_ |coefficients[1:]|^2 / 2."""

    preprocessing: Preprocessing
    for_new_rows: Preprocessing  # Members with one scaling share this, so that a prediction applies it once.
    layer: Layer | RampLayer
    lambda_: float
    coefficients: Array  # (1 + neurons, targets), with the constant first

    def features(self, X: Array, folds: Array | None = None) -> Array:
        """The hidden neurons, (neurons, rows). Training rows come with their `folds`."""
        return self.layer.apply(self.preprocessing.apply(X, folds))

    def as_fit(self, family: str | None) -> Fit:
        """The member as an ordinary fitted network."""
        preprocessing = self.for_new_rows
        if isinstance(self.layer, RampLayer):
            layer = Layer(self.layer.as_matrix(), False, RAMPS)
        else:
            layer = replace(self.layer, weights=self.layer.weights.astype(float))
        coefficients = self.coefficients.astype(float)
        if not layer.weights.size:  # No neuron helped, and a layer must have one.
            layer = Layer(np.zeros((1 + preprocessing.outputs, 1)), True, "identity")
            coefficients = np.vstack([coefficients, 0 * coefficients])
        objective = Objective("l2", self.lambda_, free_constant=True, family=family, tuned=True)
        network = Network(preprocessing.outputs, (layer,), preprocessing=preprocessing)
        return Fit(network, objective, coefficients, np.full(coefficients.shape[1], np.nan))


def refitted(members: Sequence[Member], rows: RowSet, family: Family) -> list[Member]:
    """Take one Newton step on all the rows from each member's fit to the sample.

    For squared error that is the whole solution. Rounding in float32 touches only the step, which is small.
    """

    def sums(member: Member, block: Rows) -> tuple[Array, Array]:
        features = np.empty((len(member.coefficients), block.count), np.float32)
        features[0], features[1:] = 1, member.features(block.X, block.fold)
        # The constant stays in float64, since it can be far larger than the rest.
        linear = member.coefficients[1:].T.astype(np.float32) @ features[1:] + member.coefficients[0, :, None]
        linear += 0 if block.offset is None else block.offset
        residuals, curvature = derivatives(family, block.y.T, linear, block.row_weights)
        gradient = features @ residuals.T.astype(np.float32)
        features *= np.sqrt(curvature).astype(np.float32)
        return (features @ features.T).astype(float), gradient.astype(float)

    width = max(len(member.coefficients) for member in members)
    totals = rows.total(lambda block: [sums(member, block) for member in members], width)
    result = []
    for member, (gram, gradient) in zip(members, totals):
        gradient[1:] -= member.lambda_ * member.coefficients[1:]
        step = factored(gram, member.lambda_).solve(gradient)
        result.append(replace(member, coefficients=member.coefficients + step))
    return result
