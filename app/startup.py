"""What every command does before it touches the database."""

from app.db.migrate import migrate
from app.jobs import queue


def prepare_storage() -> None:
    migrate()
    queue.prepare()
