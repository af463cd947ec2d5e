"""Training rows: in memory, in Dask partitions, sampled, and held out."""
