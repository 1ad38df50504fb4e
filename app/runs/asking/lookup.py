from typing import Annotated

from app.core.db.tables.runs import Run
from app.core.kit.lookup import from_path

PathRun = Annotated[Run, from_path(Run, "run_id")]
