"""Random weight neural networks behind R's formula interface: a port of the R package RWNN."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .control import Control, control_rwnn
from .core.stream import rnorm, runif, sample, set_seed
from .datasets import load_example_data as _load_example_data
from .fitting.ensembles import bag_rwnn, boost_rwnn, ed_rwnn, stack_rwnn
from .fitting.networks import ae_rwnn, rwnn
from .mlp import (
    MLPFit,
    mlp_backward,
    mlp_check_grad,
    mlp_forward,
    mlp_grad,
    mlp_skeleton,
    mlp_train,
    relist,
    unlist,
)
from .model.base import predict
from .model.labels import classify
from .model.objects import ERWNN, RWNN
from .options import set_options
from .pruning.reduce import reduce_network

if TYPE_CHECKING:
    from .estimators.public import RWNNClassifier, RWNNRegressor
    from .saving.archive import load

__version__ = "0.1.0"

example_data = _load_example_data()

_ON_FIRST_USE = {
    "RWNNClassifier": ".estimators.public",
    "RWNNRegressor": ".estimators.public",
    "load": ".saving.archive",
}

__all__ = [
    "ERWNN",
    "RWNN",
    "Control",
    "MLPFit",
    "RWNNClassifier",
    "RWNNRegressor",
    "ae_rwnn",
    "bag_rwnn",
    "boost_rwnn",
    "classify",
    "control_rwnn",
    "ed_rwnn",
    "example_data",
    "load",
    "mlp_backward",
    "mlp_check_grad",
    "mlp_forward",
    "mlp_grad",
    "mlp_skeleton",
    "mlp_train",
    "predict",
    "reduce_network",
    "relist",
    "rnorm",
    "runif",
    "rwnn",
    "sample",
    "set_options",
    "set_seed",
    "stack_rwnn",
    "unlist",
]


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module 'rwnn' has no attribute {name!r}")
    return getattr(import_module(_ON_FIRST_USE[name], __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
