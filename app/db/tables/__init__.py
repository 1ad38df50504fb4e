"""Every table. Importing any of them registers all, since they refer to one another."""

from app.db.tables import (
    accounts,
    baselines,
    datasets,
    erasures,
    jobs,
    monitors,
    production,
    projects,
    queues,
    runs,
    thresholds,
    webhooks,
    wordings,
)

__all__ = [
    "accounts",
    "baselines",
    "datasets",
    "erasures",
    "jobs",
    "monitors",
    "production",
    "projects",
    "queues",
    "runs",
    "thresholds",
    "webhooks",
    "wordings",
]
