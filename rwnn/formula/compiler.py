"""Turns an expression into a program: resolves its names and learns its state from the training rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from numbers import Number
from typing import Any

import numpy as np

from .advice import RANDOM_EFFECTS, unknown_function, unknown_name
from .columns import as_value
from .functions import BORROWED, FUNCTIONS, canonical, ufunc_name
from .functions.contrasts import CODINGS, EXAMPLES, coding_name
from .program import Apply, Column, Step, UserCall, columns_read, constant_of, errors_about, run
from .sample import Sample
from .syntax import PREFIX, Call, Chain, Literal, Mistake, Name, Node, deparse
from .table import Source, Table
from .values import Value, logical, number

Steps = list[Step]

_NAMED_CONSTANTS = {
    **dict.fromkeys(["T", "True"], logical(True)),
    **dict.fromkeys(["F", "False"], logical(False)),
    **dict.fromkeys(["pi", "np.pi", "math.pi"], number(math.pi)),
    "np.inf": number(math.inf),
    "np.nan": number(math.nan),
}
_NO_TABLE = Table({})


def _is_constant(steps: Steps) -> bool:
    return len(steps) == 1 and isinstance(steps[0], Value)


def _constants(options: dict[str, Steps]) -> dict[str, Any]:
    """Return a call's options as plain data. None of them may read a column."""
    for key, steps in options.items():
        if not _is_constant(steps):
            raise ValueError(f"{key.rstrip('_')!r} must be a constant, not a column")
    return {key: constant_of(run(tuple(steps), None)) for key, steps in options.items()}


def _is_data(thing: Any) -> bool:
    """Tell whether one of the caller's variables can be a column or a constant."""
    is_array = hasattr(thing, "__array__") and not isinstance(thing, type)
    return is_array or isinstance(thing, Number | str | list | tuple | range | set | date | timedelta)


def _label(node: Node) -> str:
    """Return an expression's text, shortened for use in a message."""
    text = deparse(node)
    return text if len(text) <= 100 else text[:97] + "..."


class Compiler:
    """Compiles the expressions of one formula. `scope` holds the caller's variables.

    A program is in postfix order. A part that reads no column is evaluated at once and becomes a constant.
    Methods take `as_option` for an argument such as `breaks`, which is a constant even if it happens to
    have one entry per row.
    """

    def __init__(self, source: Source, scope: Mapping[str, Any], local_times: bool = False) -> None:
        self.source, self.scope, self._local_times = source, scope, local_times
        self._columns: dict[str, Column] = {}

    def variable(self, node: Node) -> tuple[Step, ...]:
        """Compile an expression that must have one value for each row."""
        if isinstance(node, Chain) and node.operators[0] == "|":
            # Only conditions are joined by a bare |. Anything else is the notation of lme4 or fixest.
            for operand, at in zip(node.operands[::-1], (*node.places[::-1], node.places[0])):
                if self._sample(self._compile(operand)).example.kind != "logical":
                    raise Mistake(RANDOM_EFFECTS, at)
        steps = self._compile(node)
        if _is_constant(steps):
            rows = self.source.whole and self.source.whole.rows
            length = len(run(tuple(steps), None).data)
            if length == rows:
                raise Mistake(
                    f"{_label(node)} is made of constants; add it to the data as a column.", node.at
                )
            raise Mistake(
                f"{_label(node)} has {length:,} value{'s' * (length != 1)}, not one per row.", node.at
            )
        return tuple(steps)

    def from_scope(self, node: Name) -> Value | None:
        """Return the caller's variable of this name, or None if there is none that holds data."""
        thing = self.scope.get(node.name)
        if not _is_data(thing):
            return None
        with errors_about(f"The variable {node.name!r}", node.at):
            return as_value(list(thing) if isinstance(thing, set) else thing)

    def _compile(self, node: Node, as_option: bool = False) -> Steps:
        """Compile any expression, its arguments first."""
        if isinstance(node, Literal):
            return [as_value([node.value])]
        if isinstance(node, Name):
            return [self._name(node, as_option)]
        if isinstance(node, Chain):
            steps = self._compile(node.operands[0], as_option)
            for symbol, operand, at in zip(node.operators, node.operands[1:], node.places):
                right = self._compile(operand, as_option or symbol == "%in%")
                steps = self._operator(symbol, steps, right, at)
            return steps
        name = "prefix " + node.function if node.function in PREFIX else canonical(node.function)
        if name in ("(", "I") and len(node.arguments) == 1:
            return self._compile(node.arguments[0], as_option)
        fixed_options: dict[str, Any] = {}
        if ufunc := ufunc_name(name):
            name, fixed_options = "numpy ufunc", {"name": ufunc}
            if any(node.keywords):
                raise Mistake(f"{node.function} takes no named arguments in a formula.", node.at)
        elif name not in FUNCTIONS or " " in node.function or (name in BORROWED and self._is_users(name)):
            return self._user_call(node, as_option)
        elif name == "cbind":
            fixed_options = {
                "labels": [key or deparse(part) for key, part in zip(node.keywords, node.arguments)]
            }
        label = _label(node)
        with errors_about(label, node.at):
            value_nodes, option_nodes = FUNCTIONS[name].match(node.arguments, node.keywords)
        if name == "C" and "contrasts" in option_nodes:
            fixed_options = {"contrasts": self._contrasts(option_nodes.pop("contrasts"))}
        values, options = [], {}
        for part in value_nodes:
            values.append(self._compile(part, as_option))
        for key, part in option_nodes.items():
            options[key] = self._compile(part, as_option=True)
        if name == "poly" and len(values) == 2 and _is_constant(values[1]):
            options["degree"] = values.pop()
        return self._apply(name, values, options, label, node.at, fixed_options)

    def _name(self, node: Name, as_option: bool) -> Step:
        """Resolve a name as a column, else as the caller's variable, else as a constant such as pi."""
        name, table = node.name, self.source.whole
        if name in self._columns and (name in self.source.position or not as_option):
            return self._columns[name]
        if name in self.source.position:
            value = self.source.column_levels(name)
        elif (found := self.from_scope(node)) is None:
            if name in _NAMED_CONSTANTS:
                return _NAMED_CONSTANTS[name]
            raise Mistake(unknown_name(name, self.source.position), node.at)
        elif as_option or table is None or len(found.data) != table.rows or table.rows == 1:
            return replace(found, data=found.data.copy())  # The caller may change their array.
        else:
            table.require_aligned(name, self.scope[name])
            value = table.add(name, found)
        levels = value.levels if value.is_factor else ()
        names = value.names if len(value.names) > 1 else ()
        self._columns[name] = Column(
            name, value.kind, levels, names, value.unit, value.zone if self._local_times else None
        )
        return self._columns[name]

    def _contrasts(self, node: Node) -> dict[str, Any]:
        """Read the second argument of `C()`, such as `Sum` or `Treatment('b')`, as a spelling and options."""
        call = node if isinstance(node, Call) else Call(deparse(node).strip('"'), (), (), node.at)
        try:
            if (name := coding_name(call.function)) is None:
                raise ValueError("it is not a known coding")
            _, option_nodes = CODINGS[name].match(call.arguments, call.keywords)
        except ValueError as error:
            raise Mistake(f"{_label(node)}: {error}. {EXAMPLES}.", node.at) from None
        steps = {key: self._compile(part, as_option=True) for key, part in option_nodes.items()}
        with errors_about(_label(node), node.at):
            return {"spelling": call.function, **_constants(steps)}

    def _is_users(self, name: str) -> bool:
        """Tell whether the caller has a function of this name that is not patsy's or formulaic's."""
        function = self.scope.get(name)
        package = str(getattr(function, "__module__", "")).partition(".")[0]
        return callable(function) and package not in ("patsy", "formulaic")

    def _operator(self, symbol: str, left: Steps, right: Steps, at: int) -> Steps:
        """Compile an infix operator. As in R, `:` crosses two factors and otherwise makes a sequence."""
        label = f"The operator {symbol}"
        if symbol == "%in%":
            return self._apply(symbol, [left], {"table": right}, label, at)
        if symbol != ":":
            return self._apply(symbol, [left, right], {}, label, at)
        if all(self._sample(side).example.is_factor for side in (left, right)):
            return self._apply("interaction", [left, right], {}, label, at, {"sep": ":", "lex_order": True})
        return self._apply("seq", [], {"from_": left, "to": right}, label, at)

    def _sample(self, steps: Steps) -> Sample:
        return Sample(partial(run, tuple(steps)), _NO_TABLE if _is_constant(steps) else self.source)

    def _apply(
        self,
        name: str,
        values: list[Steps],
        option_steps: dict[str, Steps],
        label: str,
        at: int,
        fixed_options: dict[str, Any] | None = None,
    ) -> Steps:
        """Compile a call of `FUNCTIONS[name]`, and let the function learn from the training rows first."""
        function, options = FUNCTIONS[name], dict(fixed_options or {})
        constant = all(map(_is_constant, values))
        with errors_about(label, at):
            options |= _constants(option_steps)
            if function.constants_only and not constant:
                raise ValueError("it joins constants; cbind() joins columns")
            if function.learn:
                options = function.learn(*map(self._sample, values), **options)
                if isinstance(options, Value):
                    return [options]
            for steps in values:
                if (
                    not constant
                    and _is_constant(steps)
                    and (length := len(run(tuple(steps), None).data)) != 1
                ):
                    raise ValueError(
                        f"it pairs a column with {length:,} values, and needs one, or one per row"
                    )
        return self._joined(values, Apply(name, len(values), options, label, at))

    @staticmethod
    def _joined(arguments: Sequence[Steps], last: Step) -> Steps:
        """Join the arguments' steps and the `last` one, and evaluate them now if all are constants."""
        constant = all(map(_is_constant, arguments))
        steps = arguments[0] if arguments else []  # It grows in place, so a long chain takes linear time.
        for more in [*arguments[1:], [last]]:
            steps.extend(more)
        return [run(tuple(steps), None)] if constant else steps

    def _user_call(self, node: Call, as_option: bool) -> Steps:
        """Compile a call of the user's own function, and check that it treats each row on its own."""
        function, label = self.scope.get(node.function), _label(node)
        if canonical(node.function) == "offset":
            raise Mistake("offset() is a term of its own, and cannot stand inside an expression.", node.at)
        if node.function == "I":
            raise Mistake("I() takes one argument.", node.at)
        if function is None or not self._is_users(node.function):
            raise Mistake(unknown_function(node.function, self.source.position), node.at)
        arguments = []
        for part in node.arguments:
            arguments.append(self._compile(part, as_option))
        constant = tuple(map(_is_constant, arguments))
        steps = self._joined(arguments, UserCall(function, node.keywords, constant, label, node.at))
        if _is_constant(steps):
            return steps
        with errors_about(label, node.at):
            value = self._sample(steps).in_memory()
            table = self.source.whole
            assert table is not None and table.rows is not None
            if len(value.data) != table.rows:
                return [value]  # A summary keeps its training value, as mean(x) does.
            for rows in _trial_rows([table.column(column.name) for column in columns_read(tuple(steps))]):
                part_table = Table(
                    {column.name: table.column(column.name)[rows] for column in columns_read(tuple(steps))}
                )
                if not _agree(run(tuple(steps), part_table), value[rows]):
                    raise ValueError(
                        "its result for a row depends on the other rows, so it could not predict new ones. "
                        "Pass it what it needs as arguments, as in f(x, mean(x))"
                    )
        return steps


def _trial_rows(columns: list[Value]) -> Iterator[slice]:
    """Yield half of the rows, and then single rows that imputing, clipping or ranking would alter."""
    yield slice(len(columns[0].data) // 2, None)
    for column in columns[:5]:
        order = np.nan_to_num(column.data.reshape(len(column.data), -1)[:, 0])
        for row in {0, int(order.argmin()), int(order.argmax()), int(column.missing.argmax())}:
            yield slice(row, row + 1)


def _agree(first: Value, second: Value) -> bool:
    """Tell whether two values are the same up to rounding."""
    if first.is_coded or second.is_coded:
        return first.tolist() == second.tolist()
    return first.data.shape == second.data.shape and np.allclose(first.data, second.data, 1e-9, 1e-300, True)
