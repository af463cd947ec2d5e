"""A model's pickled state: the versioned description of a model file, in plain Python and NumPy types."""

from ..model.base import Model, trained, with_evidence
from ..trained import Evidence
from ..uncertainty.heldout import HeldOut
from .migrations import Description, migrate
from .records import Decoder, Encoder
from .schema import CALIBRATION, VERSION


def described(model: object, evidence: Evidence, encoder: Encoder) -> Description:
    """Describe a model with its rows, any calibration that it has, and what `partial_fit` needs."""
    return {
        "version": VERSION,
        "model": encoder.encode(model),
        "calibration": encoder.encode(evidence.calibration),
        "state": encoder.encode(evidence.state),
        "records": encoder.records,
        "arrays": encoder.arrays,
    }


def state_of(model: Model) -> Description:
    own = trained(model)
    if own.evidence.pending:
        own.calibration()
    return described(model, own.evidence, Encoder(for_pickle=True))


def restore(model: Model, state: Description) -> None:
    """Fill an empty model from a state of any version."""
    migrate(state)
    decoder = Decoder(state["arrays"], state["records"], for_pickle=True)
    vars(model).update(vars(decoder.decode(state["model"], "RWNN|ERWNN", "model")))
    calibration = decoder.decode(state["calibration"], CALIBRATION, "calibration")
    with_evidence(
        model, Evidence(calibration, decoder.decode(state["state"], "IncrementalState|null", "state"))
    )
    # A self-tuning model of version 0.1 that was not yet calibrated has its held-out residuals inflated.
    own, inflation = trained(model), state.get("inflation", 1)
    if inflation != 1 and own.evidence.calibration is None and own.can_hold_out:
        rows, scores, hold_out = own.held_out("")
        own.calibrate(HeldOut(rows, rows.y + inflation * (scores - rows.y), hold_out))
