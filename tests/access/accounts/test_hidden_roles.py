"""Someone who is limited to projects has no other role waiting for the day that the limit is lifted."""

import json
import sqlite3
from contextlib import closing

import pytest
from alembic import command
from sqlalchemy import create_engine

from app.core.db.migrate import alembic_config
from tests.signing_in import PASSWORD, key_of


def test_lifting_a_limit_gives_no_more_than_the_role_that_is_named(site):
    site.project("a")
    for email, held, lifted in (("kim@example.com", "editor", "viewer"), ("lee@example.com", "labeler", "labeler")):
        link = site.post("/invitations", {"email": email, "role": "editor", "projects": {"a": held}})["url"]
        site.client().post("/welcome", data={"key": key_of(link), "password": PASSWORD})
        path = next(f"/users/{one['id']}" for one in site.get("/users")["items"] if one["email"] == email)
        site.call("PATCH", path, 409, json={"role": "editor"})
        assert site.call("PATCH", path, 200, json={"projects": None})["role"] == lifted
        site.call("PATCH", path, 200, json={"role": "editor"})
        assert site.call("PATCH", path, 200, json={"projects": {"a": held}})["role"] == lifted
        assert site.call("PATCH", path, 200, json={"projects": None, "role": "editor"})["role"] == "editor"


@pytest.mark.slow
def test_the_migration_drops_the_hidden_roles_that_were_stored(tmp_path):
    file, config = tmp_path / "old.sqlite3", alembic_config()

    def upgrade(revision):
        with create_engine(f"sqlite:///{file}").begin() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, revision)

    upgrade("0024")
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.executemany(
            "INSERT INTO users (id, email, limited, subject, role, password_hash, disabled, created_at) "
            "VALUES (?, ?, ?, ?, 'editor', '!', 0, '2026-01-01')",
            [(1, "signs on", 0, "sub"), (2, "edits", 1, None), (3, "labels", 1, None)],
        )
        database.executemany(
            "INSERT INTO memberships (user_id, role, project_id, created_at) VALUES (?, ?, 1, '2026-01-01')",
            [(2, "editor"), (3, "labeler")],
        )
        database.executemany(
            "INSERT INTO links (digest, limits, purpose, role, author, expires_at, created_at) "
            "VALUES (?, ?, 'invitation', 'editor', 'ana', '2026-01-08', '2026-01-01')",
            [("a", None), ("b", json.dumps([{"project": 1, "slug": "a", "role": "editor"}]))],
        )
        upgrade("0025")
        users = database.execute("SELECT role, role_source FROM users ORDER BY id").fetchall()
        assert users == [("editor", "claim"), ("viewer", "jevboard"), ("labeler", "jevboard")]
        assert database.execute("SELECT role FROM links ORDER BY id").fetchall() == [("editor",), ("viewer",)]
