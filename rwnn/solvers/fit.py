"""The one form of a fitted network, and the objective that its output layer minimises."""

from dataclasses import dataclass

import numpy as np

from .._utils import Array, Matrix
from .._utils.blocks import fill_blocks
from ..network.layers import Network
from .summaries import QRFactor

NO_PENALTY = 1e-8  # As in R, a lambda below this means plain least squares.


@dataclass(frozen=True, eq=False)
class Objective:
    """How an output layer is fitted. `lambda_` is None until a search has chosen it."""

    lnorm: str
    lambda_: float | None
    bias: bool = True
    free_constant: bool = False  # Whether there is an unpenalised constant, with or without `bias`.
    r_compat: bool = False
    dtype: str = "float64"
    family: str | None = None  # None is plain least squares.
    # What multiplies the lasso's lambda for each response, so that one chosen lambda suits all their scales.
    penalty_scales: Array | None = None
    tuned: bool = False  # Whether the rows choose lambda, or have chosen it.

    @property
    def is_l1(self) -> bool:
        return self.lnorm == "l1" and (self.lambda_ is None or self.lambda_ >= NO_PENALTY)

    @property
    def first_used(self) -> int:
        """The first feature that gets a coefficient: the constant, or the one after it."""
        return 0 if self.bias or self.free_constant else 1


@dataclass(frozen=True, eq=False)
class Fit:
    """A network with its output layer.

    `coefficients` is (features, targets) with the constant first, and `sigma` is (targets,). Before the
    output layer is estimated, both are empty.
    """

    network: Network
    objective: Objective
    coefficients: Array
    sigma: Array
    # The state of the random stream that drew a resampled member's rows.
    bootstrap: Array | None = None
    # The fit before "output" pruning. The response chose the neurons left, so held-out errors refit this.
    parent: Fit | None = None
    # The summary of the rows that the solution came from, where it is kept to learn from more rows.
    summary: Array | QRFactor | None = None

    @staticmethod
    def unestimated(network: Network, objective: Objective) -> Fit:
        return Fit(network, objective, np.empty((0, 0)), np.empty(0))

    def estimated(self) -> Fit:
        """This fit, which must have an output layer."""
        if not self.coefficients.size:
            raise ValueError(
                "This model has no output weights, because it was made with include_estimate=False."
            )
        return self

    @property
    def beta(self) -> Array:
        """The output weights as R has them, with the constant only if it is a bias."""
        return self.coefficients[int(not self.objective.bias) :]

    @property
    def targets(self) -> int:
        return self.coefficients.shape[1]

    def predict_block(self, X: Matrix) -> Array:
        """The outputs (rows, targets) for one block of rows X (rows, inputs)."""
        return (np.ascontiguousarray(self.coefficients.T) @ self.network.features(X)).T

    def predict(self, X: Matrix) -> Array:
        """The outputs (rows, targets) for any number of rows."""
        out = np.empty((X.shape[0], self.targets))
        return fill_blocks(out, lambda block: self.predict_block(X[block]), self.network.values_per_row)
