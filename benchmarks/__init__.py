"""Measurements of what Jevboard promises, each beside a peer. Run one as `python -m benchmarks.NAME`."""
