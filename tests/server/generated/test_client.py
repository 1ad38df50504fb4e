"""A client that is generated from the schema, as the manual says."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.databases import one_database
from tests.manual import snippet
from tests.shared import missing
from tests.team import QUESTIONS, jsonl, tickets

HERE = Path(__file__).parent
GENERATOR = Path(sys.prefix, "generator", "bin")


@one_database
def test_the_generator_has_no_warning_and_its_client_does_the_main_job(live, tmp_path):
    if not (GENERATOR / "openapi-python-client").exists():
        missing("openapi-python-client is not installed; make test-all installs it")
    live.serve()
    (tmp_path / "questions.json").write_text(json.dumps({"questions": QUESTIONS}))
    (tmp_path / "labeled.jsonl").write_bytes(jsonl(tickets(300)))
    environment = {"PATH": f"{GENERATOR}:{os.environ['PATH']}", "PYTHONPATH": str(tmp_path), "JEVBOARD_URL": live.url}
    environment["JEVBOARD_TOKEN"] = live.http.headers["authorization"].split()[1]

    def run(*command):
        ran = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    run("bash", "-ec", snippet("reference/api.md", "openapi-python-client"))
    paths = live.http.get("/openapi.json").json()["paths"].values()
    functions = {file.stem for file in (tmp_path / "jevboard_api" / "api").glob("*/[!_]*.py")}
    assert functions == {operation["operationId"] for methods in paths for operation in methods.values()}

    said = run("python", HERE / "main_job.py")
    assert re.search(r"^team: [\d.]+% of 300$", said, re.MULTILINE)
    assert f"health: {live.get('/projects/ticket-routing/health')['status']}" in said
    served = live.get("/projects/ticket-routing/thresholds.json")
    assert json.loads((tmp_path / "thresholds.json").read_text()) == served
    assert live.get("/projects/ticket-routing/monitors")["total"] == 1
    assert len((tmp_path / "exported.jsonl").read_text().splitlines()) == 300
