"""Checks: a published revision applied to a run."""
