"""What an estimator keeps of its rows, to learn from more and to calibrate on first use."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ..core import Array, heldout, twins
from ..core.caching import cached_property
from ..core.calibration import Calibration
from ..core.problem import Problem
from ..core.regression import Kind, Regression, own_pass
from ..core.rows import Rows, dense
from ..core.summaries import Factor
from ..core.threads import ordered_map, threads_suit_members, working
from ..fitting.methods import Fitted, Member, solved

KEPT_ROWS = 2000


def _joined(first: Rows, second: Rows) -> Rows:
    X = (
        sparse.vstack([first.X, second.X], "csr")
        if sparse.issparse(first.X)
        else np.vstack([first.X, dense(second.X)])
    )
    return Rows(X, np.vstack([first.y, second.y]), np.concatenate([first.row_weights, second.row_weights]))


def _lottery(first: int, count: int) -> Array:
    """A ticket for each of some row numbers. The lowest are kept, which no pattern in the rows can bias."""
    return twins.mixed(twins.mixed(np.arange(first + 1, first + count + 1, dtype=np.uint64)))


def _sample(rows: Rows, tickets: Array, most: int = KEPT_ROWS) -> tuple[Rows, Array]:
    kept = np.arange(rows.count) if rows.count <= most else np.sort(np.argpartition(tickets, most)[:most])
    return rows[kept], tickets[kept]


@dataclass(frozen=True, eq=False)
class Memory:
    """Every row; or, where each member has a summary of them all, a sample."""

    fitted: Fitted
    rows: Rows
    tickets: Array
    count: int
    level: Array | float  # what the summaries have taken off y
    lambda_: float | None  # as asked for, where the members hold the value chosen
    classes: bool

    @staticmethod
    def of(fitted: Fitted, rows: Rows, lambda_: float | None, classes: bool) -> Memory:
        level = rows.level if fitted.members[0].objective.free_constant else 0.0
        most = KEPT_ROWS if all(member.summary is not None for member in fitted.members) else rows.count
        if rows.count <= most:  # the rows are the smaller record
            fitted = replace(fitted, members=[member._replace(summary=None) for member in fitted.members])
        return Memory(
            fitted, *_sample(rows, _lottery(0, rows.count), most), rows.count, level, lambda_, classes
        )

    @property
    def is_complete(self) -> bool:
        return self.rows.count == self.count

    def _regression(self, member: Member) -> Regression:
        return Regression(member.network, self.rows.targets, self.level)

    def _factor(self, member: Member) -> Factor:
        if member.summary is None:
            return own_pass(self._regression(member), self.rows)("factor")
        return member.summary if isinstance(member.summary, Factor) else Factor.of_gram(member.summary)

    def _problem(self, member: Member) -> Problem:
        def summarise(kind: Kind) -> Factor | Array | None:
            if kind == "factor":
                return self._factor(member)
            return member.summary if kind == "gram" and isinstance(member.summary, np.ndarray) else None

        rows = self.rows if self.is_complete else None
        return Problem(self._regression(member), member.objective, rows, summarise, self.count)

    def extended(self, batch: Rows) -> Memory:
        """With the output layers refitted to the rows so far and these."""
        count = self.count + batch.count
        new, tickets = _sample(batch, _lottery(self.count, batch.count))
        rows, tickets = _sample(_joined(self.rows, new), np.concatenate([self.tickets, tickets]))
        grown = replace(self, rows=rows, tickets=tickets, count=count)

        def updated(member: Member) -> Member:
            summary = self._factor(member) + own_pass(self._regression(member), batch)("factor")
            objective = replace(member.objective, lambda_=self.lambda_, dtype="float64")
            return solved(grown._problem(member._replace(objective=objective, summary=summary)))

        members = self.fitted.members
        threaded = threads_suit_members(
            (batch.count + 10 * members[0].network.width) * self._regression(members[0]).cost.seconds
        )
        members = list(ordered_map(updated, members, len(members), threaded))
        widening = 1 + (self.fitted.widening - 1) * self.count / count  # the layers saw only the first batch
        return replace(grown, fitted=replace(self.fitted, members=members, widening=widening))

    @cached_property
    def calibration(self) -> Calibration:
        members, weights = self.fitted.members, self.fitted.weights
        fits = [member.fit for member in members if member.fit]
        origins = [heldout.Origin(fit, member.bootstrap) for fit, member in zip(fits, members)]
        problems = None if self.is_complete else list(map(self._problem, members))
        with working("calibrate"):
            held_out = heldout.member_predictions(
                fits, weights, self.rows, origins, self.fitted.method == "boosting", problems
            )
            return heldout.calibration(held_out, weights, self.rows, self.classes, self.fitted.widening)
