"""Checks, monitors and alerts."""
