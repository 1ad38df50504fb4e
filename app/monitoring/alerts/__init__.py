"""Alerts, changes of model, and the health of a project."""
