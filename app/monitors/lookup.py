from typing import Annotated

from app.db.tables.monitors import Alert, Check, Monitor
from app.kit.lookup import from_path

PathMonitor = Annotated[Monitor, from_path(Monitor, "monitor_id")]
PathCheck = Annotated[Check, from_path(Check, "check_id")]
PathAlert = Annotated[Alert, from_path(Alert, "alert_id")]
