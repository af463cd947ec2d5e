"""Choose the members of the self-tuning network, and their weights in the stack.

Choosing neurons by the response spoils leave-one-out. So a member's neurons are chosen without one fold,
which then gives its lambda and its held-out scores. Only afterwards is its output layer fitted on all rows.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from .._utils import Array
from ..data.rows import Rows
from ..network.preprocessing import DUMMY_LEVELS, Preprocessing, fit_factor, fit_scalings
from ..solvers.families import FAMILIES, Family
from ..tuning.neighbourhoods import have_leverage, nearest_rows
from .dense import fit_dense, input_gradients, linear_layer, random_layer
from .members import Member
from .newton import Candidate, Fold, derivatives, loss
from .sparse import grow_sparse

_SAMPLE_ROWS = 24_000
_SAMPLE_CELLS = 10_000_000
_FOLDS = 4
_ENCODING_FOLDS = 6  # Target means leave out two folds, so they gain from smaller ones.
_ENCODED_DIRECTIONS = 4
_VALIDATION_ROWS = 2000  # Dense members are fitted on just enough folds to hold out this many.
_DENSE_NEURONS = 250
_MAX_DENSE_NEURONS = 2000
_DOUBLING_GAIN = 0.8  # The loss that is projected for twice the neurons must be below this share of the best.
_PRIOR_ROWS = 20  # The prior of the stack's weights counts as much as this many rows.
_MIN_WEIGHT = 0.05  # A lighter member is not worth its time.


@dataclass(frozen=True)
class Stack:
    """The linear predictor is the sum of `weights` times the members' outputs, plus any offset."""

    members: list[Member]
    weights: Array  # (members,), summing to 1
    sample_rows: int  # The members are fitted on this many leading rows, and need a refit on any more.
    folds: Array  # (rows,): for `Preprocessing.apply` on the training rows
    held_out_rows: Array  # These are positions in X.
    held_out_scores: Array  # (held-out rows, targets): the linear predictor, with the offset


def choose(
    X: Array,
    levels: Array,
    is_date: Array,
    Y: Array,
    weights: Array,
    groups: Array,
    family: str,
    offset: Array | None,
    random: np.random.Generator,
) -> Stack:
    """Choose and fit the members on the leading rows of `X`, (rows, inputs), which must be in random order.

    `levels` is 0 for a numeric column and L for one of codes below L. `Y` is (rows, targets). Rows with one
    value of `groups` are held out together.
    """
    rows = min(len(X), _SAMPLE_ROWS, max(_SAMPLE_CELLS // X.shape[1], 2000))
    n_folds = _ENCODING_FOLDS if levels.max() > DUMMY_LEVELS and rows == len(X) else _FOLDS
    row_folds = _assign_folds(groups, Rows(X, Y).labels * (family == "binomial"), rows, n_folds)
    mean_weight, weights = weights.mean(), weights / weights.mean()
    offset = np.zeros(len(X)) if offset is None else offset
    Y, shift, scale, loss_scale = _standardize(Y.T, weights, family)
    mean_offset = offset.mean()

    # Target means are cheap, and a rare level needs every row, so they do not stop at the sample.
    has_log_link = family in ("poisson", "gamma")
    targets = _principal_targets(Y / np.exp(offset - mean_offset) if has_log_link else Y, weights)
    factors = [fit_factor(X, int(j), levels[j], targets, weights, row_folds) for j in np.flatnonzero(levels)]
    sample = [a[..., :rows].astype(np.float32) for a in (Y, weights, offset - mean_offset)]
    scalings = fit_scalings(X[:rows], levels, is_date)
    folds, linear, bent = [], [], []
    for label in np.unique(row_folds[:rows]):
        is_held_out = row_folds[:rows] == label
        order = np.argsort(is_held_out, kind="stable")
        train = max(int(np.count_nonzero(~is_held_out)), 1)  # A lone row has to train.
        own_Y, own_weights, own_offset = (a.take(order, axis=-1) for a in sample)
        folds.append(Fold(FAMILIES[family], order, train, own_Y, own_weights, own_offset))
        encodings = tuple(factor[label] for factor in factors)
        linear.append(replace(scalings[0], factors=encodings))
        bent.append(replace(scalings[1], factors=encodings))

    candidates, preprocessings, prior = zip(*_candidates(X, row_folds, linear, bent, folds, random))
    sizes = [len(candidate.solvers) for candidate in candidates]
    held_out_rows = np.concatenate([fold.order[fold.train :] for fold in folds[: min(sizes)]])
    scores = np.array([np.hstack(candidate.held_out[: min(sizes)]) for candidate in candidates], float)
    shares = _stack_weights(
        FAMILIES[family], scores, Y[:, held_out_rows], weights[held_out_rows], np.array(prior)
    )

    for_new_rows = linear[0].for_new_rows(), bent[0].for_new_rows()

    def finish(task: tuple[int, int]) -> Member:
        number, fold = task
        candidate = candidates[number]
        coefficients = candidate.solvers[fold].finish(candidate.coefficients[fold], candidate.lambda_) * scale
        coefficients[0] += shift - mean_offset * scale
        lambda_ = float(candidate.lambda_ * mean_weight * loss_scale)
        own = preprocessings[number]
        return Member(own[fold], for_new_rows[own is bent], candidate.layers[fold], lambda_, coefficients)

    tasks = [(number, fold) for number in np.flatnonzero(shares).tolist() for fold in range(sizes[number])]
    member_weights = np.array([shares[number] / sizes[number] for number, _ in tasks])
    held_out = np.tensordot(shares, scores, 1).T * scale + shift
    return Stack(folds[0].each(finish, tasks), member_weights, rows, row_folds, held_out_rows, held_out)


def _candidates(
    X: Array,
    row_folds: Array,
    linear: list[Preprocessing],
    bent: list[Preprocessing],
    folds: list[Fold],
    random: np.random.Generator,
) -> list[tuple[Candidate, list[Preprocessing], float]]:
    """Each kind of member, with its preprocessing on each fold and its prior weight."""
    rows = len(folds[0].order)
    few = folds[: math.ceil(_VALIDATION_ROWS * len(folds) / rows)]
    linear_inputs = [p.apply(X[fold.order], row_folds[fold.order]) for p, fold in zip(linear, few)]
    bent_inputs = [p.apply(X[fold.order], row_folds[fold.order]) for p, fold in zip(bent, folds)]
    plain = fit_dense(linear_inputs, [linear_layer(x) for x in linear_inputs], few, None)
    varies = [np.ptp(x, axis=1) > 0 for x in bent_inputs]
    if not np.any(varies, axis=1).all() or not np.ptp(folds[0].Y, axis=1).any():
        return [(plain, linear, 1.0)]
    sparse = grow_sparse(bent_inputs, folds, random)
    near = None
    if folds[0].family is not FAMILIES["binomial"] and have_leverage(
        folds[0].train, np.inf
    ):  # A probability is never wild.
        near = nearest_rows(linear_inputs[0][:, : folds[0].train].T, len(folds[0].Y))
    neurons = min(_DENSE_NEURONS, 50 + rows)

    def draw(inputs: list[Array], activation: str, gradients: list[Array]) -> tuple[Candidate, list[Array]]:
        # Each fold follows its own gradients, which have not seen its held-out rows.
        layers = [random_layer(x, neurons, activation, g, random) for x, g in zip(inputs, gradients)]
        candidate = fit_dense(inputs, layers, few, near)
        return candidate, list(map(input_gradients, inputs, layers, candidate.coefficients))

    relu, gradients = draw(bent_inputs, "relu", varies[: len(few)])
    bumps, gradients = draw(bent_inputs, "gaussian", [np.linalg.norm(g, axis=0) for g in gradients])
    directed, gradients = draw(linear_inputs, "gaussian", gradients)
    previous, least = bumps.loss(), min(c.loss(len(few)) for c in (plain, sparse, relu, bumps))
    # A smooth response repays more neurons. Double them while repeating the last proportional fall in the
    # loss would clearly beat the best loss so far.
    while directed.loss() ** 2 < _DOUBLING_GAIN * previous * min(least, directed.loss()):
        neurons *= 2
        if neurons > min(_MAX_DENSE_NEURONS, rows / 2):
            break
        previous = directed.loss()
        larger, gradients = draw(linear_inputs, "gaussian", gradients)
        directed = min(directed, larger, key=Candidate.loss)
    dense = [(relu, bent, 1 / 6), (bumps, bent, 1 / 6), (directed, linear, 1 / 6)]
    return [(sparse, bent, 1 / 2), *dense, (plain, linear, 0)]


def _stack_weights(family: Family, scores: Array, Y: Array, weights: Array, prior: Array) -> Array:
    """The weights on the simplex with the least loss for `scores`, (candidates, targets, rows)."""
    from scipy.optimize import minimize  # Importing this takes a fifth of a second.

    if len(prior) == 1:
        return prior
    least = max(min(loss(family, Y, eta, weights) for eta in scores), 1e-12)
    shrinkage = _PRIOR_ROWS / len(weights)

    def objective(shares: Array) -> tuple[float, Array]:
        eta, excess = np.tensordot(shares, scores, 1), shares - prior
        gradient = -np.tensordot(scores, derivatives(family, Y, eta, weights)[0], 2)
        value = loss(family, Y, eta, weights) / least + shrinkage * excess @ excess
        return value, gradient / least + 2 * shrinkage * excess

    # The search starts from the best candidate, since the others can be worse by many orders of magnitude.
    start = min(np.eye(len(prior)), key=lambda shares: objective(shares)[0])
    on_simplex = {"type": "eq", "fun": lambda shares: shares.sum() - 1, "jac": np.ones_like}
    found = minimize(objective, start, jac=True, bounds=[(0, 1)] * len(prior), constraints=on_simplex).x
    shares = found * (found >= _MIN_WEIGHT) if objective(found)[0] < objective(start)[0] else start
    return shares / shares.sum() if shares.any() else start


def _assign_folds(groups: Array, strata: Array, sample_rows: int, n_folds: int) -> Array:
    """Deal the groups out in the order of their first rows, one stratum after another."""
    if (groups[:sample_rows] == groups[0]).all():
        groups = np.arange(len(groups))  # A lone group cannot be held out.
    _, first, numbers = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.lexsort((first, strata[first], first >= sample_rows)))[numbers] % n_folds


def _standardize(Y: Array, weights: Array, family: str) -> tuple[Array, Array, Array, float]:
    """Bring `Y`, (targets, rows), to a scale that suits float32 and counts each target alike.

    Also returns the shift and the scale that take a linear predictor back, and the factor for lambda.
    """
    mean, ones = np.average(Y, axis=1, weights=weights), np.ones(len(Y))
    if family == "binomial":
        return Y, 0 * ones, ones, 1.0
    if family == "gaussian":
        spread = np.sqrt(np.average((Y - mean[:, None]) ** 2, axis=1, weights=weights))
        spread[np.ptp(Y, axis=1) == 0] = np.inf
        return (Y - mean[:, None]) / spread[:, None], mean, np.nan_to_num(spread, posinf=0), 1.0
    unit = float(mean.mean()) or 1.0
    return Y / unit, np.log(unit) * ones, ones, unit if family == "poisson" else 1.0


def _principal_targets(Y: Array, weights: Array) -> Array:
    """The leading principal components of `Y`, (directions, rows), each with variance 1."""
    centred = Y - np.average(Y, axis=1, weights=weights)[:, None]
    variances, axes = np.linalg.eigh((centred * weights) @ centred.T / len(weights))
    kept = np.flatnonzero(variances > max(1e-9 * variances[-1], 1e-20))[-_ENCODED_DIRECTIONS:]
    return (axes[:, kept] / np.sqrt(variances[kept])).T @ centred
