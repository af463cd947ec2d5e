"""Brings the description of a saved model from any earlier format version to the current one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._utils import checks
from .schema import VERSION

Description = dict[str, Any]


def _from_1_to_2(record: str, fields: dict[str, Any]) -> None:
    if record == "ERWNN":
        fields["inflation"] = fields.pop("widening")
    elif record == "Calibration":
        fields["half_widths"] = fields.pop("radii")


# The step that changes one record's fields in place, by the version that it starts from.
_STEPS: dict[int, Callable[[str, dict[str, Any]], None]] = {1: _from_1_to_2}


def migrate(description: Description) -> None:
    """Change a description in place to the current version."""
    version = checks.whole("its format version", description["version"])
    if version > VERSION:
        raise ValueError(
            f"its format version, {version}, is newer than this rwnn reads ({VERSION}). Upgrade rwnn"
        )
    for step in range(version, VERSION):
        for entry in description["records"]:
            _STEPS[step](entry["record"], entry["fields"])
    description["version"] = VERSION
