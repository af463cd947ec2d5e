"""The self-tuning model: a stack of networks on neurons that are selected, and on neurons that are drawn."""
