from typing import Annotated

from app.db.tables.monitors import Alert
from app.kit.lookup import from_path

PathAlert = Annotated[Alert, from_path(Alert, "alert_id")]
