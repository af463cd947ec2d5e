"""Brings the description of a saved model from any earlier format version to the current one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._utils import checks
from .schema import VERSION

Description = dict[str, Any]


_ADDED_IN_2: dict[str, dict[str, Any]] = {
    "RWNN": {"family": None, "penalty_scales": None, "tuned": False, "feed_input": False},
    "Data": {"groups": None, "offset": None},
    "Spec": {"raw": False, "offsets": [], "response": None},
    "Variable": {"unused": []},
    "Column": {"unit": None},
    "Value": {"unit": None},
}


def _from_1_to_2(entry: dict[str, Any]) -> None:
    fields = entry["fields"]
    fields.update(_ADDED_IN_2.get(entry["record"], {}))
    if entry["record"] == "ERWNN":
        fields["inflation"] = fields.pop("widening")
    elif entry["record"] == "Calibration":
        entry["record"], fields["half_widths"] = "Version1Calibration", fields.pop("radii")


def _from_2_to_3(entry: dict[str, Any]) -> None:
    if entry["record"] == "Scaling":
        entry["fields"].update(low=None, high=None)
    elif entry["record"] == "ERWNN":
        entry["fields"].update(fallback=None, response_range=None)
    elif entry["record"] == "Calibration":
        entry["fields"].update(fallback=None, for_new_subjects=None)
    elif entry["record"] == "Support":
        entry["fields"].update(trend=0.0)


# The step that changes one record in place, by the version that it starts from.
_STEPS: dict[int, Callable[[dict[str, Any]], None]] = {1: _from_1_to_2, 2: _from_2_to_3}


def migrate(description: Description) -> None:
    """Change a description in place to the current version."""
    version = checks.whole("its format version", description["version"])
    if version > VERSION:
        raise ValueError(
            f"its format version, {version}, is newer than this rwnn reads ({VERSION}). Upgrade rwnn"
        )
    for step in range(version, VERSION):
        for entry in description["records"]:
            _STEPS[step](entry)
    description["version"] = VERSION
