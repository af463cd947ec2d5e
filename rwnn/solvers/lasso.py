"""The l1 penalty: the lasso itself, and what R's RWNN 0.4 computes in its place."""

import numpy as np

from .._utils import Array
from .._utils.caller import warn
from .summaries import QRFactor

_WORKING_SET = 250


def _exact(features: Array, target: Array, bound: float) -> Array:
    """The lasso for a target of norm at most 1.

    Its residual is the point nearest the target with ``|features' r| <= bound``. That least-distance
    problem is one non-negative least squares problem (Lawson and Hanson), and b is its multipliers.
    """
    from scipy.optimize import nnls

    columns = features.shape[1]
    cross = target @ features
    slack = np.concatenate([cross, -cross]) - bound
    system = np.vstack([np.hstack([features, -features]), slack])
    multipliers = nnls(system, np.append(np.zeros(len(features)), 1.0), maxiter=200 * columns)[0]
    return (multipliers[:columns] - multipliers[columns:]) / (1 - slack @ multipliers)


def _on_working_sets(features: Array, target: Array, bound: float, beta: Array) -> Array:
    """Solve on the non-zero columns and the worst violators until the optimality conditions hold."""
    best = np.inf
    while True:
        residual = target - features @ beta
        objective = residual @ residual + 2 * bound * np.abs(beta).sum()
        gradient = np.abs(residual @ features)
        active = np.flatnonzero(beta)
        gradient[active] = 0
        if best < np.inf and (gradient.max() <= bound * (1 + 1e-6) or objective >= best):
            return beta
        best = objective
        chosen = np.union1d(active, np.argsort(-gradient)[: max(_WORKING_SET, len(active))])
        small = QRFactor.of(np.vstack([features[:, chosen].T, target])).matrix
        beta = np.zeros_like(beta)
        beta[chosen] = _exact(small[:, :-1], small[:, -1], bound)


def lasso(features: Array, targets: Array, lambda_: float, start: Array | None = None) -> Array:
    """Minimise ``|target - features b|^2 + lambda sum|b|`` for each target, with exact zeros.

    `features` is (rows, columns), `targets` is (rows, targets), and b, like `start`, is (columns, targets).
    """
    beta = np.zeros((features.shape[1], targets.shape[1]))
    for k, target in enumerate(targets.T):
        size = np.linalg.norm(target)
        if not size:
            continue
        problem = features, target / size, lambda_ / (2 * size)
        if len(beta) <= 2 * _WORKING_SET:
            beta[:, k] = size * _exact(*problem)
        else:
            beta[:, k] = size * _on_working_sets(
                *problem, beta[:, k] if start is None else start[:, k] / size
            )
    return beta


def r_sweeps(features: Array, targets: Array, lambda_: float, cutoff: float) -> Array:
    """R's "l1": coordinate descent with a unit ridge, stopped when the largest change stops changing."""
    beta = np.linalg.lstsq(features, targets, rcond=cutoff)[0]
    products = features.T @ features
    divisors = 1 + products.diagonal()
    others = (products - np.diag(products.diagonal())) / divisors[:, None]
    cross = features.T @ targets / divisors[:, None]
    thresholds = (lambda_ / 2 / divisors).tolist()
    running = np.arange(targets.shape[1])
    last_change = np.full(len(running), np.inf)
    for _ in range(1002):
        before = beta[:, running]
        after = before.copy()
        for row, gradient, out, threshold in zip(others, cross[:, running], after, thresholds):
            gradient = gradient - row.dot(after)
            np.subtract(gradient, np.minimum(np.maximum(gradient, -threshold), threshold), out=out)
        beta[:, running] = after
        change = np.abs(after - before).max(axis=0)
        moving = np.abs(change - last_change) >= 1e-8
        running, last_change = running[moving], change[moving]
        if not len(running):
            break
    if np.linalg.norm(targets - features @ beta) > 2 * np.linalg.norm(targets):
        warn(
            'R\'s "l1", which r_compat=True computes, has blown up on nearly dependent columns, and fits '
            'worse than no weights at all. Without r_compat, "l1" is the lasso, which does not.'
        )
    return beta
