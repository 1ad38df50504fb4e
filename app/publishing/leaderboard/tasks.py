"""Ranking a dataset of many wordings in the background, so that its leaderboard need not read all of their rows.

What is stored only saves time. A request that finds no figures for its own terms works them out.
"""

from sqlalchemy import delete, distinct, func, select
from sqlalchemy.orm import Session

from app.core.db.engine import transaction
from app.core.db.tables.datasets import Dataset, DatasetVersion
from app.core.db.tables.runs import Run, RunStatus
from app.core.db.tables.thresholds import PRODUCTION, Channel
from app.core.db.tables.wordings import Ranking, Try
from app.core.jobs.registry import Turn, reconciler, task
from app.core.kit.lookup import project_of
from app.publishing.leaderboard.service import Contest, Terms
from app.runs.asking.lists import RunList, meant_for
from app.runs.asking.remembered import stamps_of
from jevboard.version import __version__

FEW_WORDINGS = 5  # are ranked in the request soon enough
_RANK = "leaderboard.rank"


@reconciler
def outdated_rankings() -> list[Turn]:
    with transaction() as session:
        current = _inputs(session)
        stored = dict(session.execute(select(Ranking.dataset_id, Ranking.inputs)).all()) if current else {}
    return [Turn(_RANK, id_, "leaderboard") for id_, inputs in current.items() if stored.get(id_) != inputs]


def give_up(dataset_id: int) -> None:
    """Store no figures. The leaderboard then works them out itself, and shows whatever goes wrong."""
    _store(dataset_id, with_figures=False)


@task(_RANK, give_up)
def rank(dataset_id: int) -> None:
    _store(dataset_id, with_figures=True)


def _store(dataset_id: int, *, with_figures: bool) -> None:
    with transaction() as session:
        if (inputs := _inputs(session).get(dataset_id)) is None:
            return
        dataset = session.get_one(Dataset, dataset_id)
        ranking = Ranking(project_id=dataset.project_id, dataset_id=dataset_id, inputs=inputs, terms="", lines={})
        if with_figures:
            contest = Contest(session, project_of(session, dataset), dataset, Terms())
            ranking.terms = contest.figures.digest(contest.target)
            ranking.lines = contest.figures.lines(contest.shown, contest.target)
        session.execute(delete(Ranking).filter_by(dataset_id=dataset_id))
        session.add(ranking)


def _inputs(session: Session) -> dict[int, str]:
    """Give each dataset of many wordings a text that changes with its runs, its seals and the live revision."""
    many = select(Try.dataset_id).group_by(Try.dataset_id)
    many = many.having(func.count(distinct(Try.wording + Try.model)) > FEW_WORDINGS)
    done = (
        select(DatasetVersion.dataset_id, Run.project_id, func.count(), func.sum(Run.id))
        .join(Run.dataset_version)
        .where(DatasetVersion.dataset_id.in_(many), meant_for(RunList.RANKED), Run.status == RunStatus.DONE)
    )
    if not (datasets := session.execute(done.group_by(DatasetVersion.dataset_id, Run.project_id)).all()):
        return {}
    live = select(Channel.project_id, Channel.revision_id).filter_by(name=PRODUCTION)
    stamps = stamps_of(session, {project_id for _, project_id, *_ in datasets}, live)
    return {id_: f"{__version__} {runs} {ids} {stamps[project_id].hex()}" for id_, project_id, runs, ids in datasets}
