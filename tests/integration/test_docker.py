"""The image and the compose file, on the Docker engine that `docker` uses. Set JEVBOARD_TEST_DOCKER=1 to run them."""

import os
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path
from uuid import uuid4

import httpx
import pytest

from tests.live import free_port
from tests.team import eventually

ROOT = Path(__file__).parents[2]
NEW_TOKEN = ("jevboard", "token", "create", "tests", "--role", "admin")

pytestmark = pytest.mark.skipif(not os.environ.get("JEVBOARD_TEST_DOCKER"), reason="JEVBOARD_TEST_DOCKER is not set")


def docker(*arguments, **variables):
    command = ["docker", *arguments]
    return subprocess.run(
        command, cwd=ROOT, env=os.environ | variables, stdout=subprocess.PIPE, text=True, check=True
    ).stdout.strip()


def sample_thresholds(port, token):
    """The sample is answered by the demo model, so nothing calls Jev."""
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=300, trust_env=False) as http:

        def at_work():
            with suppress(httpx.TransportError):
                return http.get("/readyz").json().get("worker_alive")

        eventually(at_work, 120, every=1)
        http.headers["Authorization"] = f"Bearer {token}"
        slug = http.post("/api/v1/sample").raise_for_status().json()["slug"]
        return http.get(f"/api/v1/projects/{slug}/thresholds.json").raise_for_status().content


def test_one_container_serves_stops_cleanly_and_keeps_its_data():
    name, port = f"jevboard-test-{uuid4().hex}", free_port()
    with ExitStack() as undo:
        docker("build", "--tag", name, ".")
        undo.callback(docker, "image", "rm", name)
        docker("run", "--detach", "--name", name, "--publish", f"127.0.0.1:{port}:8000", name)
        undo.callback(docker, "rm", "--force", "--volumes", name)
        token = docker("exec", name, *NEW_TOKEN)
        served = sample_thresholds(port, token)
        eventually(lambda: docker("inspect", "--format={{.State.Health.Status}}", name) == "healthy", 120, every=2)

        docker("stop", name)
        assert docker("inspect", "--format={{.State.ExitCode}}", name) == "0"
        docker("start", name)
        assert sample_thresholds(port, token) == served


def test_the_compose_file_runs_a_server_and_a_worker_on_postgres():
    name, port = f"jevboard-test-{uuid4().hex}", free_port()

    def compose(*arguments):
        return docker("compose", "--project-name", name, *arguments, POSTGRES_PASSWORD=name, JEVBOARD_PORT=str(port))

    try:
        compose("up", "--build", "--detach", "--wait")
        assert b'"threshold"' in sample_thresholds(port, compose("exec", "-T", "web", *NEW_TOKEN))
        assert "Postgres" in compose("exec", "-T", "worker", "jevboard", "status")
    finally:
        compose("down", "--volumes", "--rmi", "local")
