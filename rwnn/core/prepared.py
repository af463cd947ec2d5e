"""Members of an ensemble, fitted as far as they can be without the response.

On few rows, the steps of a `Problem` take longer than its arithmetic. So a bundle's features and Gram
matrices are made at once, and each well-conditioned ridge is factored, which leaves a few products.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeGuard

import numpy as np

from . import Array
from .bundles import bundled
from .network import Network
from .problem import Fit, Objective, Problem, residual_sigma
from .rows import Rows, RowSet
from .solvers import TRUSTED_ERROR, Cholesky, is_lost_in_rounding, penalty, rank_cutoff
from .summaries import EPS
from .tuning import solve

MOST_VALUES = 1_000_000  # among the features of one bundle


class Task(NamedTuple):
    network: Network
    objective: Objective
    bootstrap: Array | None = None  # as `RowSet.bootstrap` draws it


@dataclass(frozen=True, eq=False)
class _Ridge:
    """A factored system, and the rows' weights in it."""

    system: Cholesky
    weights: Array
    diagonal: Array  # of the Gram matrix
    size: float  # as `residual_sigma` takes it

    def solve(self, features: Array, y: Array, centre: bool) -> tuple[Array, Array, Array] | None:
        """Coefficients, predictions and sigma; None where a `Problem` must correct them or refuse."""
        with np.errstate(all="ignore"):
            if centre:
                level = self.weights @ y / self.diagonal[0]
                y = y - level
            beta = self.system.solve(features @ (self.weights[:, None] * y))
            predicted = features.T @ beta
            squares = self.weights @ np.square(y - predicted)
            # The predictions' sum of squares is at most that of their terms, times the number of those.
            bound = (1 + len(beta)) * (self.diagonal @ np.square(beta))
        if not sum(squares.tolist()) < 1e290 or is_lost_in_rounding(squares, bound):
            return None
        if centre:
            beta[0] += level
            predicted += level
        return beta, predicted, residual_sigma(squares, self.size, len(beta))


@dataclass(frozen=True, eq=False)
class Prepared:
    task: Task
    features: Array | None = None  # of all the rows
    ridge: _Ridge | None = None

    def stand_in(self, rows: RowSet) -> tuple[Network, RowSet]:
        """A network and rows that have this member's features, without computing them again."""
        if self.features is None:
            return self.task.network, rows
        assert isinstance(rows, Rows)
        return Network(len(self.features) - 1, (), combine_input=True), replace(rows, X=self.features[1:].T)

    def fit(self, rows: RowSet) -> tuple[Fit, Array | None]:
        """Fit to the same rows with any y. Also predict them all, if their features are at hand."""
        (network, objective, bootstrap), features = self.task, self.features
        if self.ridge and features is not None and isinstance(rows, Rows):
            first = objective.first_used
            if solved := self.ridge.solve(features[first:], rows.y, objective.free_constant):
                beta, predicted, sigma = solved
                coefficients = np.vstack([np.zeros(rows.targets), beta]) if first else beta
                return Fit(network, objective, coefficients, sigma), predicted
        stand_in, rows = self.stand_in(rows)
        rows = rows.resampled(bootstrap)
        if rows.count:
            fit = replace(solve(Problem.of(stand_in, objective, rows)), network=network)
        else:  # a held-out fold can take all of a bootstrap's rows
            fit = Fit(network, objective, np.zeros((network.width, rows.targets)), np.zeros(rows.targets))
        return fit, None if features is None else features.T @ fit.coefficients


def _ridge(objective: Objective, products: Array, weights: Array, count: int) -> _Ridge | None:
    if objective.is_l1 or count < len(products):
        return None
    own = products[objective.first_used :, objective.first_used :]
    lambda_, free = penalty(objective.lambda_ or 0.0), int(objective.free_constant)
    system = Cholesky.of(own, lambda_, rank_cutoff(count, len(own)), free)
    if system is None or EPS * system.sensitivity > TRUSTED_ERROR:
        return None
    return _Ridge(system, weights, own.diagonal(), max(products[0, 0], count))


def _weights(tasks: Sequence[Task], rows: Rows) -> Array:
    """(members, rows)"""
    ones = np.ones(rows.count)
    weights = np.array([ones if task.bootstrap is None else task.bootstrap for task in tasks])
    return weights if rows.weights is None else weights * rows.weights


def _factored(tasks: Sequence[Task], features: Array, weights: Array) -> Iterator[Prepared]:
    """`features` are (members, features, rows)."""
    if features.shape[2] < features.shape[1]:
        return map(Prepared, tasks, features)
    with np.errstate(all="ignore"):
        scaled = features if (weights == 1).all() else features * np.sqrt(weights)[:, None]
        grams = scaled @ scaled.mT
    objectives, counts = (task.objective for task in tasks), np.count_nonzero(weights, axis=1).tolist()
    return map(Prepared, tasks, features, map(_ridge, objectives, grams, weights, counts))


def values_per_row(rows: RowSet, objective: Objective) -> int:
    """How many values may be held for every one of these rows."""
    # The lasso and the search for lambda take far longer than the steps that are saved here.
    is_plain = objective.lambda_ is not None and not objective.is_l1 and objective.dtype == "float64"
    return MOST_VALUES // rows.count if is_plain and isinstance(rows, Rows) else 0


def _are_few(rows: RowSet, task: Task) -> TypeGuard[Rows]:
    return task.network.cost.values <= values_per_row(rows, task.objective)


def prepared(tasks: Sequence[Task], rows: RowSet, factored: bool = True) -> Iterator[Prepared]:
    """Of networks that have one form. Without `factored`, only their features are made."""
    if not _are_few(rows, tasks[0]):
        return map(Prepared, tasks)
    features = bundled([task.network for task in tasks]).features(rows.X).swapaxes(0, 1)
    return _factored(tasks, features, _weights(tasks, rows)) if factored else map(Prepared, tasks, features)


def independent_fits(tasks: Sequence[Task], rows: RowSet) -> list[Fit]:
    """Of networks that have one form. Rows that a bootstrap has left out are not computed."""
    if tasks[0].bootstrap is None or not _are_few(rows, tasks[0]):
        return [member.fit(rows)[0] for member in prepared(tasks, rows)]
    weights = _weights(tasks, rows)
    # Each member's own rows, filled up with weightless ones to the longest's number.
    longest = int(np.count_nonzero(weights, axis=1).max())
    order = np.argsort(weights == 0, axis=1, kind="stable")[:, :longest]
    weights, joined = np.take_along_axis(weights, order, 1), Rows(rows.X, rows.y)[order.ravel()]
    features = bundled([task.network for task in tasks]).features(joined.X, apart=True).swapaxes(0, 1)
    members = _factored([Task(task.network, task.objective) for task in tasks], features, weights)
    responses = joined.y.reshape(len(tasks), longest, rows.targets)
    return [
        member.fit(Rows(X[1:].T, y, own))[0]
        for member, X, y, own in zip(members, features, responses, weights)
    ]
