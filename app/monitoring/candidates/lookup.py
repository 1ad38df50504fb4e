from typing import Annotated

from app.core.db.tables.candidates import Candidate
from app.core.kit.lookup import from_path

PathCandidate = Annotated[Candidate, from_path(Candidate, "candidate_id")]
