import io
import subprocess
from pathlib import Path

import pytest

from tests.databases import one_database
from tests.housekeeping.config.files import EXAMPLE, desk
from tests.manual import snippet
from tests.receiver import LOOPBACK
from tests.server.cli.shell import Shell


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Shell(capsys)


@pytest.mark.parametrize(
    ("line", "said"),
    [("plan", "Missing argument"), ("plan a.yaml --yse", "No such option"), ("plan b.yaml", "b.yaml: No such file")]
    + [(line, "Set JEVBOARD_URL") for line in ("plan a.yaml", "apply a.yaml", "export")],
)
def test_no_error_exits_as_a_plan_with_changes_does(shell, line, said):
    Path("a.yaml").write_text(EXAMPLE)
    assert said in shell(f"config {line}", 1).err


def test_the_schema_needs_no_server(shell):
    assert "projects" in shell("config schema").json["properties"]


@one_database
def test_a_file_goes_from_a_plan_to_an_export(live, receiver, shell, monkeypatch):
    live.environment["JEVBOARD_WEBHOOK_ALLOW"] = LOOPBACK
    live.serve("--no-worker")
    monkeypatch.setenv("JEVBOARD_URL", live.url + "/")
    assert "Set JEVBOARD_TOKEN" in shell("config export", 1).err
    monkeypatch.setenv("JEVBOARD_TOKEN", live.http.headers["authorization"].split()[1])
    Path("jevboard.yaml").write_text(EXAMPLE, encoding="utf-16", newline="\r\n")
    assert "line 19: The variable ROUTING_SLACK is not set" in shell("config plan jevboard.yaml", 1).err
    for name in ("ROUTING_SLACK", "PAGER_WEBHOOK"):
        monkeypatch.setenv(name, receiver.url)
    shown = shell("config plan jevboard.yaml", 2).out + shell("config apply jevboard.yaml").out
    assert "8 changes made." in shown
    Path("jevboard.yaml").write_text(shell("config export").out)
    assert shell("config plan jevboard.yaml").out == "No changes.\n"
    assert "private-path" not in shown + Path("jevboard.yaml").read_text() + live.log.read_text()

    # A shorter retention, with no terminal, with each answer at one, and with --yes.
    def kept_for(days, answer, code, flags=""):
        Path("short.yaml").write_text(desk(f"settings: {{retention_days: {days}}}").replace("desk", "ticket-routing"))
        monkeypatch.setattr("sys.stdin", io.StringIO() if answer is None else Terminal(answer))
        assert f"deleted after {days} days" in shell(f"config apply short.yaml {flags}", code).out
        return live.get("/projects/ticket-routing/production/settings")["retention_days"]

    assert [kept_for(60, None, 1), kept_for(60, "\n", 1), kept_for(60, "y\n", 0)] == [180, 180, 60]
    assert kept_for(30, None, 0, "--yes") == 30

    step = snippet("09-automate.md", "config plan")
    step = step.replace("jevboard config", f"{' '.join(live.program)} config")
    assert subprocess.run(["sh", "-ec", step]).returncode == 0
    assert "retention_days: 30 -> 180" in Path("plan.txt").read_text()
    Path("jevboard.yaml").write_text(desk("nme: Desk"))
    assert subprocess.run(["sh", "-ec", step]).returncode == 1
