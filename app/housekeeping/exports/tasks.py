"""The jobs that write each kind of download."""

from sqlalchemy.orm import Session

from app.core.db.tables.baselines import Baseline
from app.core.db.tables.datasets import Dataset
from app.core.db.tables.projects import Project
from app.core.db.tables.runs import Run
from app.core.jobs.exports import Export, exporter
from app.core.jobs.turns import Work
from app.core.kit.lookup import find
from app.core.kit.paging import Window
from app.data.datasets.exports import jsonl_lines, table_lines
from app.data.datasets.rows import find_version
from app.data.datasets.sealed import unopened_seal_of
from app.experiments.baselines.choosing import default_baseline
from app.experiments.baselines.predictions import guesser
from app.housekeeping.exports import caches, decisions, rows
from app.monitoring.audits.labels import AuditLabels
from app.monitoring.decisions.finding import AT_ONCE, page_of_decisions
from app.monitoring.decisions.schemas import DecisionFilter
from app.runs.asking.columns import outcomes_of
from app.runs.rows.schemas import RowQuery
from app.runs.rows.selection import select_rows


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


@exporter("decisions")
def logged_decisions(session: Session, work: Work) -> Export:
    project, params = session.get_one(Project, work.job.project_id), work.job.params
    wanted = DecisionFilter.model_validate(params["filters"] | {"count_all": True})
    rows = page_of_decisions(session, project, wanted, Window(limit=1)).total
    pages = decisions.pages_of(project, wanted, AuditLabels(session, project))
    texts = decisions.WRITERS[params["format"]](pages, decisions.questions_of(session, project))
    return Export(texts, rows, rows_a_text=AT_ONCE, changing=True)


def _seal_id(session: Session, dataset_id: int | None) -> int | None:
    seal = unopened_seal_of(session, dataset_id)
    return seal.id if seal else None


def _run(session: Session, work: Work) -> Run:
    return find(session, Run, work.job.params["run_id"], work.actor)
