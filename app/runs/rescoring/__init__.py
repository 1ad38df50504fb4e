"""Labeling: changing the labels that a run is scored against."""
