"""scikit-learn estimators over the same core as the formula functions."""
