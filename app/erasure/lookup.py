from typing import Annotated

from app.db.tables.erasures import Erasure
from app.kit.lookup import from_path

PathErasure = Annotated[Erasure, from_path(Erasure, "erasure_id")]
