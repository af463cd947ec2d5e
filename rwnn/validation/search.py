"""The search for lambda: the held-out error of a least-squares problem along a grid."""

from __future__ import annotations

from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from .._utils import Array
from .._utils.blocks import add, map_blocks
from .._utils.caller import warn
from .._utils.parallel import ordered_map, threads_suit_members
from ..data.sample import RowSample
from ..solvers.fit import NO_PENALTY, Fit
from ..solvers.problem import Problem
from ..solvers.regression import FoldSummaries
from ..solvers.spectrum import GRAM_RANGE, Spectrum, lambda_grid
from ..solvers.summaries import EPS
from .leave_one_out import leave_one_out
from .plan import Plan, has_many_rows
from .units import UnitFolds

# Counting each non-zero weight as 1.4 keeps the lasso's search from running into interpolation.
_L1_INFLATION = 1.4
_L1_PATIENCE = 4
# Made-up rows stray from curved data, so this much extra leverage at them is no sign of a wild fit.
_HARMLESS_LEVERAGE = 0.02
# On a grid they can fall in cells that never occur, so only a fit that is wild in an empty cell is ruled out.
_HARMLESS_ON_GRID = 0.3


class Curve(NamedTuple):
    """Descending lambdas, the held-out mean squared error of each target, and what the search minimises."""

    lambdas: Array
    errors: Array  # (lambdas, targets)
    criterion: Array  # (lambdas,)

    @property
    def best(self) -> float:
        """The lambda of the lowest criterion. Of those that only rounding tells apart, the largest."""
        return float(self.lambdas[np.argmax(self.criterion <= self.criterion.min() * (1 + 1e-9))])


def _within_noise(parts: Array) -> Array:
    """The total of the folds' squared errors, (folds, lambdas, targets), by the one-standard-error rule.

    A few subjects often favour a flexible fit by luck. So each lambda above the best is forgiven one
    standard error of its difference from the best.
    """
    total = parts.sum(axis=0)
    best = total.argmin(axis=0)
    differences = parts - np.take_along_axis(parts, best[None, None], 1)
    with np.errstate(over="ignore", invalid="ignore"):
        forgiven = np.fmax(total - differences.std(axis=0, ddof=1) * np.sqrt(len(parts)), 0)
    return np.where(np.arange(len(total))[:, None] < best, forgiven, total)


class Search:
    """The held-out errors of one problem. With folds, `problem` solves from the same pass over the rows."""

    def __init__(self, problem: Problem, plan: Plan) -> None:
        self.plan, self._folds = plan, None
        self._curve: Curve | None = None
        if plan.folds is not None and plan.folds.count > 1 and problem.rows is not None:
            self._folds = FoldSummaries(problem.regression, problem.rows, plan.folds.count, plan.folds)
            problem = Problem(problem.regression, problem.objective, problem.rows, self._folds.whole)
        self.problem = problem
        self._uses_only_folds = self._folds is not None and isinstance(plan.folds, UnitFolds)
        self._rows, self._units = None, problem.count * plan.units_per_row
        if problem.rows is not None and not has_many_rows(problem.count, problem.width):
            self._rows = RowSample.of(problem.rows, problem.count).rows
            self._units = plan.units.count(self._rows)
        # Generalised cross-validation counts units; or beside folds of whole units, the distinct rows.
        self._count = self._units
        if self._uses_only_folds:
            rows = self._rows
            self._count = problem.count if rows is None else len(np.unique(rows.row_hashes))

    def _without_each_fold(self) -> list[Problem]:
        folds, problem = self._folds, self.problem
        assert folds is not None
        count = problem.count - problem.count // folds.count
        parts = map(folds.without, range(folds.count))
        return [Problem(problem.regression, problem.objective, None, part, count) for part in parts]

    def _fold_squares(self, fold: int, slopes: Array, means: Array, from_gram: bool) -> Array:
        """The squared errors (lambdas, targets) in one fold, of slopes that were fitted without it."""
        assert self._folds is not None
        problem, targets = self.problem, self.problem.regression.targets
        contrasts = np.zeros((*slopes.shape[:2], problem.width + targets))  # Z times these gives residuals.
        contrasts[..., problem.penalised], contrasts[..., problem.width :] = -slopes, np.eye(targets)
        contrasts[..., 0] -= contrasts @ means
        if from_gram:
            return np.vecdot(np.tensordot(contrasts, self._folds.each("gram")[fold], 1), contrasts).clip(
                min=0
            )
        return (np.tensordot(contrasts, self._folds.each("factor")[fold].matrix.T, 1) ** 2).sum(axis=-1)

    def _combined(self, by_rows: Array, by_folds: Array) -> Array:
        share = self.plan.folds_share
        return by_folds if self._uses_only_folds else (1 - share) * by_rows + share * by_folds

    def _criterion(self, squares: Array, variances: Array, odds: Array) -> Array:
        """One number per lambda from the squared errors (lambdas, targets), each response on its own scale.

        With few rows, a flexible fit often has the lowest error by luck. So the error is multiplied by
        ``(1 + odds) ** (4 / sqrt(n))``, for n independent units. `odds` is the mean of ``h / (1 - h)`` over
        the leverages h.
        """
        scales = (
            np.ones(len(variances)) if self.plan.are_classes else np.where(variances > 0, variances, np.inf)
        )
        with np.errstate(over="ignore"):
            return (squares / scales).sum(axis=1) * (1 + odds.clip(max=1e20)) ** (
                4 / np.sqrt(max(self._units, 16))
            )

    def _leave_one_out(self, spectrum: Spectrum, lambdas: Array) -> tuple[Array, Array, Array]:
        """The sums of squared errors, and the mean of ``h / (1 - h)`` per row and per unit of weight."""
        rows, regression = self._rows, self.problem.regression
        if rows is None or self._uses_only_folds:
            # Generalised cross-validation gives every row the mean leverage.
            freedom = spectrum.degrees_of_freedom(lambdas)
            complement = np.maximum(1 - freedom / self._count, EPS)
            squares = spectrum.residual_squares(lambdas) / complement[:, None] ** 2
            return squares, 1 / complement - 1, freedom / complement / spectrum.weight
        weights, sets = rows.row_weights, self.plan.units.held_out(rows)
        held_out, shares = leave_one_out(spectrum, regression, rows, sets, lambdas), weights / sets[0]

        def of_block(block: slice) -> tuple[Array, Array]:
            residuals, growth, complement = held_out(block)
            return (residuals + growth) ** 2 @ weights[block], (1 / complement - 1) @ shares[block]

        width = regression.values_per_row + 3 * len(lambdas) * regression.targets
        with np.errstate(over="ignore"):
            squares, odds = reduce(add, map_blocks(of_block, rows.count, width))
        return squares, odds / self._units, odds / spectrum.weight

    def _ridge_curve(self, spectrum: Spectrum, lambdas: Array, precise: bool) -> Curve:
        """The held-out errors at these lambdas. Those that leave the fit undetermined are ruled out."""
        squares, odds, variance = self._leave_one_out(spectrum, lambdas)
        hedged = squares
        if self._folds is not None:
            problems, threaded = self._without_each_fold(), threads_suit_members(10 * self.problem.width**2)
            others = ordered_map(
                partial(Spectrum.of, precise=precise),
                problems,
                len(problems),
                threaded,
                4 * self.problem.width**2,
            )
            from_gram = not (precise or self.problem.has_few_rows)
            parts = np.array(
                [self._fold_squares(k, s.slopes(lambdas), s.means, from_gram) for k, s in enumerate(others)]
            )
            hedged = self._combined(squares, _within_noise(parts))
            squares = self._combined(squares, parts.sum(axis=0))
        criterion = self._criterion(hedged, spectrum.target_squares, odds)
        # Between the rows, the fit must be determined as well as it is at a held-out row.
        features = self.problem.regression.network.features(self.plan.between)
        pick = self.problem.regression.pick
        between = spectrum.leverages(features if pick is None else features[pick], lambdas).mean(axis=1)
        harmless = _HARMLESS_ON_GRID if self.plan.units.kind == "grid" else _HARMLESS_LEVERAGE
        is_undetermined = between > variance + (1 + harmless * self._units) / spectrum.weight
        criterion[1:][is_undetermined[1:]] = np.inf
        return Curve(lambdas, squares / spectrum.weight, criterion)

    def _ridge(self) -> Curve:
        """The ridge's curve from the Gram matrix, or from the QR factor if the best lambda may be tiny."""
        spectrum = Spectrum.of(self.problem)
        lambdas = lambda_grid(100 * spectrum.top, GRAM_RANGE * spectrum.top)
        curve = self._ridge_curve(spectrum, lambdas, precise=False)
        criterion = curve.criterion
        still_falling = len(lambdas) > 2 and criterion[-3:].min() <= min(
            criterion.min(), 0.99 * criterion[-3]
        )
        # Beside very large inputs, a Gram matrix cannot see what the ordinary ones explain.
        may_hide = lambdas[-1] > 1e-6 * spectrum.weight
        if not ((still_falling or may_hide) and lambdas[-1] > NO_PENALTY):
            return curve
        precise = Spectrum.of(self.problem, precise=True)
        lambdas = lambda_grid(100 * spectrum.top, min(lambdas[-1], precise.bottom / 100))
        return self._ridge_curve(precise, lambdas, precise=True)

    def _lasso(self) -> Curve:
        """Follow the lasso's path until its error has risen for a while."""
        small, scales = self.problem.reduced(), self.problem.objective.penalty_scales
        largest = 2 * np.abs(small.features.T @ small.targets / (1 if scales is None else scales)).max(
            initial=0
        )
        lambdas = lambda_grid(2 * largest, 1e-12 * largest)[::2]
        problems = [self.problem, *(self._without_each_fold() if self._folds else [])]
        betas: list = [None] * len(problems)
        errors: list[Array] = []
        criterion = []
        for lambda_ in lambdas:
            betas = [problem.solve_reduced(lambda_, beta) for problem, beta in zip(problems, betas)]
            terms = self.problem.objective.free_constant + np.count_nonzero(betas[0]) / betas[0].shape[1]
            complement = 1 - _L1_INFLATION * terms / self._count
            if errors and complement <= 0:
                break
            squares = ((small.targets - small.features @ betas[0]) ** 2).sum(axis=0) / max(
                complement, EPS
            ) ** 2
            if self._folds:
                others = enumerate(zip(problems[1:], betas[1:]))
                parts = [
                    self._fold_squares(k, b.T[None], p.reduced().means, False)[0] for k, (p, b) in others
                ]
                squares = self._combined(squares, np.sum(parts, axis=0))
            errors.append(squares)
            odds = np.array([1 / max(complement, EPS) - 1])
            criterion.append(self._criterion(squares[None], (small.targets**2).sum(axis=0), odds)[0])
            has_risen = len(errors) - np.argmin(criterion) > _L1_PATIENCE
            if (has_risen and criterion[-1] != criterion[0]) or complement < 0.1:
                break
        return Curve(lambdas[: len(errors)], np.array(errors) / (small.weight or 1), np.array(criterion))

    @property
    def curve(self) -> Curve:
        """The held-out errors along the grid, which are worked out on first use."""
        # In Python 3.11, `cached_property` has one lock for all instances, and members search in parallel.
        if self._curve is None:
            self._curve = self._lasso() if self.problem.objective.lnorm == "l1" else self._ridge()
        return self._curve

    def best_fit(self, keep_summary: bool = False) -> Fit:
        """The fit at the best lambda."""
        curve = self.curve
        if curve.best < 10 * NO_PENALTY and curve.lambdas[0] < 1e4 * NO_PENALTY and curve.criterion.min() > 0:
            warn(
                f"The best lambda is below {NO_PENALTY:g}, the least there is, because the inputs, the "
                "response or the weights are tiny. Rescale them."
            )
        return self.problem.solve(curve.best, keep_summary)


def solve(problem: Problem, plan: Plan | None, keep_summary: bool = False) -> Fit:
    """Solve a problem. If its objective leaves lambda open, that is first chosen as `plan` says."""
    if problem.objective.lambda_ is not None:
        return problem.solve(problem.objective.lambda_, keep_summary)
    assert plan is not None
    return Search(problem, plan).best_fit(keep_summary)
