"""Brings the description of a saved model from any earlier format version to the current one."""

from typing import Any

from .._utils import checks
from .schema import VERSION

Description = dict[str, Any]


# The fields that each version added, with the values that older models have.
_ADDED: dict[int, dict[str, dict[str, object]]] = {
    2: {
        "RWNN": {"family": None, "penalty_scales": None, "tuned": False, "feed_input": False},
        "Data": {"groups": None, "offset": None},
        "Spec": {"raw": False, "offsets": [], "response": None},
        "Variable": {"unused": []},
        "Column": {"unit": None},
        "Value": {"unit": None},
    },
    3: {
        "Scaling": {"low": None, "high": None},
        "ERWNN": {"fallback": None, "response_range": None},
        "Calibration": {"fallback": None, "for_new_subjects": None},
        "Support": {"trend": 0.0},
    },
    4: {"RWNN": {"link_gain": 1.0}},
    5: {
        "RWNN": {"products": []},
        "Preprocessing": {"projection": None},
        "Calibration": {"columns": None},
        "SubjectsCalibration": {"columns": None},
        "IncrementalState": {"chosen_at": None, "chosen_from": 0.0},
    },
    6: {
        "ERWNN": {"trend": None},
        "Spec": {"time": None, "weights": None},
        "Column": {"zone": None},
        **{name: dict.fromkeys(("time", "trials")) for name in ("Data", "Rows")},
        **dict.fromkeys(
            ("Calibration", "SubjectsCalibration"), dict.fromkeys(("exposure", "horizon", "unknowns"))
        ),
    },
    7: dict.fromkeys(
        ("Calibration", "SubjectsCalibration"), dict.fromkeys(("constant_errors", "deviances", "auc"))
    ),
    8: {"RWNN": {"response_range": None}},
    9: {"Intervals": {"gaps": None}},
}
# In version 4, a record that uses these fields became one of its own.
_SET_APART = {
    "Scaling": ("BentScaling", "origin", "knee"),
    "Calibration": ("SubjectsCalibration", "fallback", "for_new_subjects"),
}


def _upgrade(entry: Description, version: int, description: Description) -> None:
    """Change one record in place, from the version before to this one."""
    name, fields = entry["record"], entry["fields"]
    fields.update(_ADDED[version].get(name, {}))
    if (version, name) == (2, "ERWNN"):
        fields["inflation"] = fields.pop("widening")
    elif (version, name) == (2, "Calibration"):
        entry["record"], fields["half_widths"] = "Version1Calibration", fields.pop("radii")
    elif (version, name) == (4, "ERWNN"):
        description["inflation"] = fields.pop("inflation")
    elif (version, name) == (6, "Preprocessing"):
        entry["record"] = "SawtoothPreprocessing"
    elif (version, name) == (9, "Exposure"):
        fields["kind"] = "share" if fields.pop("is_share") else "total"
    elif version == 4 and name in _SET_APART:
        new_name, first, second = _SET_APART[name]
        if fields[first] is None or fields[second] is None:
            del fields[first], fields[second]
        else:
            entry["record"] = new_name


def migrate(description: Description) -> None:
    """Change a description in place to the current version."""
    version = checks.whole("its format version", description["version"])
    if version > VERSION:
        raise ValueError(
            f"its format version, {version}, is newer than this rwnn reads ({VERSION}). Upgrade rwnn"
        )
    for step in range(version + 1, VERSION + 1):
        for entry in description["records"]:
            _upgrade(entry, step, description)
    description["version"] = VERSION
