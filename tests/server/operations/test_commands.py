import io
import subprocess
import sys

import pytest

from app.server.cli.main import main
from app.server.operations import logs
from tests.databases import sqlite_only
from tests.signing_in import PASSWORD, key_of


@pytest.fixture
def jevboard(site, monkeypatch, capsys):
    """The command, in this process and on the site's database. pytest keeps its own log handlers."""
    monkeypatch.setattr(logs, "start_logging", lambda: None)

    def run(line, expect=0, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.StringIO(stdin))
        with pytest.raises(SystemExit) as ended:
            main(line.split())
        printed = capsys.readouterr()
        assert ended.value.code == expect, printed.err
        return printed.err if expect else printed.out

    return run


def test_tokens_are_created_listed_and_revoked(site, jevboard):
    assert "no project 'desk'" in jevboard("token create sdk --role viewer --project desk", 2)
    site.project("desk")
    (secret,) = jevboard("token create sdk --role viewer --project desk --days 30").splitlines()
    bearer = {"Authorization": f"Bearer {secret}"}
    assert site.http.get("/api/v1/account", headers=bearer).json()["project"] == "desk"
    number, *row, expiry = jevboard("token list").splitlines()[1].split()
    assert row == ["sdk", secret[:8], "viewer", "desk", "active"]
    assert site.get(f"/tokens/{number}")["expires_at"].startswith(expiry.removesuffix("Z"))
    jevboard(f"token revoke {number}")
    assert site.http.get("/api/v1/account", headers=bearer).status_code == 401
    assert "no token 99" in jevboard("token revoke 99", 2)


def test_users_are_managed_without_a_browser(site, jevboard):
    def sign_in(password):
        return site.client().post("/sign-in", data={"email": "ana@example.com", "password": password}).status_code

    assert "Choose a password" in jevboard("user create ana@example.com", 2, stdin="short\n")
    jevboard("user create ana@example.com --role admin", stdin=PASSWORD + "\n")
    assert sign_in(PASSWORD) == 303
    assert "last admin" in jevboard("user disable ana@example.com", 2)
    for line in ("user invite ben@example.com", "user reset-password Ana@example.com"):
        site.client().post("/welcome", data={"key": key_of(jevboard(line).strip()), "password": "another password"})
    jevboard("user set-role ben@example.com admin")
    jevboard("user disable ana@example.com")
    assert [line.split()[:3] for line in jevboard("user list").splitlines()[1:]] == [
        ["ben@example.com", "admin", "active"],
        ["ana@example.com", "admin", "disabled"],
    ]
    jevboard("user enable ana@example.com")
    assert sign_in("another password") == 303
    assert "no user" in jevboard("user enable nobody@example.com", 2)


@sqlite_only
def test_status_leaves_no_database_behind(site, jevboard, tmp_path):
    site.set(data_dir=tmp_path / "mistyped")
    assert "There is no database" in jevboard("status", 2)
    assert not (tmp_path / "mistyped").exists()


def test_the_offline_commands_do_not_pay_for_the_server_s_imports():
    loaded = "{'sqlalchemy', 'fastapi', 'dbos', 'uvicorn'} & set(sys.modules)"
    code = f"import sys; from app.server.cli.main import command_line; command_line(); print(*{loaded})"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
