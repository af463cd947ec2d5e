"""Timings and accuracy, side by side with the peers that are installed. See docs/benchmarks.md."""
