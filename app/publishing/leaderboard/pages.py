from fastapi import Request, Response

from app.core.db.tables.datasets import Dataset
from app.core.db.tables.runs import UNFINISHED, Run
from app.core.kit.access import Viewer, page_router
from app.core.kit.lookup import Db, Id, PathProject, find
from app.core.kit.numbers import share, share_as_typed
from app.core.kit.paging import Window
from app.core.kit.render import render
from app.data.datasets.service import listed_datasets
from app.publishing.leaderboard.service import MOST_WORDINGS, Terms, latest_dataset_id, leaderboard
from app.runs.asking.lists import RunList, listed_runs
from jevboard.errors import InputError

router = page_router()

_LINES_A_PAGE = 20


@router.get("/projects/{slug}/leaderboard")
def leaderboard_page(
    request: Request,
    _: Viewer,
    session: Db,
    project: PathProject,
    dataset_id: Id | None = None,
    target_accuracy: str = "",
    question: str = "",
    against: Id | None = None,
    offset: Id = 0,
) -> Response:
    dataset_id = latest_dataset_id(session, project) if dataset_id is None else dataset_id
    if dataset_id is None:
        return render(request, "publishing/leaderboard/leaderboard.html", board=None, dataset=None)
    dataset, window, error = find(session, Dataset, dataset_id, project), Window(MOST_WORDINGS), None
    try:
        target = share(target_accuracy, "The accuracy") if target_accuracy.strip() else None
        board = leaderboard(session, project, dataset, Terms(target, question or None, against), window)
    except InputError as refusal:
        board, error = leaderboard(session, project, dataset, Terms(), window), refusal
    unfinished = session.scalars(listed_runs(project, RunList.RANKED).where(Run.status.in_(UNFINISHED)))
    context = {
        "board": board,
        "window": Window(_LINES_A_PAGE, offset),
        "dataset": dataset,
        "datasets": {dataset.id: dataset.name}
        | {one.dataset_id: one.dataset.name for one in session.scalars(listed_datasets(project).limit(100))},
        "target": share_as_typed(board.target_accuracy),
        "under_way": [run for run in unfinished if run.dataset_id == dataset.id],
    }
    return render(request, "publishing/leaderboard/leaderboard.html", error, **context)
