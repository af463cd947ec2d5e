"""Reads a formula against its training data, which gives the spec and the arrays X and y."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._utils import Array, checks
from .._utils.caller import warn
from .._utils.memory import require_memory
from .column_stats import ColumnStats, column_stats
from .compiler import Compiler
from .model_frame import Evaluator, ModelFrame
from .parsed import parse_formula
from .program import columns_read, run
from .screening import screen_dot, screen_text
from .spec import Spec
from .syntax import Mistake, Node, locating, names_in
from .table import Source, Table
from .terms import coded
from .values import Level, Value, sorted_levels
from .variable import Variable

_MOST_ORDERED_LEVELS = 95  # beyond this, polynomial contrasts are rounding noise


def class_targets(codes: Array, classes: int) -> Array:
    """Code classes as targets, (rows, classes): +1 in the column of the row's class and -1 elsewhere."""
    require_memory(f"A response of {len(codes):,} rows and {classes:,} classes", len(codes) * classes)
    return np.where(codes[:, None] == np.arange(classes), 1.0, -1.0)


class Training(NamedTuple):
    """A formula that has learned from its data, and can code any part of them.

    `evaluator` evaluates the response and every variable, including those that a `-` took out, and `used`
    gives the positions of the spec's variables among them. `evaluated` is the model frame of the whole
    table, if that is in memory.
    """

    spec: Spec
    classes: tuple[Level, ...] | None
    evaluator: Evaluator
    used: list[int]
    evaluated: ModelFrame | None

    def arrays(self, evaluated: ModelFrame) -> tuple[Array, Array, Array | slice]:
        """Return X, (kept, width), and y, (kept, targets), of the complete rows, and which rows those are."""
        kept = slice(None) if evaluated.incomplete is None else np.flatnonzero(~evaluated.incomplete)
        others = {
            new: evaluated.others[old][kept] for new, old in enumerate(self.used) if old in evaluated.others
        }
        X = self.spec.assemble(ModelFrame(evaluated.plain.T[:, kept].T, others))
        if not self.spec.is_plain and not checks.all_finite(X):
            column = self.spec.columns[np.isfinite(X).all(axis=0).argmin()]
            raise ValueError(f"The design column {column} is infinite. Rescale its variables.")
        response = evaluated.others[0][kept]
        if self.classes is not None:
            return X, class_targets(response.known_codes(self.classes), len(self.classes)), kept
        return X, np.array(np.atleast_2d(response.data.T).T, order="C"), kept

    def variables(self, table: Table, X: Array, kept: Array | slice) -> dict[str, Value]:
        """Return the data columns behind X on the `kept` rows, or none if X is just those columns."""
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
    """Set the number of rows of a table that is not a frame: it has as many as the response has."""
    for node in names_in(left):
        if node.name in table.position:
            table.column(node.name)
    if table.rows is None and table.position:
        table.column(next(iter(table.position)))
    if table.rows is None:
        values = (compiler.from_scope(node) for node in names_in(left))
        table.rows = max((len(value.data) for value in values if value is not None), default=None)


def _wants_classes(response: Variable, example: Value, kind: str | None, at: int) -> bool:
    """Decide whether the response holds classes, from the `kind` that was asked for or else from its
    values.
    """
    if kind == "regression" and example.is_coded:
        if response.column and example.kind == "text":
            screen_text(response.column.name, Counter(example.present()))
        raise Mistake(f"type='regression' needs a numeric response, and {response.label} holds labels.", at)
    if kind == "classification" and example.data.ndim == 2:
        raise Mistake(f"type='classification' needs one response, and {response.label} has several.", at)
    return kind == "classification" or (kind is None and example.kind != "number")


def _report_missing(stats: ColumnStats, variables: list[Variable]) -> None:
    """Warn once about the dropped rows, or raise an error if none are left."""
    if not stats.rows:
        raise ValueError("The data have no rows.")
    if stats.kept == stats.rows:
        return
    worst = ", ".join(f"{variables[k].label} in {count:,}" for k, count in stats.missing.most_common(3))
    if not stats.kept:
        raise ValueError(
            f"No rows are left: each of the {stats.rows:,} has a missing value ({worst}). "
            "Drop or fill the columns that miss the most."
        )
    warn(f"Dropped {stats.rows - stats.kept:,} of {stats.rows:,} rows that have missing values ({worst}).")


def _described(variable: Variable, example: Value, stats: ColumnStats, index: int) -> Variable:
    """Return the variable with the levels or the column names that it has in the design."""
    if example.kind == "number":
        return replace(variable, names=example.names) if example.data.ndim == 2 else variable
    levels = example.vector().coded().levels
    if example.kind == "text":
        # Text that passes through an expression, as in ifelse(), is as suspect as the column itself.
        texts = [column.name for column in columns_read(variable.program) if column.kind == "text"]
        if texts:
            screen_text(texts[0], stats.levels[index])
        levels = sorted_levels(stats.levels[index])
    if len(levels) < 2:
        raise ValueError(f"{variable.subject} has only the level {levels[0]!r}. Leave it out of the formula.")
    if example.kind == "ordered" and len(levels) > _MOST_ORDERED_LEVELS:
        raise ValueError(
            f"{variable.subject} is ordered and has {len(levels):,} levels; "
            f"the most is {_MOST_ORDERED_LEVELS}. Use as.numeric() on it."
        )
    return replace(variable, levels=levels, ordered=example.kind == "ordered")


def _classes(response: Variable, example: Value, stats: ColumnStats, kind: str | None) -> tuple[Level, ...]:
    """Return the sorted classes of the response, after checking that it can be classified."""
    if response.column and example.kind == "text":
        screen_text(response.column.name, stats.levels[0], numerals_allowed=kind is not None)
    classes = sorted_levels(stats.levels[0])
    if len(classes) < 2:
        raise ValueError(
            f"The response {response.label} has only one class, {classes[0]!r}; it needs two or more."
        )
    if example.kind == "number" and stats.fractional and len(classes) > max(20, 0.9 * stats.kept):
        raise ValueError(
            f"type='classification' would make {len(classes):,} classes of the response {response.label}, "
            f"which has a new value in nearly every row. Use regression, or cut({response.label}, ...)."
        )
    return classes


def _require_room(spec: Spec, rows: int) -> None:
    """Refuse a design that cannot fit in memory, and name its widest term."""

    def what() -> str:
        widest = max(spec.terms, key=spec.term_width)
        name = ":".join(spec.variables[k].label for k, _ in widest)
        return f"A design of {spec.width:,} columns ({spec.term_width(widest):,} from the term {name})"

    require_memory(what, spec.width * (rows + 20))  # the names take room too


def learn(
    formula: str,
    source: Source,
    scope: Mapping[str, Any],
    kind: str | None,
    has_data: bool,
    excluded: tuple[str, ...] = (),
) -> Training:
    """Read a formula against its training data.

    `scope` holds the caller's variables, for names that are not columns. `kind` is "regression",
    "classification", or None to go by the response. Without `has_data`, `.` is an error. `excluded` names
    the columns that `.` leaves out, such as weights and groups.
    """
    with locating(formula):
        parsed = parse_formula(formula, list(source.position) if has_data else None, excluded)
        left, used = parsed.left, parsed.used
        compiler, table = Compiler(source, scope), source.whole
        if table is not None and table.rows is None:
            _count_rows(table, compiler, left)
        if table is not None and table.rows == 0:
            raise ValueError("The data have no rows.")
        variables = [Variable(label, compiler.variable(node)) for label, node in parsed.variables.items()]
        if not used:
            raise Mistake("The formula has no predictors.", parsed.right.at)
        if parsed.repeats_response:
            warn(f"The response {variables[0].label} is also on the right side, where it is left out.")
        evaluator = Evaluator(formula, variables, used, training=True)
        evaluated = None if table is None else evaluator(table)

        def example(k: int) -> Value:
            return run(variables[k].program, None) if evaluated is None else evaluated.others[k]

        as_classes = _wants_classes(variables[0], example(0), kind, left.at)
        if evaluated is None:
            stats = source.total(
                lambda part: column_stats(evaluator, evaluator(part), set(used), as_classes, True)
            )
        else:
            stats = column_stats(evaluator, evaluated, set(used), as_classes, False)
    _report_missing(stats, variables)
    classes = _classes(variables[0], example(0), stats, kind) if as_classes else None
    if kind is None and not as_classes and not stats.fractional:
        warn(
            f"The response {variables[0].label} holds only whole numbers, and is fitted as a regression. "
            "Pass type='classification' if they are classes, or type='regression' to confirm."
        )
    described = [
        variables[k] if variables[k].is_plain else _described(variables[k], example(k), stats, k)
        for k in used
    ]
    screen_dot(parsed.from_dot, table)
    spec = Spec(
        formula,
        tuple(described),
        tuple(coded(parsed.terms, [v.levels is not None for v in described], parsed.intercept)),
        example(0).names if example(0).data.ndim == 2 else (variables[0].label,),
        stats.kept,
        stats.rows - stats.kept,
    )
    _require_room(spec, 0 if table is None else stats.kept)
    return Training(spec, classes, evaluator, used, evaluated)
