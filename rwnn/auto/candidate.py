"""One kind of member while it is being chosen, its step on all the rows, and the networks that it becomes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._utils import Array
from ..data.rows import RowSet
from ..network.layers import Layer, Network
from ..network.preprocessing import Preprocessing
from ..network.ramps import RAMPS, Products, RampLayer
from ..solvers.fit import Fit, Objective
from .folds import Fold, Standard, summed
from .newton import Newton, factored, gram, multiply, penalised


class Stage(NamedTuple):
    """Neurons, their coefficients (targets, 1 + neurons), and any products of them with ramps."""

    layer: Layer | RampLayer
    coefficients: Array
    products: Products | None = None

    def times(self, weight: float) -> Stage:
        products = self.products and replace(self.products, weights=weight * self.products.weights)
        return Stage(self.layer, weight * self.coefficients, products)

    def outputs(self, inputs: Array) -> Array:
        """From (inputs, rows) to (targets, rows)."""
        neurons = self.layer.apply(inputs)
        outputs = multiply(self.coefficients[:, 1:], neurons) + self.coefficients[:, :1]
        return outputs + self.products.apply(inputs, neurons) if self.products else outputs


@dataclass(frozen=True)
class Candidate:
    """A network for each of some folds, at the settings with the least held-out loss.

    `scores` are their linear predictors on the sample, (targets, rows). With `stages`, the solvers and
    their `coefficients` are those of the first.
    """

    solvers: list[Newton]
    layers: Sequence[Layer | RampLayer]
    lambda_: float
    coefficients: list[Array]  # (targets, 1 + neurons), for the solver's centred features
    scores: list[Array]
    stages: Sequence[list[Stage]] = ()

    @staticmethod
    def of(solvers: list[Newton], layers: Sequence[Layer | RampLayer], lambda_: float) -> Candidate:
        """Record the present state of `solvers`."""
        return Candidate(
            solvers, layers, lambda_, [s.coefficients for s in solvers], [s.eta for s in solvers]
        )

    @property
    def folds(self) -> list[Fold]:
        return [solver.fold for solver in self.solvers]

    def loss(self, folds: int | None = None) -> float:
        """The held-out loss over the first `folds` folds, or over all."""
        return sum(f.loss(eta[:, f.held_out], f.held_out) for f, eta in zip(self.folds[:folds], self.scores))

    def stage(self, member: int) -> Stage:
        return Stage(self.layers[member], self.solvers[member].uncentred(self.coefficients[member]))

    def features(self, member: int, part: Fold) -> tuple[Array, Array]:
        """A member's constant and centred neurons on other rows, and its linear predictor there."""
        coefficients = self.coefficients[member]
        features = np.empty((coefficients.shape[1], part.train), np.float32)
        features[0] = 1
        self.layers[member].apply(part.inputs, features[1:])
        features -= self.solvers[member].centres[: len(features), None]
        return features, multiply(coefficients, features) + part.offset

    def on_all_rows(self, rows: RowSet | None) -> Candidate:
        """Take a Newton step on all the training rows, as far as the held-out rows allow."""
        if rows is None:
            return self

        def sums(member: int, part: Fold) -> tuple[Array, Array]:
            features, eta = self.features(member, part)
            gradient, curvature = part.derivatives(eta, part.training)
            return gram(features, curvature).astype(float), multiply(gradient, features.T).astype(float)

        totals = summed(rows, self.folds, sums, self.coefficients[0].shape[1])
        steps = [
            factored(products, self.lambda_).solve((gradient - self.lambda_ * penalised(own)).T).T
            for (products, gradient), own in zip(totals, self.coefficients)
        ]
        changes = [multiply(step, solver.neurons(step)) for step, solver in zip(steps, self.solvers)]
        for length in (1, 1 / 2, 1 / 4, 1 / 8):
            trial = replace(self, scores=[eta + length * change for eta, change in zip(self.scores, changes)])
            if trial.loss() <= self.loss():
                return replace(
                    trial, coefficients=[c + length * step for c, step in zip(self.coefficients, steps)]
                )
        return self

    def as_fit(self, member: int, standard: Standard, preprocessing: Preprocessing, is_complete: bool) -> Fit:
        """A member as an ordinary network. If the sample `is_complete`, it takes in the held-out rows."""
        solver, first, own = self.solvers[member], self.layers[member], self.coefficients[member]
        stages = self.stages[member] if self.stages else [self.stage(member)]
        beta: Array = np.hstack(
            [sum(s.coefficients[:, :1] for s in stages), *(s.coefficients[:, 1:] for s in stages)]
        )
        if is_complete:
            beta[:, : own.shape[1]] += solver.uncentred(
                solver.finish(own, self.scores[member], self.lambda_) - own
            )
        starts = np.cumsum([0, *(stage.coefficients.shape[1] - 1 for stage in stages)]).tolist()
        products = tuple(replace(s.products, first=start) for s, start in zip(stages, starts) if s.products)
        beta = np.vstack([beta.T, np.eye(len(beta))[: len(beta) * bool(products)]]) * standard.scale
        beta[0] += standard.shift
        if isinstance(first, Layer):
            layer = replace(first, weights=first.weights.astype(float))
        else:
            layer = Layer(
                np.hstack([s.layer.as_matrix() for s in stages if isinstance(s.layer, RampLayer)]),
                False,
                RAMPS,
            )
        if preprocessing.projection is not None:  # A file need not hold more directions than targets.
            directions, kept = (
                preprocessing.projection[:, 1:],
                len(beta) - preprocessing.projection.shape[1] + 1,
            )
            preprocessing = replace(
                preprocessing,
                projection=np.hstack([preprocessing.projection[:, :1], directions @ beta[kept:]]),
            )
            beta = np.vstack([beta[:kept], np.eye(beta.shape[1])])
            layer = replace(layer, weights=np.eye(len(beta))[:, 1:])
        if not layer.weights.size:  # No neuron helped, and a layer must have one.
            layer, beta = (
                Layer(np.zeros((1 + preprocessing.outputs, 1)), True, "identity"),
                np.vstack([beta, 0 * beta]),
            )
        lambda_ = self.lambda_ * standard.mean_weight * (standard.unit if standard.family == "poisson" else 1)
        objective = Objective("l2", lambda_, free_constant=True, family=standard.family, tuned=True)
        network = Network(preprocessing.outputs, (layer,), preprocessing=preprocessing, products=products)
        return Fit(network, objective, beta, np.full(beta.shape[1], np.nan))
