"""Labeled rows and their versions."""
