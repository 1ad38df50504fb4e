"""The rows behind a report: choosing them, showing them, and reading their misses."""
