"""Asking Jev and reading its answers: runs, their reports and rows, rescoring, and labeling queues."""
