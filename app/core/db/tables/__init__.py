"""Every table. Importing any of them registers all, since they refer to one another."""

from app.core.db.tables import (
    accounts,
    audits,
    baselines,
    candidates,
    datasets,
    decisions,
    erasures,
    evidence,
    jobs,
    monitors,
    projects,
    queues,
    runs,
    thresholds,
    webhooks,
    wordings,
)

__all__ = [
    "accounts",
    "audits",
    "baselines",
    "candidates",
    "datasets",
    "decisions",
    "erasures",
    "evidence",
    "jobs",
    "monitors",
    "projects",
    "queues",
    "runs",
    "thresholds",
    "webhooks",
    "wordings",
]
