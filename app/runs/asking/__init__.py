"""Runs: asking Jev about a dataset's rows, paying for it, and keeping the answers."""
