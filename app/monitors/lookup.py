from typing import Annotated

from app.db.tables.monitors import Monitor
from app.kit.lookup import from_path

PathMonitor = Annotated[Monitor, from_path(Monitor, "monitor_id")]
