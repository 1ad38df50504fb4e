"""A seeded schemathesis run over the API."""

import os
import subprocess
import sysconfig
from pathlib import Path

from tests.everything import fill
from tests.receiver import LOOPBACK

EXAMPLES = os.environ.get("JEVBOARD_TEST_EXAMPLES", "4")
# Those that would lock the run out, remove what it works on, or look up a made-up host name.
SPARED = r"^(DELETE |POST /api/v1/tokens/.*/revoke|(POST|PATCH) .*/webhooks(/\{webhook_id\})?$)"


def test_no_request_that_the_schema_suggests_causes_a_server_error(live, receiver):
    live.environment["JEVBOARD_WEBHOOK_ALLOW"] = LOOPBACK
    live.serve()
    ids = fill(live, receiver, rows=120)
    fixed = {f"path.{name}": value for name, value in ids.items()} | {"query.a": ids["a"], "query.b": ids["b"]}
    settings = "[parameters]\n" + "".join(f'"{name}" = "{value}"\n' for name, value in fixed.items())
    (live.folder / "schemathesis.toml").write_text(settings)
    command = [Path(sysconfig.get_path("scripts"), "schemathesis"), "run", f"{live.url}/openapi.json"]
    command += [
        "--header",
        f"Authorization: {live.http.headers['authorization']}",
        "--checks",
        "not_a_server_error",
    ]
    command += ["--seed", "1", "--max-examples", EXAMPLES, "--phases", "fuzzing", "--mode", "all"]
    command += ["--exclude-name-regex", SPARED, "--generation-database", "none", "--suppress-health-check", "all"]
    result = subprocess.run(command, cwd=live.folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-8000:]
    log = live.log.read_text()
    assert log.count(" 422 ") > 50
    assert "Traceback" not in log
