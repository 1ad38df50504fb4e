"""Renaming and deleting projects, datasets and runs."""
