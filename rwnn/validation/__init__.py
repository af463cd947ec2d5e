"""Held-out predictions and what rests on them: the choice of lambda, intervals and probabilities."""
