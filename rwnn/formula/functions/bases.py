"""`scale`, `poly` and the splines. Each `learn_` fixes the state, and its partner replays it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from formulaic.transforms import poly as orthogonal_polynomials

from ..._utils import Array, checks
from ..._utils.memory import require_memory
from ..._utils.moments import Moments
from ..._utils.quantiles import quantiles
from ..sample import Sample
from ..values import Value, number
from .factors import Options

_HIGHEST_DEGREE = 100
_MOST_COLUMNS = 10_000


def _columns(x: Value) -> Array:
    """Return the numbers of a vector or a matrix as (columns, rows)."""
    data = x.numbers()
    return data.T if data.ndim == 2 else data[None]


def _numbered(matrix: Array) -> Value:
    return number(matrix, [str(k + 1) for k in range(matrix.shape[1])])


def scale(x: Value, center: list[float], spread: list[float]) -> Value:
    """Compute (x - center) / spread for each column."""
    return number((_columns(x).T - center) / spread, x.names)


def learn_scale(x: Sample, center: Any = True, scale: Any = True, ddof: int = 1) -> Options:
    """Fix each column's centre and spread. By default they are its mean and its standard deviation."""
    width = len(_columns(x.example))
    moments: list[Moments] = []
    if center is True or scale is True:
        moments = x.total(lambda value: [Moments.of(c[None, ~np.isnan(c)]) for c in _columns(value)])

    def given(name: str, value: Any, neutral: float) -> list[float]:
        values = (
            [neutral] * width if value is False else [checks.number(name, v) for v in checks.entries(value)]
        )
        if len(values) != width:
            raise checks.refusal(name, value, f"TRUE, FALSE or {width} number{'s' * (width > 1)}")
        return values

    centers = [float(m.mean[0]) for m in moments] if center is True else given("center", center, 0.0)
    if scale is True:
        squares = [m.squares[0] + m.weight * (m.mean[0] - c) ** 2 for m, c in zip(moments, centers)]
        ddof = checks.whole("ddof", ddof, 0)
        spreads = [math.sqrt(total / max(1, m.weight - ddof)) for total, m in zip(squares, moments)]
    else:
        spreads = given("scale", scale, 1.0)
    if not all(spread and math.isfinite(spread) for spread in spreads):
        raise ValueError("it cannot scale a column that is constant or has infinite values")
    return {"center": centers, "spread": spreads}


def learn_standardize(x: Sample, center: Any = True, rescale: Any = True, ddof: int = 0) -> Options:
    """Fix the state of patsy's `standardize`, which is `scale` with the divisor n in place of n - 1."""
    return learn_scale(x, center, rescale, ddof)


def _powers(variables: int, degree: int) -> Iterator[tuple[int, ...]]:
    """Yield the tuples of exponents that sum to between 1 and `degree`, the first varying fastest."""
    powers = [0] * variables
    while True:
        for k in range(variables):
            powers[k] += 1
            if sum(powers) <= degree:
                break
            powers[k] = 0
        else:
            return
        yield tuple(powers)


def poly(*values: Value, degree: int, states: list[Options] | None) -> Value:
    """Compute the polynomials of the columns up to a total `degree`, (rows, polynomials).

    `states` holds each column's coefficients of the orthogonal recurrence, or is None for raw powers.
    """
    columns = [column for value in values for column in _columns(value)]
    bases = []
    for k, column in enumerate(columns):
        state = {} if states is None else dict(states[k])
        basis = orthogonal_polynomials(column, degree, raw=states is None, _state=state)
        bases.append([1.0, *np.asarray(basis).T])
    powers = list(_powers(len(columns), degree))
    products = [math.prod(basis[power] for basis, power in zip(bases, term)) for term in powers]
    return number(np.column_stack(products), [".".join(map(str, term)) for term in powers])


def learn_poly(*samples: Sample, degree: int = 1, raw: bool = False) -> Options:
    """Fix the recurrence that makes each column's polynomials orthonormal on the training rows."""
    degree = checks.whole("degree", degree, 1, _HIGHEST_DEGREE)
    width = math.comb(sum(len(_columns(sample.example)) for sample in samples) + degree, degree) - 1
    if width > _MOST_COLUMNS:
        raise ValueError(f"it would have {width:,} columns, and the most is {_MOST_COLUMNS:,}")
    require_memory("it", 2 * width * len(samples[0].example.data))
    if checks.flag("raw", raw):
        return {"degree": degree, "states": None}
    states = []
    for column in (column for sample in samples for column in _columns(sample.in_memory())):
        known = column[~np.isnan(column)]
        if degree >= len(np.unique(known)) or not np.isfinite(known).all():
            raise ValueError(f"degree {degree} needs more than {degree} distinct values, all finite")
        state: dict[str, dict[int, float]] = {}
        orthogonal_polynomials(known, degree, _state=state)
        states.append({name: [float(part[k]) for k in sorted(part)] for name, part in state.items()})
    return {"degree": degree, "states": states}


def _spline_basis(knots: list[float], ends: list[float], degree: int) -> Any:
    """Return a function from numbers, (rows,), to all B-splines, (rows, knots + degree + 1)."""
    from scipy.interpolate import BSpline

    every_knot = np.sort([*ends * (degree + 1), *knots])
    return BSpline(every_knot, np.eye(len(every_knot) - degree - 1), degree)


def bs(x: Value, knots: list[float], ends: list[float], degree: int, intercept: bool) -> Value:
    """Compute R's B-spline basis, (rows, knots + degree + intercept)."""
    return _numbered(_spline_basis(knots, ends, degree)(x.vector().numbers())[:, int(not intercept) :])


def ns(x: Value, knots: list[float], ends: list[float], intercept: bool) -> Value:
    """Compute R's natural spline basis, (rows, knots + 1 + intercept).

    These are cubic B-splines, continued linearly beyond the ends, and rotated onto the combinations that
    have no curvature there.
    """
    data, first = x.vector().numbers(), int(not intercept)
    basis = _spline_basis(knots, ends, 3)
    inside = data.clip(ends[0], ends[1])
    values = basis(inside) + (data - inside)[:, None] * basis(inside, nu=1)
    rotation = np.linalg.qr(basis(ends, nu=2)[:, first:].T, mode="complete")[0]
    return _numbered(values[:, first:] @ rotation[:, 2:])


def _learn_knots(x: Sample, df: Any, fixed: int, knots: Any, boundary: Any) -> Options:
    """Fix the ends and the inner knots, which lie at quantiles unless they are given.

    `fixed` is the number of columns that the basis has without any inner knot.
    """
    if boundary is None:
        extent = x.extent()
        boundary = [float(extent.low), float(extent.high)]
    ends = sorted(checks.number("Boundary.knots", end) for end in checks.entries(boundary))
    if len(ends) != 2 or ends[0] == ends[1]:
        raise checks.refusal("Boundary.knots", ends, "two different numbers")
    low, high = ends
    if knots is not None:
        inner = np.array([checks.number("knots", k, low, high, strict=True) for k in checks.entries(knots)])
    elif df is None or (count := checks.whole("df", df, 1, 1000) - fixed) <= 0:
        inner = np.empty(0)
    else:
        known = x.known()
        known = known[(known >= low) & (known <= high)]
        shares = np.linspace(0, 1, count + 2)[1:-1].tolist()
        inner = np.array(quantiles(known if len(known) else np.array(ends), shares))
        if (inner == low).all() or (inner == high).all():
            raise ValueError("nearly all values are at one end, which leaves no place for the knots")
        # As R does, move knots that fall on an end an eighth of the way to the next knot.
        inner[inner == low] += (inner[inner > low].min() - low) / 8
        inner[inner == high] -= (high - inner[inner < high].max()) / 8
    require_memory("it", (len(inner) + fixed) * (len(x.example.data) + len(inner)))
    return {"knots": inner.tolist(), "ends": ends}


def learn_bs(
    x: Sample,
    df: Any = None,
    knots: Any = None,
    degree: int = 3,
    intercept: bool = False,
    boundary_knots: Any = None,
) -> Options:
    degree, intercept = (
        checks.whole("degree", degree, 1, _HIGHEST_DEGREE),
        checks.flag("intercept", intercept),
    )
    return _learn_knots(x, df, degree + intercept, knots, boundary_knots) | {
        "degree": degree,
        "intercept": intercept,
    }


def learn_ns(
    x: Sample, df: Any = None, knots: Any = None, intercept: bool = False, boundary_knots: Any = None
) -> Options:
    intercept = checks.flag("intercept", intercept)
    return _learn_knots(x, df, 1 + intercept, knots, boundary_knots) | {"intercept": intercept}
