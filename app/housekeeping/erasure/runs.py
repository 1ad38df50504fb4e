"""What runs, their answers and their queues hold of erased rows. Scores are numbers, and stay."""

import json
import time
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Select, delete, func, select, update
from sqlalchemy.orm import Session

from app.core.db.engine import among
from app.core.db.tables.base import now
from app.core.db.tables.datasets import ERASED, Correction
from app.core.db.tables.projects import Project
from app.core.db.tables.queues import BY_ERASURE, UNDECIDED, Queue, QueueItem
from app.core.db.tables.runs import Answer, MissNote, Run, RunArrays, RunRow, RunStatus
from app.core.jobs.batches import give_way
from app.core.jobs.turns import Work
from app.core.settings import settings
from app.data.datasets.rows import PAGE_ROWS, as_uploaded, in_pages
from app.housekeeping.erasure.rows import Plan, meta_left, pair
from app.housekeeping.erasure.targets import Target
from app.housekeeping.removal.plans import runs_on
from app.housekeeping.removal.service import forget_errors
from app.monitoring.decisions.reading import without_text
from app.runs.asking.lifecycle import TURN_SECONDS
from app.runs.queues.items import restate
from jevboard.formats.hashes import to_json

_ERROR_GONE = "The run failed. Its error may have quoted a row, and was erased."


def wait_for_turns(work: Work, dataset_ids: Sequence[int], erased_at: datetime) -> None:
    """Wait for the turns that runs on these datasets began before the rows were erased.

    Such a turn still has the rows in memory, and may yet store an error about one.
    """
    longest_turn = timedelta(seconds=TURN_SECONDS + settings().timeout)
    lately = (Run.status != RunStatus.DONE) & (Run.active_at > erased_at - longest_turn)
    asking = (Run.status == RunStatus.RUNNING) | lately
    runs = runs_on(*dataset_ids).where(asking, Run.created_at < erased_at)
    while now() < erased_at + longest_turn and work.session.scalar(runs.limit(1)):
        work.save()
        time.sleep(0.5)


def erase_traces(work: Work, project: Project, plan: Plan, *, with_notes: bool) -> None:
    """Erase what runs, queues and notes have of a plan's rows.

    Without `with_notes`, a miss note stays for as long as any row has its state.
    """
    session, runs = work.session, runs_on(plan.dataset_id)
    holders = set(session.scalars(runs.with_only_columns(func.coalesce(Run.holder_id, Run.id))))
    queues = list(session.scalars(select(Queue.id).where(Queue.run_id.in_(runs))))
    for page in plan.pages():
        for holder in holders:
            with give_way():
                erase_answers(session, holder, page)
                work.save()
        if with_notes:
            _erase_notes(session, project, [row.state_hash for row in as_uploaded(session, plan.dataset_id, page)])
        corrected = Correction.dataset_id == plan.dataset_id, among(Correction.position.expression, page)
        session.execute(update(Correction).where(*corrected, Correction.reason != "").values(reason=ERASED))
        erase_items(session, QueueItem.queue_id.in_(queues), among(QueueItem.subject.expression, page))
        work.save(done=work.job.done + len(page))
    forget_errors(session, project, runs, _ERROR_GONE)
    failed = Run.id.in_(runs), Run.status == RunStatus.FAILED
    session.execute(update(Run).where(*failed).values(error=_ERROR_GONE))
    session.execute(update(Run).where(Run.id.in_(runs) | Run.id.in_(holders)).values(health={}))  # has the last fault
    _forget_slices(session, holders)


def erase_items(session: Session, *which: ColumnElement[bool], skip: bool = True) -> None:
    """Erase the items' reasons for skipping, which may quote them. With `skip`, those that wait are skipped too."""

    def left(vote: dict[str, Any]) -> dict[str, Any]:
        return vote | {"skip": ERASED} if vote["skip"] else vote

    for item in session.scalars(select(QueueItem).where(*which).with_for_update()).all():
        item.votes, item.ruling = list(map(left, item.votes)), item.ruling and left(item.ruling)
        if skip and item.status in UNDECIDED:
            item.ruling = {"who": BY_ERASURE, "name": "an erasure", "labels": None, "skip": ERASED}
            item.held_by = item.held_until = None
            restate(item)


def matching_imported(
    session: Session, project_ids: Collection[int], target: Target
) -> Iterator[tuple[Run, int, dict[str, Any]]]:
    """Yield the run, the position and the meta of each imported row that matches in these projects."""
    query = select(RunRow.run_id, RunRow.position, RunRow.imported).order_by(RunRow.run_id, RunRow.position)
    query = query.where(
        RunRow.run_id.in_(imported_runs(project_ids)), target.longest.may_be_in_columns(RunRow.imported)
    )
    for run_id, position, kept in session.execute(query.execution_options(yield_per=PAGE_ROWS)):
        if kept and target.matches(None, meta := json.loads(kept)["meta"]):
            yield session.get_one(Run, run_id), position, meta


def imported_runs(project_ids: Collection[int]) -> Select[int]:
    """Select the ids of imported runs. Their rows have no states, but they do have meta."""
    return select(Run.id).where(Run.project_id.in_(project_ids), Run.dataset_version_id.is_(None), ~Run.hidden)


def _imported_rows(session: Session, run_id: int) -> Iterator[tuple[int, dict[str, Any]]]:
    query = select(RunRow.position, RunRow.imported).where(RunRow.run_id == run_id).order_by(RunRow.position)
    after = -1
    while page := session.execute(query.where(RunRow.position > after).limit(PAGE_ROWS)).all():
        yield from ((position, json.loads(kept)) for position, kept in page if kept)
        after = page[-1].position


def erase_imported(work: Work, project: Project, run_id: int, target: Target, hashes: set[str]) -> int:
    """Erase an imported run's rows that match or whose state is among the erased `hashes`. Return how many matched."""
    session = work.session
    going = {
        at: row
        for at, row in _imported_rows(session, run_id)
        if row["state_hash"] in hashes or target.matches(None, row["meta"])
    }
    if not going:
        return 0
    theirs = {pair(*item) for row in going.values() for item in row["meta"].items() if not target.is_in(*item)}
    others = (row["meta"].items() for at, row in _imported_rows(session, run_id) if at not in going)
    shared = theirs.intersection(pair(*item) for items in others for item in items)
    left = [
        {"run_id": run_id, "position": at, "imported": to_json(row | {"meta": meta_left(row["meta"], shared)})}
        for at, row in going.items()
    ]
    session.execute(update(RunRow), left)
    for page in in_pages(list(going)):
        erase_answers(session, run_id, page)
        _erase_notes(session, project, [going[at]["state_hash"] for at in page])
    _forget_slices(session, {run_id})
    return sum(target.matches(None, row["meta"]) for row in going.values())


def erase_answers(session: Session, run_id: int, positions: list[int]) -> None:
    """Erase the rows' errors, and all that their answers say besides Jev's fields. An unusable one may say anything."""
    there = RunRow.run_id == run_id, among(RunRow.position.expression, positions)
    usable: dict[int, bool] = {}
    for position, answers, errors in session.execute(
        select(RunRow.position, RunRow.answers, RunRow.errors).where(*there)
    ).all():
        failed = json.loads(errors or "{}")
        usable |= {answer: qid not in failed for qid, answer in json.loads(answers).items()}
        if failed:
            said = to_json(dict.fromkeys(failed, ERASED))
            session.execute(update(RunRow).where(there[0], RunRow.position == position).values(errors=said))
    for ids in in_pages(sorted(usable)):
        these, unusable = among(Answer.id.expression, ids), [one for one in ids if not usable[one]]
        session.connection().execute(update(Answer).where(among(Answer.id.expression, unusable)).values(key=None))
        for answer_id, stored in session.execute(select(Answer.id, Answer.body).where(these)).all():
            bare = without_text({"answer": json.loads(stored)}) if usable[answer_id] else {}
            if (left := to_json(bare.get("answer"))) != stored:
                session.execute(update(Answer).where(Answer.id == answer_id).values(body=left))


def _erase_notes(session: Session, project: Project, hashes: list[str]) -> None:
    """Erase the text of miss notes. A miss keeps its kind, which reports count."""
    noted = MissNote.project_id == project.id, MissNote.state_hash.in_(hashes), MissNote.note != ""
    session.execute(update(MissNote).where(*noted).values(note=ERASED))


def _forget_slices(session: Session, holders: set[int]) -> None:
    """Drop the stored slices, which are named by meta values. They are made again when they are next asked for."""
    session.execute(delete(RunArrays).where(RunArrays.run_id.in_(holders), RunArrays.name.startswith("slices ")))
