"""Random weight neural networks behind R's formula interface: a port of the R package RWNN."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Each name's module is imported when the name is first used.
_HOMES = {
    "control": "Control control_rwnn",
    "core.stream": "rnorm runif sample set_seed",
    "datasets": "example_data",
    "estimators.public": "RWNNClassifier RWNNRegressor",
    "fitting.ensembles": "bag_rwnn boost_rwnn ed_rwnn stack_rwnn",
    "fitting.networks": "ae_rwnn rwnn",
    "mlp": "MLPFit mlp_backward mlp_check_grad mlp_forward mlp_grad mlp_skeleton mlp_train relist unlist",
    "model.base": "predict",
    "model.labels": "classify",
    "model.objects": "ERWNN RWNN",
    "options": "set_options",
    "pruning.reduce": "reduce_network",
    "saving.archive": "load",
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names.split()}

if TYPE_CHECKING:
    from .control import Control as Control, control_rwnn as control_rwnn
    from .core.stream import rnorm as rnorm, runif as runif, sample as sample, set_seed as set_seed
    from .datasets import example_data as example_data
    from .estimators.public import RWNNClassifier as RWNNClassifier, RWNNRegressor as RWNNRegressor
    from .fitting.ensembles import (
        bag_rwnn as bag_rwnn,
        boost_rwnn as boost_rwnn,
        ed_rwnn as ed_rwnn,
        stack_rwnn as stack_rwnn,
    )
    from .fitting.networks import ae_rwnn as ae_rwnn, rwnn as rwnn
    from .mlp import (
        MLPFit as MLPFit,
        mlp_backward as mlp_backward,
        mlp_check_grad as mlp_check_grad,
        mlp_forward as mlp_forward,
        mlp_grad as mlp_grad,
        mlp_skeleton as mlp_skeleton,
        mlp_train as mlp_train,
        relist as relist,
        unlist as unlist,
    )
    from .model.base import predict as predict
    from .model.labels import classify as classify
    from .model.objects import ERWNN as ERWNN, RWNN as RWNN
    from .options import set_options as set_options
    from .pruning.reduce import reduce_network as reduce_network
    from .saving.archive import load as load
else:
    __all__ = list(_HOME_OF)

    def __getattr__(name: str) -> Any:
        if name not in _HOME_OF:
            raise AttributeError(f"module 'rwnn' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f".{_HOME_OF[name]}", __name__), name)
        return value

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
