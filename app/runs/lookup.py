from typing import Annotated

from app.db.tables.runs import Run
from app.kit.lookup import from_path

PathRun = Annotated[Run, from_path(Run, "run_id")]
