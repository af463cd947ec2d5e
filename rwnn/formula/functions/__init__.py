"""R's vocabulary: `FUNCTIONS` lists every operator and function that a formula can call.

Saved models refer to these functions by name and store their options, so neither may be renamed.
"""

from functools import partial

import numpy as np

from . import bases, contrasts, factors, operations, summaries
from .function import Function
from .operations import elementwise
from .summaries import summary

_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_ARITHMETIC |= {"%%": np.mod, "%/%": np.floor_divide}
_MATH = "log2 log10 log1p exp expm1 sqrt abs sign floor trunc sin cos tan sinh cosh tanh asin acos atan"
_FACTOR_OPTIONS = "levels labels ordered"

FUNCTIONS: dict[str, Function] = {
    **{symbol: Function(elementwise(ufunc), "x y") for symbol, ufunc in _ARITHMETIC.items()},
    **{symbol: Function(operations.comparison(symbol), "x y") for symbol in operations.COMPARISONS},
    **{name: Function(elementwise(getattr(np, name))) for name in _MATH.split()},
    "prefix -": Function(elementwise(np.negative)),
    "prefix +": Function(elementwise(np.positive)),
    "prefix !": Function(operations.negation),
    "&": Function(operations.conjunction, "x y"),
    "|": Function(operations.disjunction, "x y"),
    "%in%": Function(operations.is_in, "x", "table"),
    "seq": Function(operations.sequence, "", "from to by length.out"),
    "c": Function(operations.combine, "...", constants_only=True),
    "cbind": Function(operations.cbind, "..."),
    "log": Function(elementwise(operations.log), "x base?"),
    "round": Function(elementwise(operations.round_), "x digits?"),
    "ceiling": Function(elementwise(np.ceil)),
    "pmin": Function(operations.parallel(np.minimum, np.fmin), "...", "na.rm"),
    "pmax": Function(operations.parallel(np.maximum, np.fmax), "...", "na.rm"),
    "ifelse": Function(operations.ifelse, "test yes no"),
    "is.na": Function(operations.is_na),
    "as.numeric": Function(operations.as_numeric),
    "as.Date": Function(operations.as_date),
    "as.integer": Function(operations.as_integer),
    "as.character": Function(operations.as_character),
    "mean": Function(None, "x", "trim na.rm", summary(summaries.mean)),
    "median": Function(None, "x", "na.rm", summary(partial(summaries.quantile, probs=0.5))),
    "quantile": Function(None, "x", "probs na.rm names", summary(summaries.quantile)),
    "var": Function(None, "x", "na.rm", summary(summaries.variance)),
    "sd": Function(None, "x", "na.rm", summary(lambda x: np.sqrt(summaries.variance(x)))),
    "min": Function(None, "...", "na.rm", summary(lambda *xs: summaries.extent(*xs).low)),
    "max": Function(None, "...", "na.rm", summary(lambda *xs: summaries.extent(*xs).high)),
    "sum": Function(None, "...", "na.rm", summary(lambda *xs: summaries.extent(*xs).total)),
    "factor": Function(factors.recode, "x", _FACTOR_OPTIONS, factors.learn_factor),
    "ordered": Function(factors.recode, "x", "levels labels", partial(factors.learn_factor, ordered=True)),
    "as.factor": Function(factors.recode, "x", "", factors.learn_as_factor),
    "C": Function(contrasts.with_contrasts, "x", "contrasts levels", contrasts.learn_contrasts),
    "relevel": Function(factors.recode, "x", "ref", factors.learn_relevel),
    "interaction": Function(factors.interaction, "...", "drop sep lex.order", factors.learn_interaction),
    "level combinations": Function(factors.level_combinations, "..."),
    "cut": Function(
        factors.cut, "x", "breaks labels include.lowest right dig.lab ordered_result", factors.learn_cut
    ),
    "scale": Function(bases.scale, "x", "center scale ddof", bases.learn_scale),
    "center": Function(bases.scale, "x", "", partial(bases.learn_scale, scale=False)),
    "standardize": Function(bases.scale, "x", "center rescale ddof", bases.learn_standardize),
    "poly": Function(bases.poly, "...", "degree raw", bases.learn_poly),
    "bs": Function(bases.bs, "x", "df knots degree intercept Boundary.knots", bases.learn_bs),
    "ns": Function(bases.ns, "x", "df knots intercept Boundary.knots", bases.learn_ns),
    "numpy ufunc": Function(operations.numpy_ufunc, "..."),
}

_ALIASES = {
    "np.where": "ifelse",
    "np.round": "round",
    "np.mean": "mean",
    "np.median": "median",
}
# These names are not R's, so a function of the user's own by such a name comes first.
BORROWED = ("center", "standardize")
_NAMESPACES = ("base::", "stats::", "splines::")


def canonical(name: str) -> str:
    """Return a function's name in the table, without R's namespace or Python's spelling."""
    if name.startswith(_NAMESPACES):
        return name.partition("::")[2]
    name = name.replace("numpy.", "np.", 1) if name.startswith("numpy.") else name
    if name.startswith("math.") and name[5:] in FUNCTIONS:
        return name[5:]
    return _ALIASES.get(name, name)


def ufunc_name(name: str) -> str | None:
    """Return "log" for "np.log", and likewise for NumPy's other elementwise functions, or else None."""
    ufunc = vars(np).get(name[3:]) if name.startswith("np.") else None
    return name[3:] if isinstance(ufunc, np.ufunc) and ufunc.nout == 1 and not ufunc.signature else None
