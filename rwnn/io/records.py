"""Models to and from plain data. Only the schema's records can be built, each field held to its type."""

import math
from functools import cache
from typing import Any

import numpy as np

from .._utils import Array, checks
from ..data.rows import Rows
from ..data.sample import RowSample
from ..formula.program import Apply, Column, UserCall
from ..formula.spec import Spec
from ..formula.values import Value
from ..formula.variable import Variable
from ..model.objects import ERWNN, RWNN
from ..model.parts import Bias, Combined, Weights
from ..network.preprocessing import FactorEncoding, Preprocessing
from ..network.ramps import Products
from ..network.scaling import Scaling
from ..network.trend import Trend
from ..solvers.incremental import IncrementalState
from ..solvers.summaries import QRFactor
from ..trained import Data
from ..uncertainty.calibration import Calibration
from ..uncertainty.exposure import Exposure
from ..uncertainty.forecasts import Horizon
from ..uncertainty.intervals import Intervals
from ..uncertainty.probabilities import Probabilities
from ..uncertainty.unknowns import Unknowns
from ..uncertainty.weighted import Support
from .legacy import BentScaling, Fallback, SawtoothPreprocessing, SubjectsCalibration, Version1Calibration
from .schema import PICKLE_RECORDS, RECORDS

# The class that each record is read into. It and its attributes have the names of the record and its fields.
_MODEL = RWNN, ERWNN, Data, Bias, Weights, Combined, Scaling, Preprocessing, FactorEncoding, Products
_FORMULA = Spec, Variable, Column, Value, Apply, UserCall
_EVIDENCE = Calibration, Intervals, Support, Probabilities, IncrementalState, RowSample, Rows, QRFactor
_ALLOWANCES = Trend, Exposure, Horizon, Unknowns
_LEGACY = BentScaling, SawtoothPreprocessing, Version1Calibration, Fallback, SubjectsCalibration
CLASSES: dict[str, type] = {
    kind.__name__: kind for kind in (*_MODEL, *_FORMULA, *_EVIDENCE, *_ALLOWANCES, *_LEGACY)
}
_NAMES = {kind: name for name, kind in CLASSES.items()}
_PLAIN: dict[str, tuple[type, ...]] = {
    "null": (type(None),),
    "bool": (bool,),
    "int": (int,),
    "float": (float, int),
    "str": (str,),
}


class Encoder:
    """Writes each array and record once, however often it is shared, and refers to it by position.

    For a pickle, any other object joins the arrays, and pickle itself writes it.
    """

    def __init__(self, for_pickle: bool = False) -> None:
        self.arrays: list[Any] = []
        self.records: list[dict[str, Any]] = []
        self._for_pickle = for_pickle
        self._seen: dict[int, tuple[Any, dict[str, int]]] = {}

    def encode(self, value: object) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, tuple | list):
            return [self.encode(entry) for entry in value]
        if isinstance(value, dict):
            return {"dict": {key: self.encode(entry) for key, entry in value.items()}}
        if id(value) not in self._seen:
            self._seen[id(value)] = value, self._stored(value)  # Holding the value keeps its id its own.
        return self._seen[id(value)][1]

    def _record(self, value: object) -> tuple[str, dict[str, Any]] | None:
        """The name and the fields of the record that describes this object, if one does."""
        name = _NAMES.get(type(value), "")
        fields = RECORDS.get(name) or (self._for_pickle and PICKLE_RECORDS.get(name))
        return (name, {field: getattr(value, field) for field in fields}) if fields else None

    def _stored(self, value: object) -> dict[str, int]:
        if record := self._record(value):
            fields = {name: self.encode(entry) for name, entry in record[1].items()}
            self.records.append({"record": record[0], "fields": fields})
            return {"record": len(self.records) - 1}
        if isinstance(value, np.ndarray) or self._for_pickle:
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        if isinstance(value, UserCall):
            raise ValueError(
                f"This model cannot be saved: its formula calls your own function, in {value.label}, and a "
                "model file holds no code. Make that a column of the data, or use pickle."
            )
        raise ValueError(f"This model cannot be saved: it holds {checks.shown(value)}.")


@cache
def _alternatives(kind: str) -> list[str]:
    """Split a type at each "|" that is outside all brackets."""
    parts, depth = [""], 0
    for character in kind:
        depth += (character in "[{") - (character in "]}")
        if character == "|" and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return parts


class Decoder:
    """Builds the records in turn, and then resolves references to them."""

    def __init__(self, arrays: list[Array], records: list[Any], for_pickle: bool = False) -> None:
        schema = RECORDS | PICKLE_RECORDS if for_pickle else RECORDS
        self._known: dict[str, list[Any]] = {"array": arrays, "record": []}
        for entry in records:
            name, given = entry["record"], entry["fields"]
            if given.keys() != schema[name].keys():
                raise ValueError(f"a {name} record has the wrong fields")
            fields = {field: self.decode(given[field], kind, field) for field, kind in schema[name].items()}
            self._known["record"].append(CLASSES[name](**fields))

    def decode(self, value: Any, kind: str, name: str) -> Any:
        """The value of the field `name`, which must be of the type `kind`."""
        if isinstance(value, dict):
            ((tag, content),) = value.items()
            if tag == "dict":
                value = content
            else:
                value = float(content) if tag == "float" else self._known[tag][checks.whole(tag, content, 0)]
        for option in _alternatives(kind):
            inner = option if option == "any" else option[1:-1]
            if isinstance(value, list) and (option == "any" or option[0] == "["):
                return (list if option == "any" else tuple)(self.decode(v, inner, name) for v in value)
            if isinstance(value, dict) and (option == "any" or option[0] == "{"):
                return {key: self.decode(entry, inner, key) for key, entry in value.items()}
            if option == "any" or type(value) is CLASSES.get(option) or type(value) in _PLAIN.get(option, ()):
                return value
            if option == "array" and isinstance(value, np.ndarray):  # joblib can map arrays from disk.
                return value
        raise ValueError(f"{name} cannot be {checks.shown(value)}")
