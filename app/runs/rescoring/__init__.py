"""Rescoring: new runs that score an earlier run's answers against later labels, with no call."""
