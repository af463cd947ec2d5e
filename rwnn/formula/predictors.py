"""Checks the factors among the predictors, and gives them the levels that they have in the design."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from .program import Apply, Column, columns_read
from .screening import screen_labels, screen_stringified, screen_text
from .values import Level, Value, sorted_levels
from .variable import Variable

_MOST_ORDERED_LEVELS = 95  # Beyond this, polynomial contrasts are rounding noise.


def crossed(factors: Sequence[Variable]) -> Variable:
    """Return one variable whose levels are the combinations of the `factors` that occur."""
    label = ":".join(factor.label for factor in factors)
    steps = [step for factor in factors for step in factor.program]
    return Variable(label, (*steps, Apply("level combinations", len(factors), {}, label, 0)))


def screen_factor(
    variable: Variable, example: Value, counts: Counter[Level], left: str, raw: bool, in_memory: bool
) -> None:
    """Look for signs of a badly read file, unless the formula itself asks for a factor, as `factor()` does.

    Text that passes through an expression, as in `ifelse()`, is as suspect as the column itself.
    """
    texts = [column.name for column in columns_read(variable.program) if column.kind == "text"]
    if texts and example.kind == "text":
        if not in_memory:
            screen_stringified(texts[0], counts)
        screen_text(texts[0], counts, many_codes=raw)
        screen_labels(texts[0], counts, left)
    elif variable.column and example.kind == "factor":
        screen_labels(variable.column.name, counts, left)


def with_raw_levels(variable: Variable, example: Value, counts: Counter[Level]) -> Variable:
    """Give a factor of a raw design its levels. `counts` has the training rows of each level.

    An ordered factor or a logical keeps all its levels, because their positions are what the design holds.
    Any other factor keeps only those that have a row.
    """
    if not counts:
        # A column without any value has no kind that new data could be held to.
        program = (Column(variable.column.name, "factor"),) if variable.column else variable.program
        return replace(variable, program=program, levels=())
    levels = sorted_levels(counts) if example.kind == "text" else example.coded().levels
    if example.kind == "factor":
        levels = tuple(level for level in levels if level in counts)
    return replace(variable, levels=levels, ordered=example.kind == "ordered")


def with_levels(variable: Variable, example: Value, counts: Counter[Level]) -> Variable:
    """Give a factor the levels that R's `model.matrix` would, which include a categorical's unused ones."""
    levels = sorted_levels(counts) if example.kind == "text" else example.coded().levels
    if len(levels) < 2:
        raise ValueError(f"{variable.subject} has only the level {levels[0]!r}. Leave it out of the formula.")
    unused = tuple(level for level in levels if level not in counts) if example.is_factor else ()
    return replace(variable, levels=levels, ordered=example.kind == "ordered", unused=unused)


def require_contrasts(variable: Variable) -> None:
    """Refuse an ordered factor that has too many levels for polynomial contrasts."""
    is_polynomial = variable.contrasts is not None and variable.contrasts["coding"] == "poly"
    if is_polynomial and len(variable.levels or ()) > _MOST_ORDERED_LEVELS:
        raise ValueError(
            f"{variable.subject} is ordered and has {len(variable.levels or ()):,} levels; "
            f"the most is {_MOST_ORDERED_LEVELS}. Use as.numeric() on it."
        )
