"""The features, in the order in which their services may import one another."""

from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules

from fastapi import APIRouter

FEATURES = (
    "accounts",
    "projects",
    "webhooks",
    "questions",
    "datasets",
    "runs",
    "baselines",
    "thresholds",
    "monitors",
    "results",
    "removal",
    "sample",
    "operations",
    "reference",
)


def routers() -> list[APIRouter]:
    """The `router` of each module whose name ends in `api` or `pages`."""
    return [import_module(name).router for name in _modules("api") + _modules("pages")]


def register_tasks() -> None:
    for name in _modules("tasks"):
        import_module(name)


def _modules(ending: str) -> list[str]:
    packages = [import_module(f"app.{feature}") for feature in FEATURES if find_spec(f"app.{feature}")]
    return [
        module.name
        for package in packages
        for module in iter_modules(package.__path__, f"{package.__name__}.")
        if module.name.endswith((f".{ending}", f"_{ending}"))
    ]
