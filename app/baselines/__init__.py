"""Baselines and the house rule."""
