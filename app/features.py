"""The features, in the order in which their services may import one another, and what each adds to the service."""

from importlib import import_module

from fastapi import APIRouter

# `tasks` registers work for the worker. Every other module named here has a `router`.
FEATURES: dict[str, list[str]] = {
    "serving": ["api"],  # first, since routes are tried in this order
    "jobs": ["api", "pages", "tasks"],
    "accounts": ["api", "pages"],
    "sso": ["pages"],
    "tokens": ["api", "pages"],
    "team": ["api", "pages"],
    "audit": ["api", "pages"],
    "projects": ["api", "pages"],
    "webhooks": ["api", "pages", "tasks"],
    "questions": ["api", "pages"],
    "datasets": ["api", "pages", "tasks"],
    "imports": ["api", "pages", "tasks"],
    "merges": ["api", "pages", "tasks"],
    "renames": ["api", "pages", "tasks"],
    "runs": ["api", "pages", "tasks"],
    "reports": ["api", "pages"],
    "rows": ["api", "pages"],
    "labeling": ["api", "pages", "tasks"],
    "queues": ["api", "pages"],
    "baselines": ["api", "pages", "tasks"],
    "verdicts": ["api", "pages"],
    "compare": ["api", "pages"],
    "workbench": ["api", "pages"],
    "seals": ["api", "pages"],
    "gates": ["api", "pages"],
    "evidence": [],
    "alerts": ["api", "pages", "tasks"],
    "thresholds": ["api", "pages"],
    "leaderboard": ["api", "pages"],
    "checks": ["api", "pages", "tasks"],
    "monitors": ["api", "pages", "tasks"],
    "decisions": ["api", "tasks"],
    "audits": ["api", "pages", "tasks"],
    "results": ["api", "pages"],
    "production": ["api", "pages"],
    "exports": ["tasks"],
    "removal": ["api", "pages", "tasks"],
    "erasure": ["api", "pages", "tasks"],
    "sample": ["api", "pages", "tasks"],
    "probes": ["api"],
    "operations": ["api", "pages"],
    "reference": ["pages"],
}


def routers() -> list[APIRouter]:
    listed = ((feature, module) for feature, modules in FEATURES.items() for module in modules if module != "tasks")
    return [import_module(f"app.{feature}.{module}").router for feature, module in listed]


def register_tasks() -> None:
    for feature, modules in FEATURES.items():
        if "tasks" in modules:
            import_module(f"app.{feature}.tasks")
