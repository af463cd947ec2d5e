"""The weights of a stack."""

import math

import numpy as np

from .._utils import Array


def simplex_weights(errors: Array, evenness: float = 1e-8) -> Array:
    """Minimise ``|errors w|^2 + evenness |w|^2`` over non-negative w that sum to 1.

    `errors` is (rows, members). The objective is homogeneous, so a penalty on the sum gives the same
    direction as the constraint, and non-negative least squares can solve it.
    """
    from scipy.optimize import nnls

    members = errors.shape[1]
    system = np.vstack([errors, math.sqrt(evenness) * np.eye(members)])
    system /= np.linalg.norm(system, axis=0).min()
    weights = nnls(np.vstack([system, np.ones(members)]), np.append(np.zeros(len(system)), 1.0))[0]
    return weights / weights.sum()
