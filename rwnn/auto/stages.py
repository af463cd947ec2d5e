"""Members that are built in stages, each fitted to what those before it leave.

A stage selects neurons on the sample, and solves for them and for their products with ramps on all the rows.
Only part of it is kept, as in boosting, so that later stages see what it has missed or overfitted.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from .._utils import Array
from .._utils.blocks import fill_blocks
from ..data.rows import Rows, RowSet
from .candidate import Candidate, Stage
from .folds import Fold
from .products import with_products
from .selection import select_neurons

_MOST_STAGES = 7
_FIRST_NEURONS, _LATER_NEURONS = 500, 224
_PRODUCT_STEPS, _STEPS_PER_STAGE = 14, 8  # Each step is a pass over the rows, and they take most of the time.
_KEPT = 0.6
_FEWEST_VALUES = 3_000_000  # If a first stage has fewer neurons x rows, the rows have shown all they can.
_MIN_GAIN = 0.001  # This relative fall in held-out loss counts as progress.


def _scored(folds: list[Fold], stages: list[Stage], rows: Rows) -> Rows:
    """The rows, with each fold's stage added to its scores."""

    def of_block(block: slice) -> Array:
        parts = (fold.of_block(rows[block], k) for k, fold in enumerate(folds))
        return np.stack(
            [(part.offset + own.outputs(part.inputs)).T for part, own in zip(parts, stages)], axis=1
        )

    scores = np.empty((rows.count, len(folds), rows.targets), np.float32)
    return replace(rows, scores=fill_blocks(scores, of_block, _LATER_NEURONS))


def _extended(member: Candidate, stages: list[Stage], outputs: list[Array], weight: float) -> Candidate:
    """The member with one more stage at this weight. `outputs` are the stage's on the sample."""
    chains = [[*before, stage.times(weight)] for before, stage in zip(member.stages, stages)]
    coefficients = member.coefficients if member.stages[0] else [weight * own for own in member.coefficients]
    scores = [eta + weight * output for eta, output in zip(member.scores, outputs)]
    return replace(member, coefficients=coefficients, scores=scores, stages=chains)


def in_stages(folds: list[Fold], rows: RowSet | None, random: np.random.Generator) -> Iterator[Candidate]:
    """Yield the best member so far after each stage, until the held-out loss stops falling."""
    best = plain = select_neurons(folds, _FIRST_NEURONS, random).on_all_rows(rows)
    if rows is None and plain.layers[0].neurons * len(folds[0].order) < _FEWEST_VALUES:
        yield best
        return
    kept = replace(plain, scores=[fold.offset for fold in folds], stages=[[] for _ in folds])
    stalls, steps = 0, _PRODUCT_STEPS
    for number in range(1, _MOST_STAGES + 1):
        stages, outputs, used = with_products(plain, rows, random, min(steps, _STEPS_PER_STAGE))
        ended = min(
            (_extended(kept, stages, outputs, weight) for weight in (0.5, 0.75, 1)), key=Candidate.loss
        )
        stalls, steps = 0 if ended.loss() < (1 - _MIN_GAIN) * best.loss() else stalls + 1, steps - used
        best = min(best, ended, key=Candidate.loss)
        yield best
        if stalls == 2 or number == _MOST_STAGES:
            return
        kept = _extended(kept, stages, outputs, _KEPT)
        rows = rows and rows.transform(
            partial(_scored, folds, [chain[-1] for chain in kept.stages]), keep=True
        )
        folds = [replace(fold, offset=eta) for fold, eta in zip(folds, kept.scores)]
        plain = select_neurons(folds, _LATER_NEURONS, random, plain.lambda_).on_all_rows(rows)
