"""The network that stands in for a self-tuning model on the rows of subjects that it has not seen."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._utils import Array
from ..data.duplicates import hashes
from ..data.rows import dense
from .layers import Layer, Network
from .preprocessing import Preprocessing


def subject_keys(X: Any, columns: Array) -> Array:
    """A key for each row's values in these columns, (rows,). It has 53 bits, as a file can hold no more."""
    with np.errstate(over="ignore"):  # A subject is still known if its rows come back as float32.
        values = dense(X[:, columns]).astype(np.float32).astype(np.float64)
    return (hashes(np.where(np.isnan(values), np.nan, values)) >> 11).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Fallback:
    """A one-layer network that was tuned with whole subjects held out, and the subjects that are known.

    A subject is a combination of values in `columns`, and `known` has the sorted keys of those in training.
    """

    columns: Array
    known: Array
    preprocessing: Preprocessing
    weights: Array  # (1 + inputs, neurons), with the bias first
    activation: str
    coefficients: Array  # (1 + neurons, targets), with the constant first

    def new_rows(self, X: Any) -> Array:
        """The positions of the rows whose subjects are not known."""
        keys = subject_keys(X, self.columns)
        return np.flatnonzero(self.known.take(np.searchsorted(self.known, keys), mode="clip") != keys)

    def outputs(self, X: Any) -> Array:
        """The outputs (rows, targets) for one block of a design matrix."""
        layer = Layer(self.weights, True, self.activation)
        network = Network(self.preprocessing.outputs, (layer,), scaling=self.preprocessing)
        return network.features(X).T @ self.coefficients

    def covering(self, X: Any) -> Fallback:
        """The same network, where the subjects of these further training rows are known too."""
        return replace(self, known=np.union1d(self.known, subject_keys(X, self.columns)))
