"""jev-eval's cache files, in as runs and out of them."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from typing import BinaryIO

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from app.datasets.rows import PAGE_ROWS
from app.db.engine import transaction
from app.db.tables.base import now
from app.db.tables.projects import Project
from app.db.tables.runs import IMPORTING, Run
from app.kit.actors import Actor
from app.runs import answers, lifecycle, models, progress
from app.runs.answers import NewCall
from app.runs.details import scan_details
from app.runs.scores import Answered, Packer, StoredAnswer
from jevboard.formats.cache import CacheCell, CacheRow, cache_line, cache_record, cache_rows, survey_cache
from jevboard.formats.hashes import to_json

_ABANDONED = timedelta(hours=6)
_META_FIELDS = 1000
_MOST_TOKENS = 2**31 - 1


def import_cache(session: Session, actor: Actor, project: Project, file: BinaryIO, name: str | None) -> Run:
    """The file is checked whole, then stored in short transactions, unseen until the last."""
    survey = survey_cache(file)
    source = survey.source
    run = Run(
        project_id=project.id,
        name=(name or "Imported cache")[:200],
        kind="import",
        status=IMPORTING,
        author=actor.name,
        questions=source.questions,
        as_sent=source.as_sent,
        model=source.model,
        price=models.price_for(source.model),
        rows=survey.rows,
        started_at=now(),
    )
    session.add(run)
    session.commit()
    packer, rows = Packer(source.questions), cache_rows(file, survey)
    calls: dict[str, int] = {}
    fields: dict[str, None] = {}
    while page := list(islice(rows, PAGE_ROWS // 2)):
        progress.record(session, run, packer, _save_answers(session, run, page, calls))
        session.commit()
        session.refresh(run)
        if len(fields) < _META_FIELDS:
            fields |= {field: None for row in page for field in row.meta}
    lifecycle.finish(session, run)
    run.meta_fields = list(fields)[:_META_FIELDS]
    return run


def forget_abandoned_imports() -> None:
    with transaction() as session:
        abandoned = select(Run.id).where(Run.status == IMPORTING, Run.created_at < now() - _ABANDONED)
        for run_id in session.scalars(abandoned).all():
            session.execute(delete(Run).where(Run.id == run_id))


def _save_answers(session: Session, run: Run, page: list[CacheRow], calls: dict[str, int]) -> list[Answered]:
    """They get no key, so they never enter the shared cache. `calls` gains the id of each call by its name."""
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


def cache_lines(run: Run) -> Iterator[str]:
    for row in scan_details(run.id, range(run.first_row, run.first_row + run.rows)):
        for qid, question in run.questions.items():
            if qid not in row.labels:
                continue
            answer = row.answers.get(qid)
            record = cache_record(
                model=run.model,
                row=row.position,
                state_hash=row.state_hash,
                qid=qid,
                question=question,
                answer=answer and answer.body,
                gold=row.labels[qid],
                meta=row.meta,
                state_chars=row.chars,
                call=answer and f"{answer.call_id:012x}",
                input_tokens=answer and answer.input_tokens,
                error=None if answer else row.errors.get(qid),
                unusable=row.errors.get(qid) if answer else None,
                answered_by=answer and answer.version,
                seconds=answer and answer.seconds,
                request_id=answer and answer.request_id,
                as_sent=run.as_sent,
            )
            yield cache_line(record)
