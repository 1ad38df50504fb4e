from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Query
from fastapi.responses import StreamingResponse
from sqlalchemy.orm import Session

from app.core.db.tables.baselines import Baseline
from app.core.db.tables.runs import Run
from app.core.jobs.exports import download
from app.core.kit.access import Editor, Viewer, api_router
from app.core.kit.actors import Actor
from app.core.kit.lookup import Db, find
from app.core.kit.paging import Page, Paged
from app.core.kit.responses import AsciiJson, verbatim
from app.experiments.baselines.choosing import default_baseline
from app.experiments.baselines.predictions import guesser
from app.runs.asking.columns import outcomes_of
from app.runs.asking.lookup import PathRun
from app.runs.rows import misses
from app.runs.rows.schemas import MissReading, Position, RowQuery, RowView
from app.runs.rows.selection import select_rows
from app.runs.rows.views import Guesser, row_views

router = api_router("Rows of a run")


@dataclass(frozen=True)
class Selected:
    positions: list[int]
    guess: Guesser


def selected(session: Db, run: PathRun, query: Annotated[RowQuery, Query()]) -> Selected:
    outcomes = outcomes_of(session, run)
    positions = select_rows(session, run, outcomes, query).tolist()
    if query.baseline_id is None:
        baseline = default_baseline(session, run)
    else:
        baseline = find(session, Baseline, query.baseline_id, run.project_id)
    return Selected(positions, guesser(session, run, baseline, outcomes))


Rows = Annotated[Selected, Depends(selected)]


@router.get("/runs/{run_id}/rows", response_model=Page[RowView])
def list_run_rows(_: Viewer, session: Db, run: PathRun, rows: Rows, window: Paged) -> AsciiJson:
    """List a run's rows with their answers, the most confident misses first."""
    page = rows.positions[window.offset : window.offset + window.limit]
    return verbatim(Page(row_views(session, run, page, rows.guess), len(rows.positions)))


@router.get("/runs/{run_id}/rows.jsonl", response_class=StreamingResponse)
def export_rows_as_jsonl(
    actor: Viewer, session: Db, run: PathRun, query: Annotated[RowQuery, Query()]
) -> StreamingResponse:
    """Export the rows that pass the filters, one JSON object a line."""
    return _export(session, actor, run, query, "jsonl")


@router.get("/runs/{run_id}/rows.csv", response_class=StreamingResponse)
def export_rows_as_csv(
    actor: Viewer, session: Db, run: PathRun, query: Annotated[RowQuery, Query()]
) -> StreamingResponse:
    """Export the rows that pass the filters, for a spreadsheet."""
    return _export(session, actor, run, query, "csv")


def _export(session: Session, actor: Actor, run: Run, query: RowQuery, suffix: str) -> StreamingResponse:
    about = {"run_id": run.id, "dataset_id": run.dataset_id, "query": query.model_dump(exclude_defaults=True)}
    return download(session, actor, "rows", run, f"run-{run.id}-rows.{suffix}", run.rows, **about)


@router.get("/runs/{run_id}/rows/{position}", response_model=RowView)
def read_row(_: Viewer, session: Db, run: PathRun, position: Position) -> AsciiJson:
    """Read one row of a run."""
    misses.find_row(session, run, position)
    guess = guesser(session, run, default_baseline(session, run))
    return verbatim(row_views(session, run, [position], guess)[0])


@router.put("/runs/{run_id}/rows/{position}/note", response_model=RowView)
def note_miss(actor: Editor, session: Db, run: PathRun, position: Position, reading: MissReading) -> AsciiJson:
    """Say why an answer missed. The note stays with the row across runs; a null `kind` removes it."""
    misses.note_miss(session, actor, run, position, reading)
    session.commit()
    return read_row(actor, session, run, position)
