"""A seeded schemathesis run over the API."""

import os
import subprocess
import sysconfig
from pathlib import Path

from tests.everything import fill
from tests.receiver import LOOPBACK
from tests.signing_in import add_user

EXAMPLES = os.environ.get("JEVBOARD_TEST_EXAMPLES", "15")
OPTIONS = (
    f"--checks not_a_server_error --seed 1 --max-examples {EXAMPLES} --phases fuzzing --mode all "
    "--generation-database none --suppress-health-check all --request-timeout 300"
)
# These remove what the others work on, so they go last.
ENDING = r"^(DELETE |POST /api/v1/tokens/.*/revoke)"
# These are left out: they would look up, and later post to, hosts that schemathesis makes up.
WITH_A_URL = r"^(POST|PATCH) .*/webhooks(/\{webhook_id\})?$"


def fuzz(live, fixed, *selection):
    settings = "[parameters]\n" + "".join(f'"{name}" = "{value}"\n' for name, value in fixed.items())
    (live.folder / "schemathesis.toml").write_text(settings)
    command = [Path(sysconfig.get_path("scripts"), "schemathesis"), "run", f"{live.url}/openapi.json", *OPTIONS.split()]
    command += ["--header", f"Authorization: {live.http.headers['authorization']}", *selection]
    result = subprocess.run(command, cwd=live.folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[:8000]


def test_no_request_that_the_schema_suggests_causes_a_server_error(live, receiver):
    live.environment["JEVBOARD_WEBHOOK_ALLOW"] = LOOPBACK
    live.serve()
    ids = fill(live, receiver, rows=120) | {"user_id": 1}
    add_user(live, "viewer")
    fixed = {f"path.{name}": value for name, value in ids.items()} | {"query.a": ids["a"], "query.b": ids["b"]}
    fuzz(live, fixed, "--exclude-name-regex", f"{ENDING}|{WITH_A_URL}")
    fuzz(live, fixed, "--include-name-regex", ENDING)
    log = live.log.read_text()
    assert log.count(" 422 ") > 100
    assert "Traceback" not in log
