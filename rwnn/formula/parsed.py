"""Works out all that follows from a formula and the names of the columns, before any value is read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .syntax import Name, Node, names_in, parse
from .terms import Expansion


@dataclass(frozen=True, eq=False)
class ParsedFormula:
    """A formula whose right side has been expanded into terms.

    `variables` holds each distinct expression under its label, starting with the response. It includes
    those that a `-` took out again, because R still drops the rows that miss them. `used` gives the
    positions of the variables that reach the design, and each of the `terms` is a tuple of positions in
    `used`. `from_dot` names the columns that are predictors only because of `.`.
    """

    left: Node
    right: Node
    variables: dict[str, Node]
    used: list[int]
    terms: list[tuple[int, ...]]
    intercept: bool
    repeats_response: bool
    from_dot: list[str]


def parse_formula(formula: str, columns: Sequence[str] | None, excluded: Sequence[str]) -> ParsedFormula:
    """Parse and expand a formula. `.` stands for the `columns` neither on the left nor `excluded`."""
    left, right = parse(formula)
    taken = {node.name for node in names_in(left)}.union(excluded)
    expansion = Expansion(left, right, None if columns is None else [c for c in columns if c not in taken])
    terms = [term for term in expansion.terms if term != (0,)]
    used = sorted({k for term in terms for k in term})
    position = {old: new for new, old in enumerate(used)}
    written = {node.name for node in names_in(right)}
    predictors = [expansion.variables[k] for k in used]
    return ParsedFormula(
        left,
        right,
        variables=dict(zip(expansion.labels, expansion.variables)),
        used=used,
        terms=[tuple(position[k] for k in term) for term in terms],
        intercept=expansion.intercept,
        repeats_response=len(terms) < len(expansion.terms),
        from_dot=[node.name for node in predictors if isinstance(node, Name) and node.name not in written],
    )
