"""Storing drawn decisions as rows of a dataset, and their logged answers as a run.

Decisions may be large, so their text is read a few megabytes at a time.
"""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Integer, cast, func, select
from sqlalchemy.orm import Session

from app.core.db.engine import insert_many, lock
from app.core.db.selection import Selection
from app.core.db.tables.base import now
from app.core.db.tables.datasets import Dataset, DatasetVersion, LabelSource, Row, Upload
from app.core.db.tables.decisions import Decision
from app.core.db.tables.projects import Project
from app.core.db.tables.runs import Run, RunKind, RunPurpose, RunStatus
from app.core.db.tables.thresholds import Revision
from app.core.kit.actors import Actor
from app.core.kit.batches import in_batches
from app.core.kit.errors import Conflict
from app.core.kit.wording import count
from app.data.datasets.admission import questions_of
from app.data.datasets.rows import ERASED_JSON, find_version
from app.data.datasets.service import add_upload, lock_dataset
from app.monitoring.decisions.finding import with_ids
from app.monitoring.decisions.outcomes import BY_OUTCOME
from app.monitoring.decisions.reading import read_json
from app.runs.asking import answers
from app.runs.asking.answers import NewCall
from app.runs.asking.scores import Answered, StoredAnswer
from app.runs.queues.subjects import stand_in
from app.runs.rescoring.samples import fill
from jevboard.evals.applying import Reason
from jevboard.evals.questions import Questions, json_chars
from jevboard.formats.census import Census
from jevboard.formats.hashes import pairing_hash, to_json
from jevboard.formats.limits import MAX_COLUMNS
from jevboard.jev.connections import DEFAULT_CONNECTION


@dataclass(slots=True)
class Audited:
    """A decision that becomes a row. `vote` has its labels, if it was an item. `size` is that of its stored text."""

    id: int
    at: datetime
    revision: int
    model: str | None
    acted: bool
    paused: bool
    size: int
    vote: Mapping[str, Any] | None
    # These are known once it has been added to the dataset.
    position: int = 0
    state_hash: str = ""
    chars: int = 0

    @property
    def labels(self) -> dict[str, Any]:
        return self.vote["labels"] if self.vote else {}

    @property
    def source(self) -> LabelSource | None:
        if self.vote is None:
            return None
        return LabelSource.OUTCOME if self.vote["who"] == BY_OUTCOME else LabelSource.BLIND_QUEUE


class NewRow(NamedTuple):
    """A row to store. `day` is that of the decision behind it, by which its text expires."""

    state: Any
    state_hash: str
    chars: int
    meta: dict[str, Any]
    labels: dict[str, Any]
    source: LabelSource | None
    day: str | None


def read_audited(session: Session, votes: Mapping[int, Mapping[str, Any] | None]) -> list[Audited]:
    """Read those of the decisions with these ids that are still kept, in the order in which they were decided."""
    state, meta, given = (
        func.coalesce(func.length(text), 0) for text in (Decision.state, Decision.meta, Decision.answers)
    )
    revision, size = cast(Decision.revision, Integer), state + meta + given
    facts = select(
        Decision.id, Decision.at, revision, Decision.model, Decision.acted_on, Decision.reason == Reason.PAUSED, size
    )
    found = session.execute(facts.where(with_ids(votes)).order_by(Decision.at, Decision.id))
    return [Audited(*row, vote=votes[row.id]) for row in found]


def read_drawn(session: Session, project: Project, ids: Collection[int]) -> list[Audited]:
    """Read a sample that has no labels, and hold the project so that none of it is erased or pruned meanwhile."""
    lock(session, project)
    if len(decisions := read_audited(session, dict.fromkeys(ids))) < len(ids):
        raise Conflict("Some of the drawn decisions have been pruned just now. Draw again.")
    return decisions


def days_of(decisions: Sequence[Audited]) -> str:
    """Name the day, or the first and last day, on which these decisions were made."""
    return " to ".join(dict.fromkeys(f"{each.at:%Y-%m-%d}" for each in (decisions[0], decisions[-1])))


def state_of(key: str, state_json: str | None) -> Any:
    """Give the state of a decision's row. One that has no text is known by its id."""
    return stand_in(key) if state_json is None or state_json == ERASED_JSON else json.loads(state_json)


def store_as_dataset(
    session: Session,
    actor: Actor,
    dataset: Dataset,
    origin: str,
    decisions: Sequence[Audited],
    questions: Questions,
    caveats: Sequence[str],
) -> DatasetVersion:
    """Store a new dataset with these decisions as its rows. The `caveats` say why they certify nothing, if so."""
    dataset.version, dataset.caveats = 0, [[1, list(caveats), None]] if caveats else []
    session.add(dataset)
    return add_decisions(session, actor, dataset, origin, decisions, questions)


def add_decisions(
    session: Session, actor: Actor, dataset: Dataset, origin: str, audited: Sequence[Audited], questions: Questions
) -> DatasetVersion:
    """Add decisions to a dataset, and note on each which row it became. `origin` names them in its history."""
    session.flush()
    lock_dataset(session, dataset)
    known = find_version(session, dataset).census["meta"] if dataset.version else {}
    left_out = _fields_without_room(session, audited, known)

    def row_of(each: Audited, key: str, state_json: str | None, meta_json: str | None) -> NewRow:
        state = state_of(key, state_json)
        meta = {field: value for field, value in json.loads(meta_json or "{}").items() if field not in left_out}
        each.state_hash, each.chars = pairing_hash(state), json_chars(state)
        return NewRow(state, each.state_hash, each.chars, meta, each.labels, each.source, each.at.date().isoformat())

    texts = _with_text(session, audited, Decision.key, Decision.state, Decision.meta)
    batches = ([row_of(each, *values) for each, values in batch] for batch in texts)
    version = add_rows(session, actor, dataset, origin, batches, questions)
    if left_out:
        version.warnings = [
            f"A dataset has room for {MAX_COLUMNS:,} fields, so the rarest {count(len(left_out), 'field')} of these "
            "decisions stayed out of it."
        ]
    for position, each in enumerate(audited, version.stop - len(audited)):
        each.position = position
    return version


def add_rows(
    session: Session, actor: Actor, dataset: Dataset, origin: str, batches: Iterable[list[NewRow]], questions: Questions
) -> DatasetVersion:
    """Add rows that stand for decisions to a dataset, as one upload. The dataset must be new or locked."""
    session.add(upload := Upload(project_id=dataset.project_id, filename=origin, rows=0))
    session.flush()
    census, days = Census(), list[str | None]()
    for rows in batches:
        stored = [
            {"upload_id": upload.id, "number": number, "line": None, "source": row.source}
            | {"state_hash": row.state_hash, "chars": row.chars}
            | {"labels": to_json(row.labels), "meta": to_json(row.meta), "state": to_json(row.state)}
            for number, row in enumerate(rows, census.rows)
        ]
        insert_many(session, Row, stored)
        census.extend([row.state for row in rows], [(row.labels, 1) for row in rows], [(row.meta, 1) for row in rows])
        days += [row.day for row in rows]
    upload.rows = len(days)
    version = add_upload(session, actor, dataset, upload, census, [], questions)
    upload.decided = [[position, day] for position, day in enumerate(days, upload.start) if day]
    return version


def decision_days(session: Session, dataset: Dataset) -> dict[int, str]:
    """Give the day of the decision behind each of a dataset's rows that is a copy of one, by the row's position."""
    uploads = session.scalars(select(Upload.decided).where(Upload.dataset_id == dataset.id))
    return {position: day for decided in uploads for position, day in decided or ()}


def run_of_decisions(
    session: Session, actor: Actor, revision: Revision, version: DatasetVersion, audited: Sequence[Audited], **own: Any
) -> Run:
    """Make a finished run of decisions that asked a revision's wording, once they are rows. `own` sets any field."""
    source = session.get(Run, revision.run_id) if revision.run_id else None
    asked = {
        "question_set_id": source.question_set_id if source else None,
        "questions": questions_of(session, revision),
        "model": revision.document["model"],
        "connection": source.connection if source else DEFAULT_CONNECTION,
    }
    return run_of_logged(session, actor, version, audited, **asked | {"purpose": RunPurpose.AUDIT, "price": 0.0} | own)


def run_of_logged(
    session: Session, actor: Actor, version: DatasetVersion, audited: Sequence[Audited], **own: Any
) -> Run:
    """Make a finished run of the logged answers of decisions that are rows. `own` says what was asked, and why."""
    run = Run(
        project_id=version.dataset.project_id,
        selection=Selection.of([each.position for each in audited]),
        kind=RunKind.AUDIT,
        status=RunStatus.RUNNING,
        author=actor.name,
        dataset_version=version,
        unlabeled=any(each.vote is None for each in audited),
        meta_fields=list(version.census["meta"]),
        started_at=now(),
        **own,
    )
    session.add(run)
    session.flush()
    return fill(session, run, _answered_rows(session, run, audited))


def _answered_rows(session: Session, run: Run, audited: Sequence[Audited]) -> Iterator[list[Answered]]:
    """Store the logged answers for the run, and yield its rows. They get no key, so they never enter the cache."""
    for batch in _with_text(session, audited, Decision.answers):
        calls = [NewCall(each.model, None, None, None) for each, _ in batch]
        call_ids = answers.save_calls(session, run.id, calls)
        rows: list[Answered] = []
        cells: list[tuple[Answered, str, Any, int, NewCall]] = []
        for (each, (answers_json,)), call, call_id in zip(batch, calls, call_ids, strict=True):
            given = read_json(answers_json)
            missing = {qid: "the logged reply has no answer to it" for qid in run.questions if qid not in given}
            rows.append(row := Answered(each.position, each.state_hash, each.chars, each.labels, errors=missing))
            cells += [(row, qid, given[qid], call_id, call) for qid in run.questions if qid in given]
        ids = answers.save_answers(session, [(call_id, None, body) for _, _, body, call_id, _ in cells])
        for (row, qid, body, call_id, call), id_ in zip(cells, ids, strict=True):
            row.answers[qid] = StoredAnswer(id_, body, call_id, *call)
        yield rows


def _fields_without_room(session: Session, audited: Sequence[Audited], known: Collection[str]) -> set[str]:
    """Name the rarest of the meta fields that are new to the dataset, as many as would take it past its limit."""
    fields = Counter[str]()
    for batch in _with_text(session, audited, Decision.meta):
        fields.update(field for _, (meta,) in batch for field in json.loads(meta or "{}") if field not in known)
    return {field for field, _ in fields.most_common()[MAX_COLUMNS - len(known) :]}


def _with_text(session: Session, audited: Sequence[Audited], *columns: Any) -> Iterator[list[tuple[Audited, Any]]]:
    """Yield the decisions in batches of bounded size, each paired with the values of these columns."""
    for batch in in_batches(audited, lambda each: each.size):
        wanted = select(Decision.id, *columns).where(with_ids([each.id for each in batch]))
        values = {id_: rest for id_, *rest in session.execute(wanted)}
        yield [(each, values[each.id]) for each in batch]
