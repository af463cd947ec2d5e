"""Reads a formula as an R expression, with R's precedence, and writes expressions back as R does."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

DEEPEST_NESTING = 100
_DEEPEST_TREE = 310  # This allows a few operators per level, within Python's recursion limit.


class FormulaError(ValueError):
    """A formula that cannot be read or evaluated."""


class Mistake(Exception):
    """A problem at a position in the formula; `located` adds the formula for the user."""

    def __init__(self, message: str, at: int) -> None:
        super().__init__(message, at)
        self.message, self.at = message, at

    def located(self, formula: str) -> FormulaError:
        start = max(0, self.at - 40)
        before = "..." * (start > 0) + formula[start : self.at]
        after = formula[self.at : self.at + 40] + "..." * (len(formula) > self.at + 40)
        line = re.sub(r"\s", " ", before + after)
        return FormulaError(
            f"{self.message}\nAt position {self.at + 1} of the formula:\n  {line}\n  {' ' * len(before)}^"
        )


@contextmanager
def locating(formula: str) -> Iterator[None]:
    """Turn a `Mistake` into a `FormulaError` that shows its place in `formula`."""
    try:
        yield
    except Mistake as mistake:
        raise mistake.located(formula) from mistake.__cause__


@dataclass(frozen=True, slots=True)
class Name:
    name: str
    at: int


@dataclass(frozen=True, slots=True)
class Literal:
    value: float | str | bool | None  # None is NA
    at: int


@dataclass(frozen=True, slots=True)
class Call:
    """A function call; also brackets, whose function is "(", and the prefix operators."""

    function: str
    arguments: tuple[Node, ...]
    keywords: tuple[str | None, ...]
    at: int


@dataclass(frozen=True, slots=True)
class Chain:
    """Operators of one precedence, applied from the left. It is flat, so a long sum is not deep."""

    operands: tuple[Node, ...]
    operators: tuple[str, ...]
    places: tuple[int, ...]
    at: int


Node = Name | Literal | Call | Chain

_COMPARISON, _POWER = 5, 11
_INFIX = (
    {"~": 1, "|": 2, "&": 3}
    | dict.fromkeys(["==", "!=", "<", "<=", ">", ">="], _COMPARISON)
    | {"+": 6, "-": 6, "*": 7, "/": 7, "%%": 8, "%/%": 8, "%in%": 8, ":": 9, "^": _POWER}
)
PREFIX = {"!": 4, "-": 10, "+": 10}
_CONSTANTS = {"TRUE": True, "FALSE": False, "NA": None, "Inf": float("inf"), "NaN": float("nan")}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_ADVICE = {
    "$": "Pass the frame as data= and use its column names.",
    "[": "Indexing is not supported; make that column in the data.",
    "&&": "Use & for a condition on every row.",
    "||": "Use | for a condition on every row. For a random effect, write + factor(k) or pass groups='k'.",
    "and": "Write & for 'and'.",
    "or": "Write | for 'or', as in I(a | b).",
    "not": "Write ! for 'not'.",
    "in": "Write %in%, as in I(g %in% c('a', 'b')).",
    "if": "Write ifelse(test, yes, no).",
    "%": "Write %% for the remainder.",
    "//": "Write %/% for whole division.",
    "=": "Use == to compare.",
    "<-": "Write '< -' to compare with a negative number.",
    **dict.fromkeys("'\"`", "This quote is never closed."),
}

# Combining marks and the scripts that use them are letters to R, but not to Python's \w.
_LETTER = r"\w.\u0300-\u036f\u0900-\u0dff\u0e31-\u0e4e"
_PLAIN_NAME = rf"(?!\d|\.\d)[{_LETTER}]+"
_TOKEN = re.compile(
    rf"""(?P<space>\s+|\#[^\n]*)
    |(?P<number>(?:0[xX][0-9a-fA-F]+|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)L?)
    |(?P<name>{_PLAIN_NAME})
    |(?P<quoted>`(?:[^`\\]|\\.)*`)
    |(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<symbol>%[^%\s]*%|\*\*|//|::|&&|\|\||<-|[<>=!]=|.)""",
    re.VERBOSE | re.DOTALL,
)


class _Token(NamedTuple):
    kind: str
    text: str
    at: int


def _unescaped(text: str, at: int) -> str:
    """Return the content of a quoted string or name, with R's escapes resolved."""

    def character(match: re.Match[str]) -> str:
        code = match[1]
        if len(code) > 1:
            return chr(int(code[1:], 16))
        if code.isalnum() and code not in _ESCAPES:
            raise Mistake(f"The escape \\{code} is not understood.", at)
        return _ESCAPES.get(code, code)

    return re.sub(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)", character, text[1:-1], flags=re.DOTALL)


def _tokens(text: str) -> Iterator[_Token]:
    """Yield the tokens, and then the end twice, so that the parser can always look one ahead."""
    for match in _TOKEN.finditer(text):
        if match.lastgroup != "space":
            yield _Token(str(match.lastgroup), "^" if match[0] == "**" else match[0], match.start())
    yield from [_Token("end", "", len(text))] * 2


class _Parser:
    """A precedence-climbing parser for the part of R's grammar that formulas use."""

    def __init__(self, text: str) -> None:
        self.tokens = list(_tokens(text))
        self.position = 0
        self.nesting = self.depth = 0

    @property
    def next(self) -> _Token:
        return self.tokens[self.position]

    def take(self) -> _Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def accept(self, symbol: str) -> bool:
        found = self.next.text == symbol
        self.position += found
        return found

    def unexpected(self, wanted: str) -> Mistake:
        token = self.next
        found = "the end of the formula" if token.kind == "end" else repr(token.text[:40])
        advice = _ADVICE.get(token.text, "")
        previous = self.tokens[self.position - 1]
        if previous.text == "not":
            advice = _ADVICE["not"]
        elif not advice and token.kind == "name" and previous.kind in ("name", "number"):
            advice = "Put a name that has spaces or starts with a digit in backticks."
        return Mistake(f"Expected {wanted} but found {found}. {advice}".strip(), token.at)

    def expression(self, weakest: int, nested: bool = False) -> Node:
        """Parse while operators bind at least as tightly as `weakest`."""
        self.nesting += nested
        self.depth += 1
        if self.nesting > DEEPEST_NESTING or self.depth > _DEEPEST_TREE:
            raise Mistake(f"The formula is nested over {DEEPEST_NESTING} deep.", self.next.at)
        node = self.operand()
        while (level := _INFIX.get(self.next.text, 0)) >= weakest:
            operands = [node]
            operators: list[_Token] = []
            while _INFIX.get(self.next.text) == level:
                if operators and level == _COMPARISON:
                    raise Mistake("Comparisons cannot be chained; join them with &.", self.next.at)
                operators.append(self.take())
                operands.append(self.expression(level + (level != _POWER), nested=level == _POWER))
            symbols, places = tuple(o.text for o in operators), tuple(o.at for o in operators)
            node = Chain(tuple(operands), symbols, places, node.at)
        self.nesting -= nested
        self.depth -= 1
        return node

    def rest(self) -> Node:
        """Parse an expression that runs to the end of the formula."""
        node = self.expression(2)
        if self.next.kind != "end":
            raise self.unexpected("an operator or the end of the formula")
        return node

    def operand(self) -> Node:
        """Parse a constant, a name, a call, a bracket, or a prefix operator with its operand.

        The spellings of patsy and formulaic become R's here: a list or a tuple is `c()`, braces are `I()`,
        and `Q('x')` is the name x.
        """
        if self.next.kind in ("end", "symbol") and self.next.text not in ("(", "[", "{", *PREFIX):
            raise self.unexpected("a name, a number or '('")
        kind, text, at = self.take()
        if kind == "number":
            digits = text.removesuffix("L")
            return Literal(float.fromhex(digits[:200]) if "x" in digits.lower() else float(digits), at)
        if kind == "string":
            return Literal(_unescaped(text, at), at)
        if text in PREFIX:
            return Call(text, (self.expression(PREFIX[text], nested=True),), (None,), at)
        if text == "[":
            return Call("c", *self.arguments("]"), at)
        if text in ("(", "{"):
            inner, closing = self.expression(2, nested=True), ")" if text == "(" else "}"
            if text == "(" and self.accept(","):
                others, keywords = self.arguments(")")
                return Call("c", (inner, *others), (None, *keywords), at)
            if not self.accept(closing):
                raise self.unexpected(repr(closing))
            return Call("(" if text == "(" else "I", (inner,), (None,), at)
        if text in _CONSTANTS:
            return Literal(_CONSTANTS[text], at)
        name = _unescaped(text, at) if kind == "quoted" else text
        if self.accept("::"):
            if self.next.kind != "name" or self.tokens[self.position + 1].text != "(":
                raise self.unexpected("a function call")
            name += "::" + self.take().text
        if not self.accept("("):
            return Name(name, at)
        if name in ("(", *PREFIX):
            raise Mistake(f"`{name}` cannot be called as a function.", at)
        arguments, keywords = self.arguments(")")
        match name, arguments:
            case "Q", (Literal(str(column)),):
                return Name(column, at)
        return Call(name, arguments, keywords, at)

    def arguments(self, closing: str) -> tuple[tuple[Node, ...], tuple[str | None, ...]]:
        """Parse arguments up to the `closing` bracket, and return them and their names."""
        arguments: list[Node] = []
        keywords: list[str | None] = []
        while not self.accept(closing):
            if keywords and not self.accept(","):
                raise self.unexpected(f"',' or {closing!r}")
            keywords.append(self.keyword())
            arguments.append(self.expression(2, nested=True))
        return tuple(arguments), tuple(keywords)

    def keyword(self) -> str | None:
        """Take `name =` from the start of an argument and return the name, or None if it has none."""
        if self.next.kind not in ("name", "quoted", "string") or self.tokens[self.position + 1].text != "=":
            return None
        kind, text, at = self.take()
        self.take()
        return text if kind == "name" else _unescaped(text, at)


def parse(formula: str) -> tuple[Node, Node]:
    """Return the left and the right side of a formula."""
    parser = _Parser(formula)
    if parser.next.text == "~":
        raise Mistake("The formula needs a response to the left of '~'.", parser.next.at)
    left = parser.expression(2)
    if not parser.accept("~"):
        raise parser.unexpected("'~', as in 'y ~ x',")
    return left, parser.rest()


def parse_one_sided(formula: str) -> Node:
    """Return the right side of a formula that must have no response."""
    parser = _Parser(formula)
    if not parser.accept("~"):
        raise Mistake(
            "An estimator's formula starts with '~' and has no response, as in '~ log(a) + g'. "
            "Pass the response to fit() as y.",
            parser.next.at,
        )
    return parser.rest()


def names_in(node: Node) -> Iterator[Name]:
    """Yield every variable name in an expression, from left to right."""
    pending = [node]
    while pending:
        node = pending.pop()
        if isinstance(node, Name):
            yield node
        elif not isinstance(node, Literal):
            pending.extend(reversed(node.arguments if isinstance(node, Call) else node.operands))


def number_text(value: float) -> str:
    """Print a number as R does: to 15 digits, and in fixed notation unless scientific is shorter."""
    if value - value:
        return "NaN" if value != value else "Inf" if value > 0 else "-Inf"
    mantissa, exponent = f"{value + 0.0:.14e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    decimals = max(0, len(mantissa.partition(".")[2]) - int(exponent))
    return min(f"{value + 0.0:.{decimals}f}", f"{mantissa}e{exponent}", key=len)


_is_plain_name = re.compile(_PLAIN_NAME).fullmatch


def _name_text(name: str) -> str:
    if _is_plain_name(name) and name not in _CONSTANTS:
        return name
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def deparse(node: Node) -> str:
    """Return the text that R would give an expression. It names design columns and identifies variables."""
    if isinstance(node, Name):
        return _name_text(node.name)
    if isinstance(node, Literal):
        if isinstance(node.value, str):
            return '"' + node.value.replace("\\", "\\\\").replace('"', '\\"') + '"'
        if isinstance(node.value, float):
            return number_text(node.value)
        return "NA" if node.value is None else str(node.value).upper()
    if isinstance(node, Chain):
        parts = [deparse(node.operands[0])]
        for operator, operand in zip(node.operators, node.operands[1:]):
            parts += [
                operator if operator in ("/", "^", ":", "%%", "%/%") else f" {operator} ",
                deparse(operand),
            ]
        return "".join(parts)
    parts = []
    for keyword, argument in zip(node.keywords, node.arguments):
        parts.append(("" if keyword is None else f"{_name_text(keyword)} = ") + deparse(argument))
    if node.function in PREFIX:
        return node.function + parts[0]
    return f"{node.function.removeprefix('(')}({', '.join(parts)})"
