"""Chooses the kinds of member, and their weights in the stack.

Choosing neurons by the response spoils leave-one-out. So a member's neurons are chosen without one fold,
which then gives its lambda and its held-out scores.
"""

import math
from dataclasses import replace

import numpy as np

from .._utils import Array
from ..data.rows import RowSet
from ..network.ramps import RampLayer
from ..solvers.families import FAMILIES
from ..tuning.neighbourhoods import have_leverage, nearest_rows
from .candidate import Candidate
from .dense import fit_dense, input_gradients, linear_layer, random_layer
from .folds import Fold
from .stages import in_stages

_VALIDATION_ROWS = 2000  # Dense members are fitted on two folds, or on enough to hold out this many rows.
_DENSE_NEURONS = 250
_MAX_DENSE_NEURONS = 2000
_DOUBLING_GAIN = 0.8  # The loss that is projected for twice the neurons must be below this share of the best.
_PRIOR_ROWS = 20  # The prior of the stack's weights counts as much as this many rows.
_MIN_WEIGHT = 0.05  # A lighter member is not worth its time.


def _linear(folds: list[Fold]) -> Candidate:
    return fit_dense(folds, [linear_layer(len(fold.inputs)) for fold in folds], None)


def _candidates(
    plain: list[Fold], linear: list[Fold], bent: list[Fold], rows: RowSet | None, random: np.random.Generator
) -> list[tuple[Candidate, float]]:
    """Each kind of member, with its prior weight."""
    count = len(bent[0].order)
    few = max(math.ceil(_VALIDATION_ROWS / max(count - bent[0].train, 1)), 2)
    simple = _linear(plain[:few])
    varies = [np.ptp(fold.inputs, axis=1) > 0 for fold in bent]
    if not all(map(np.any, varies)) or not np.ptp(bent[0].Y, axis=1).any():
        return [(simple, 1.0)]
    # A regression may follow an input far into its tail, and a probability levels off there.
    is_binomial = bent[0].family is FAMILIES["binomial"]
    stages, linear = in_stages(bent if is_binomial else linear, rows, random), linear[:few]
    staged, neurons, near = next(stages), min(_DENSE_NEURONS, 50 + count), None
    if not is_binomial and have_leverage(bent[0].train, np.inf):  # A probability is never wild.
        near = nearest_rows(linear[0].inputs[:, bent[0].training].T, len(bent[0].Y))

    def draw(folds: list[Fold], activation: str, gradients: list[Array]) -> tuple[Candidate, list[Array]]:
        # Each fold follows its own gradients, which have not seen its held-out rows.
        layers = [
            random_layer(fold.inputs, neurons, activation, g, random) for fold, g in zip(folds, gradients)
        ]
        candidate = fit_dense(folds, layers, near)
        return candidate, list(
            map(input_gradients, (fold.inputs for fold in folds), layers, candidate.coefficients)
        )

    relu, gradients = draw(bent[:few], "relu", varies)
    bumps, gradients = draw(bent[:few], "gaussian", [np.linalg.norm(g, axis=0) for g in gradients])
    directed, gradients = draw(linear, "gaussian", gradients)
    previous, least = bumps.loss(), min(2 * staged.loss(few), *(c.loss() for c in (simple, relu, bumps)))
    # A smooth response repays more neurons. Double them while repeating the last proportional fall in the
    # loss would clearly beat the best loss so far.
    while directed.loss() ** 2 < _DOUBLING_GAIN * previous * min(least, directed.loss()):
        neurons *= 2
        if neurons > min(_MAX_DENSE_NEURONS, count / 2):
            break
        previous = directed.loss()
        larger, gradients = draw(linear, "gaussian", gradients)
        directed = min(directed, larger, key=Candidate.loss)
    if staged.loss(few) < 2 * directed.loss():  # Further stages would not make up for more.
        *_, staged = staged, *stages
    return [(staged, 1 / 2), (relu, 1 / 6), (bumps, 1 / 6), (directed, 1 / 6), (simple, 0)]


def _held_out(candidates: list[Candidate]) -> tuple[Fold, Array]:
    """The rows that all candidates hold out, and their scores there, (candidates, targets, rows)."""
    folds = min((candidate.folds for candidate in candidates), key=len)

    def joined(arrays: list[Array]) -> Array:
        return np.concatenate([array[..., fold.held_out] for fold, array in zip(folds, arrays)], axis=-1)

    order, Y, weights = (
        joined([getattr(fold, name) for fold in folds]) for name in ("order", "Y", "weights")
    )
    rows = replace(
        folds[0], train=0, order=order, Y=Y, weights=weights, offset=joined([f.offset for f in folds])
    )
    return rows, np.array([joined(candidate.scores) for candidate in candidates], float)


def _stack_weights(rows: Fold, scores: Array, prior: Array) -> Array:
    """The weights on the simplex with the least loss for `scores`, (candidates, targets, rows)."""
    from scipy.optimize import minimize  # Importing this takes a fifth of a second.

    if len(prior) == 1:
        return np.ones(1)
    least = max(min(rows.loss(eta, rows.held_out) for eta in scores), 1e-12)
    shrinkage = _PRIOR_ROWS / len(rows.order)

    def objective(shares: Array) -> tuple[float, Array]:
        eta, excess = np.tensordot(shares, scores, 1), shares - prior
        gradient = -np.tensordot(scores, rows.derivatives(eta, rows.held_out)[0], 2)
        value = rows.loss(eta, rows.held_out) / least + shrinkage * excess @ excess
        return value, gradient / least + 2 * shrinkage * excess

    # The search starts from the best candidate, since the others can be worse by many orders of magnitude.
    start = min(np.eye(len(prior)), key=lambda shares: objective(shares)[0])
    on_simplex = {"type": "eq", "fun": lambda shares: shares.sum() - 1, "jac": np.ones_like}
    found = minimize(objective, start, jac=True, bounds=[(0, 1)] * len(prior), constraints=on_simplex).x
    shares = found * (found >= _MIN_WEIGHT) if objective(found)[0] < objective(start)[0] else start
    return shares / shares.sum() if shares.any() else start


def stack(
    plain: list[Fold],
    linear: list[Fold],
    bent: list[Fold],
    rows: RowSet | None,
    random: np.random.Generator | None,
) -> tuple[list[tuple[Candidate, float]], Array, Array]:
    """The kinds of member with their weights; the held-out rows' places in the sample; and their scores.

    The three lists of folds differ in their preprocessing. `rows` are all the rows, if the sample is not.
    Without `random`, the linear member is the only kind.
    """
    kinds = [(_linear(plain), 1.0)] if random is None else _candidates(plain, linear, bent, rows, random)
    candidates, prior = map(list, zip(*kinds))
    shares = _stack_weights(*_held_out(candidates), np.array(prior))
    if rows is not None:  # Only the kinds that have a share are worth a pass over all the rows.
        kept = np.flatnonzero(shares).tolist()
        # The selected neurons took in all the rows as they grew.
        is_selected = [isinstance(own.layers[0], RampLayer) for own in candidates]
        candidates = [candidates[k] if is_selected[k] else candidates[k].on_all_rows(rows) for k in kept]
        shares = _stack_weights(*_held_out(candidates), np.array(prior)[kept])
    held_out, scores = _held_out(candidates)
    chosen = [(candidate, share) for candidate, share in zip(candidates, shares.tolist()) if share]
    return chosen, held_out.order, (np.tensordot(shares, scores, 1) - held_out.offset).T
