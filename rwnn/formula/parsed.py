"""Works out all that follows from a formula and the names of the columns, before any value is read."""

from collections.abc import Sequence
from dataclasses import dataclass

from .._utils.caller import warn
from .functions import canonical
from .syntax import Call, Chain, Mistake, Name, Node, deparse, names_in, parse, parse_one_sided
from .terms import Expansion


@dataclass(frozen=True, eq=False)
class ParsedFormula:
    """A formula whose right side has been expanded into terms. `left` is None if it has no response.

    `variables` holds each distinct expression under its label, starting with the response. It includes
    those that a `-` took out again, because R still drops the rows that miss them. Each of the `terms` is a
    tuple of positions among the variables. `offsets` gives the positions of the `offset()` terms, whose
    expression is their argument. `from_dot` names the columns that are predictors only because of `.`.
    """

    formula: str
    left: Node | None
    right: Node
    variables: dict[str, Node]
    terms: list[tuple[int, ...]]
    offsets: list[int]
    intercept: bool
    repeats_response: bool
    from_dot: list[str]


def _offsets(expansion: Expansion, allowed: bool) -> dict[int, Node]:
    """Return the argument of each `offset()` under its variable's position, and refuse any misuse."""
    arguments = {}
    for k, node in enumerate(expansion.variables):
        if not (isinstance(node, Call) and canonical(node.function) == "offset"):
            continue
        if not allowed:
            raise Mistake(
                "offset() needs a model with a family. Pass family=, such as family='poisson', to rwnn or "
                "auto_rwnn, or subtract the offset from the response.",
                node.at,
            )
        if len(node.arguments) != 1 or [term for term in expansion.terms if k in term] != [(k,)]:
            raise Mistake("offset() takes one argument and is added on its own: + offset(log(n)).", node.at)
        arguments[k] = node.arguments[0]
    return arguments


def parse_formula(
    formula: str, columns: Sequence[str] | None, excluded: Sequence[str], offsets: bool, has_response: bool
) -> ParsedFormula:
    """Parse and expand a formula. `.` stands for the `columns` neither on the left nor `excluded`."""
    left, right = parse(formula) if has_response else (None, parse_one_sided(formula))
    if isinstance(left, Chain) and set(left.operators) == {"+"}:
        warn(
            f"The response {deparse(left)} is one sum, as in R. Write I({deparse(left)}) to confirm, or "
            f"cbind({', '.join(map(deparse, left.operands))}) for several responses."
        )
    taken = {node.name for node in names_in(left)} if left else set()
    taken.update(excluded)
    expansion = Expansion(left, right, None if columns is None else [c for c in columns if c not in taken])
    arguments = _offsets(expansion, offsets)
    repeats_response = has_response and (0,) in expansion.terms
    not_terms = {(k,) for k in arguments} | ({(0,)} if has_response else set())
    terms = [term for term in expansion.terms if term not in not_terms]
    written = {node.name for node in names_in(right)}
    predictors = [expansion.variables[k] for k in sorted({k for term in terms for k in term})]
    return ParsedFormula(
        formula,
        left,
        right,
        variables={label: arguments.get(k, expansion.variables[k]) for label, k in expansion.labels.items()},
        terms=terms,
        offsets=list(arguments),
        intercept=expansion.intercept,
        repeats_response=repeats_response,
        from_dot=[node.name for node in predictors if isinstance(node, Name) and node.name not in written],
    )
