"""The commands beside a real server."""

from pathlib import Path

from tests.databases import one_database
from tests.server.cli.shell import read_json, write_json, write_lines
from tests.team import QUESTIONS, tickets


@one_database
def test_files_pass_between_the_commands_and_the_service(shell, live, jev, monkeypatch):
    write_lines("rows.jsonl", tickets(80))
    write_json("config.json", {"questions": QUESTIONS})
    run = "run --data rows.jsonl --config config.json --model jev-1.14.0 --cache"
    shell(f"{run} run.jsonl")
    shell("thresholds --cache run.jsonl --max-escalation 0.3 --out mine.json")
    live.serve()
    live.project()
    monkeypatch.setenv("JEVBOARD_TOKEN", live.command("token", "create", "ci", "--role", "reader").stdout)
    pull = f"pull {live.url}/api/v1/projects/desk/thresholds.json --out gates.json"
    assert "HTTP 404" in shell(pull, 2).err

    live.upload("/projects/desk/thresholds/import", Path("mine.json").read_bytes(), "thresholds.json")
    shell(pull)
    assert Path("gates.json").read_bytes() == Path("mine.json").read_bytes()
    assert "up to date" in shell(pull).err

    imported = live.upload("/projects/desk/runs/import", Path("run.jsonl").read_bytes(), "run.jsonl")
    live.finish(imported["id"])
    live.post("/projects/desk/thresholds", {"run_id": imported["id"], "max_escalation": 0.3})
    assert "revision 2" in shell(pull).err

    # Imported again, the file still calls itself revision 2.
    live.upload("/projects/desk/thresholds/import", Path("gates.json").read_bytes(), "thresholds.json")
    assert "up to date: revision 3" in shell(pull).err
    assert read_json("gates.json")["questions"] == read_json("mine.json")["questions"]

    Path("exported.jsonl").write_bytes(live.http.get(f"/api/v1/runs/{imported['id']}/cache.jsonl").content)
    assert shell(f"{run} exported.jsonl --json").json["calls"] == 0
