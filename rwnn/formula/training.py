"""From a formula and training data to a spec and arrays."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..core import Array, checks
from .compiler import Compiler
from .program import columns_read, run
from .reading import read
from .screening import screen_dot, screen_text
from .spec import Evaluated, Evaluator, Spec, Variable
from .survey import Survey, survey
from .syntax import Mistake, Node, locating, names_in
from .table import Source, Table
from .values import Level, Value, sorted_levels

_MOST_ORDERED_LEVELS = 95  # beyond this, polynomial contrasts are rounding noise


def class_targets(codes: Array, classes: int) -> Array:
    """One column per class: +1 for the row's class and -1 elsewhere."""
    checks.require_memory(f"A response of {len(codes):,} rows and {classes:,} classes", len(codes) * classes)
    return np.where(codes[:, None] == np.arange(classes), 1.0, -1.0)


class Training(NamedTuple):
    """A formula that has learned from its data, and can code any part of them."""

    spec: Spec
    classes: tuple[Level, ...] | None
    evaluator: Evaluator  # of the response and every variable, also those that a `-` took out
    used: list[int]  # the spec's variables among them
    evaluated: Evaluated | None  # of the whole table, if it is in memory

    def arrays(self, evaluated: Evaluated) -> tuple[Array, Array, Array | slice]:
        """X and y on the complete rows, and which rows those are."""
        kept = slice(None) if evaluated.incomplete is None else np.flatnonzero(~evaluated.incomplete)
        others = {
            new: evaluated.others[old][kept] for new, old in enumerate(self.used) if old in evaluated.others
        }
        X = self.spec.assemble(Evaluated(evaluated.plain.T[:, kept].T, others))
        if not self.spec.is_plain and not checks.all_finite(X):
            column = self.spec.columns[np.isfinite(X).all(axis=0).argmin()]
            raise ValueError(f"The design column {column} is infinite. Rescale its variables.")
        response = evaluated.others[0][kept]
        if self.classes is not None:
            return X, class_targets(response.known_codes(self.classes), len(self.classes)), kept
        return X, np.array(np.atleast_2d(response.data.T).T, order="C"), kept

    def variables(self, table: Table, X: Array, kept: Array | slice) -> dict[str, Value]:
        """The data columns behind X, on the `kept` rows; none if X is just those columns."""
        spec, found, start = self.spec, {}, 0
        if spec.is_plain:
            return {}
        for term in spec.terms:
            variable = spec.variables[term[0][0]]
            if len(term) == 1 and variable.is_plain and variable.column:
                found[variable.column.name] = Value("number", X[:, start])  # no second copy
            start += spec.term_width(term)
        rows = np.arange(table.rows or 0)[kept]  # indexing by position copies
        return {name: found.get(name) or column.read(table)[rows] for name, column in spec.inputs.items()}


def _count_rows(table: Table, compiler: Compiler, left: Node) -> None:
    """Loose columns have as many rows as the response has."""
    for node in names_in(left):
        if node.name in table.position:
            table.column(node.name)
    if table.rows is None and table.position:
        table.column(next(iter(table.position)))
    if table.rows is None:
        values = (compiler.from_scope(node) for node in names_in(left))
        table.rows = max((len(value.data) for value in values if value is not None), default=None)


def _wants_classes(response: Variable, example: Value, kind: str | None, at: int) -> bool:
    if kind == "regression" and example.is_coded:
        if response.column and example.kind == "text":
            screen_text(response.column.name, Counter(example.present()))
        raise Mistake(f"type='regression' needs a numeric response, and {response.label} holds labels.", at)
    if kind == "classification" and example.data.ndim == 2:
        raise Mistake(f"type='classification' needs one response, and {response.label} has several.", at)
    return kind == "classification" or (kind is None and example.kind != "number")


def _report_missing(found: Survey, variables: list[Variable]) -> None:
    if not found.rows:
        raise ValueError("The data have no rows.")
    if found.kept == found.rows:
        return
    worst = ", ".join(f"{variables[k].label} in {count:,}" for k, count in found.missing.most_common(3))
    if not found.kept:
        raise ValueError(
            f"No rows are left: each of the {found.rows:,} has a missing value ({worst}). "
            "Drop or fill the columns that miss the most."
        )
    checks.warn(
        f"Dropped {found.rows - found.kept:,} of {found.rows:,} rows that have missing values ({worst})."
    )


def _described(variable: Variable, example: Value, found: Survey, index: int) -> Variable:
    """The variable with the levels or the column names that it has in the design."""
    if example.kind == "number":
        return replace(variable, names=example.names) if example.data.ndim == 2 else variable
    levels = example.vector().coded().levels
    if example.kind == "text":
        # Text that passes through an expression, as in ifelse(), is as suspect as the column itself.
        texts = [column.name for column in columns_read(variable.program) if column.kind == "text"]
        if texts:
            screen_text(texts[0], found.levels[index])
        levels = sorted_levels(found.levels[index])
    if len(levels) < 2:
        raise ValueError(f"{variable.subject} has only the level {levels[0]!r}. Leave it out of the formula.")
    if example.kind == "ordered" and len(levels) > _MOST_ORDERED_LEVELS:
        raise ValueError(
            f"{variable.subject} is ordered and has {len(levels):,} levels; "
            f"the most is {_MOST_ORDERED_LEVELS}. Use as.numeric() on it."
        )
    return replace(variable, levels=levels, ordered=example.kind == "ordered")


def _classes(response: Variable, example: Value, found: Survey, kind: str | None) -> tuple[Level, ...]:
    if response.column and example.kind == "text":
        screen_text(response.column.name, found.levels[0], numerals_allowed=kind is not None)
    classes = sorted_levels(found.levels[0])
    if len(classes) < 2:
        raise ValueError(
            f"The response {response.label} has only one class, {classes[0]!r}; it needs two or more."
        )
    if example.kind == "number" and found.fractional and len(classes) > max(20, 0.9 * found.kept):
        raise ValueError(
            f"type='classification' would make {len(classes):,} classes of the response {response.label}, "
            f"which has a new value in nearly every row. Use regression, or cut({response.label}, ...)."
        )
    return classes


def _require_room(spec: Spec, rows: int) -> None:
    def what() -> str:
        widest = max(spec.terms, key=spec.term_width)
        name = ":".join(spec.variables[k].label for k, _ in widest)
        return f"A design of {spec.width:,} columns ({spec.term_width(widest):,} from the term {name})"

    checks.require_memory(what, spec.width * (rows + 20))  # the names take room too


def learn(
    formula: str,
    source: Source,
    scope: Mapping[str, Any],
    kind: str | None,
    has_data: bool,
    weights: str | None = None,
) -> Training:
    """Read a formula against its training data. `kind` is "regression", "classification" or None.

    `weights` names the column of sample weights, which `.` leaves out.
    """
    with locating(formula):
        reading = read(formula, tuple(source.position) if has_data else None, weights)
        left, used = reading.left, reading.used
        compiler, table = Compiler(source, scope), source.whole
        if table is not None and table.rows is None:
            _count_rows(table, compiler, left)
        if table is not None and table.rows == 0:
            raise ValueError("The data have no rows.")
        variables = reading.variables(compiler)
        if not used:
            raise Mistake("The formula has no predictors.", reading.right.at)
        if reading.repeats_response:
            checks.warn(f"The response {variables[0].label} is also on the right side, where it is left out.")
        evaluator = Evaluator(formula, variables, used, has_response=True)
        evaluated = None if table is None else evaluator(table)

        def example(k: int) -> Value:
            return run(variables[k].program, None) if evaluated is None else evaluated.others[k]

        as_classes = _wants_classes(variables[0], example(0), kind, left.at)
        if evaluated is None:
            found = source.total(lambda part: survey(evaluator, evaluator(part), set(used), as_classes, True))
        else:
            found = survey(evaluator, evaluated, set(used), as_classes, False)
    _report_missing(found, variables)
    classes = _classes(variables[0], example(0), found, kind) if as_classes else None
    if kind is None and not as_classes and not found.fractional:
        checks.warn(
            f"The response {variables[0].label} holds only whole numbers, and is fitted as a regression. "
            "Pass type='classification' if they are classes, or type='regression' to confirm."
        )
    described = [
        variables[k] if variables[k].is_plain else _described(variables[k], example(k), found, k)
        for k in used
    ]
    screen_dot(reading.suspects, table)
    spec = Spec(
        formula,
        tuple(described),
        reading.terms([variable.levels is not None for variable in described]),
        example(0).names if example(0).data.ndim == 2 else (variables[0].label,),
        found.kept,
        found.rows - found.kept,
    )
    _require_room(spec, 0 if table is None else found.kept)
    return Training(spec, classes, evaluator, used, evaluated)
