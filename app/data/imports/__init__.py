"""Changing a dataset in bulk: importing rows, merging labels and renaming options. Files are previewed here first."""
