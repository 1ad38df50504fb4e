from typing import Annotated

from fastapi import Depends

from app.core.db.tables.datasets import Dataset
from app.core.kit.access import Viewer, api_router
from app.core.kit.lookup import Db, Id, PathProject, find
from app.core.kit.paging import Paged
from app.publishing.leaderboard.schemas import Leaderboard
from app.publishing.leaderboard.service import Terms, leaderboard

router = api_router("Wordings")


@router.get("/projects/{slug}/leaderboard")
def read_leaderboard(
    _: Viewer, session: Db, project: PathProject, dataset_id: Id, terms: Annotated[Terms, Depends()], window: Paged
) -> Leaderboard:
    """Rank the wordings and models that were run on a dataset, the best coverage at the target first."""
    return leaderboard(session, project, find(session, Dataset, dataset_id, project), terms, window)
