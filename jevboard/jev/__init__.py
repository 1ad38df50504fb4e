"""Calling Jev: requests, faults, pacing and the demo model."""
