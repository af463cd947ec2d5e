"""The output layer's problem: from summaries of the rows to coefficients, by the cheapest sound route.

A Gram matrix is tried first. If its rounding could show, one pass over the residuals corrects the
solution; if that would not be enough, a QR factor takes its place.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from . import Array, checks
from .caching import cached_property
from .lasso import lasso, r_sweeps
from .network import Network
from .regression import Regression, Summarise, own_pass
from .rows import Rows, RowSet
from .solvers import (
    NO_PENALTY,
    TRUSTED_ERROR,
    Cholesky,
    is_lost_in_rounding,
    lambda_suffices,
    penalty,
    rank_cutoff,
    ridge,
)
from .summaries import EPS, MOST_SQUARES, OVERFLOW, Factor

_EPS32 = float(np.finfo(np.float32).eps)
_TRUSTED_ERROR32 = 0.05
_REPAIRABLE_ERROR = TRUSTED_ERROR**0.5  # a correction squares the error

Solution = tuple[Array, Array, float]  # coefficients, residual sums of squares, total weight


@dataclass(frozen=True)
class Objective:
    """How an output layer is fitted. `lambda_` is None until a search has chosen it."""

    lnorm: str
    lambda_: float | None
    bias: bool = True
    free_constant: bool = False  # an unpenalised constant, with or without `bias`
    r_compat: bool = False
    dtype: str = "float64"

    @property
    def is_l1(self) -> bool:
        return self.lnorm == "l1" and (self.lambda_ is None or self.lambda_ >= NO_PENALTY)

    @property
    def first_used(self) -> int:
        """The first feature that gets a coefficient: the constant, or the one after it."""
        return 0 if self.bias or self.free_constant else 1


@dataclass(frozen=True, eq=False)
class Fit:
    """A network with its output layer: one coefficient per feature (the constant first) and target."""

    network: Network
    objective: Objective
    coefficients: Array
    sigma: Array

    def predict(self, X: Array) -> Array:
        return self.network.predict(X, self.coefficients)


@dataclass(frozen=True, eq=False)
class Reduced:
    """A small problem with the same solution for the penalised features as the rows themselves."""

    features: Array
    targets: Array
    means: Array  # of all columns of Z, taken off if the constant is free; otherwise zero
    weight: float


class Problem:
    """`rows` may be None if `summarise` and `count` say all that is known of them."""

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
        self.summary: Array | Factor | None = None  # the one that the solution came from

    @staticmethod
    def of(network: Network, objective: Objective, rows: RowSet) -> Problem:
        return Problem(output_regression(network, objective, rows), objective, rows)

    @cached_property
    def reduced(self) -> Reduced:
        self.summary = factor = self.summarise("factor")
        matrix = factor.matrix
        if not np.abs(matrix).max(initial=0) < MOST_SQUARES**0.5:
            raise ValueError(OVERFLOW)
        ones = matrix[:, 0]
        weight, means = float(ones @ ones), np.zeros(matrix.shape[1])
        if self.objective.free_constant and weight:
            means = ones @ matrix / weight
            centred = matrix - np.outer(ones, means)
            matrix = centred * (
                np.linalg.norm(centred, axis=0) > self.cutoff * np.linalg.norm(matrix, axis=0)
            )
        return Reduced(matrix[:, self.penalised], matrix[:, self.width :], means, weight)

    def solve_reduced(self, lambda_: float, start: Array | None = None) -> Array:
        small = self.reduced
        if self.objective.lnorm == "l2" or not lambda_:
            return ridge(small.features, small.targets, lambda_, self.cutoff)
        if self.objective.r_compat:
            return r_sweeps(small.features, small.targets, lambda_, self.cutoff)
        return lasso(small.features, small.targets, lambda_, start)

    def _solution(self, lambda_: float) -> Solution:
        lambda_ = penalty(lambda_)
        solution = None
        if not self.has_few_rows and (self.objective.lnorm == "l2" or not lambda_):
            solution = self._from_single_gram(lambda_) or self._from_gram(lambda_)
        solution = solution or self._from_factor(lambda_)
        if self.objective.free_constant:
            solution[0][0] += self.regression.level
        return solution

    def refits(self, parts: Sequence[Summarise], count: int, lambda_: float) -> Array:
        """After `solve`: coefficients (parts, features, targets) on subsets of about `count` rows."""
        is_ridge = self.objective.lnorm == "l2" and lambda_ >= NO_PENALTY
        gram = self.summary if is_ridge and self.objective.dtype == "float64" else None
        if isinstance(gram, np.ndarray) and lambda_suffices(gram.diagonal()[: self.width].max(), lambda_):
            # That bound holds for every subset too, so they need no checks and can share one call.
            grams, diagonal = np.array([part("gram") for part in parts]), np.zeros(self.width)
            diagonal[self.penalised] = lambda_
            if grams[:, 0, 0].all():
                used, result = self.used, np.zeros((len(parts), self.width, self.regression.targets))
                systems = grams[:, used, used] + np.diag(diagonal[used])
                result[:, used] = np.linalg.solve(systems, grams[:, used, self.width :])
                result[:, 0] += self.regression.level
                return result
        problems = (Problem(self.regression, self.objective, None, part, count) for part in parts)
        return np.array([problem._solution(lambda_)[0] for problem in problems])

    def solve(self, lambda_: float) -> Fit:
        coefficients, squares, weight = self._solution(lambda_)
        sigma = residual_sigma(squares, max(weight, self.count), self.width - self.used.start)
        objective = (
            self.objective if lambda_ == self.objective.lambda_ else replace(self.objective, lambda_=lambda_)
        )
        return Fit(self.regression.network, objective, coefficients, sigma)

    def _from_factor(self, lambda_: float) -> Solution:
        small = self.reduced
        coefficients = np.zeros((self.width, self.regression.targets))
        if not small.weight:  # a bootstrap or a fold can be left with no weight at all
            return coefficients, coefficients[0].copy(), 0.0
        coefficients[self.penalised] = beta = self.solve_reduced(lambda_)
        coefficients[0] += small.means[self.width :] - small.means[: self.width] @ coefficients
        return coefficients, ((small.targets - small.features @ beta) ** 2).sum(axis=0), small.weight

    def _from_single_gram(self, lambda_: float) -> Solution | None:
        if self.objective.dtype != "float32":
            return None
        solution = self._from_gram(lambda_, single=True)
        if solution is None:
            checks.warn(
                "This problem is too ill-conditioned for dtype='float32', so it was fitted in float64. "
                "A larger lambda_, fewer neurons or standardize=True may let it use float32."
            )
        return solution

    def _from_gram(self, lambda_: float, single: bool = False) -> Solution | None:
        products = self.summarise("gram32" if single else "gram")
        if products is None:
            return None
        used, width, free = self.used, self.width, int(self.objective.free_constant)
        diagonal = products.diagonal()
        target_squares = diagonal[width:]
        if not sum(target_squares.tolist()) < MOST_SQUARES:  # `Cholesky` checks the features' squares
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
        self.summary = products
        if self.rows is None:  # a fold's fit, whose residuals nobody asks for
            return coefficients, target_squares * np.nan, products[0, 0]
        shrinkage = lambda_ * beta
        shrinkage[:free] = 0
        squares = target_squares - np.vecdot(beta.T, (cross + shrinkage).T)
        explained = target_squares + diagonal[used].dot(beta * beta)
        if error > trusted or is_lost_in_rounding(squares, explained, eps, trusted):
            pull, squares = self._residual_pass(self.rows, coefficients)
            step = system.solve(pull[used] - shrinkage)
            coefficients[used] += step
            squares = np.maximum(squares - (step * (2 * pull[used] - own @ step)).sum(axis=0), 0)
        return coefficients, squares, products[0, 0]

    def _residual_pass(self, rows: RowSet, coefficients: Array) -> tuple[Array, Array]:
        """Features times residuals, and the residuals' sums of squares."""
        regression, width = self.regression, self.width

        def of_block(block: Rows) -> tuple[Array, Array]:
            Z = regression.weighted(block)
            residuals = Z[width:] - coefficients.T @ Z[:width]
            return Z[:width] @ residuals.T, (residuals**2).sum(axis=1)

        return rows.total(of_block, regression.network.cost)


def residual_sigma(squares: Array, size: float, coefficients: int) -> Array:
    """`size` is the rows' total weight, or their number if that is more."""
    freedom = size - coefficients
    return np.sqrt(squares / freedom) if freedom > 1e-9 * size else squares * np.nan


def output_regression(network: Network, objective: Objective, rows: RowSet) -> Regression:
    return Regression(network, rows.targets, rows.level if objective.free_constant else 0.0)
