"""The small records inside a model, named as in R."""

from dataclasses import dataclass

from .._utils import Array


@dataclass(frozen=True)
class Bias:
    """Whether each hidden layer, and the output layer, has a bias."""

    W: tuple[bool, ...]
    beta: bool


@dataclass(frozen=True, eq=False)
class Weights:
    """A matrix per hidden layer, and the output layer's. A bias is the first row."""

    W: tuple[Array, ...]
    beta: Array | None

    @property
    def hidden(self) -> tuple[Array, ...]:
        return self.W

    @property
    def output(self) -> Array | None:
        return self.beta


@dataclass(frozen=True)
class Combined:
    """Whether the output layer sees the inputs (X), and every hidden layer (W)."""

    X: bool
    W: bool
