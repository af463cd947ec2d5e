"""Models to and from plain JSON. Only the listed records can be built, and each field is held to its type."""

from __future__ import annotations

import math
import types
import typing
from dataclasses import fields
from functools import cache
from typing import Any

import numpy as np

from ..core import Array, checks
from ..core.calibration import Calibration
from ..core.scaling import Scaling
from ..formula.program import Apply, Column, UserCall
from ..formula.spec import Spec, Variable
from ..formula.values import Value
from ..model.objects import ERWNN, RWNN
from ..model.parts import Bias, Combined, Data, Weights

# The names of these classes and of their fields are the file format.
_RECORDS = (
    RWNN,
    ERWNN,
    Data,
    Bias,
    Weights,
    Combined,
    Scaling,
    Calibration,
    Spec,
    Variable,
    Column,
    Value,
    Apply,
)
_BY_NAME = {record.__name__: record for record in _RECORDS}


class Encoder:
    """Arrays and records are written once, however often they are shared, and referred to by position."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self.records: list[dict[str, Any]] = []
        self._seen: dict[int, tuple[Any, dict[str, int]]] = {}

    def encode(self, value: Any) -> Any:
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
            self._seen[id(value)] = value, self._stored(value)  # holding the value keeps its id its own
        return self._seen[id(value)][1]

    def _stored(self, value: Any) -> dict[str, int]:
        if isinstance(value, np.ndarray):
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        if isinstance(value, UserCall):
            raise ValueError(
                f"This model cannot be saved: its formula calls your own function, in {value.label}, and a "
                "model file holds no code. Make that a column of the data, or use pickle."
            )
        if type(value) not in _RECORDS:
            raise ValueError(f"This model cannot be saved: it holds {checks.shown(value)}.")
        encoded = {field.name: self.encode(getattr(value, field.name)) for field in fields(value)}
        self.records.append({"record": type(value).__name__, "fields": encoded})
        return {"record": len(self.records) - 1}


@cache
def _hints(record: type) -> dict[str, Any]:
    hints = typing.get_type_hints(record)
    return {field.name: hints[field.name] for field in fields(record)}


@cache
def _alternatives(hint: Any) -> list[tuple[Any, tuple[Any, ...]]]:
    """The (class, arguments) that a type allows."""
    if hint is Array:
        return [(np.ndarray, ())]
    if typing.get_origin(hint) in (types.UnionType, typing.Union):
        return [
            entry
            for part in typing.get_args(hint)
            for entry in _alternatives(Array if part == Array else part)
        ]
    return [(typing.get_origin(hint) or hint, typing.get_args(hint))]


class Decoder:
    def __init__(self, arrays: list[Array], records: list[Any]) -> None:
        self._known: dict[str, list[Any]] = {"array": arrays, "record": []}
        for entry in records:
            record, given = _BY_NAME[entry["record"]], entry["fields"]
            if given.keys() != _hints(record).keys():
                raise ValueError(f"a {record.__name__} record has the wrong fields")
            decoded = {name: self.decode(given[name], hint, name) for name, hint in _hints(record).items()}
            self._known["record"].append(record(**decoded))

    def decode(self, value: Any, hint: Any, name: str) -> Any:
        if isinstance(value, dict):
            ((tag, content),) = value.items()
            if tag == "dict":
                value = content
            else:
                value = float(content) if tag == "float" else self._known[tag][checks.whole(tag, content, 0)]
        for kind, arguments in _alternatives(hint):
            if isinstance(value, list) and kind in (tuple, Any):
                if kind is Any:
                    return [self.decode(entry, Any, name) for entry in value]
                hints = arguments[:1] * len(value) if arguments[-1] is ... else arguments
                return tuple(self.decode(entry, own, name) for entry, own in zip(value, hints, strict=True))
            if isinstance(value, dict) and kind in (dict, Any):
                return {
                    key: self.decode(entry, arguments[1] if arguments else Any, key)
                    for key, entry in value.items()
                }
            if kind is Any or type(value) is kind or (kind is float and type(value) is int):
                return value
        raise ValueError(f"{name} cannot be {checks.shown(value)}")
