"""All that follows from a formula and the names of the columns, before any value is looked at."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from ..core.caching import cached_property
from .compiler import Compiler
from .program import Column
from .screening import might_number_rows
from .spec import Variable
from .syntax import Name, names_in, parse
from .terms import Coded, Expansion, coded


class Reading:
    """Variable 0 is the response. `weights` names the column of sample weights, which `.` leaves out."""

    def __init__(self, formula: str, columns: tuple[str, ...] | None, weights: str | None) -> None:
        self.left, self.right = parse(formula)
        taken = {node.name for node in names_in(self.left)} | {weights}
        dot = None if columns is None else [name for name in columns if name not in taken]
        self._expansion = expansion = Expansion(self.left, self.right, dot)
        terms = [term for term in expansion.terms if term != (0,)]
        self.repeats_response = len(terms) < len(expansion.terms)
        self.used = sorted({k for term in terms for k in term})
        position = {old: new for new, old in enumerate(self.used)}
        self._terms = [tuple(position[k] for k in term) for term in terms]
        self._names = [node.name if isinstance(node, Name) else None for node in expansion.variables]
        self._as_numbers = {
            name: Variable(label, (Column(name),))
            for name, label in zip(self._names, expansion.labels)
            if name is not None
        }
        written = {node.name for node in names_in(self.right)}
        used_names = (self._names[k] for k in self.used)
        self.suspects = [n for n in used_names if n is not None and n not in written and might_number_rows(n)]

    def variables(self, compiler: Compiler) -> list[Variable]:
        table = compiler.source.whole
        plain = () if table is None else table.plain
        return [
            self._as_numbers[name] if name and name in plain else Variable(label, compiler.variable(node))
            for name, label, node in zip(self._names, self._expansion.labels, self._expansion.variables)
        ]

    def terms(self, is_factor: Sequence[bool]) -> tuple[Coded, ...]:
        """The terms, by position among the `used` variables."""
        return self._coded(is_factor) if any(is_factor) else self._terms_of_numbers

    @cached_property
    def _terms_of_numbers(self) -> tuple[Coded, ...]:
        return self._coded([False] * len(self.used))

    def _coded(self, is_factor: Sequence[bool]) -> tuple[Coded, ...]:
        return tuple(coded(self._terms, is_factor, self._expansion.intercept))


read = lru_cache(maxsize=8)(Reading)  # loops over folds and settings give one formula again and again
