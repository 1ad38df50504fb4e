"""Bringing the database up to this release."""

from alembic import command
from alembic.config import Config

from app.assets import MIGRATIONS
from app.db.engine import engine
from app.settings import settings


def alembic_config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def migrate() -> None:
    settings().data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    config = alembic_config()
    with engine().begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
