"""The small records inside a model, named as in R."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._utils import Array
from ..data.rows import Rows
from ..formula.values import Level, Value


@dataclass(frozen=True, eq=False, repr=False)
class Data:
    """The training rows: the design X, the coded response y, the classes C and any sample weights."""

    X: Array
    y: Array
    C: tuple[Level, ...] | None = None
    sample_weight: Array | None = None
    variables: dict[str, Value] = field(default_factory=dict)  # The columns behind X, unless X is just those.
    groups: Array | None = None  # A key for each row's group.
    offset: Array | None = None  # The sum of the formula's offset() terms.

    @staticmethod
    def of(rows: Rows, classes: tuple[Level, ...] | None, variables: dict[str, Value]) -> Data:
        return Data(rows.X, rows.y, classes, rows.weights, variables, rows.groups, rows.offset)

    @property
    def rows(self) -> Rows:
        """The rows that have any weight."""
        return Rows(self.X, self.y, self.sample_weight, None, self.groups, self.offset).without_weightless()

    def __repr__(self) -> str:
        return f"Data(X of shape {self.X.shape}, y of shape {self.y.shape})"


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
