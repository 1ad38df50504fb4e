"""Importing a jev-eval cache as a finished run."""

from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from app.core.db.selection import Selection
from app.core.db.tables.base import now
from app.core.db.tables.jobs import Job, JobKind
from app.core.db.tables.projects import Project
from app.core.db.tables.runs import Call, Run, RunKind, RunPurpose, RunRow, RunStatus
from app.core.jobs import files
from app.core.jobs import service as jobs
from app.core.jobs.batches import delete_in_batches
from app.core.jobs.turns import Work
from app.core.kit.actors import Actor
from app.data.datasets.rows import PAGE_ROWS
from app.runs.asking import answers, lifecycle, models, progress
from app.runs.asking.answers import NewCall
from app.runs.asking.scores import Answered, Packer, StoredAnswer
from jevboard.formats.cache import CacheCell, CacheRow, Survey, cache_rows, survey_cache
from jevboard.formats.hashes import to_json
from jevboard.jev.connections import DEFAULT_CONNECTION

ROWS_A_SAVE = PAGE_ROWS // 2
_META_FIELDS = 1000
_MOST_TOKENS = 2**31 - 1


def start_import(session: Session, actor: Actor, project: Project, file: BinaryIO, name: str | None) -> Job:
    name = (name or "Imported cache")[:200]
    about = project.id, f"Importing {name}", {"name": name}
    return jobs.start(session, JobKind.CACHE_IMPORT, actor, *about, file=files.keep(file))


def import_cache(session: Session, work: Work) -> dict[str, int]:
    """Check a cache file whole, then store it a page at a time. The run is hidden until the last page."""
    with work.file.open("rb") as file:
        work.save(stage="checking the file")
        survey = survey_cache(file)
        run = session.get_one(Run, work.job.cursor["run"]) if work.job.cursor else _new_run(session, work, survey)
        packer, rows = Packer(run.questions), cache_rows(file, survey)
        calls = _calls_so_far(session, run, islice(rows, run.rows_done)) if run.rows_done else {}
        while page := list(islice(rows, ROWS_A_SAVE)):
            progress.record(session, run, packer, _save_answers(session, run, page, calls))
            session.refresh(run)
            fields = dict.fromkeys([*run.meta_fields, *(field for row in page for field in row.meta)])
            run.meta_fields = list(fields)[:_META_FIELDS]
            work.save({"run": run.id}, stage="storing", done=run.rows_done, total=run.rows)
    lifecycle.finish(session, run)
    run.hidden = False
    return {"run_id": run.id}


def discard_import(session: Session, work: Work) -> None:
    if run_id := work.job.cursor.get("run"):
        delete_in_batches(work, RunRow.position, RunRow.run_id == run_id)
        session.execute(delete(Run).where(Run.id == run_id))


def _new_run(session: Session, work: Work, survey: Survey) -> Run:
    source = survey.source
    run = Run(
        project_id=work.job.project_id,
        name=work.job.params["name"],
        purpose=RunPurpose.EXPERIMENT,
        selection=Selection.of(range(survey.rows)),
        kind=RunKind.IMPORT,
        status=RunStatus.CANCELLED,
        hidden=True,
        author=work.job.author,
        questions=source.questions,
        as_sent=source.as_sent,
        model=source.model,
        pinned_model=source.pinned,
        price=models.price_for(source.model, models.find_connection(DEFAULT_CONNECTION)),
        started_at=now(),
    )
    session.add(run)
    session.flush()
    return run


def _calls_so_far(session: Session, run: Run, stored: Iterator[CacheRow]) -> dict[str, int]:
    """Find the ids of the calls stored so far, which were saved in the order in which the file first names them."""
    names = dict.fromkeys(cell.call or "" for row in stored for cell in row.cells.values() if cell.answer is not None)
    return dict(
        zip(names, session.scalars(select(Call.id).where(Call.run_id == run.id).order_by(Call.id)), strict=True)
    )


def _save_answers(session: Session, run: Run, page: list[CacheRow], calls: dict[str, int]) -> list[Answered]:
    """Store a page's answers with no key, to keep them out of the shared cache. Add each call's id to `calls`."""
    cells = [(row, qid, cell) for row in page for qid, cell in row.cells.items() if cell.answer is not None]
    new = {cell.call or "": _call(cell) for _, _, cell in cells if cell.call not in calls}
    calls |= zip(new, answers.save_calls(session, run.id, list(new.values())), strict=True)
    ids = answers.save_answers(session, [(calls[cell.call or ""], None, cell.answer) for _, _, cell in cells])
    stored = {row.position: _unanswered(row) for row in page}
    for (row, qid, cell), id_ in zip(cells, ids, strict=True):
        stored[row.position].answers[qid] = StoredAnswer(id_, cell.answer, calls[cell.call or ""], *_call(cell))
    return list(stored.values())


def _call(cell: CacheCell) -> NewCall:
    tokens = cell.input_tokens and min(cell.input_tokens, _MOST_TOKENS)
    return NewCall(cell.answered_by, tokens, cell.seconds, cell.request_id)


def _unanswered(row: CacheRow) -> Answered:
    gold = {qid: cell.gold for qid, cell in row.cells.items()}
    errors = {qid: cell.error or "the cache has no answer" for qid, cell in row.cells.items() if cell.answer is None}
    kept = to_json({"state_hash": row.state_hash, "chars": row.chars, "labels": gold, "meta": row.meta})
    return Answered(row.position, row.state_hash, row.chars, gold, errors=errors, imported=kept)
