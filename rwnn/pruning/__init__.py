"""`reduce_network`: scoring weights and neurons, and taking them out."""
