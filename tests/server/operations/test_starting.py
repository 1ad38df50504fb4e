import re
import socket
import stat

import pytest

from app.core.settings import Settings
from jevboard.errors import InputError
from jevboard.jev.settings import read_settings
from tests.databases import one_database, postgres_only, sqlite_only
from tests.live import free_port


def refusal(live, *arguments):
    ended = live.command(*arguments, timeout=300)
    assert ended.returncode == 2
    assert "Traceback" not in ended.stderr
    return ended.stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("JEVBOARD_PORT", "eighty"),
        ("JEVBOARD_RATE_LIMIT", "-3"),
        ("JEVBOARD_LOG_LEVEL", "chatty"),
        ("JEVBOARD_TRUSTED_PROXIES", "nginx"),
        ("JEVBOARD_WEBHOOK_ALLOW", "10.0.0.0/99"),
        ("JEVBOARD_BASE_URL", "example.org/board"),
        ("JEVBOARD_BASE_URL", "https://example.org//board"),
        ("JEVBOARD_BASE_URL", "https://me:hunter22@example.org"),
        ("JEVBOARD_DATABASE_URL", "mysql://me:hunter22@db/jevboard"),
        ("JEVBOARD_DATABASE_URL", "postgresql://me:hunter@22@db/jevboard"),
        ("TYPESAFE_AI_BASE_URL", "ftp://jev"),
    ],
)
def test_a_wrong_setting_is_named_and_its_value_is_not_shown(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=name) as refused:
        read_settings(Settings)
    assert value not in refused.value.detail


@one_database
def test_what_stops_a_start_is_said_in_a_line(live, tmp_path):
    with socket.create_server(("127.0.0.1", live.port)):
        assert f"Port {live.port} is in use" in refusal(live, "serve")
    (tmp_path / "file").touch()
    live.environment["JEVBOARD_DATA_DIR"] = str(tmp_path / "file" / "data")
    assert "Check JEVBOARD_DATA_DIR" in refusal(live, "token", "list")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        live.environment["JEVBOARD_DATABASE_URL"] = f"postgres://me:hunter22@127.0.0.1:{closed.getsockname()[1]}/jev"
        said = refusal(live, "worker")
    assert "Check JEVBOARD_DATABASE_URL" in said
    assert "hunter22" not in said
    live.environment["JEVBOARD_TIMEOUT"] = "soon"
    assert "JEVBOARD_TIMEOUT" in refusal(live, "serve")


@sqlite_only
def test_a_sqlite_file_has_one_server_and_is_private(live, tmp_path):
    live.environment["JEVBOARD_DATA_DIR"] = str(tmp_path)
    live.serve()
    assert "Another Jevboard server" in refusal(live, "serve", "--no-worker", "--port", str(free_port()))
    assert live.get("/server")["worker_alive"]
    modes = {stat.S_IMODE((tmp_path / f"jevboard.sqlite3{end}").stat().st_mode) for end in ("", "-wal")}
    assert modes == {0o600}


@sqlite_only
def test_a_server_whose_worker_cannot_start_ends_and_says_why(live):
    live.start_worker()
    assert "Another worker is using" in refusal(live, "serve")


@sqlite_only
def test_a_restart_on_sqlite_does_not_wait_for_libraries_that_it_has_no_use_for(live):
    live.command("token", "list", check=True)
    live.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    live.serve("--no-worker")
    before_serving = live.log.read_text().partition("Jevboard is serving")[0]
    imported = set(re.findall(r"\| +(\w+)$", before_serving, re.MULTILINE))
    assert "sqlalchemy" in imported
    assert not imported & {"alembic", "authlib", "dbos", "psycopg", "pyarrow", "scipy"}


@postgres_only
def test_wrong_passwords_are_counted_across_processes_by_the_address_that_the_proxy_gives(live):
    first = live.serve("--no-worker")
    form = {"email": "ana@example.com", "password": "a guess"}
    assert [live.http.post("/sign-in", data=form).status_code for _ in range(5)] == [401] * 5
    live.kill(first)
    live.serve()
    assert live.http.post("/sign-in", data=form).status_code == 429
    assert live.http.post("/sign-in", data=form, headers={"X-Forwarded-For": "203.0.113.9"}).status_code == 401
