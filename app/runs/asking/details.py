"""Everything about a few rows of a run: the state, the gold and the raw answers."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.runs import Run, RunRow
from app.core.kit.errors import Conflict
from app.core.kit.parsing import parse_json
from app.data.datasets.rows import label_fit, read_at
from app.data.datasets.sealed import SEALED_TEXT, rows_without, seal_hiding
from app.runs.asking import answers
from app.runs.asking.positions import rows_at
from app.runs.asking.scores import StoredAnswer
from jevboard.formats.labels import Fit

NOT_ASKED = "not asked: it had no label when the run was made"


@dataclass(slots=True)
class RowDetail:
    """`state` is None in an imported run. `labels` are in the questions' own spelling.

    A row that is `sealed` has a stand-in for its state, and no meta.
    A question in `errors` is unanswered: Jev gave no answer, or the one in `answers` cannot be scored.
    """

    position: int
    state: Any
    state_hash: str
    chars: int | None
    labels: dict[str, Any]
    meta: dict[str, Any]
    answers: dict[str, StoredAnswer]
    errors: dict[str, str]
    sealed: bool = False

    @property
    def calls(self) -> list[StoredAnswer]:
        """One answer for each different call."""
        return list({answer.call_id: answer for answer in self.answers.values()}.values())


def fit_of(run: Run) -> Fit | None:
    return label_fit(run.dataset_version, run.questions) if run.dataset_version else None


def has_labels(run: Run) -> bool:
    """Say whether any of a run's rows has a label. Only a run that asks unlabeled rows can have none."""
    return not run.unlabeled or bool((fit := fit_of(run)) and fit.keys)


def require_labels(run: Run, what: str) -> None:
    if not has_labels(run):
        raise Conflict(lacks_labels(run, what))


def lacks_labels(run: Run, what: str) -> str:
    return f"{what} needs labels, and run {run.id} has none yet. Label some of its rows; scoring them takes no call."


def details_at(session: Session, run: Run, positions: Collection[int], fit: Fit | None = None) -> dict[int, RowDetail]:
    """Read up to a thousand rows, in order of position. A caller that reads many pages can pass `fit_of(run)`."""
    wanted = [int(position) for position in positions]
    query = select(RunRow.position, RunRow.answers, RunRow.errors, RunRow.imported).order_by(RunRow.position)
    stored = session.execute(query.where(rows_at(run, wanted))).all()
    ids = {row.position: parse_json(row.answers) for row in stored}
    loaded = answers.load(session, [id_ for own in ids.values() for id_ in own.values()])
    fit = fit or fit_of(run)
    labeled = read_at(session, run.dataset_version, wanted) if run.dataset_version else {}
    shown = {row.position for row in rows_without(seal_hiding(session, run), labeled.values())}
    details = {}
    for position, _, stored_errors, imported in stored:
        if fit and position not in labeled:  # the run shares the rows of one from before it was removed
            continue
        if fit:
            row = labeled[position]
            about = row.state, row.state_hash, row.chars, fit.apply(row.labels), row.meta
        else:
            kept = parse_json(imported or "")
            about = None, kept["state_hash"], kept["chars"], kept["labels"], kept["meta"]
        asked = run.questions if run.unlabeled else about[3]  # later labels may have changed these
        own = {qid: loaded[id_] for qid, id_ in ids[position].items() if qid in asked}
        errors = parse_json(stored_errors or "{}")
        lacking = {qid: errors.get(qid, NOT_ASKED) for qid in asked if qid in errors or qid not in own}
        details[position] = RowDetail(position, *about, own, lacking)
        if fit and position not in shown:
            details[position] = replace(details[position], state=SEALED_TEXT, meta={}, sealed=True)
    return details
