"""The ways of fitting one network or many, on rows that are already arrays.

The calling thread takes all random numbers, in R's order. Other threads only compute.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._utils import Array, checks
from .._utils.caller import warn
from .._utils.memory import require_memory
from .._utils.parallel import ordered_map, threads_suit_members
from ..data.holdout import HoldOut
from ..data.rows import Rows, RowSet
from ..network.draws import RandomWeights
from ..network.layers import Network
from ..predictor import Predictor
from ..random import current
from ..solvers.boosting import chain
from ..solvers.fit import Fit
from ..solvers.problem import Problem
from ..solvers.regression import FoldSummaries, Regression, shared_pass
from ..solvers.stacking import simplex_weights
from ..solvers.summaries import QRFactor
from ..tuning.rule import solve
from .settings import Settings, response_scales

# A method gives the fitted networks and their weights in the prediction.
Fitter = Callable[[Settings, RowSet], tuple[list[Fit], Array]]


class Method(NamedTuple):
    """A way of fitting, with the name that the model records; a single network has none."""

    name: str | None
    fitter: Fitter

    def fit(self, settings: Settings, rows: RowSet, measured: Array) -> Predictor:
        predictor = Predictor(*self.fitter(settings._replace(measured=measured), rows), self.name)
        # A log link makes a huge mean of a swing between the rows, so such a fit has limits as its inputs do.
        is_bounded = getattr(predictor.fits[0].network.preprocessing, "low", None) is not None
        has_log_link = predictor.family_name in ("poisson", "gamma")
        return predictor.limited_by(rows) if is_bounded and has_log_link else predictor


def _single(settings: Settings, rows: RowSet) -> tuple[list[Fit], Array]:
    settings = settings.for_rows(rows)
    return [settings.fit(settings.network(settings.draw(rows.inputs), rows), rows, True)], np.ones(1)


def _bootstrap(rows: RowSet) -> tuple[Array, Array]:
    """The state of the random stream, which can replay the bootstrap, and the bootstrap itself."""
    stream = current()
    with stream.lock:
        return stream.state, rows.bootstrap(stream)


def _each_member[Drawn, Result](
    settings: Settings, rows: RowSet, B: int, draw: Callable[[], Drawn], fit: Callable[[Drawn], Result]
) -> list[Result]:
    """`fit` of what `draw` gives, for each of B members."""
    threaded = isinstance(rows, Rows) and threads_suit_members(rows.count * sum(settings.n_hidden))
    return list(ordered_map(fit, (draw() for _ in range(B)), B, threaded))


def _bag(settings: Settings, rows: RowSet, B: int) -> tuple[list[Fit], Array]:
    """B networks, each fitted on its own bootstrap sample, with equal weights."""
    settings = settings.for_rows(rows, B)

    def draw() -> tuple[Array, Array, RandomWeights]:
        return *_bootstrap(rows), settings.draw(rows.inputs, r_takes_a_third=True)

    def member(drawn: tuple[Array, Array, RandomWeights]) -> Fit:
        state, bootstrap, weights = drawn
        own = rows.resampled(bootstrap)
        return replace(settings.fit(settings.network(weights, own), own), bootstrap=state)

    return _each_member(settings, rows, B, draw, member), np.full(B, 1 / B)


def _boost(settings: Settings, rows: RowSet, B: int, epsilon: float) -> tuple[list[Fit], Array]:
    """B networks, each fitted on a bootstrap sample of what those before it leave, with weight `epsilon`."""
    settings.require_estimates("boosting")
    settings = settings.for_rows(rows, B)

    def fit_next(residuals: RowSet) -> Fit:
        state, bootstrap = _bootstrap(rows)
        own = residuals.resampled(bootstrap)
        return replace(settings.fit(settings.network(settings.draw(rows.inputs), own), own), bootstrap=state)

    return chain(rows, [epsilon] * B, fit_next, settings.objective.free_constant), np.full(B, epsilon)


def _even_stack(settings: Settings, rows: RowSet, B: int) -> tuple[list[Fit], Array]:
    """B networks, each fitted on all the rows, with equal weights."""
    settings = settings.for_rows(rows, B)

    def member(weights: RandomWeights) -> Fit:
        return settings.fit(settings.network(weights, rows), rows)

    draw = partial(settings.draw, rows.inputs, r_takes_a_third=True)
    return _each_member(settings, rows, B, draw, member), np.full(B, 1 / B)


def _optimised_stack(settings: Settings, rows: RowSet, B: int, folds: int) -> tuple[list[Fit], Array]:
    """A stack whose weights minimise the squared error of its members' cross-validated predictions."""
    settings.require_estimates("an optimised stack")
    settings = settings.for_rows(rows, B)
    checks.whole("folds", folds, 2, rows.count)
    width = 1 + rows.inputs + sum(settings.n_hidden) + rows.targets
    size = folds * width * (4 * width + B * rows.targets) + 4 * B * B
    require_memory(f"folds={folds:,} with B={B:,}", size)
    folded, scales, first = rows.folded(current(), folds), np.ones(rows.targets), 0
    hold_out, is_as_r = settings.hold_out or HoldOut.of(rows, settings.measured), settings.objective.r_compat
    # R's folds take rows one by one, which will do unless some must stay together.
    has_shared_units = len(np.unique(hold_out.keys(hold_out.sample))) < hold_out.sample.count
    if hold_out.needs_folds or (has_shared_units and not is_as_r):
        fold_of = hold_out.folds(folds)
        first = fold_of.first
        folded, folds = rows.transform(lambda part: part.in_folds(fold_of(part))), max(fold_of.count, 2)
    if not (is_as_r or (np.abs(hold_out.sample.y) == 1).all()):  # Class scores share one scale.
        scales = response_scales(rows) / response_scales(rows).max()

    def member(weights: RandomWeights) -> tuple[Fit, list[Array]]:
        regression = Regression.of(settings.network(weights, folded), settings.objective, folded)
        summaries = FoldSummaries(regression, folded, folds, first=first)
        problem = Problem(regression, settings.objective, folded, summaries.whole)
        fit = solve(problem, settings.hold_out)
        return fit, [
            own.solve(fit.objective.lambda_ or 0).coefficients for own in problem.without_each(summaries)
        ]

    draw = partial(settings.draw, rows.inputs, r_takes_a_third=True)
    members = _each_member(settings, folded, B, draw, member)

    def held_out_errors(block: Rows) -> QRFactor:
        errors, parts = np.empty((B, block.targets, block.count)), block.fold_slices(folds)
        for own, (fit, refits) in zip(errors, members):
            features = fit.network.features(block.X)
            for part, coefficients in zip(parts, refits):
                own[:, part] = coefficients.T @ features[:, part]
        errors -= block.y.T
        errors *= np.sqrt(block.row_weights * (np.asarray(block.fold) >= first)) / scales[:, None]
        return QRFactor.of(errors.reshape(B, -1))

    errors = folded.total(held_out_errors, width + B * rows.targets)
    return [fit for fit, _ in members], simplex_weights(errors.matrix)


def _ensemble_deep(settings: Settings, rows: RowSet) -> tuple[list[Fit], Array]:
    """One pass through the deep network gives the summaries of all its members."""
    if (settings.control.given or {}).get("combine_hidden"):
        warn("combine_hidden=True is ignored: each member of an ensemble deep network sees one layer.")
    settings = settings._replace(control=replace(settings.control, combine_hidden=False))
    settings = settings.for_rows(rows, layer_by_layer=True)
    deep = replace(settings.network(settings.draw(rows.inputs), rows), combine_hidden=True)
    networks = [deep.up_to(depth + 1, deep.combine_input) for depth in range(len(deep.layers))]
    weights = np.full(len(networks), 1 / len(networks))
    if not settings.control.include_estimate:
        return [Fit.unestimated(network, settings.objective) for network in networks], weights

    regression = Regression.of(deep, settings.objective, rows)

    def members_columns(block: Rows, dtype: type) -> Iterator[Array]:
        Z = regression.weighted(block, dtype)
        shared, targets = Z[: deep.direct_links.stop], Z[deep.width :]
        return (np.concatenate([shared, Z[place], targets]) for place in deep.layer_features)

    summaries = shared_pass(rows, regression.values_per_row, members_columns)

    def member(depth: int, network: Network) -> Fit:
        own = replace(regression, network=network)
        return solve(
            Problem(own, settings.objective, rows, lambda kind: summaries(kind)[depth]),
            settings.hold_out,
            True,
        )

    return [member(depth, network) for depth, network in enumerate(networks)], weights


SINGLE = Method(None, _single)
ENSEMBLE_DEEP = Method("ed", _ensemble_deep)


def ensemble(name: str, B: Any, epsilon: Any = None, optimise: Any = False, folds: Any = None) -> Method:
    """The method of a bagged, boosted or stacked ensemble, with its arguments checked."""
    B = checks.whole("B", 100 if B is None else B)
    if name == "bagging":
        return Method(name, partial(_bag, B=B))
    if name == "boosting":
        if not (epsilon is None or (checks.is_number(epsilon) and 0 < epsilon <= 1)):
            raise checks.refusal("epsilon", epsilon, "a number above 0 and at most 1")
        return Method(name, partial(_boost, B=B, epsilon=float(epsilon or 0.1)))
    folds = checks.whole("folds", 10 if folds is None else folds, 2)
    if checks.flag("optimise", optimise):
        return Method(name, partial(_optimised_stack, B=B, folds=folds))
    return Method(name, partial(_even_stack, B=B))
