from typing import Annotated

from fastapi import Depends

from app.db.tables.runs import IMPORTING, Run
from app.kit.errors import NotFound
from app.kit.lookup import from_path


async def _stored(run: Annotated[Run, from_path(Run, "run_id")]) -> Run:
    if run.status == IMPORTING:
        raise NotFound(f"There is no run {run.id}.")
    return run


PathRun = Annotated[Run, Depends(_stored)]
