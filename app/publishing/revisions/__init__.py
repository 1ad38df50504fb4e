"""Revisions of thresholds.json, the channels that point at them, and serving them."""
