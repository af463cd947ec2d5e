"""Settings that hold for the whole process."""

from ._utils import checks

current = {"r_compat": False}


def set_options(*, r_compat: bool | None = None, **unknown: object) -> dict[str, bool]:
    """Change the defaults of later fits, except those of `auto_rwnn` and the estimators.

    Parameters
    ----------
    r_compat : bool, optional
        Compute what R's RWNN 0.4 computes where that differs from its manual. A fit's own
        ``control={"r_compat": ...}`` takes precedence.

    Returns
    -------
    dict
        The settings as they were, so that ``set_options(**previous)`` restores them.

    Examples
    --------
    >>> previous = rw.set_options(r_compat=True)
    >>> rw.rwnn("y ~ .", rw.example_data, 10).activation
    ('identity',)
    >>> _ = rw.set_options(**previous)
    """
    for name in unknown:
        raise checks.refusal("An option", name, "'r_compat'")
    previous = dict(current)
    if r_compat is not None:
        current["r_compat"] = checks.flag("r_compat", r_compat)
    return previous
