"""Runs: asking Jev about a dataset's rows, and reading the scored answers."""
