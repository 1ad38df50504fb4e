"""Erasing one person's text from a project, or all of a dataset's. Labels and figures stay."""
