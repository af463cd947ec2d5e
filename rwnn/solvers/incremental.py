"""What a model keeps of its rows so that it can learn from more of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._utils import Array
from ..data.rows import RowSet
from ..data.sample import RowSample
from .fit import Fit
from .problem import Problem
from .regression import Kind, Regression
from .summaries import QRFactor

KEPT_ROWS = 2000


@dataclass(frozen=True, eq=False)
class IncrementalState:
    """A sample of the rows and, unless that has every row, each member's summary of them all."""

    sample: RowSample
    summaries: tuple[Array | QRFactor, ...]
    y_mean: Array | float  # What the summaries have taken off y.
    lambda_: float | None  # As it was asked for; None is "auto".
    # When a self-tuning model last chose its neurons: the rows of each class so far, and how many it had.
    chosen_at: Array | None = None
    chosen_from: float = 0.0

    @staticmethod
    def of(
        fits: Sequence[Fit], rows: RowSet, lambda_: float | None, by_class: bool, size: int = KEPT_ROWS
    ) -> IncrementalState:
        """Keep at most `size` rows, and the fits' summaries if those stand for more."""
        sample, objective = RowSample.of(rows, size, by_class), fits[0].objective
        summaries = tuple(fit.summary for fit in fits if fit.summary is not None and not sample.is_complete)
        y_mean = rows.y_mean if summaries and objective.free_constant and objective.family is None else 0.0
        # The rows are copied, since the caller may go on to change the arrays that they passed.
        return IncrementalState(
            replace(sample, rows=sample.rows[np.arange(sample.rows.count)]), summaries, y_mean, lambda_
        )

    def regression(self, fit: Fit) -> Regression:
        return Regression(fit.network, self.sample.rows.targets, self.y_mean)

    def factor(self, member: int) -> QRFactor:
        """The QR factor of all rows so far, for the member at this position."""
        summary = self.summaries[member]
        return summary if isinstance(summary, QRFactor) else QRFactor.of_gram(summary)

    def problem(self, member: int, fit: Fit) -> Problem:
        """That member's problem on all rows so far."""

        def summarise(kind: Kind) -> QRFactor | Array | None:
            summary = self.summaries[member]
            if kind == "factor":
                return self.factor(member)
            return summary if kind == "gram" and isinstance(summary, np.ndarray) else None

        return Problem(self.regression(fit), fit.objective, None, summarise, self.sample.count)
