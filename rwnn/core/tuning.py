"""Leave-one-out errors of a problem, and the lambda that minimises them."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from . import Array
from .problem import Fit, Problem
from .rows import Rows, RowSet, fill_blocks, plain_cost
from .spectrum import GRAM_RANGE, Spectrum, lambda_grid
from .summaries import EPS

# With more distinct rows than this, and ten per feature, leverages are small and nearly equal.
MANY_ROWS = 10_000
# Counting each non-zero weight as 1.4 keeps the lasso's search from running into interpolation.
_L1_INFLATION = 1.4
_L1_PATIENCE = 4


class Tuning:
    """Held-out errors of one problem. Decompositions are made on first use and kept."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @cached_property
    def _quick(self) -> tuple[Spectrum, Array, float]:
        """The spectrum from a Gram matrix, the columns' means and the total weight."""
        problem = self.problem
        products = None if problem.has_few_rows else problem.summarise("gram")
        if products is None or not np.isfinite(products).all():
            small = problem.reduced
            if problem.has_few_rows and small.weight:
                return Spectrum.from_few_rows(small.features, small.targets), small.means, small.weight
            return self._precise
        weight, first = products[0, 0], problem.penalised.start
        means = products[0] / weight * problem.objective.free_constant
        centred = products[first:, first:] - np.outer(means[first:], products[0, first:])
        return Spectrum.from_gram(centred, problem.width - first), means, weight

    @cached_property
    def _precise(self) -> tuple[Spectrum, Array, float]:
        small = self.problem.reduced
        return (
            Spectrum.from_factor(small.features, small.targets, self.problem.cutoff),
            small.means,
            small.weight,
        )

    def _left_out(
        self, decomposition: tuple[Spectrum, Array, float], block: Rows, lambdas: Array
    ) -> tuple[Array, Array]:
        """A block's residuals and its leave-one-out residuals, each (lambdas, targets, rows)."""
        problem, (spectrum, means, weight) = self.problem, decomposition
        Z = problem.regression.columns(block)
        if problem.objective.free_constant:
            Z -= means[:, None]
        residuals, leverage = spectrum.residuals(Z[problem.penalised], Z[problem.width :], lambdas)
        room = 1 - block.leaving * (leverage + problem.objective.free_constant / weight)
        return residuals, residuals / np.maximum(room, EPS)[:, None]

    def optimism(self, rows: Rows, lambda_: float) -> Array:
        """By how much each row's residual grows when its `leaving` weight is taken out of the fit."""
        decomposition = self._quick
        if lambda_ < GRAM_RANGE * decomposition[0].top / 2:
            decomposition = self._precise
            lambda_ = max(lambda_, decomposition[0].least_lambda())

        def of_block(block: slice) -> Array:
            residuals, held_out = self._left_out(decomposition, rows[block], np.array([lambda_]))
            return (held_out - residuals)[0].T

        return fill_blocks(np.empty(rows.y.shape), of_block, self.problem.regression.cost)

    @cached_property
    def _rows(self) -> tuple[RowSet | None, float]:
        """The rows with their leaving weights, and how many can leave one by one."""
        if self.problem.rows is None:
            return None, self.problem.count
        rows = self.problem.rows.transform(Rows.with_leaving)
        return rows, rows.total(lambda block: float((block.row_weights / block.leaving).sum()), plain_cost(1))

    def _ridge_errors(self, decomposition: tuple[Spectrum, Array, float], lambdas: Array) -> Array:
        problem, (rows, distinct) = self.problem, self._rows
        if rows is None or distinct > max(MANY_ROWS, 10 * problem.width) + 0.5:
            return decomposition[0].generalised_errors(lambdas, distinct, problem.objective.free_constant)

        def of_block(block: Rows) -> Array:
            return (self._left_out(decomposition, block, lambdas)[1] ** 2).sum(axis=1) @ block.row_weights

        cost = problem.regression.cost
        values = cost.values + 3 * len(lambdas) * problem.regression.targets
        return rows.total(of_block, cost._replace(values=values, seconds=3 * cost.seconds, least_rows=1))

    def _ridge_curve(self) -> tuple[Array, Array, float]:
        decomposition = self._quick
        spectrum = decomposition[0]
        lambdas = lambda_grid(100 * spectrum.top, GRAM_RANGE * spectrum.top)
        errors = self._ridge_errors(decomposition, lambdas)
        still_falling = (
            len(lambdas) > 2 and errors[-3:].min() == errors.min() and errors[-1] < errors[-3] * 0.99
        )
        if still_falling and lambdas[-1] > lambda_grid(0, 0)[0]:
            decomposition = self._precise
            lambdas = lambda_grid(100 * spectrum.top, decomposition[0].least_lambda())
            errors = self._ridge_errors(decomposition, lambdas)
        return lambdas, errors, decomposition[2]

    def _lasso_curve(self) -> tuple[Array, Array, float]:
        problem, small = self.problem, self.problem.reduced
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

    def fit(self) -> Fit:
        """Solve the problem, choosing lambda first if its objective leaves that open."""
        lambda_ = self.problem.objective.lambda_
        if lambda_ is None:
            lambdas, errors = self.curve()
            # Of lambdas that only rounding tells apart, the largest.
            lambda_ = float(lambdas[np.argmax(errors <= errors.min() * (1 + 1e-9))])
        return self.problem.solve(lambda_)


def solve(problem: Problem) -> Fit:
    return Tuning(problem).fit()
