from typing import Annotated

from app.core.db.tables.monitors import Alert
from app.core.kit.lookup import from_path

PathAlert = Annotated[Alert, from_path(Alert, "alert_id")]
