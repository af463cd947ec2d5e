"""What a model keeps of its rows so that it can learn from more of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._utils import Array
from ..data.rows import Rows
from ..data.sample import RowSample
from .fit import Fit
from .problem import Problem
from .regression import Kind, Regression, own_pass
from .summaries import QRFactor

KEPT_ROWS = 2000


@dataclass(frozen=True, eq=False)
class IncrementalState:
    """A sample of the rows and each member's summary of them all; or no summaries, and every row."""

    sample: RowSample
    summaries: tuple[Array | QRFactor, ...]
    y_mean: Array | float  # What the summaries have taken off y.
    lambda_: float | None  # As it was asked for; None is "auto".

    @staticmethod
    def of(fits: Sequence[Fit], rows: Rows, lambda_: float | None) -> IncrementalState:
        summaries = tuple(fit.summary for fit in fits if fit.summary is not None)
        sample = RowSample.of(rows, KEPT_ROWS if summaries else max(KEPT_ROWS, rows.count))
        y_mean = rows.y_mean if fits[0].objective.free_constant else 0.0
        return IncrementalState(sample, () if sample.is_complete else summaries, y_mean, lambda_)

    def regression(self, fit: Fit) -> Regression:
        return Regression(fit.network, self.sample.rows.targets, self.y_mean)

    def factor(self, member: int, fit: Fit) -> QRFactor:
        """The QR factor of all rows so far, for the member at this position."""
        if not self.summaries:
            return own_pass(self.regression(fit), self.sample.rows)("factor")
        summary = self.summaries[member]
        return summary if isinstance(summary, QRFactor) else QRFactor.of_gram(summary)

    def problem(self, member: int, fit: Fit) -> Problem:
        """That member's problem on all rows so far."""

        def summarise(kind: Kind) -> QRFactor | Array | None:
            if kind == "factor":
                return self.factor(member, fit)
            summary = self.summaries[member] if self.summaries else None
            return summary if kind == "gram" and isinstance(summary, np.ndarray) else None

        rows = self.sample.rows if self.sample.is_complete else None
        return Problem(self.regression(fit), fit.objective, rows, summarise, self.sample.count)
