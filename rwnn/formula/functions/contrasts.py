"""`C()`, which makes a factor with a chosen contrast coding. The coding matrices are formulaic's.

A coding is stored as plain data: its name in `CODINGS` under "coding", beside the options of its class.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from formulaic.transforms import contrasts as formulaic

from ..._utils import Array, checks
from ..._utils.memory import require_memory
from ..sample import Sample
from ..values import Level, Value, as_level, level_text
from .factors import Options, learn_as_factor, learn_factor, recode
from .function import Function

CODINGS = {
    "treatment": Function(None, "", "base reference", formulaic.TreatmentContrasts),
    "sas": Function(None, "", "base", formulaic.SASContrasts),
    "sum": Function(None, "", "", formulaic.SumContrasts),
    "helmert": Function(None, "", "reverse scale", formulaic.HelmertContrasts),
    "diff": Function(None, "", "backward", formulaic.DiffContrasts),
    "poly": Function(None, "", "scores", formulaic.PolyContrasts),
}
EXAMPLES = (
    "Write C(g, Treatment('b')) or C(g, Sum), or likewise Helmert, Diff, Poly, contr.treatment, contr.sum, "
    "contr.helmert, contr.poly or contr.SAS. Leave out the number of levels, and use levels= to order them"
)


def coding_name(spelling: str) -> str | None:
    """Return the name in `CODINGS` for a spelling of R, patsy or formulaic, or None if there is none."""
    name = spelling.rpartition("::")[2].removeprefix("contr.").lower()
    return "diff" if name == "sdif" else name if name in CODINGS else None


def coding_matrix(contrasts: Options, levels: Sequence[Level]) -> tuple[Array, list[str]]:
    """Return the coding matrix, (levels, levels - 1), and the suffixes that name its columns.

    As in R, the columns of the sum, Helmert and difference codings are numbered.
    """
    options = dict(contrasts)
    name, given = options.pop("coding"), options.pop("matrix", None)  # A model from R may bring its own.
    require_memory(f"The contrasts of {len(levels):,} levels", 2 * len(levels) ** 2)
    matrix = CODINGS[name].learn(**options).get_coding_matrix(list(map(level_text, levels)))  # type: ignore[misc]
    suffixes = range(1, len(levels)) if name in ("sum", "helmert", "diff") else matrix.columns
    return np.array(matrix if given is None else given, float), list(map(str, suffixes))


def with_contrasts(x: Value, contrasts: Options | None, **options: Any) -> Value:
    """Make the factor. Its `contrasts` take effect only when its columns of the design are built."""
    return recode(x, **options)


def _baseline(base: Any, levels: list[Level], spelling: str) -> str:
    """Return the text of the baseline level. In patsy, a number that is no level is a position from 0."""
    texts = list(map(level_text, levels))
    if checks.is_number(base) and not spelling[0].isupper():
        raise ValueError(
            "R reads a number here as a count or a position, and formulaic reads it as a level. "
            f"Put the baseline level in quotes, as in {spelling}({texts[0]!r})"
        )
    if level_text(as_level(base)) in texts:
        return level_text(as_level(base))
    if checks.is_number(base) and base in range(-len(texts), len(texts)):
        return texts[int(base)]
    raise checks.refusal("the baseline", base, f"one of the levels {checks.shown(texts)}")


def _checked(contrasts: Options, levels: list[Level]) -> Options:
    """Check the options of a coding, which come with its "spelling", and return them as they are stored."""
    spelling = contrasts["spelling"]
    options: Options = {"coding": coding_name(spelling)}
    for name, value in contrasts.items():
        if name in ("base", "reference"):
            options["base"] = _baseline(value, levels, spelling)
        elif name == "scores":
            options[name] = [checks.number(name, score) for score in checks.entries(value)]
            if not len(set(options[name])) == len(options[name]) == len(levels):
                raise ValueError(f"scores needs a different number for each of the {len(levels)} levels")
        elif name != "spelling":
            if not isinstance(value, bool):
                raise ValueError(f"{name} must be TRUE or FALSE. {EXAMPLES}")
            options[name] = value
    return options


def learn_contrasts(x: Sample, contrasts: Options | None = None, levels: Any = None) -> Options:
    """Fix the levels and the coding. Unlike in `factor()`, a value outside `levels` is an error."""
    options = learn_as_factor(x) if levels is None else learn_factor(x, levels)
    listed = set(map(level_text, options["levels"]))
    for level in x.levels():
        if level_text(level) not in listed:
            raise ValueError(f"the data hold {level!r}, which is not among its levels. Add it to them")
    return options | {"closed": False, "contrasts": contrasts and _checked(contrasts, options["levels"])}
