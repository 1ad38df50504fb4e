from typing import Annotated

from app.core.db.tables.monitors import Monitor
from app.core.kit.lookup import from_path

PathMonitor = Annotated[Monitor, from_path(Monitor, "monitor_id")]
