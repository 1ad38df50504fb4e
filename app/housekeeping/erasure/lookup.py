from typing import Annotated

from app.core.db.tables.erasures import Erasure
from app.core.kit.lookup import from_path

PathErasure = Annotated[Erasure, from_path(Erasure, "erasure_id")]
