from typing import Annotated

from app.core.db.tables.jobs import Job
from app.core.kit.lookup import from_path

PathJob = Annotated[Job, from_path(Job, "job_id")]
