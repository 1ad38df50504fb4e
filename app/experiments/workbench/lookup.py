from typing import Annotated

from app.core.db.tables.wordings import Trial
from app.core.kit.lookup import from_path

PathTrial = Annotated[Trial, from_path(Trial, "trial_id")]
