"""The part of a network that is not fitted: preprocessing, hidden layers and their random weights."""
