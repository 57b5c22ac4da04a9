"""Timings. `python -m benchmarks` takes them all, and `python -m benchmarks AREA...` some."""
