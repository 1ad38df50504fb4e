"""Measure Jev's confidence on labeled data and pick cut-points. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING

from jevboard.version import __version__

if TYPE_CHECKING:
    from jevboard.compat.changes import check, compare
    from jevboard.compat.gates import DEFAULT_GUARD, GuardOptions, recommend_all, thresholds_document, yes_cuts
    from jevboard.compat.inputs import load_cache, load_config, load_rows
    from jevboard.compat.metrics import bin_by_confidence, ece, mce, risk_coverage, selective_accuracy
    from jevboard.compat.pickers import picker, recommend_threshold
    from jevboard.compat.providers import Provider, TypeSafeProvider, provider_from_env
    from jevboard.compat.remaps import calibration_document, isotonic, recalibration
    from jevboard.compat.reports import Usage, report, slice_report, usage
    from jevboard.compat.running import run
    from jevboard.compat.scored import Scored, composite, score_answer, score_records
    from jevboard.errors import InputError
    from jevboard.formats.config import parse_inline
    from jevboard.formats.rows import LabeledRow
    from jevboard.jev.faults import RequestRejected, RunFault

__all__ = [
    "DEFAULT_GUARD",
    "GuardOptions",
    "InputError",
    "LabeledRow",
    "Provider",
    "RequestRejected",
    "RunFault",
    "Scored",
    "TypeSafeProvider",
    "Usage",
    "__version__",
    "bin_by_confidence",
    "calibration_document",
    "check",
    "compare",
    "composite",
    "ece",
    "isotonic",
    "load_cache",
    "load_config",
    "load_rows",
    "mce",
    "parse_inline",
    "picker",
    "provider_from_env",
    "recalibration",
    "recommend_all",
    "recommend_threshold",
    "report",
    "risk_coverage",
    "run",
    "score_answer",
    "score_records",
    "selective_accuracy",
    "slice_report",
    "thresholds_document",
    "usage",
    "yes_cuts",
]

# Every import of a submodule runs this file, so each name is loaded only when it is asked for.
_HOMES = {
    "compat.changes": ("check", "compare"),
    "compat.gates": ("DEFAULT_GUARD", "GuardOptions", "recommend_all", "thresholds_document", "yes_cuts"),
    "compat.inputs": ("load_cache", "load_config", "load_rows"),
    "compat.metrics": ("bin_by_confidence", "ece", "mce", "risk_coverage", "selective_accuracy"),
    "compat.pickers": ("picker", "recommend_threshold"),
    "compat.providers": ("Provider", "TypeSafeProvider", "provider_from_env"),
    "compat.remaps": ("calibration_document", "isotonic", "recalibration"),
    "compat.reports": ("Usage", "report", "slice_report", "usage"),
    "compat.running": ("run",),
    "compat.scored": ("Scored", "composite", "score_answer", "score_records"),
    "errors": ("InputError",),
    "formats.config": ("parse_inline",),
    "formats.rows": ("LabeledRow",),
    "jev.faults": ("RequestRejected", "RunFault"),
}


def __dir__() -> list[str]:
    return list(__all__)


if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(import_module(f"jevboard.{home}"), name)
                return globals()[name]
        raise AttributeError(f"module 'jevboard' has no attribute {name!r}")
