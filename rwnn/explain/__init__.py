"""What a model makes of each column of the data."""
