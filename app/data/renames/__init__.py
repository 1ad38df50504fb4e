"""Renaming and merging a Choice's options, with the labels following."""
