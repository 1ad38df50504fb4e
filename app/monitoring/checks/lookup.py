from typing import Annotated

from app.core.db.tables.monitors import Check
from app.core.kit.lookup import from_path

PathCheck = Annotated[Check, from_path(Check, "check_id")]
