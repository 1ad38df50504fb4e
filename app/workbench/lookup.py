from typing import Annotated

from app.db.tables.wordings import Trial
from app.kit.lookup import from_path

PathTrial = Annotated[Trial, from_path(Trial, "trial_id")]
