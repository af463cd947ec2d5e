"""Random weight neural networks behind R's formula interface: a port of the R package RWNN."""

from typing import TYPE_CHECKING, Any

from .auto.tuned import auto_rwnn
from .control import Control, control_rwnn
from .datasets import example_data
from .fitting.ensembles import bag_rwnn, boost_rwnn, ed_rwnn, stack_rwnn
from .fitting.networks import ae_rwnn, rwnn
from .io.archive import load
from .io.old_pickles import load_old_pickle
from .io.rds import read_rds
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
from .random import rnorm, runif, sample, set_seed

__version__ = "0.3.0"
__all__ = [
    "ERWNN",
    "RWNN",
    "Control",
    "MLPFit",
    "RWNNClassifier",
    "RWNNRegressor",
    "ae_rwnn",
    "auto_rwnn",
    "bag_rwnn",
    "boost_rwnn",
    "classify",
    "control_rwnn",
    "ed_rwnn",
    "example_data",
    "load",
    "load_old_pickle",
    "mlp_backward",
    "mlp_check_grad",
    "mlp_forward",
    "mlp_grad",
    "mlp_skeleton",
    "mlp_train",
    "predict",
    "read_rds",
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

# Pickles name a class by its module. Naming the package keeps them valid when files move.
Control.__module__ = MLPFit.__module__ = RWNN.__module__ = ERWNN.__module__ = __name__

if TYPE_CHECKING:
    from .estimators.public import RWNNClassifier, RWNNRegressor
else:

    def __getattr__(name: str) -> Any:
        # scikit-learn takes a second to import, so the estimators load on first use.
        if name not in __all__:
            raise AttributeError(f"module 'rwnn' has no attribute {name!r}")
        from .estimators import public

        return getattr(public, name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
