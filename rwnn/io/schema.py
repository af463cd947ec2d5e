"""The file format, written down apart from the classes that it is read into.

A record has a name and typed fields. A type is a list of alternatives joined by "|". Each is "null",
"bool", "int", "float", "str", "array", "any" or the name of a record; "[type]" is a list and "{type}" a
mapping. To change anything here, raise `VERSION` and add a step to `migrations.py`.
"""

VERSION = 9

_LEVELS = "[bool|int|float|str]"
CALIBRATION = "Calibration|Version1Calibration|SubjectsCalibration|null"
_MODEL = {"formula": "str", "data": "Data|null", "classes": f"{_LEVELS}|null", "spec": "Spec"}


def _arrays(names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), "array")


RECORDS: dict[str, dict[str, str]] = {
    "RWNN": _MODEL
    | {
        "n_hidden": "[int]",
        "activation": "[str]",
        "lnorm": "str",
        "lambda_": "float|null",
        "bias": "Bias",
        "weights": "Weights",
        "sigma": "float|array|null",
        "type": "str",
        "combined": "Combined",
        "r_compat": "bool",
        "scaling": "Scaling|BentScaling|Preprocessing|SawtoothPreprocessing|null",
        "offset": "array|null",
        "bootstrap": "array|null",
        "parent": "RWNN|null",
        "feed_input": "bool",
        "link_gain": "float",
        "products": "[Products]",
        "tuned": "bool",
        "family": "str|null",
        "penalty_scales": "array|null",
        "response_range": "array|null",
    },
    "ERWNN": _MODEL
    | {
        "models": "[RWNN]",
        "weights": "array",
        "method": "str",
        "fallback": "Fallback|null",
        "response_range": "array|null",
        "trend": "Trend|null",
    },
    "Data": {
        "X": "array",
        "y": "array",
        "C": f"{_LEVELS}|null",
        "sample_weight": "array|null",
        "variables": "{Value}",
        "groups": "array|null",
        "offset": "array|null",
        "time": "array|null",
        "trials": "array|null",
    },
    "Bias": {"W": "[bool]", "beta": "bool"},
    "Weights": {"W": "[array]", "beta": "array|null"},
    "Combined": {"X": "bool", "W": "bool"},
    "Scaling": _arrays("center scale") | dict.fromkeys(("low", "high"), "array|null"),
    "Preprocessing": _arrays("columns periods median low high knee scale incomplete")
    | {"factors": "[FactorEncoding]", "projection": "array|null"},
    "Products": {"first": "int"} | _arrays("ramps weights"),
    "FactorEncoding": {"column": "int"} | _arrays("ranks shares means"),
    "Calibration": {
        "error": "array",
        "training_error": "array",
        "intervals": "[Intervals]",
        "to_probabilities": "Probabilities|null",
        "log_loss": "float|null",
        "class_shares": "array|null",
        "columns": "array|null",
        "exposure": "Exposure|null",
        "horizon": "Horizon|null",
        "unknowns": "Unknowns|null",
        "constant_errors": "array|null",
        "deviances": "array|null",
        "auc": "float|null",
    },
    "Exposure": {"kind": "str"} | dict.fromkeys(("sampling", "excess", "unit", "typical"), "float"),
    "Horizon": {"column": "int"} | _arrays("ends growth"),
    "Unknowns": _arrays("values for_gaps for_new_levels"),
    "Trend": {"column": "int", "slope": "array"} | dict.fromkeys(("first", "middle", "last"), "float"),
    "Intervals": _arrays("columns fill sources knots slopes intercepts multipliers")
    | {"highest_level": "float", "floor": "float", "support": "Support", "gaps": "array|null"},
    "Support": _arrays("columns centres box whitening") | {"trend": "float"},
    "Probabilities": {"are_logits": "bool"} | _arrays("shares intercepts slopes columns limits coefficients"),
    "Spec": {
        "formula": "str",
        "variables": "[Variable]",
        "terms": "[[[int|bool]]]",
        "responses": "[str]",
        "rows_used": "int",
        "rows_dropped": "int",
        "raw": "bool",
        "offsets": "[Variable]",
        "response": "Variable|null",
        "time": "str|null",
        "weights": "str|null",
    },
    "Variable": {
        "label": "str",
        "program": "[Column|Value|Apply|UserCall]",
        "levels": f"{_LEVELS}|null",
        "ordered": "bool",
        "unused": _LEVELS,
        "names": "[str]",
    },
    "Column": {
        "name": "str",
        "kind": "str",
        "levels": _LEVELS,
        "names": "[str]",
        "unit": "str|null",
        "zone": "str|null",
    },
    "Value": {"kind": "str", "data": "array", "levels": _LEVELS, "names": "[str]", "unit": "str|null"},
    "Apply": {"function": "str", "count": "int", "options": "{any}", "label": "str", "at": "int"},
}

# Only models from older releases hold these.
RECORDS |= {
    "BentScaling": RECORDS["Scaling"] | _arrays("origin knee"),
    "SawtoothPreprocessing": RECORDS["Preprocessing"],
    "Version1Calibration": {"error": "array", "half_widths": "array|null", "slopes": "array|null"},
    "Fallback": _arrays("columns known weights coefficients")
    | {"preprocessing": "SawtoothPreprocessing", "activation": "str"},
    "SubjectsCalibration": RECORDS["Calibration"]
    | {"fallback": "Fallback", "for_new_subjects": "Calibration"},
}

# Only pickles hold these: the user's own functions, and what `partial_fit` goes on from.
PICKLE_RECORDS: dict[str, dict[str, str]] = {
    "UserCall": {
        "function": "any",
        "keywords": "[str|null]",
        "constant": "[bool]",
        "label": "str",
        "at": "int",
    },
    "IncrementalState": {
        "sample": "RowSample",
        "summaries": "[array|QRFactor]",
        "y_mean": "array|float",
        "lambda_": "float|null",
        "chosen_at": "array|null",
        "chosen_from": "float",
    },
    "RowSample": {"rows": "Rows", "positions": "array", "counts": "array", "size": "int"},
    "Rows": {
        "X": "any",
        "y": "array",
        "weights": "array|null",
        "groups": "array|null",
        "offset": "array|null",
        "time": "array|null",
        "trials": "array|null",
    },
    "QRFactor": {"matrix": "array"},
}
