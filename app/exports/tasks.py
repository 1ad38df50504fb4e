from sqlalchemy.orm import Session

from app.baselines.choosing import default_baseline
from app.baselines.predictions import guesser
from app.datasets.exports import jsonl_lines, table_lines
from app.datasets.rows import find_version
from app.datasets.sealed import unopened_seal_of
from app.db.tables.baselines import Baseline
from app.db.tables.datasets import Dataset
from app.db.tables.runs import Run
from app.exports import caches, rows
from app.jobs.exports import Export, exporter
from app.jobs.turns import Work
from app.kit.lookup import find
from app.rows.schemas import RowQuery
from app.rows.selection import select_rows
from app.runs.columns import outcomes_of


@exporter("dataset")
def dataset_rows(session: Session, work: Work) -> Export:
    params = work.job.params
    version = find_version(session, find(session, Dataset, params["dataset_id"], work.actor), params["version"])
    lines = table_lines if params["format"] == "csv" else jsonl_lines
    return Export(lines(session, version), version.rows, _seal_id(session, version.dataset_id))


@exporter("rows")
def run_rows(session: Session, work: Work) -> Export:
    run, query = _run(session, work), RowQuery.model_validate(work.job.params["query"])
    seal_id, outcomes = _seal_id(session, run.dataset_id), outcomes_of(session, run)
    positions = select_rows(session, run, outcomes, query)
    chosen = query.baseline_id
    baseline = default_baseline(session, run) if chosen is None else find(session, Baseline, chosen, run.project_id)
    guess = guesser(session, run, baseline, outcomes)
    if work.job.params["format"] == "csv":
        return Export(rows.as_csv(session, run, outcomes, positions, guess), len(positions), seal_id)
    return Export(rows.as_jsonl(session, run, positions, guess), len(positions), seal_id)


@exporter("cache")
def run_cache(session: Session, work: Work) -> Export:
    run = _run(session, work)
    return Export(caches.as_cache(session, run), run.rows_done, _seal_id(session, run.dataset_id))


def _seal_id(session: Session, dataset_id: int | None) -> int | None:
    seal = unopened_seal_of(session, dataset_id)
    return seal.id if seal else None


def _run(session: Session, work: Work) -> Run:
    return find(session, Run, work.job.params["run_id"], work.actor)
