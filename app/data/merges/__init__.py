"""Merging a file's labels into the rows that a dataset has."""
