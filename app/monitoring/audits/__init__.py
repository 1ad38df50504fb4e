"""Audits: uniform samples of production, labeled to keep proving its gates."""
