from typing import Annotated

from app.core.db.tables.queues import Queue, QueueItem
from app.core.kit.lookup import from_path

PathQueue = Annotated[Queue, from_path(Queue, "queue_id")]
PathItem = Annotated[QueueItem, from_path(QueueItem, "item_id")]
