"""Asking Jev, and reading what it answered."""
