"""The output layer's problem: from summaries of the rows to coefficients, by the cheapest sound route.

A Gram matrix is tried first. If its rounding could show, one pass over the residuals corrects the
solution. If that would not be enough, a QR factor takes its place.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._utils import Array
from .._utils.caller import warn
from ..data.rows import Rows, RowSet
from ..network.layers import Network
from ..network.scaling import OVERFLOW
from .fit import NO_PENALTY, Fit, Objective
from .lasso import lasso, r_sweeps
from .regression import FoldSummaries, Regression, Summarise, own_pass
from .ridge import TRUSTED_ERROR, Cholesky, rank_cutoff, ridge
from .summaries import EPS, MOST_SQUARES, QRFactor

_EPS32 = float(np.finfo(np.float32).eps)
_TRUSTED_ERROR32 = 0.05
_REPAIRABLE_ERROR = TRUSTED_ERROR**0.5  # One correction squares the error.


class Reduced(NamedTuple):
    """A problem of few rows whose penalised features have the same solution as those of all the rows."""

    features: Array  # (rows, penalised features)
    targets: Array  # (rows, targets)
    means: Array  # The means of Z's columns, which are taken off if the constant is free; otherwise zeros.
    weight: float


class _Solution(NamedTuple):
    coefficients: Array
    residual_squares: Array
    weight: float
    summary: Array | QRFactor


class Problem:
    """One penalised least-squares problem. `rows` is None if `summarise` and `count` are all there is."""

    def __init__(
        self,
        regression: Regression,
        objective: Objective,
        rows: RowSet | None,
        summarise: Summarise | None = None,
        count: int = 0,
    ) -> None:
        if summarise is None:
            assert rows is not None
            summarise = own_pass(regression, rows)
        self.regression, self.objective, self.rows, self.summarise = regression, objective, rows, summarise
        self.count = count if rows is None else rows.count
        self.width = width = regression.width
        self.used = slice(objective.first_used, width)
        self.penalised = slice(1, width) if objective.free_constant else self.used
        self.cutoff = rank_cutoff(self.count, width - self.used.start)
        self.has_few_rows = self.count < width
        self._reduced: Reduced | None = None

    @staticmethod
    def of(network: Network, objective: Objective, rows: RowSet) -> Problem:
        return Problem(Regression.of(network, objective, rows), objective, rows)

    def without_each(self, folds: FoldSummaries) -> list[Problem]:
        """The same problem without each fold in turn."""
        count, parts = self.count - self.count // folds.count, map(folds.without, range(folds.count))
        return [Problem(self.regression, self.objective, None, part, count) for part in parts]

    def solve(self, lambda_: float, keep_summary: bool = False) -> Fit:
        """The fit at this lambda. Its sigma is ``sqrt(RSS / (rows - coefficients))``.

        Under a family the divisor is the rows alone, until the iteration has ended.
        """
        penalty = lambda_ if lambda_ >= NO_PENALTY else 0.0
        solution = None
        if not self.has_few_rows and (self.objective.lnorm == "l2" or not penalty):
            solution = self._from_single_gram(penalty) or self._from_gram(penalty)
        coefficients, squares, weight, summary = solution or self._from_factor(penalty)
        coefficients[self.regression.network.direct_links] *= self.regression.network.link_gain
        if self.objective.free_constant:
            coefficients[0] += self.regression.y_mean
        size = max(weight, self.count)
        freedom = self.count if self.objective.family else size - (self.width - self.used.start)
        sigma = (
            np.sqrt(squares / freedom) if self.objective.family or freedom > 1e-9 * size else squares * np.nan
        )
        objective = self.objective
        if lambda_ != objective.lambda_:
            objective = replace(objective, lambda_=lambda_)
        return Fit(
            self.regression.network, objective, coefficients, sigma, summary=summary if keep_summary else None
        )

    def reduced(self) -> Reduced:
        """The problem in terms of the QR factor, with a free constant projected out."""
        if self._reduced is None:
            matrix = self.summarise("factor").matrix
            if not np.abs(matrix).max(initial=0) < MOST_SQUARES**0.5:
                raise ValueError(OVERFLOW)
            ones = matrix[:, 0]
            weight, means = float(ones @ ones), np.zeros(matrix.shape[1])
            if self.objective.free_constant and weight:
                means = ones @ matrix / weight
                centred = matrix - np.outer(ones, means)
                # What centring leaves of a constant column is rounding noise.
                varies = np.linalg.norm(centred, axis=0) > self.cutoff * np.linalg.norm(matrix, axis=0)
                matrix = centred * varies
            self._reduced = Reduced(matrix[:, self.penalised], matrix[:, self.width :], means, weight)
        return self._reduced

    def solve_reduced(self, lambda_: float, start: Array | None = None) -> Array:
        """The coefficients of the penalised features. The lasso may `start` from a nearby solution."""
        small = self.reduced()
        if self.objective.lnorm == "l2" or not lambda_:
            return ridge(small.features, small.targets, lambda_, self.cutoff)
        if self.objective.r_compat:
            return r_sweeps(small.features, small.targets, lambda_, self.cutoff)
        scales = 1.0 if self.objective.penalty_scales is None else self.objective.penalty_scales
        return scales * lasso(
            small.features, small.targets / scales, lambda_, None if start is None else start / scales
        )

    def _from_factor(self, lambda_: float) -> _Solution:
        """Solve from the QR factor, which is slower than the Gram matrix and suits any condition."""
        small, factor = self.reduced(), self.summarise("factor")
        coefficients = np.zeros((self.width, self.regression.targets))
        if not small.weight:  # A bootstrap or a fold can be left with no weight at all.
            return _Solution(coefficients, coefficients[0].copy(), 0.0, factor)
        coefficients[self.penalised] = beta = self.solve_reduced(lambda_)
        coefficients[0] += small.means[self.width :] - small.means[: self.width] @ coefficients
        squares = ((small.targets - small.features @ beta) ** 2).sum(axis=0)
        return _Solution(coefficients, squares, small.weight, factor)

    def _from_single_gram(self, lambda_: float) -> _Solution | None:
        """Solve from a float32 Gram matrix, if that was asked for and is accurate enough."""
        if self.objective.dtype != "float32":
            return None
        solution = self._from_gram(lambda_, single=True)
        if solution is None:
            warn(
                "This problem is too ill-conditioned for dtype='float32', so it was fitted in float64. "
                "A larger lambda_, fewer neurons or standardised inputs may let it use float32."
            )
        return solution

    def _from_gram(self, lambda_: float, single: bool = False) -> _Solution | None:
        """Solve the normal equations, or give None if their rounding error would be beyond repair."""
        products = self.summarise("gram32" if single else "gram")
        if products is None:
            return None
        used, width, free = self.used, self.width, int(self.objective.free_constant)
        diagonal = products.diagonal()
        target_squares = diagonal[width:]
        if not target_squares.max() < MOST_SQUARES:  # `Cholesky` checks the features' squares.
            return None
        own, cross = products[used, used], products[used, width:]
        system = Cholesky.of(own, lambda_, self.cutoff, free, estimate=single)
        if system is None:
            return None
        eps, trusted = (_EPS32, _TRUSTED_ERROR32) if single else (EPS, TRUSTED_ERROR)
        error = eps * system.sensitivity
        if error > max(trusted, _REPAIRABLE_ERROR if self.rows is not None else 0):
            return None
        coefficients = np.zeros((width, self.regression.targets))
        coefficients[used] = beta = system.solve(cross)
        shrinkage = lambda_ * beta
        shrinkage[:free] = 0
        squares = target_squares - np.vecdot(beta.T, (cross + shrinkage).T)
        # The residuals' squares are a difference of large sums, which rounding can swamp in a close fit.
        is_swamped = (eps / trusted * (target_squares + diagonal[used] @ beta**2) > squares).any()
        if self.rows is not None and (error > trusted or is_swamped):
            gradient, squares = self._residual_pass(self.rows, coefficients)
            step = system.solve(gradient[used] - shrinkage)
            coefficients[used] += step
            squares = squares - (step * (2 * gradient[used] - own @ step)).sum(axis=0)
        return _Solution(coefficients, np.maximum(squares, 0), products[0, 0], products)

    def _residual_pass(self, rows: RowSet, coefficients: Array) -> tuple[Array, Array]:
        """The features times the residuals, (features, targets), and the residuals' sums of squares."""
        regression, width = self.regression, self.width

        def of_block(block: Rows) -> tuple[Array, Array]:
            Z = regression.weighted(block)
            residuals = Z[width:] - coefficients.T @ Z[:width]
            return Z[:width] @ residuals.T, (residuals**2).sum(axis=1)

        return rows.total(of_block, regression.values_per_row)
