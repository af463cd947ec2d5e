"""Opens the pickles of rwnn 0.1, which name internal classes that no longer exist.

While such a file is read, stand-ins for its modules give a plain holder of fields for every class. Each
model's holders are then written as a description of format version 1, and migrated like any other.
"""

import os
import sys
from types import ModuleType
from typing import Any

import numpy as np

from ..data.hashing import position_keys
from ..data.rows import Rows
from ..data.sample import RowSample
from ..model.objects import ERWNN, RWNN
from ..solvers.incremental import KEPT_ROWS, IncrementalState
from ..solvers.summaries import QRFactor
from ..trained import Evidence
from .pickles import described, restore
from .records import Encoder

_MODULES = """control mlp core core.calibration core.network core.problem core.rows core.scaling
    core.summaries estimators.memory estimators.public fitting.methods formula.program formula.spec
    formula.values model.objects model.parts"""
# These classes had slots, so their pickles list the values of the fields without the names.
_SLOTS = {
    "Variable": "label program levels ordered names",
    "Column": "name kind levels names",
    "Value": "kind data levels names",
    "Apply": "function count options label at",
    "UserCall": "function keywords constant label at",
}
_DERIVED = ("calibration", "width", "columns", "inputs", "is_plain", "_evaluator")


class _Holder:
    made: list[Any]

    def __new__(cls, *values: Any) -> Any:
        holder: Any = super().__new__(cls)
        if values:  # A named tuple has these and no state.
            holder.values = values
        cls.made.append(holder)
        return holder

    def __setstate__(self, state: Any) -> None:
        name = type(self).__name__
        vars(self).update(zip(_SLOTS[name].split(), state) if name in _SLOTS else state)


class _HolderEncoder(Encoder):
    def _record(self, value: object) -> tuple[str, dict[str, Any]] | None:
        if not isinstance(value, _Holder):
            return super()._record(value)
        return type(value).__name__, {k: v for k, v in vars(value).items() if k not in _DERIVED}


def _read(path: str | os.PathLike[str]) -> tuple[Any, list[Any]]:
    """What the file holds, and every holder that was made for it."""
    import joblib

    made: list[Any] = []

    class StandIn(ModuleType):
        def __getattr__(self, name: str) -> type:
            if name.startswith("_"):
                raise AttributeError(name)
            return type(name, (_Holder,), {"made": made})

    names = [f"rwnn.{module}" for module in _MODULES.split()]
    real = {name: sys.modules[name] for name in names if name in sys.modules}
    sys.modules.update({name: StandIn(name) for name in names})
    try:
        return joblib.load(path), made  # It reads plain pickles too.
    finally:
        for name in names:
            del sys.modules[name]
        sys.modules.update(real)


def _incremental_state(old: Any) -> IncrementalState:
    rows = Rows(old.rows.X, old.rows.y, old.rows.weights)
    positions = np.sort(np.argsort(position_keys(np.arange(old.count)))[: rows.count])
    summaries = [member.values[4] for member in old.fitted.members if member.values[4] is not None]
    # The old sample was not drawn by class, so it stands for each class in proportion.
    shares = (rows.y > 0).mean(axis=0) if old.classes else np.ones(1)
    counts = np.diff(np.round(np.cumsum([0, *shares]) * old.count)).astype(np.int64)
    return IncrementalState(
        RowSample(rows, positions, counts, max(KEPT_ROWS, rows.count)),
        tuple(
            summary if isinstance(summary, np.ndarray) else QRFactor(summary.matrix) for summary in summaries
        ),
        old.level,
        old.lambda_,
    )


def load_old_pickle(path: str | os.PathLike[str]) -> Any:
    """Read a pickle or a joblib file that holds models or estimators of rwnn 0.1.

    Pickle the result again, or `save` its models, and it opens in the usual way from then on. Like
    `pickle.load`, this runs any code that the file holds, so use it only on files that you trust.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    object
        Whatever was pickled, such as a model, an estimator, or a pipeline or a dict that holds some.

    Examples
    --------
    >>> import joblib
    >>> _ = joblib.dump({"model": rw.rwnn("y ~ .", rw.example_data, 10)}, folder / "models.joblib")
    >>> rw.load_old_pickle(folder / "models.joblib")["model"].n_hidden
    (10,)
    """
    loaded, holders = _read(path)
    package = sys.modules["rwnn"]
    names = [type(holder).__name__ for holder in holders]
    public = [
        (holder, getattr(package, name)) for holder, name in zip(holders, names) if name in package.__all__
    ]
    evidence, states = {id(holder): Evidence(vars(holder).get("calibration")) for holder, _ in public}, {}
    for holder, _ in public:
        if hasattr(holder, "random_state"):  # It is an estimator, and lacks the newer parameters.
            vars(holder).update(formula=None, family=None)
        if old := vars(holder).pop("_memory", None):
            own = evidence[id(holder.model_)]
            own.calibration, own.state = (
                vars(old).get("calibration", own.calibration),
                _incremental_state(old),
            )
    for holder, kind in public:
        if kind in (RWNN, ERWNN):
            encoder = _HolderEncoder(for_pickle=True)
            states[id(holder)] = described(holder, evidence[id(holder)], encoder) | {"version": 1}
    for holder, kind in public:
        holder.__class__ = kind
        if id(holder) in states:
            vars(holder).clear()
            restore(holder, states[id(holder)])
    return loaded
