"""The self-tuning classifier on the UCI tables and folds of Fernández-Delgado et al. (JMLR 2014).

Set RWNN_UCI to a folder of .npz files, each with X, y, and boolean train and test (rows, folds).
"""

import os
from pathlib import Path

import numpy as np

import rwnn as rw

from .measure import row, table


def main(seed):
    table("Accuracy on the UCI tables", "table", "rows x inputs", "per cent right")
    scores = []
    for path in sorted(Path(os.environ["RWNN_UCI"]).glob("*.npz")):
        X, y, train, test = map(np.load(path).get, ("X", "y", "train", "test"))
        folds = list(zip(train.T, test.T))[: 1 if len(y) > 6000 else None]
        model = rw.RWNNClassifier(random_state=seed)
        scores.append(100 * np.mean([model.fit(X[a], y[a]).score(X[b], y[b]) for a, b in folds]))
        row(path.stem, f"{len(X):,} x {X.shape[1]}", f"{scores[-1]:.1f}")
    row("mean", "", f"{np.mean(scores):.2f}")
