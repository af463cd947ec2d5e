"""Reads a formula against its training data, which gives the spec and the arrays X and y."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._utils import Array
from .._utils.blocks import all_finite
from .._utils.caller import warn
from .._utils.memory import require_memory
from .column_stats import ColumnStats, column_stats
from .compiler import Compiler
from .model_frame import Evaluator, ModelFrame
from .parsed import ParsedFormula, parse_formula
from .predictors import crossed, require_contrasts, screen_factor, with_levels, with_raw_levels
from .program import calls_user, run
from .response import holds_classes, learn_classes, targets, warn_if_like_classes
from .screening import screen_dot
from .spec import Spec
from .syntax import Mistake, locating, names_in
from .table import Source, Table
from .terms import Coded, coded
from .values import Level, Value
from .variable import Variable


class Arrays(NamedTuple):
    """The training rows as numbers: X is (rows, width), y is (rows, targets) and `offset` is (rows,).

    `kept` says which rows of the table they are. `offset` is None if the formula has no `offset()`.
    """

    X: Array
    y: Array
    kept: Array | slice
    offset: Array | None


class Predictors(NamedTuple):
    """What a one-sided formula makes of a table: X is (rows, width), and `offset` is (rows,) or None.

    `variables` holds the data columns behind them, as `Training.variables` gives them.
    """

    spec: Spec
    X: Array
    offset: Array | None
    variables: dict[str, Value]


class Training(NamedTuple):
    """A formula that has learned from its data, and can code any part of them.

    `evaluator` evaluates the response and every variable, including those that a `-` took out. `used` gives
    the positions among them of the spec's variables, and then of its offsets. `evaluated` is the model
    frame of the whole table, if that is in memory.
    """

    spec: Spec
    classes: tuple[Level, ...] | None
    evaluator: Evaluator
    used: list[int]
    evaluated: ModelFrame | None

    def design(self, evaluated: ModelFrame, kept: Array | slice) -> tuple[Array, Array | None]:
        """Return X, (rows, width), and the offset, (rows,) or None, of the `kept` rows."""
        others = {
            new: evaluated.others[old][kept] for new, old in enumerate(self.used) if old in evaluated.others
        }
        frame = ModelFrame(evaluated.plain.T[:, kept].T, others)
        X = self.spec.assemble(frame)
        if X is not frame.plain and not all_finite(X):
            overflows = (np.isinf(X) if self.spec.raw else ~np.isfinite(X)).any(axis=0)
            if overflows.any():
                column = self.spec.columns[overflows.argmax()]
                raise ValueError(f"The design column {column} is infinite. Rescale its variables.")
        return X, self.spec.total_offset(frame)

    def arrays(self, evaluated: ModelFrame) -> Arrays:
        """Code the rows of a model frame, without those that miss a value that they need."""
        kept = slice(None) if evaluated.incomplete is None else np.flatnonzero(~evaluated.incomplete)
        X, offset = self.design(evaluated, kept)
        return Arrays(X, targets(evaluated.others[0][kept], self.classes), kept, offset)

    def variables(self, table: Table, X: Array, kept: Array | slice) -> dict[str, Value]:
        """Return the data columns behind X and the offset on the `kept` rows; none if X is just those."""
        spec = self.spec
        if spec.is_plain:
            return {}
        in_design = {name: Value("number", X[:, j]) for name, j in spec.plain_columns.items()}  # No copies.
        rows = np.arange(table.rows or 0)[kept]  # Indexing by position makes a copy.
        return {name: in_design.get(name) or column.read(table)[rows] for name, column in spec.inputs.items()}


def _count_rows(table: Table, compiler: Compiler, parsed: ParsedFormula) -> None:
    """Set the number of rows of a table that is not a frame: it has as many as the response has."""
    names = list(names_in(parsed.left or parsed.right))
    for node in names:
        if node.name in table.position:
            table.column(node.name)
    if table.rows is None and table.position:
        table.column(next(iter(table.position)))
    if table.rows is None:
        values = map(compiler.from_scope, names)
        table.rows = max((len(value.data) for value in values if value is not None), default=None)


def _compile(parsed: ParsedFormula, source: Source, scope: Mapping[str, Any], raw: bool) -> list[Variable]:
    """Compile every variable of the formula, and check that there are rows and predictors."""
    compiler, table = Compiler(source, scope, local_times=raw), source.whole
    if table is not None and table.rows is None:
        _count_rows(table, compiler, parsed)
    if table is not None and table.rows == 0:
        raise ValueError("The data have no rows.")
    variables = [Variable(label, compiler.variable(node)) for label, node in parsed.variables.items()]
    if not parsed.terms:
        raise Mistake("The formula has no predictors.", parsed.right.at)
    if parsed.repeats_response:
        warn(f"The response {variables[0].label} is also on the right side, where it is left out.")
    for k in parsed.offsets:
        offset = run(variables[k].program, table)
        if offset.is_coded or offset.data.ndim == 2:
            at = parsed.variables[variables[k].label].at
            raise Mistake(f"{variables[k].label} must be one column of numbers.", at)
    return variables


def _factor_interactions(
    parsed: ParsedFormula, variables: list[Variable], table: Table | None
) -> list[tuple[int, ...]]:
    """Return the terms that are interactions of factors only."""
    interactions = [term for term in parsed.terms if len(term) > 1]
    involved = {k for term in interactions for k in term if not variables[k].is_plain}
    factors = {k for k in involved if run(variables[k].program, table).kind != "number"}
    return [term for term in interactions if factors.issuperset(term)]


def _report_missing(stats: ColumnStats, variables: list[Variable], may_drop: bool) -> None:
    """Warn once about the dropped rows. It is an error if none are left, or if none may be dropped."""
    if not stats.rows:
        raise ValueError("The data have no rows.")
    if stats.kept == stats.rows:
        return
    dropped = f"{stats.rows - stats.kept:,} of {stats.rows:,} rows"
    worst = ", ".join(f"{variables[k].label} in {count:,}" for k, count in stats.missing.most_common(3))
    if not may_drop:
        raise ValueError(f"X has missing values (NaN) in {dropped} ({worst}). Drop those rows or fill them.")
    if not stats.kept:
        raise ValueError(
            f"No rows are left: each of the {stats.rows:,} has a missing value ({worst}). "
            "Drop or fill the columns that miss the most."
        )
    warn(f"Dropped {dropped} that have missing values ({worst}).")


def _require_room(spec: Spec, rows: int) -> None:
    """Refuse a design that has no columns, or that cannot fit in memory, naming its widest term."""

    def what() -> str:
        widest = max(spec.terms, key=spec.term_width)
        name = ":".join(spec.variables[k].label for k, _ in widest)
        return f"A design of {spec.width:,} columns ({spec.term_width(widest):,} from the term {name})"

    if not spec.width:
        raise ValueError("The formula gives no columns, because its factors have no values.")
    require_memory(what, spec.width * (rows + 20))  # The columns' names take room too.


def _learn(
    parsed: ParsedFormula,
    source: Source,
    scope: Mapping[str, Any],
    kind: str | None,
    raw: bool,
    as_glm: bool = False,
) -> Training:
    """Compile the variables, count their levels and missing values, and record the result as a spec."""
    table, has_response = source.whole, parsed.left is not None
    variables = _compile(parsed, source, scope, raw)
    predictors = sorted({k for term in parsed.terms for k in term})

    # In a raw design, a new variable stands in for each interaction of factors.
    interactions = _factor_interactions(parsed, variables, table) if raw else []
    stand_ins = {term: len(variables) + k for k, term in enumerate(interactions)}
    variables += [crossed([variables[k] for k in term]) for term in interactions]
    used = sorted({k for term in parsed.terms for k in ((stand_ins[term],) if term in stand_ins else term)})

    required = (*[0] * has_response, *parsed.offsets) if raw else None
    evaluator = Evaluator(parsed.formula, variables, used, required, has_response, copy=True)
    evaluated = None if table is None else evaluator(table)
    examples = {
        k: run(variables[k].program, None) if evaluated is None else evaluated.others[k]
        for k in evaluator.others
    }
    as_classes = parsed.left is not None and holds_classes(variables[0], examples[0], kind, parsed.left.at)
    factors = {k for k in (*predictors, *used) if k in examples and examples[k].kind != "number"}
    count = partial(
        column_stats,
        evaluator,
        counted=factors | ({0} if as_classes else set()),
        finite={*[0] * has_response, *used, *parsed.offsets},
    )
    stats = source.total(lambda part: count(evaluator(part))) if evaluated is None else count(evaluated)
    _report_missing(stats, variables, may_drop=has_response)

    classes = None
    if parsed.left is not None and as_classes:
        classes = learn_classes(variables[0], examples[0], stats, kind, table is not None, parsed.left.at)
        if as_glm and examples[0].is_factor:
            classes = tuple(level for level in examples[0].levels if level in stats.levels[0])
    elif has_response and kind is None:
        warn_if_like_classes(variables[0], examples[0], stats)
    left = variables[0].label if has_response else ""
    for k in sorted(factors.intersection(predictors)):
        screen_factor(variables[k], examples[k], stats.all_levels(k), left, raw, table is not None)
    screen_dot(parsed.from_dot, table, left)

    described = list(variables)
    for k in predictors:
        if k in factors:
            describe = with_raw_levels if raw else with_levels
            described[k] = describe(variables[k], examples[k], stats.levels[k])
        elif k in examples and examples[k].data.ndim == 2:
            described[k] = replace(variables[k], names=examples[k].names)
    for term, k in stand_ins.items():
        described[k] = with_raw_levels(crossed([described[j] for j in term]), examples[k], stats.levels[k])

    for k in stats.empty:
        described[k] = variables[k].emptied()

    position = {old: new for new, old in enumerate(used)}
    terms: list[Coded] = [
        ((position[stand_ins[term]], False),)
        if term in stand_ins
        else tuple((position[k], full) for k, full in coding)
        for term, coding in zip(parsed.terms, coded(parsed.terms, factors, parsed.intercept))
    ]
    spec = Spec(
        parsed.formula,
        tuple(described[k] for k in used),
        tuple(terms),
        responses=(examples[0].names or (variables[0].label,)) if has_response else ("y",),
        rows_used=stats.kept,
        rows_dropped=stats.rows - stats.kept,
        raw=raw,
        offsets=tuple(variables[k] for k in parsed.offsets),
        response=variables[0] if has_response and not calls_user(variables[0].program) else None,
    )
    for k in {k for term in terms if len(term) > 1 or not raw for k, _ in term}:
        require_contrasts(spec.variables[k])
    _require_room(spec, 0 if table is None else stats.kept)
    return Training(spec, classes, evaluator, used + parsed.offsets, evaluated)


def learn(
    formula: str,
    source: Source,
    scope: Mapping[str, Any],
    kind: str | None,
    has_data: bool,
    excluded: tuple[str, ...] = (),
    *,
    raw: bool = False,
    as_glm: bool = False,
) -> Training:
    """Read a formula against its training data.

    `scope` holds the caller's variables, for names that are not columns. `kind` is "regression",
    "classification", or None to go by the response; "either" does that without
    warning about a response of few values. Without `has_data`, `.` is an error. `excluded` names
    the columns that `.` leaves out, such as weights and groups. `raw` asks for a raw design, which `Spec`
    describes, and `as_glm` allows `offset()` terms and keeps the order of a factor response.
    """
    with locating(formula):
        columns = list(source.position) if has_data else None
        parsed = parse_formula(formula, columns, excluded, as_glm, has_response=True)
        return _learn(parsed, source, scope, kind, raw, as_glm)


def learn_predictors(
    formula: str,
    table: Table,
    scope: Mapping[str, Any],
    raw: bool,
    *,
    offsets: bool = True,
    excluded: tuple[str, ...] = (),
) -> Predictors:
    """Read a one-sided formula, such as "~ log(a) + g", against an estimator's X.

    No row is dropped, because the caller holds y. A missing offset is therefore an error, and so is a
    missing predictor unless the design is `raw`.
    """
    with locating(formula):
        parsed = parse_formula(formula, list(table.position), excluded, offsets, has_response=False)
        training = _learn(parsed, table, scope, None, raw)
    assert training.evaluated is not None
    X, offset = training.design(training.evaluated, slice(None))
    return Predictors(training.spec, X, offset, training.variables(table, X, slice(None)))
