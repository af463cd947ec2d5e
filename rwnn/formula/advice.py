"""Says what to write when a formula has a name that is unknown here, often one from another package."""

from collections.abc import Collection

from .._utils.checks import nearest
from .functions import FUNCTIONS

_INSTEAD = {
    **dict.fromkeys(["cr", "cs", "s", "rcs"], "For a natural cubic spline, write ns(x, df = 4)."),
    **dict.fromkeys(["te", "ti"], "For a tensor product of splines, write ns(a, df = 3) * ns(b, df = 3)."),
    "cc": "For a cycle, write sin(2 * pi * x / period) + cos(2 * pi * x / period).",
    **dict.fromkeys(["i", "hashed", "str", "pd.Categorical"], "For a factor, write factor(g)."),
    **dict.fromkeys(["lag", "diff", "shift", "cumsum", "rank"], "It needs other rows; make it a column."),
    **dict.fromkeys(["std", "np.std"], "Write sd(x), whose divisor is n - 1, or standardize(x)."),
    **dict.fromkeys(["clip", "np.clip"], "Write pmin(pmax(x, low), high)."),
    **dict.fromkeys(["pow", "math.pow"], "Write I(x^2)."),
    "exp10": "Write I(10^x).",
    "int": "Write as.integer(x).",
    "float": "Write as.numeric(x).",
    "pd.cut": "Write cut(x, breaks).",
    "Q": "Q() takes a column's name in quotes, as in Q('body mass').",
}
RANDOM_EFFECTS = (
    "Among terms, R reads | as 'or', not as a random effect or a fixed effect, and these networks have "
    "neither. Write + factor(k) to make k a predictor, or pass groups='k' to keep its rows together in "
    "validation. For 'or', write I(a | b)."
)


def unknown_function(name: str, columns: Collection[str]) -> str:
    """Return the message for a function that is neither in the vocabulary nor in the caller's scope."""
    message = f"The function {name!r} is not known."
    if name in _INSTEAD:
        return f"{message} {_INSTEAD[name]}"
    if (column := name.rpartition(".")[0]) in columns:
        return f"{message} A column has no methods here. Write a function of it, as in mean({column})."
    known = [other for other in FUNCTIONS if other[0].isalpha() and " " not in other]
    return message + nearest(name, known)


def unknown_name(name: str, columns: Collection[str]) -> str:
    """Return the message for a name that is found nowhere, with its likeliest cause."""
    if name == ".":
        return "'.' stands for the other columns only among the terms on the right, not inside a call."
    message = f"{name!r} is neither a column of the data nor a variable where the model is fitted."
    for column in columns:
        for separator in ";\t,|":
            if name in column.replace('"', "").split(separator):
                advice = f"read the file with sep={separator!r}"
                return f"{message} The column {column!r} looks like several: {advice}."
    suggestion = nearest(name, columns)
    if columns and not suggestion and all(column.startswith("Unnamed: ") for column in list(columns)[1:2]):
        return f"{message} If the file has lines above its header, read it with skiprows=."
    return message + suggestion
