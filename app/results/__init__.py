"""Runs side by side: one against another, and every project in one table."""
