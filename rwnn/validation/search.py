"""Leave-one-out errors of a problem, and the lambda that minimises them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from .._utils import Array
from .._utils.blocks import fill_blocks
from .._utils.caller import warn
from ..data import duplicates
from ..data.rows import Rows, RowSet
from ..solvers.fit import NO_PENALTY, Fit
from ..solvers.problem import Problem
from ..solvers.regression import Regression
from ..solvers.spectrum import GRAM_RANGE, Spectrum, lambda_grid
from ..solvers.summaries import EPS, MOST_SQUARES

# With more distinct rows than this, and ten per feature, leverages are small and nearly equal.
MANY_ROWS = 10_000
# Counting each non-zero weight as 1.4 keeps the lasso's search from running into interpolation.
_L1_INFLATION = 1.4
_L1_PATIENCE = 4


def with_held_out_weights(rows: Rows) -> Rows:
    return replace(rows, held_out_weight=duplicates.held_out_weights(rows.X, rows.y, rows.row_weights))


def independent_rows(rows: Rows) -> float:
    """How many observations can be held out one by one."""
    assert rows.held_out_weight is not None
    return float((rows.row_weights / rows.held_out_weight).sum())


@dataclass(frozen=True, eq=False)
class _Decomposed:
    """A problem's spectrum, and all else that a block of rows needs for its leave-one-out residuals."""

    spectrum: Spectrum
    regression: Regression
    penalised: slice
    means: Array | None  # of the columns, if the constant is free
    weight: float

    def residuals(self, block: Rows, lambdas: Array) -> tuple[Array, Array]:
        """A block's residuals and its leave-one-out residuals, each (lambdas, targets, rows)."""
        assert block.held_out_weight is not None
        Z = self.regression.columns(block)
        if self.means is not None:
            Z -= self.means[:, None]
        fixed = (self.means is not None) / self.weight
        features, targets = Z[self.penalised], Z[self.penalised.stop :]
        residuals, room = self.spectrum.residuals(features, targets, block.held_out_weight, fixed, lambdas)
        return residuals, residuals / np.maximum(room, 1e-100)[:, None]

    def squared_errors(self, lambdas: Array, block: Rows) -> Array:
        return (self.residuals(block, lambdas)[1] ** 2).sum(axis=1) @ block.row_weights


class Search:
    """Held-out errors of one problem. Decompositions are made on first use and kept."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def _decomposed(self, spectrum: Spectrum, means: Array, weight: float) -> _Decomposed:
        problem = self.problem
        centre = means if problem.objective.free_constant else None
        return _Decomposed(spectrum, problem.regression, problem.penalised, centre, weight or 1.0)

    @cached_property
    def _quick(self) -> _Decomposed:
        """From a Gram matrix, of the columns or of the rows, whichever is smaller."""
        problem = self.problem
        if problem.has_few_rows and (small := problem.reduced()).weight:
            return self._decomposed(
                Spectrum.from_few_rows(small.features, small.targets), small.means, small.weight
            )
        products = problem.summarise("gram")
        if products is None or not (products[0, 0] and products.diagonal().max() < MOST_SQUARES):
            return self._precise
        weight, first = products[0, 0], problem.penalised.start
        means = products[0] / weight * problem.objective.free_constant
        centred = products[first:, first:] - np.outer(means[first:], products[0, first:])
        spectrum = Spectrum.from_gram(centred, problem.width - first)
        if spectrum.top < 1e-3 * products.diagonal()[first : problem.width].max():  # centring has cancelled
            return self._precise
        return self._decomposed(spectrum, means, weight)

    @cached_property
    def _precise(self) -> _Decomposed:
        small = self.problem.reduced()
        spectrum = Spectrum.from_factor(small.features, small.targets, self.problem.cutoff)
        return self._decomposed(spectrum, small.means, small.weight)

    def optimism(self, rows: Rows, lambda_: float) -> Array:
        """By how much each row's residual grows when its `leaving` weight is taken out of the fit."""
        decomposed = self._quick
        if lambda_ <= GRAM_RANGE * decomposed.spectrum.top / 2:
            decomposed = self._precise
            lambda_ = max(lambda_, 1e-10 * decomposed.spectrum.bottom)

        def of_block(block: slice) -> Array:
            residuals, held_out = decomposed.residuals(rows[block], np.array([lambda_]))
            return (held_out - residuals)[0].T

        return fill_blocks(np.empty(rows.y.shape), of_block, self.problem.regression.values_per_row)

    @cached_property
    def _rows(self) -> tuple[RowSet | None, float]:
        """The rows with their leaving weights, and how many can leave one by one."""
        if self.problem.rows is None:
            return None, self.problem.count
        rows = self.problem.rows.transform(with_held_out_weights)
        return rows, rows.total(independent_rows, 1)

    def _ridge_errors(self, decomposed: _Decomposed, lambdas: Array) -> Array:
        problem, (rows, distinct) = self.problem, self._rows
        if rows is None or distinct > max(MANY_ROWS, 10 * problem.width) + 0.5:
            return decomposed.spectrum.generalised_errors(lambdas, distinct, problem.objective.free_constant)
        width = problem.regression.values_per_row + 3 * len(lambdas) * problem.regression.targets
        return rows.total(partial(decomposed.squared_errors, lambdas), width)

    def _ridge_curve(self) -> tuple[Array, Array, float]:
        decomposed = self._quick
        top = decomposed.spectrum.top
        lambdas = lambda_grid(100 * top, GRAM_RANGE * top)
        errors = self._ridge_errors(decomposed, lambdas)
        still_falling = len(lambdas) > 2 and errors[-3:].min() <= min(errors.min(), 0.99 * errors[-3])
        # Beside very large inputs, a Gram matrix cannot see what the ordinary ones explain.
        may_hide = lambdas[-1] > 1e-6 * decomposed.weight
        if (still_falling or may_hide) and lambdas[-1] > NO_PENALTY:
            decomposed = self._precise
            lambdas = lambda_grid(100 * top, min(lambdas[-1], decomposed.spectrum.bottom / 100))
            errors = self._ridge_errors(decomposed, lambdas)
        return lambdas, errors, decomposed.weight

    def _lasso_curve(self) -> tuple[Array, Array, float]:
        problem, small = self.problem, self.problem.reduced()
        largest = 2 * np.abs(small.features.T @ small.targets).max(initial=0)
        lambdas = lambda_grid(2 * largest, 1e-12 * largest)[::2]
        errors: list[float] = []
        beta = None
        for lambda_ in lambdas:
            beta = problem.solve_reduced(lambda_, beta)
            terms = problem.objective.free_constant + np.count_nonzero(beta) / beta.shape[1]
            room = 1 - _L1_INFLATION * terms / self._rows[1]
            if errors and room <= 0:
                break
            errors.append(((small.targets - small.features @ beta) ** 2).sum() / max(room, EPS) ** 2)
            if (len(errors) - np.argmin(errors) > _L1_PATIENCE and errors[-1] < errors[0]) or room < 0.1:
                break
        return lambdas[: len(errors)], np.array(errors), small.weight

    def curve(self) -> tuple[Array, Array]:
        """Descending lambdas, and the held-out mean squared error at each."""
        is_l1 = self.problem.objective.lnorm == "l1"
        lambdas, errors, weight = self._lasso_curve() if is_l1 else self._ridge_curve()
        return lambdas, errors / (weight * self.problem.regression.targets)

    def best(self) -> float:
        lambdas, errors = self.curve()
        # Of lambdas that only rounding tells apart, take the largest.
        lambda_ = float(lambdas[np.argmax(errors <= errors.min() * (1 + 1e-9))])
        if lambda_ == NO_PENALTY and lambdas[0] < 1e4 * NO_PENALTY and errors.min() > 0:
            warn(
                f"The best lambda is below {NO_PENALTY:g}, the least there is, because the inputs, the "
                "response or the weights are tiny. Rescale them."
            )
        return lambda_


def solve(problem: Problem, keep_summary: bool = False) -> Fit:
    """Solve a problem, choosing lambda first if its objective leaves that open."""
    lambda_ = problem.objective.lambda_
    return problem.solve(Search(problem).best() if lambda_ is None else lambda_, keep_summary)
