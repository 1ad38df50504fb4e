"""Alembic's entry point. The service passes its connection; the `alembic` command uses the settings' database."""

from typing import Any, Literal

from alembic import context
from sqlalchemy import Connection, TypeDecorator

from app.core.db.engine import engine
from app.core.db.tables.base import Base


def include_name(name: str | None, kind: str, parents: Any) -> bool:
    """DBOS keeps its own tables in the same SQLite file."""
    return kind != "table" or name in Base.metadata.tables


def render_item(kind: str, item: Any, _: Any) -> str | Literal[False]:
    """A migration names plain types, so that it never depends on code that may change."""
    return f"sa.{type(item.impl).__name__}()" if kind == "type" and isinstance(item, TypeDecorator) else False


def run(connection: Connection) -> None:
    context.configure(
        connection=connection,
        target_metadata=Base.metadata,
        include_name=include_name,
        render_item=render_item,
        render_as_batch=True,
    )
    with context.begin_transaction():
        context.run_migrations()


if given := context.config.attributes.get("connection"):
    run(given)
else:
    with engine().begin() as own:
        run(own)
