"""What a reader of a run must be told, on its pages and in the API alike."""

from sqlalchemy.orm import object_session

from app.core.db.tables.runs import Run, RunKind
from app.data.datasets.sealed import seal_hiding
from jevboard.evals.scoring import substitute_warnings
from jevboard.jev.client import version_in
from jevboard.jev.engine import unmetered_warning

BIASED = (
    "A check found that these rows are no random sample of the traffic, as when only the escalated ones were labeled. "
    "Gates picked on them say nothing of production: draw an audit instead."
)

PARTLY_SEALED = (
    "A share of these rows has been sealed since the run. Its figures, rows and downloads leave that share out until "
    "the seal is opened or lifted."
)


def warnings_of(run: Run) -> list[str]:
    session = object_session(run)
    return warnings_given(run, partly_sealed=bool(session and seal_hiding(session, run)))


def warnings_given(run: Run, *, partly_sealed: bool) -> list[str]:
    found = run.caveats + [BIASED] * run.biased + [PARTLY_SEALED] * partly_sealed
    if len(run.answered_by) > 1:
        found.append(
            f"The model changed in mid-run: {' and '.join(run.answered_by)} both answered. "
            "The run cannot be published as it is; ask it again under the current version."
        )
    named = any(version_in(name, run.model) for name in run.answered_by)
    if run.kind != RunKind.IMPORT and run.version and not named and run.rows_done > run.rows_rejected:
        found.append(
            "The server does not say which version answered, so a change of model cannot be seen, and cached answers "
            "may be an earlier one's. Name a version as the model, or ask afresh."
        )
    if run.calls_unmetered and run.price:
        found.append(unmetered_warning(run.calls_unmetered))
    return found + substitute_warnings(run.substituted)
