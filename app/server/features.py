"""The features, and the modules by which each adds routes and background work to the service."""

from importlib import import_module

from app.core.kit.access import LazyRoute

# `tasks` registers work for the worker. Every other module named here has a `router`.
FEATURES: dict[str, list[str]] = {
    "publishing.serving": ["api"],  # first, since routes are tried in this order
    "core.jobs": ["api", "pages", "tasks"],
    "access.accounts": ["api", "pages"],
    "access.sso": ["pages"],
    "access.tokens": ["api", "pages"],
    "access.team": ["api", "pages"],
    "projects": ["api"],
    "projects.webhooks": ["api", "pages", "tasks"],
    "data.questions": ["api", "pages"],
    "data.datasets": ["api", "pages", "tasks"],
    "data.imports": ["api", "pages", "merge_pages", "rename_pages", "tasks"],
    "runs.asking": ["api", "pages", "tasks"],
    "runs.reports": ["api", "pages"],
    "runs.rescoring": ["api", "pages", "tasks"],
    "runs.queues": ["api", "pages"],
    "experiments.baselines": ["api", "pages", "verdict_pages", "tasks"],
    "experiments.rows": ["api", "pages"],
    "experiments.compare": ["api", "pages"],
    "experiments.workbench": ["api", "pages"],
    "experiments.seals": ["api", "pages"],
    "publishing.gates": ["api", "pages"],
    "monitoring.alerts": ["api", "pages", "tasks"],
    "publishing.revisions": ["api", "pages"],
    "publishing.leaderboard": ["api", "pages", "tasks"],
    "monitoring.checks": ["api", "pages", "tasks"],
    "monitoring.monitors": ["api", "pages", "tasks"],
    "monitoring.decisions": ["api", "tasks"],
    "monitoring.first_gate": ["api", "pages"],
    "monitoring.audits": ["api", "pages", "finish_api", "finish_pages", "tasks"],
    "monitoring.candidates": ["api", "pages", "tasks"],
    "monitoring.results": ["api", "pages"],
    "monitoring.production": ["api", "pages"],
    "monitoring.overview": ["api", "pages"],
    "housekeeping.config": ["api"],
    "housekeeping.exports": ["tasks"],
    "housekeeping.removal": ["api", "pages", "tasks"],
    "housekeeping.erasure": ["api", "pages", "tasks"],
    "housekeeping.sample": ["api", "pages", "tasks"],
    "server.operations": ["probes", "api", "pages"],
    "server.web": ["reference", "static"],
}


def routes() -> list[LazyRoute]:
    listed = ((feature, module) for feature, modules in FEATURES.items() for module in modules if module != "tasks")
    return [route for feature, module in listed for route in import_module(f"app.{feature}.{module}").router.routes]


def register_tasks() -> None:
    for feature, modules in FEATURES.items():
        if "tasks" in modules:
            import_module(f"app.{feature}.tasks")
