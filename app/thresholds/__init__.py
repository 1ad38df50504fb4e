"""Recommending, publishing and serving thresholds.json."""
