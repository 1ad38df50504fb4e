from typing import Annotated

from app.db.tables.monitors import Check
from app.kit.lookup import from_path

PathCheck = Annotated[Check, from_path(Check, "check_id")]
