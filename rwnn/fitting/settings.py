"""A fitter's checked arguments, and how they make one network."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .. import options
from .._utils import Array, checks
from .._utils.memory import require_memory
from .._utils.moments import Moments
from ..control import Control, control_rwnn, distribution, given_settings, layer_sizes
from ..data.holdout import HoldOut
from ..data.rows import RowSet
from ..network.draws import Distribution, RandomWeights, draw, orthogonalised
from ..network.layers import Layer, Network
from ..network.scaling import Scaling, standardizing
from ..solvers.families import FAMILIES
from ..solvers.fit import Fit, Objective
from ..solvers.problem import Problem
from ..solvers.regression import Regression
from ..tuning.rule import fit_output_layer, solve

# Solving for direct links costs the cube of their number, or of the rows' if that is less.
_MOST_LINKS = 2000
_QUASI = {"quasipoisson": "poisson", "quasibinomial": "binomial"}  # The dispersion is always estimated.


def response_scales(rows: RowSet) -> Array:
    """Each response's standard deviation, or 1 if it is constant."""
    with np.errstate(all="ignore"):
        moments = rows.total(lambda block: Moments.of(block.y.T, block.weights), rows.targets)
    spread = np.sqrt(moments.squares / moments.weight)
    return np.where(moments.varies(spread) & np.isfinite(spread), spread, 1)


def checked_family(family: Any) -> str | None:
    if isinstance(family, str) and family == "Gamma":
        raise ValueError(
            "family='Gamma' is R's name for the inverse link, which rwnn does not have. "
            "Write family='gamma' for R's Gamma(link = 'log')."
        )
    return None if family is None else checks.choice("family", family, FAMILIES, _QUASI)


def _lambdas(lambda_: Any, pretrained: bool, r_compat: bool) -> list[float | None]:
    """The lambdas of the auto-encoder and of the output layer. None stands for "auto"."""
    given: list[Any] = [0.0 if r_compat else "auto"] if lambda_ is None else checks.entries(lambda_)
    if not 1 <= len(given) <= 1 + pretrained:
        allowed = "one or two values" if pretrained else "one value, unless an auto-encoder's method is given"
        raise checks.refusal("lambda_", lambda_, allowed)
    checked: list[float | None] = [1.0]
    for value in given:
        is_auto = isinstance(value, str) and value.lower() == "auto"
        if not (is_auto or (checks.is_number(value) and 0 <= value < 1e300)):
            raise checks.refusal("lambda_", value, "a finite number of at least 0, or 'auto'")
        checked.append(None if is_auto else float(value))
    return checked[-2:]


class Settings(NamedTuple):
    """What the user asked for. `pretraining` is the objective of the auto-encoders, if there are any."""

    control: Control
    n_hidden: tuple[int, ...]
    distribution: Distribution
    objective: Objective
    pretraining: Objective | None
    expect_more: bool = False  # Whether these rows are only the first batch.
    # The rest is known once there are rows.
    measured: Array = np.empty(0, np.intp)  # As `Spec.measured`.
    scaling: Scaling | None = None
    link_gain: float = 1.0
    hold_out: HoldOut | None = None

    @staticmethod
    def of(n_hidden: Any, lambda_: Any, method: Any, control: Any, family: Any = None) -> Settings:
        """Check the arguments. Unless `r_compat` is set, those left out take our safe defaults."""
        settings = given_settings(control)
        in_control = settings.pop("n_hidden", None)
        if n_hidden is None and in_control is None:
            allowed = "the number of neurons, or a list with one per layer (auto_rwnn chooses its own)"
            raise checks.refusal("n_hidden", None, allowed)
        sizes = layer_sizes(in_control if n_hidden is None else n_hidden)
        checked = control_rwnn(n_hidden=sizes, **settings)
        if method is not None:
            method = checks.choice("method", method, ("l1", "l2"))
        r_compat = options.current["r_compat"] if checked.r_compat is None else checked.r_compat
        first, second = _lambdas(lambda_, method is not None, r_compat)
        standardize = not r_compat if checked.standardize is None else checked.standardize
        objective = Objective(
            checked.lnorm,
            second,
            checked.bias_output,
            standardize,
            r_compat,
            checked.dtype,
            checked_family(family),
            tuned=second is None or checked.tuned,
        )
        # The auto-encoder's penalty is ours to adapt only if the user gave no number at all.
        is_ours = objective.tuned and (lambda_ is None or len(checks.entries(lambda_)) == 1)
        pretraining = None
        if method is not None:
            pretraining = Objective(method, first, False, False, r_compat, checked.dtype, tuned=is_ours)
        return Settings(checked, sizes, distribution(checked), objective, pretraining)

    def require_estimates(self, ensemble: str) -> None:
        if not self.control.include_estimate:
            raise checks.refusal(
                "include_estimate", False, f"True for {ensemble}, which builds on its members' fits"
            )

    def for_rows(self, rows: RowSet, members: int = 1, layer_by_layer: bool = False) -> Settings:
        """Check what depends on the data's size, and learn the scaling and how to hold rows out.

        With `layer_by_layer`, each layer alone is the input of a least-squares problem.
        """
        control, sizes = self.control, self.n_hidden
        if control.n_features is not None:
            checks.whole("n_features", control.n_features, 1, rows.inputs)
        weights = sum((below + 1) * neurons for below, neurons in zip((rows.inputs, *sizes), sizes))
        weights += control.feed_input * rows.inputs * sum(sizes[1:])
        seen = max(sizes) if layer_by_layer or self.pretraining else sizes[-1]
        if control.combine_hidden:
            seen = sum(sizes)
        objective, link_gain = self.objective, 1.0
        is_affordable = min(rows.inputs, np.inf if self.expect_more else rows.count) <= max(_MOST_LINKS, seen)
        if control.combine_input is None and objective.tuned and not objective.r_compat and is_affordable:
            # Random neurons only approximate a linear function. Each link gets the prior variance of all.
            control, link_gain = replace(control, combine_input=True), min(seen, 1e18) ** 0.5
        columns = 1 + rows.inputs * bool(control.combine_input) + seen + rows.targets
        solving = 5 * columns * min(columns, rows.count) * control.include_estimate
        require_memory(
            lambda: f"n_hidden={checks.shown(list(sizes))}" + f" with B={members:,}" * (members > 1),
            (members + 3) * (weights + columns * rows.targets + 1000) + solving,
        )
        # A lambda that we choose is tested only within the rows' range. A linear model is safe beyond it.
        is_curved = any(name != "identity" for name in control.activation[int(objective.r_compat) :])
        scaling = (
            standardizing(rows, self.expect_more, bounded=is_curved and objective.tuned)
            if objective.free_constant
            else None
        )
        hold_out, pretraining = None, self.pretraining
        if any(own and own.lambda_ is None for own in (objective, pretraining)):
            hold_out = HoldOut.of(rows, self.measured)
        if (
            objective.lnorm == "l1"
            and objective.tuned
            and rows.targets > 1
            and objective.family != "binomial"
        ):
            objective = replace(objective, penalty_scales=response_scales(rows))
        if pretraining and pretraining.tuned:
            # The default penalty is meant for weights of 1. Beside small ones it would silence every neuron.
            weight = rows.total(lambda block: block.row_weights.sum(), 1)
            pretraining = replace(pretraining, lambda_=min(1.0, float(weight / rows.count)))
        return self._replace(
            control=control,
            objective=objective,
            pretraining=pretraining,
            scaling=scaling,
            link_gain=link_gain,
            hold_out=hold_out,
        )

    def draw(self, inputs: int, r_takes_a_third: bool = False) -> RandomWeights:
        """Draw one network's weights. In R, bagged and stacked members see a third of the inputs."""
        r_compat = self.objective.r_compat
        default = -(-inputs // 3) if r_compat and r_takes_a_third else inputs
        n_features = self.control.n_features or default
        return draw(
            self.distribution,
            inputs,
            self.n_hidden,
            self.control.bias_hidden,
            n_features,
            r_compat,
            self.control.feed_input,
        )

    def network(self, drawn: RandomWeights, rows: RowSet) -> Network:
        """Finish a draw with what depends on the rows: orthogonal directions and pre-training."""
        control, r_compat = self.control, self.objective.r_compat
        layers: list[Layer] = []

        def so_far() -> Network:
            return Network(
                rows.inputs,
                tuple(layers),
                bool(control.combine_input),
                control.combine_hidden,
                self.scaling,
                control.feed_input,
            )

        for depth, (weights, bias, activation) in enumerate(
            zip(drawn.matrices, control.bias_hidden, control.activation)
        ):
            if self.distribution.source == "orthogonal":
                weights = orthogonalised(
                    weights, self.distribution, so_far().up_to(depth, control.feed_input), rows
                )
            layer = Layer(weights, bias, "identity" if r_compat and not depth else activation)
            masked = (control.feed_input or not depth) and len(drawn.unused_inputs)
            if masked:
                layer.incoming[drawn.unused_inputs] = 0
                if r_compat and bias and not depth:
                    layer.weights[0] = 0
            if self.pretraining:
                layer = replace(
                    layer, weights=_pretrained(so_far(), layer, self.pretraining, rows, self.hold_out)
                )
                if masked and not r_compat:
                    layer.incoming[drawn.unused_inputs] = 0
            layers.append(layer)
        return replace(so_far(), link_gain=self.link_gain)

    def fit(self, network: Network, rows: RowSet, keep_summary: bool = False) -> Fit:
        """Put an output layer on a network, unless `include_estimate` is off."""
        if not self.control.include_estimate:
            return Fit.unestimated(network, self.objective)
        return fit_output_layer(network, self.objective, rows, self.hold_out, keep_summary)


def _pretrained(
    below: Network, layer: Layer, objective: Objective, rows: RowSet, hold_out: HoldOut | None
) -> Array:
    """Regress the layer's input on its output; the transpose of that decoder is the new layer."""
    network = replace(below, layers=(*below.layers, layer), combine_input=True, combine_hidden=True)
    features = np.arange(network.width)
    *_, incoming, output = (features[place] for place in (network.direct_links, *network.layer_features))
    fed = features[network.direct_links] if network.feed_input and below.layers else features[:0]
    targets = np.concatenate([features[: int(layer.bias)], fed, incoming])
    regression = Regression(network, len(targets), pick=np.concatenate([features[:1], output, targets]))
    return solve(Problem(regression, objective, rows), hold_out).coefficients[1:].T
