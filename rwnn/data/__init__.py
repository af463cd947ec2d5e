"""Training rows: in memory, in Dask partitions, and the ways in which they repeat."""
