"""Held-out predictions, and the intervals and probabilities that are calibrated on them."""
