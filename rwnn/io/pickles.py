"""A model's pickled state: the versioned description of a model file, in plain Python and NumPy types."""

from __future__ import annotations

from typing import Any

from .migrations import migrate
from .records import Decoder, Encoder
from .schema import CALIBRATION, VERSION


def state_of(model: Any, encoder: Encoder | None = None) -> dict[str, Any]:
    """Describe a model with its rows, any calibration that it has, and what `partial_fit` needs."""
    encoder = encoder or Encoder(for_pickle=True)
    return {
        "version": VERSION,
        "model": encoder.encode(model),
        "calibration": encoder.encode(vars(model).get("_calibration")),
        "state": encoder.encode(vars(model).get("_state")),
        "records": encoder.records,
        "arrays": encoder.arrays,
    }


def restore(model: Any, state: dict[str, Any]) -> None:
    """Fill an empty model from a state of any version."""
    migrate(state)
    decoder = Decoder(state["arrays"], state["records"], for_pickle=True)
    vars(model).update(vars(decoder.decode(state["model"], "RWNN|ERWNN", "model")))
    model._attach(
        decoder.decode(state["calibration"], CALIBRATION, "calibration"),
        decoder.decode(state["state"], "IncrementalState|null", "state"),
    )
