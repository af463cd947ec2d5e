"""Rebuilds what an R model's formula learned, from the stored design and from the training frame.

R keeps only the formula's text and the design. A spec is therefore learned again, and is accepted only if
it gives the design that R stored.
"""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._utils import Array, checks
from ..formula.compiler import Compiler
from ..formula.functions import FUNCTIONS, canonical
from ..formula.functions.contrasts import coding_matrix
from ..formula.parsed import ParsedFormula, parse_formula
from ..formula.program import Apply, Column, errors_about, run
from ..formula.response import targets
from ..formula.spec import Spec, numeric_spec
from ..formula.syntax import (
    PREFIX,
    Call,
    Chain,
    Literal,
    Mistake,
    Name,
    Node,
    deparse,
    locating,
    names_in,
    parse,
)
from ..formula.table import Table
from ..formula.training import Arrays, Training, learn
from ..formula.values import Level, Value, as_level, level_text, logical, number, sorted_levels
from ..formula.variable import Variable
from ..trained import Data

_PASS_DATA = "Pass the frame that the model was fitted on as data="
_STAND_IN = "._"  # The name of a made-up response.
# Made-up values of both signs and many sizes, so that most expressions are defined on some of them.
_MADE_UP = np.outer(np.geomspace(0.013, 290, 24), [1, -1]).ravel()


class Stored(NamedTuple):
    """What a file says of its design. Without the training rows, X and y are None and have no names."""

    formula: str | None
    are_classes: bool
    inputs: int
    X: Array | None
    y: Array | None
    columns: list[str]
    outputs: list[str]
    targets: int | None  # This is unknown if there are neither rows nor output weights.


class Design(NamedTuple):
    spec: Spec
    classes: tuple[Level, ...] | None
    data: Data | None


def _nodes(node: Node) -> Iterator[Node]:
    yield node
    for part in (
        node.arguments if isinstance(node, Call) else node.operands if isinstance(node, Chain) else ()
    ):
        yield from _nodes(part)


def _without_offsets(formula: str) -> str:
    """The formula without the `offset()` terms that are added to it, since RWNN ignores those."""
    with locating(formula):
        left, right = parse(formula)
    if not (isinstance(right, Chain) and right.operators[0] in "+-"):
        return formula
    terms = [
        f"{sign} {deparse(term)}"
        for sign, term in zip(("+", *right.operators), right.operands)
        if not (isinstance(term, Call) and canonical(term.function) == "offset")
    ]
    if len(terms) == len(right.operands):
        return formula
    return f"{deparse(left)} ~ {' '.join(terms).removeprefix('+ ')}"


def _parsed(formula: str) -> ParsedFormula:
    with locating(formula):
        parsed = parse_formula(formula, None, (), False, has_response=True)
    for call in (node for variable in parsed.variables.values() for node in _nodes(variable)):
        if isinstance(call, Call) and canonical(call.function) not in (*FUNCTIONS, *PREFIX, "(", "I"):
            raise ValueError(
                f"its formula calls {call.function!r}, which rwnn does not know, and R's code is never run. "
                "Make that term a column of the data in R, and fit again"
            )
    return parsed


def _predictors(parsed: ParsedFormula) -> dict[str, Node]:
    used = {k for term in parsed.terms for k in term}
    return {label: node for k, (label, node) in enumerate(parsed.variables.items()) if k in used}


def _learned(formula: str, table: Table, kind: str = "regression") -> tuple[Training, Arrays]:
    # The scope is empty, so no name in a file can reach the caller's variables. Warnings would be advice
    # on a fit that is already made.
    with warnings.catch_warnings(action="ignore"):
        training = learn(formula, table, {}, kind, True)
        assert training.evaluated is not None
        return training, training.arrays(training.evaluated)


def _differs(ours: Array, theirs: Array) -> Array:
    """Which columns differ by more than the rounding of a text file explains."""
    return np.asarray((~(np.abs(ours - theirs) <= 1e-8 * np.abs(theirs).max(axis=0))).any(axis=0))


def _difference(stored: Stored, spec: Spec, X: Array | None) -> str | None:
    """How a design differs from the stored one, or None if it does not."""
    if stored.X is None:
        gives = f"{spec.width} columns, {checks.shown(list(spec.columns))}"
        return None if spec.width == stored.inputs else f"it gives {gives}, and the model has {stored.inputs}"
    if X is not None and len(X) != len(stored.X):
        return f"it has {len(X):,} complete rows, and the model was fitted on {len(stored.X):,}"
    for ours, theirs in zip([*spec.columns, None], [*stored.columns, None]):
        # R's spacing, its backticks and the L of its integers do not change what a name means.
        if len({name and re.sub(r"[\s`]|(?<=\d)L(?=[ ,):])", "", name) for name in (ours, theirs)}) > 1:
            ours, theirs = (f"the column {name!r}" if name else "no column" for name in (ours, theirs))
            return f"it gives {ours} where R's design has {theirs}"
    for k in () if X is None else np.flatnonzero(_differs(X, stored.X))[:1]:
        advice = ". R counts times in seconds, so give it as such numbers" * spec.is_date[k]
        return f"the values of {stored.columns[k]!r} are not those in R's design{advice}"
    return None


def _labels(names: list[str]) -> tuple[Level, ...]:
    """The classes, which R stores as text. They become logicals or numbers if those print and sort so."""
    if names == ["FALSE", "TRUE"]:
        return False, True
    with suppress(ValueError):
        values = [as_level(float(name)) for name in names]
        if list(map(level_text, sorted(values))) == names and np.isfinite(np.array(values)).all():
            return tuple(values)
    return tuple(names)


def _needs_rows(node: Node) -> bool:
    """Whether an expression learns from the training rows, or may read a column that is not numeric."""
    if isinstance(node, Literal):
        return isinstance(node.value, str)
    if not isinstance(node, Call):
        return isinstance(node, Chain) and any(map(_needs_rows, node.operands))
    name = canonical(node.function)
    if name not in FUNCTIONS or name in PREFIX:
        return any(map(_needs_rows, node.arguments))
    with errors_about(deparse(node)):
        values, options = FUNCTIONS[name].match(node.arguments, node.keywords)
    learns = FUNCTIONS[name].learn is not None or name.startswith("as.")
    if name == "poly" and "raw" in options:
        learns = deparse(options["raw"]) not in ("TRUE", "T")
    if name == "cut":
        learns = not deparse(options["breaks"]).startswith(("c(", "seq("))
    options.pop("labels", None)
    return learns or any(map(_needs_rows, [*values, *options.values()]))


def _made_up(node: Node, rows: int) -> dict[str, Value]:
    names = {name.name for name in names_in(node)} - {"T", "F", "pi"}
    return dict.fromkeys(names, number(np.resize(_MADE_UP, rows), unit="number"))


def _response(
    left: Node, stored: Stored, classes: tuple[Level, ...] | None
) -> tuple[Variable | None, list[str]]:
    """How to read the response from new rows, if that can be known, and the names of its columns."""
    label = deparse(left)
    if classes and isinstance(left, Name):
        return Variable(label, (Column(left.name, "factor", classes),)), [label]
    count = 1 if classes else stored.targets
    if not _needs_rows(left):
        table = Table(_made_up(left, len(_MADE_UP)))
        with suppress(Mistake, ValueError):
            response = Variable(label, Compiler(table, {}).variable(left))
            names = list(run(response.program, table).names or [label])
            if count in (None, len(names)):
                return response, names
    return None, [label] if count in (None, 1) else _response_names(stored, label)


def _response_names(stored: Stored, prefix: str) -> list[str]:
    if all(stored.outputs) and len(set(stored.outputs)) == stored.targets:
        return stored.outputs
    return [f"{prefix}{k + 1}" for k in range(stored.targets or 1)]


def _from_file(stored: Stored, formula: str, classes: tuple[Level, ...] | None) -> Design:
    """The design of a model whose formula needs no more than the file holds."""
    parsed = _parsed(formula)
    assert parsed.left is not None
    predictors = _predictors(parsed)
    position = {name: k for k, name in enumerate(stored.columns)}
    pieces = {piece for name in stored.columns for piece in name.split(":")}

    # A numeric or logical column that is a term of its own can be read back out of the design.
    known: dict[str, Value] = {}
    for label, node in predictors.items():
        if isinstance(node, Name) and stored.X is not None:
            if label in position:
                known[node.name] = number(stored.X[:, position[label]], unit="number")
            elif label + "TRUE" in position:
                known[node.name] = logical(stored.X[:, position[label + "TRUE"]])
            elif label not in pieces and label + "TRUE" not in pieces:
                raise ValueError(f"R's file does not hold all the levels or columns of {label}. {_PASS_DATA}")
    is_complete = all(name.name in known for node in predictors.values() for name in names_in(node))
    if not is_complete and (lacking := [label for label, node in predictors.items() if _needs_rows(node)]):
        raise ValueError(
            f"R's file does not hold what {', '.join(lacking)} took from the training rows. {_PASS_DATA}"
        )

    rows = len(stored.X) if is_complete and stored.X is not None else len(_MADE_UP)
    if not is_complete:
        known = {
            node.name: logical(np.arange(rows) % 2)
            for label, node in predictors.items()
            if isinstance(node, Name) and label not in pieces and label + "TRUE" in pieces
        }
    table = Table({**_made_up(parsed.right, rows), **known, _STAND_IN: np.resize(_MADE_UP, rows)})
    left = deparse(parsed.left)
    try:
        # Padding keeps each term at its place in the formula, which later messages point to.
        training, arrays = _learned(f"{_STAND_IN:{len(left)}}~ {deparse(parsed.right)}", table)
        difference = _difference(stored, training.spec, arrays.X if is_complete else None)
    except ValueError as error:
        difference = str(error).splitlines()[0].rstrip(".")
    if difference:
        raise ValueError(
            f"R's file does not hold the levels or the state that {checks.shown(list(predictors))} need: "
            f"without them, {difference}. {_PASS_DATA}"
        )
    response, names = _response(parsed.left, stored, classes)
    spec = replace(
        training.spec,
        formula=formula,
        responses=tuple(names),
        response=response,
        rows_used=0 if stored.X is None else len(stored.X),
        rows_dropped=0,
    )
    if stored.X is None or stored.y is None:
        return Design(spec, classes, None)
    variables = training.variables(table, stored.X, slice(None)) if is_complete else {}
    return Design(spec, classes, Data(stored.X, stored.y, classes, variables=variables))


def _as_r_had_it(value: Value, label: str, others: set[str], stored: Stored, kept: Array | slice) -> Value:
    """A column as the factor that the stored design shows it to have been. Otherwise it is left alone."""
    assert stored.X is not None
    if value.kind == "logical" or value.data.ndim == 2 or label in stored.columns:
        return value
    coded = value.coded()
    present = {level_text(level): level for level in coded.present()}
    if label + ".L" in stored.columns and len(coded.data[kept]) == len(stored.X):
        # The linear contrast of an ordered factor rises with its levels.
        rising = coded.data[kept][np.argsort(stored.X[:, stored.columns.index(label + ".L")])]
        levels = tuple(coded.levels[code] for code in dict.fromkeys(rising.tolist()))
        return Value("ordered", coded.codes_in(levels), levels)
    longer = tuple(other for other in others if other.startswith(label) and other != label)

    def levels_among(names: list[str]) -> list[str]:
        """The levels that these names give to the variable, and not to another whose name starts as its."""
        own = {name[len(label) :]: name for name in names if name.startswith(label) and name not in others}
        return [
            level
            for level, name in own.items()
            if level in present or not (":" in level or name.startswith(longer))
        ]

    named = levels_among(stored.columns)
    named = named or levels_among([piece for name in stored.columns for piece in name.split(":")])
    if present.keys().isdisjoint(named):
        return value
    baseline = [level for level in present if level not in named]
    levels = tuple(present.get(level, level) for level in [*baseline, *named])
    return Value("factor", coded.codes_in(levels), levels)


def _with_r_levels(table: Table, parsed: ParsedFormula, stored: Stored, kept: Array | slice) -> Table:
    """The formula's columns, with R's order of levels, which a CSV file or a plain text column has lost."""
    predictors = _predictors(parsed)
    names = {name.name for node in parsed.variables.values() for name in names_in(node)}
    columns = {name: table.column(name) for name in names if name in table}
    for label, node in predictors.items():
        if isinstance(node, Call) and node.function in ("factor", "as.factor") and len(node.arguments) == 1:
            node = node.arguments[0]
            if isinstance(node, Name) and node.name in columns and not columns[node.name].is_coded:
                continue
        if isinstance(node, Name) and node.name in columns:
            columns[node.name] = _as_r_had_it(columns[node.name], label, set(predictors), stored, kept)
    return Table(columns)


def _with_stored_contrasts(training: Training, arrays: Arrays, stored: Stored) -> tuple[Training, Arrays]:
    """Code ordered factors as the stored design does. From 23 levels, R's polynomials are not exact."""
    spec, variables, frame = training.spec, list(training.spec.variables), training.evaluated
    assert frame is not None
    for k, variable in enumerate(variables):
        names = variable.column_names(False)
        if (
            stored.X is None
            or stored.X.shape != arrays.X.shape
            or not variable.ordered
            or names[0] not in spec.columns
        ):
            continue
        value, first = frame.others[training.used[k]][arrays.kept], spec.columns.index(names[0])
        ours, theirs = (X[:, first : first + len(names)] for X in (arrays.X, stored.X))
        if variable.levels and _differs(ours, theirs).any() and not _differs(ours, theirs)[0]:
            matrix, levels = (
                coding_matrix({"coding": "poly"}, variable.levels)[0].copy(),
                list(variable.levels),
            )
            matrix[variable.codes(value)] = theirs
            options = {"levels": levels, "labels": levels, "ordered": True, "closed": False}
            step = Apply(
                "C",
                1,
                options | {"contrasts": {"coding": "poly", "matrix": matrix.tolist()}},
                variable.label,
                0,
            )
            variables[k] = replace(variable, program=(*variable.program, step))
    training = training._replace(spec=replace(spec, variables=tuple(variables)))
    return training, training.arrays(frame)


def _from_frame(stored: Stored, formula: str, table: Table) -> Design:
    """The design of a model whose training frame was given."""
    parsed, kind = _parsed(formula), "classification" if stored.are_classes else "regression"
    kept: Array | slice = slice(None)
    is_same = False
    if stored.X is not None:
        with suppress(ValueError):
            training, arrays = _learned(formula, table, kind)
            kept, is_same = arrays.kept, not _difference(stored, training.spec, arrays.X)
        table = table if is_same else _with_r_levels(table, parsed, stored, kept)
    if not is_same:
        training, arrays = _with_stored_contrasts(*_learned(formula, table, kind), stored)
        if difference := _difference(stored, training.spec, arrays.X):
            has_levels = any(variable.levels for variable in training.spec.variables)
            advice = ". Give each factor as a Categorical with all of R's levels, in R's order" * has_levels
            raise ValueError(f"data= is not the frame that the model was fitted on: {difference}{advice}")

    assert training.evaluated is not None
    classes, y, response = training.classes, arrays.y, training.evaluated.others[0][arrays.kept]
    if classes:
        # R sorts the levels of a factor as text, even if they look like numbers.
        by_text = {level_text(label): label for label in classes}
        order = stored.outputs or sorted_levels(by_text if response.is_coded else classes)
        if sorted(map(level_text, order)) != sorted(by_text):
            raise ValueError(
                f"data= has the classes {checks.shown(list(by_text))}, and the model {checks.shown(order)}"
            )
        classes = tuple(by_text[level_text(label)] for label in order)
        y = targets(response, classes)
    if stored.targets not in (None, y.shape[1]) or (stored.y is not None and _differs(y, stored.y).any()):
        label = next(iter(parsed.variables))
        raise ValueError(f"data= is not the frame that the model was fitted on: its response {label} differs")
    X, y = (arrays.X, y) if stored.X is None or stored.y is None else (stored.X, stored.y)
    variables = training.variables(table, X, arrays.kept)
    return Design(training.spec, classes, Data(X, y, classes, variables=variables))


def _from_matrix(stored: Stored, classes: tuple[Level, ...] | None, table: Table | None) -> Design:
    """The design of a model that R fitted without a frame. It has no formula, and R made up its names."""
    columns = stored.columns or [f"V{k + 1}" for k in range(stored.inputs)]
    if table is not None:
        if stored.X is None:
            raise ValueError("it holds neither a formula nor a design to match data= with. Leave data= out")
        values = {name: table.column(name) for name in table.position}
        free = {
            name: v.data for name, v in values.items() if not v.is_coded and v.data.shape == (len(stored.X),)
        }
        columns = []
        for theirs, column in zip(stored.columns, stored.X.T):
            name = next((name for name, ours in free.items() if not _differs(ours, column)), None)
            if name is None:
                raise ValueError(f"no column of data= has the values of {theirs!r} in R's design")
            columns.append(name)
            del free[name]
    responses = ["y"] if classes or stored.targets in (None, 1) else _response_names(stored, "y")
    if stored.X is None or stored.y is None:
        return Design(numeric_spec(columns, responses, 0), classes, None)
    return Design(numeric_spec(columns, responses, len(stored.X)), classes, Data(stored.X, stored.y, classes))


def rebuild(stored: Stored, table: Table | None) -> Design:
    """The spec, the classes and the training rows of a stored model. `table` is its training frame."""
    formula = stored.formula and _without_offsets(stored.formula)
    if formula and table is not None:
        return _from_frame(stored, formula, table)
    if stored.are_classes and not stored.outputs:
        advice = _PASS_DATA if formula else "Fit it again with include_data = TRUE"
        raise ValueError(f"R's file does not hold the labels of the classes. {advice}")
    classes = _labels(stored.outputs) if stored.are_classes else None
    return _from_file(stored, formula, classes) if formula else _from_matrix(stored, classes, table)
