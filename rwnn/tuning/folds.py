"""Cross-validation of a ridge on folds, at any lambda, from one decomposition for each fold."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .._utils.parallel import ordered_map, threads_suit_members
from ..solvers.problem import Problem
from ..solvers.regression import FoldSummaries
from ..solvers.spectrum import Spectrum


def fold_error(problem: Problem, folds: FoldSummaries, whole: Spectrum) -> Callable[[float], float]:
    """A function from lambda to the squared error of the held-out folds, each response on its own scale."""
    width, targets = problem.width, problem.regression.targets
    problems, threaded = problem.without_each(folds), threads_suit_members(10 * width**2)
    decompose = partial(Spectrum.of, precise=whole.is_precise)
    spectra = list(ordered_map(decompose, problems, len(problems), threaded, 4 * width**2))

    def of_fold(lambda_: float, fold: int) -> float:
        contrasts = np.eye(width + targets, targets, -width)  # Z times these gives the residuals.
        contrasts[problem.penalised] = -spectra[fold].slopes(lambda_)
        contrasts[0] -= spectra[fold].means @ contrasts
        if whole.is_precise or problem.has_few_rows:
            return ((folds.each("factor")[fold].matrix @ contrasts) ** 2).sum(axis=0) @ whole.precisions
        return (folds.each("gram")[fold] @ contrasts * contrasts).sum(axis=0).clip(min=0) @ whole.precisions

    return lambda lambda_: sum(of_fold(lambda_, fold) for fold in range(folds.first, folds.count))
