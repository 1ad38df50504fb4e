from datetime import timedelta

import pytest
from alembic import command
from sqlalchemy import select, update

from app.core.db.engine import engine, transaction
from app.core.db.migrate import alembic_config
from app.core.db.tables.accounts import Token
from app.core.db.tables.base import now
from app.server.startup import prepare_storage
from tests.databases import one_database, sqlite_only
from tests.signing_in import add_user, signed_in


def status_with(site, token, path="/projects"):
    return site.client().get("/api/v1" + path, headers={"Authorization": f"Bearer {token['token']}"}).status_code


def test_a_token_is_shown_once_and_works_until_revoked(site):
    token = site.post("/tokens", {"name": "reports", "role": "viewer"})
    assert token["token"].startswith(token["prefix"])
    assert site.get(f"/tokens/{token['id']}") == {name: token[name] for name in token if name != "token"}
    assert token["token"] not in str(site.get("/tokens")) + site.page("/admin/tokens") + site.page("/admin/audit")
    assert status_with(site, token) == 200
    revoked = site.post(f"/tokens/{token['id']}/revoke", expect=200)
    assert revoked["status"] == "revoked"
    assert status_with(site, token) == 401
    assert site.post(f"/tokens/{token['id']}/revoke", expect=200) == revoked
    assert site.get("/audit", action="token.revoked")["total"] == 1


def test_a_token_expires(site):
    token = site.post("/tokens", {"name": "trial", "role": "viewer", "expires_at": "2100-01-01T02:00:00+02:00"})
    assert token["expires_at"] == "2100-01-01T00:00:00Z"
    assert status_with(site, token) == 200
    with transaction() as session:
        session.execute(update(Token).where(Token.id == token["id"]).values(expires_at=now() - timedelta(seconds=1)))
    assert status_with(site, token) == 401
    assert site.get(f"/tokens/{token['id']}")["status"] == "expired"


def test_an_admin_token_for_one_project_cannot_widen_its_reach(site):
    site.project("desk")
    site.project("other")
    token = site.post("/tokens", {"name": "desk", "role": "admin", "project": "desk"})
    assert token["project"] == "desk"
    assert [status_with(site, token, f"/projects/{slug}") for slug in ("desk", "other")] == [200, 404]
    assert {status_with(site, token, path) for path in ("/tokens", "/users", "/audit", "/server")} == {403}
    limited = site.client("admin", "desk")
    assert limited.post("/api/v1/tokens", json={"name": "wider", "role": "admin"}).status_code == 403
    assert limited.get("/api/v1/account").json()["project"] == "desk"


@one_database
@pytest.mark.parametrize(
    ("fields", "status", "said"),
    [
        ({"expires_at": "2001-01-01T00:00:00Z"}, 422, "expires_at: use a time"),
        ({"expires_at": "0001-01-01T00:00:00+14:00"}, 422, "expires_at: use a time"),
        ({"expires_at": "9999-12-31T23:59:59-12:00"}, 422, "expires_at: use a time"),
        ({"project": "nowhere"}, 404, "no project 'nowhere'"),
        ({"project": ""}, 422, "project:"),
        ({"name": " "}, 422, "name:"),
    ],
)
def test_a_token_that_cannot_be_made_as_asked_is_not_made(site, fields, status, said):
    assert said in site.post("/tokens", {"name": "x", "role": "reader"} | fields, expect=status)["detail"]
    assert site.get("/tokens")["total"] == 1


def bearing(site, token):
    client = site.client()
    client.headers["Authorization"] = f"Bearer {token['token']}"
    return client


@pytest.mark.parametrize("change", [{"disabled": True}, {"role": "editor"}])
def test_no_token_of_a_former_admin_lets_them_back_in_and_all_can_be_revoked_with_them(site, change):
    ana = signed_in(site, email="ana@example.com")
    add_user(site, email="ben@example.com")
    new = {"name": "mine", "role": "admin"}
    own = bearing(site, ana.post("/api/v1/tokens", json=new).json())
    derived = bearing(site, own.post("/api/v1/tokens", json=new | {"name": "derived"}).json())
    derived.post("/api/v1/invitations", json={"email": "ana@elsewhere.example", "role": "admin"})

    site.call("PATCH", "/users/1", 200, json=change)

    assert site.get("/invitations")["total"] == 0
    for client in (own, derived):
        ways_back = [
            client.patch("/api/v1/users/1", json={"disabled": False, "role": "admin"}),
            client.post("/api/v1/invitations", json={"email": "ana@elsewhere.example", "role": "admin"}),
            client.post("/api/v1/password-resets", json={"user_id": 2}),
            client.post("/api/v1/tokens", json=new),
        ]
        assert [response.status_code for response in ways_back] == [403] * 4
        assert client.get("/api/v1/projects").status_code == 200
    site.call("PATCH", "/users/1", 200, json={"revoke_tokens": True})
    assert [client.get("/api/v1/projects").status_code for client in (own, derived, site.http)] == [401, 401, 200]


def test_tokens_of_one_name_are_told_apart_when_one_is_revoked(site):
    old, new = (site.post("/tokens", {"name": "sdk", "role": "reader"}) for _ in range(2))
    for token in (old, new):
        assert f"Revoke sdk ({token['prefix']}…), the reader token that admin (token) made" in site.page(
            "/admin/tokens"
        )
    page = site.http.post(f"/admin/tokens/{old['id']}/revoke", follow_redirects=True).text
    assert f"The token sdk ({old['prefix']}…) is revoked." in page


@sqlite_only  # it writes a SQLite file as the first release did
def test_tokens_from_before_they_had_owners_are_traced_to_their_makers(site, tmp_path):
    site.set(data_dir=tmp_path)
    made = [("a", "ana@example.com"), ("b", "a (token)"), ("c", "command line"), ("d", "c (token)")]
    config = alembic_config()
    with engine().begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0001")
        connection.exec_driver_sql(
            "INSERT INTO users (id, created_at, email, password_hash, role, disabled) "
            "VALUES (7, '2026-01-01', 'ana@example.com', '', 'admin', 1)"
        )
        connection.exec_driver_sql(
            "INSERT INTO tokens (created_at, name, role, digest, prefix, author) "
            "VALUES ('2026-01-01', ?, 'admin', ?, '', ?)",
            [(name, name, author) for name, author in made],
        )
    prepare_storage()
    with transaction() as session:
        assert session.scalars(select(Token.owner_id).order_by(Token.id)).all() == [7, 7, None, None]
