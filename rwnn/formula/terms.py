"""Expands the right side of a formula into terms, in R's order and with R's choice of contrasts."""

import math
from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from functools import cache, reduce
from itertools import chain, groupby
from operator import mul
from typing import Any

from formulaic.parser import DefaultOperatorResolver
from formulaic.parser.types import Factor, OrderedSet, Term

from .._utils.caller import warn
from .syntax import Call, Chain, Literal, Mistake, Name, Node, deparse, names_in

MOST_TERMS = 100_000
_TERM_OPERATORS = ("+", "-", "*", "/", ":", "^", "%in%")

type Terms = OrderedSet  # It holds Terms, whose factors are positions among the variables.
# A term's variables, each with whether a factor there gets a column for every level.
Coded = tuple[tuple[int, bool], ...]


@cache
def _algebra(symbol: str) -> Callable[[Terms, Terms], Terms]:
    """Return formulaic's function for a binary operator on two sets of terms."""
    return next(
        op.to_terms for op in DefaultOperatorResolver().operators if (op.symbol, op.arity) == (symbol, 2)
    )


def _require_few(count: float, at: int) -> None:
    """Refuse an expansion to `count` terms if that is too many, before it is carried out."""
    if count > MOST_TERMS:
        size = f"{count:,}" if count < 1e15 else "over 10^15"
        raise Mistake(
            f"This would expand to {size} terms, each needing at least a column of memory; "
            f"the most is {MOST_TERMS:,}.",
            at,
        )


def _variable_count(*sets: Terms) -> int:
    return len({factor for terms in sets for term in terms for factor in term.factors})


class Expansion:
    """The terms of a right side, in which `.` stands for the columns `dot`.

    `variables` lists any response and then each expression in the order in which it first appears, and
    `labels` gives their positions by their text. Each of the `terms` is a tuple of such positions. As in R,
    the terms are sorted by the number of their variables.
    """

    def __init__(self, left: Node | None, right: Node, dot: Sequence[str] | None) -> None:
        self.variables: list[Node] = []
        self.labels: dict[str, int] = {}
        self.intercept = True
        self.dot = dot
        if left is not None:
            self._variable(left)
        expanded = self._expand(right, adding=True)
        self.terms = sorted((tuple(sorted(int(f.expr) for f in term.factors)) for term in expanded), key=len)

    def _variable(self, node: Node) -> Term:
        """Register an expression as a variable, and return the term that holds it alone."""
        index = self.labels.setdefault(deparse(node), len(self.variables))
        if index == len(self.variables):
            self.variables.append(node)
        return Term([Factor(str(index))])

    def _expand(self, node: Node, adding: bool) -> Terms:
        """Return the terms of an expression. `adding` is false under a minus, where 1 removes the
        intercept.
        """
        if isinstance(node, Literal):
            if node.value not in (0, 1):
                raise Mistake(
                    f"{deparse(node)} is not a term. For arithmetic, use I(), as in I(2 * x).", node.at
                )
            self.intercept = bool(node.value) == adding
            return OrderedSet()
        if isinstance(node, Name) and node.name == ".":
            if self.dot is None:
                raise Mistake("'.' stands for the columns of data, and no data were given.", node.at)
            return OrderedSet(self._variable(Name(name, node.at)) for name in self.dot)
        if isinstance(node, Call) and node.function in ("(", "+", "-"):
            inner = self._expand(node.arguments[0], adding != (node.function == "-"))
            return OrderedSet() if node.function == "-" else inner
        if isinstance(node, Chain) and node.operators[0] in _TERM_OPERATORS:
            return self._chain(node, adding)
        return OrderedSet([self._variable(node)])

    def _chain(self, node: Chain, adding: bool) -> Terms:
        """Return the terms of operands that are joined by operators of one precedence."""
        if odd := [k for k, symbol in enumerate(node.operators) if symbol in ("%%", "%/%")]:
            raise Mistake(
                f"Put {node.operators[odd[0]]} inside I() to use it in a term.", node.places[odd[0]]
            )
        terms = self._expand(node.operands[0], adding)
        if node.operators[0] == "^":
            powers = self._power(terms, node.operands[1])
            if len(terms) == 1 and all(name.name != "." for name in names_in(node)):
                warn(
                    f"Among terms, R reads ^ and ** as interactions, so {deparse(node)} is just "
                    f"{deparse(node.operands[0])}. For the power, write I({deparse(node)})."
                )
            return powers
        others = []
        for symbol, operand in zip(node.operators, node.operands[1:]):
            others.append(self._expand(operand, adding != (symbol == "-")))
        if node.operators[0] in "+-":
            # A run of one sign is a single operation, or a long sum would take quadratic time.
            for symbol, run in groupby(zip(node.operators, others), key=lambda pair: pair[0]):
                terms = _algebra(symbol)(terms, OrderedSet(chain.from_iterable(more for _, more in run)))
            _require_few(len(terms), node.at)
            return terms
        if set(node.operators) == {"*"}:
            crossed = math.prod(len(part) + 1 for part in (terms, *others))
            _require_few(min(crossed, 2 ** _variable_count(terms, *others)) - 1, node.places[0])
        for symbol, other, at in zip(node.operators, others, node.places):
            terms = self._combine(symbol, terms, other, at)
        return terms

    @staticmethod
    def _combine(symbol: str, left: Terms, right: Terms, at: int) -> Terms:
        """Apply one of `*`, `/`, `:` and `%in%` to two sets of terms."""
        if not left:  # In R, 1 * x and 1 / x are no terms at all.
            return left
        if symbol == "%in%":  # formulaic's "in" adds the right side's terms, and R's does not.
            return _algebra(":")(left, OrderedSet([reduce(mul, right)])) if right else left
        if symbol != "/" and len(left) * len(right) > 4 * MOST_TERMS:
            _require_few(len(left) * len(right), at)
        terms = _algebra(symbol)(left, right)
        _require_few(len(terms), at)
        return terms

    def _power(self, base: Terms, exponent: Node) -> Terms:
        """Return the terms of `base` and their interactions up to the order `exponent`."""
        power: Any = exponent.value if isinstance(exponent, Literal) else None
        if not (isinstance(power, float) and power >= 1 and power.is_integer()):
            raise Mistake(
                "Among terms, ^ needs a whole number after it. For arithmetic, use I().", exponent.at
            )
        power = min(int(power), len(base))
        subsets = sum(math.comb(len(base), k + 1) for k in range(min(power, 60)))
        _require_few(min(subsets, 2 ** _variable_count(base) - 1), exponent.at)
        terms = base
        for _ in range(power - 1):
            terms = self._combine(":", base, terms, exponent.at)
        return terms


def coded(terms: Sequence[tuple[int, ...]], factors: Container[int], intercept: bool) -> list[Coded]:
    """Decide for each factor of each term whether it gets contrasts or a column for every level.

    By R's rule, it gets contrasts if an earlier term holds the rest of its term. Without an intercept, the
    first factor gets every level.
    """
    holding: defaultdict[int, set[int]] = defaultdict(set)
    result = []
    for position, term in enumerate(terms):
        parts = []
        for variable in term:
            full = False
            if variable in factors:
                rest = [holding[other] for other in term if other != variable]
                full = bool(rest) and not set.intersection(*rest)
                if not intercept:
                    full = intercept = True
            parts.append((variable, full))
        for variable in term:
            holding[variable].add(position)
        result.append(tuple(parts))
    return result
