"""Correcting a label from a run, or giving a row its first."""

from sqlalchemy.orm import Session

from app.core.db.tables.runs import Run
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict, Refusal
from app.data.datasets.corrections import correct_label, note_caveats
from app.data.datasets.renamed_options import require_same_options
from app.data.datasets.rows import find_version, label_fit
from app.data.datasets.service import lock_dataset
from app.runs.asking.service import rows_of
from app.runs.rescoring.rescoring import rescore
from app.runs.rescoring.schemas import Relabel
from app.runs.rows.misses import asked_row

PICKED_IN_VIEW = (
    "Some labels were given on rows that a person picked, with Jev's answer in view. Such rows are no random sample, "
    "and people tend to agree with what they see, so the figures may flatter Jev."
)


def relabel(session: Session, actor: Actor, run: Run, position: int, change: Relabel) -> Run:
    """Make a new version of the run's dataset, and rescore the run on it."""
    version = rows_of(run)
    row = asked_row(session, run, position, change.question)
    gold = label_fit(version, run.questions).apply({change.question: change.label}).get(change.question)
    if gold is None:
        raise Refusal("Give the right label.")
    if gold == row.labels.get(change.question):
        raise Conflict("The row has that label already.")
    lock_dataset(session, version.dataset)
    latest = find_version(session, version.dataset)
    require_same_options(session, run.questions, version, latest)
    corrected = correct_label(
        session, actor, version.dataset, position, change.question, gold, change.reason, run.questions
    )
    if change.question in row.labels:
        return rescore(session, actor, run, corrected)
    if corrected.number != latest.number:
        note_caveats(session, corrected, [PICKED_IN_VIEW])
    rescored = rescore(session, actor, run, corrected)
    if rescored.purpose.picks_rows:  # a sample's caveats are not its dataset's
        rescored.caveats = list(dict.fromkeys([*rescored.caveats, PICKED_IN_VIEW]))
    return rescored
