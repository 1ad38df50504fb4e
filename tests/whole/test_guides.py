"""Every command and snippet in the README and the guides, run as it is written, against the server that it starts."""

import json
import shutil
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.clients.test_installed import STATE, TRACED, in_full
from tests.jev_server import JevServer
from tests.live import Live, alive, family, free_port
from tests.manual import FENCED, GUIDES, ROOT
from tests.proxy import nginx
from tests.shared import missing
from tests.signing_in import add_user
from tests.team import QUESTIONS, eventually, jsonl, tickets


class Reader(Live):
    """Someone with a shell in an installed clone. `unread` has the snippets that they have not run yet."""

    def __init__(self, folder, jev):
        super().__init__({"JEVBOARD_RATE_LIMIT": "2000"}, installed_clone(folder / "clone"), jev)
        self.environment |= {"TYPESAFE_AI_BASE_URL": jev.url, "TYPESAFE_BASE_URL": jev.url, "TYPESAFE_API_KEY": "key"}
        self.environment |= {"ARGS": "", "MAKEFLAGS": ""}  # or those of the make that runs these tests would apply
        pages = [ROOT / "README.md", *GUIDES]
        self.unread = [code for page in pages for _, code in FENCED.findall(page.read_text("utf-8"))]

    def read(self, having):
        """Return the one snippet that has these words, with this server's port. Several pages may show it."""
        (code,) = {code for code in self.unread if having in code}
        self.unread = [other for other in self.unread if other != code]
        return code.replace("127.0.0.1:8000", f"127.0.0.1:{self.port}")

    def shell(self, script, **variables):
        """Run a script, keep what it exports, and return what it printed."""
        script += f"\n'{sys.executable}' -c 'import json, os; json.dump(dict(os.environ), open(\".exported\", \"w\"))'"
        command, environment = ["bash", "-euo", "pipefail", "-c", script], self.environment | variables
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
        exported = json.loads((self.folder / ".exported").read_text())
        self.environment |= {name: value for name, value in exported.items() if name not in variables}
        return done.stdout

    def start_server(self, script):
        """Run a script that ends in `make run`, and wait until the server answers."""
        *exports, last = script.splitlines()
        self.shell("\n".join(exports))
        self.server = self.spawn(last, program=("bash", "-c"))
        eventually(self.answers)
        token = self.command("token", "create", "tests", "--role", "admin", check=True).stdout.strip()
        self.http = httpx.Client(base_url=self.url, headers={"Authorization": f"Bearer {token}"}, timeout=120)

    def answers(self):
        assert self.server.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/readyz").json()["worker_alive"]
        return False

    def stop_server(self):
        processes = family(self.server)
        self.server.terminate()
        eventually(lambda: not any(map(alive, processes)))
        self.http.close()


def installed_clone(folder):
    """Make the parts of a clone that the snippets touch. Its .venv is this environment, so make installs nothing."""
    (folder / ".venv/bin").mkdir(parents=True)
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy2(ROOT / name, folder)
    shutil.copytree(ROOT / "clients/python", folder / "clients/python", ignore=shutil.ignore_patterns(".*"))
    for name in ("jevboard", "pytest"):
        (folder / ".venv/bin" / name).symlink_to(Path(sysconfig.get_path("scripts"), name))
    for name in ("bin/pip", "installed", "installed-dev"):
        (folder / ".venv" / name).touch()
    (folder / "questions.json").write_text(json.dumps({"questions": {"team": QUESTIONS["team"]}}))
    rows = [row | {"labels": {"team": row["labels"]["team"]}} for row in tickets(300)]
    (folder / "labeled.jsonl").write_bytes(jsonl(rows))
    return folder


@pytest.fixture
def reader(tmp_path):
    if not all(map(shutil.which, ("bash", "curl", "git", "jq", "make"))):
        missing("bash, curl, git, jq or make is not on the PATH")
    with JevServer() as jev:
        jev.answer = in_full
        reader = Reader(tmp_path, jev)
        yield reader
        reader.close()


def connect_a_service(reader):
    reader.publish(reader.run(tickets(100)), target_accuracy=0.75, resamples=50)
    library = reader.folder / "lib"
    into_the_library = f"""pip() {{ '{sys.executable}' -m pip "$@" --target '{library}'; }}\n"""
    reader.shell(into_the_library + reader.read("pip install"))
    (reader.folder / "service.py").write_text(reader.read("gates.decide"))
    assert reader.shell(f"'{sys.executable}' service.py", PYTHONPATH=str(library)).startswith(("Handled", "Escalated"))
    (decision,) = reader.get("/projects/desk/decisions")["items"]
    assert (decision["id"], decision["revision"], decision["meta"]) == ("ticket-1", 1, {"language": "en"})
    assert decision["reason"] in ("confident", "below_gate")

    reader.shell(reader.read("jevboard pull"))
    assert json.loads((reader.folder / "thresholds.json").read_text()) == reader.get("/projects/desk/thresholds.json")

    (reader.folder / "traced.py").write_text(TRACED)
    reader.shell(reader.read("OTEL_") + f"'{sys.executable}' traced.py '{STATE}'", PYTHONPATH=str(library))
    assert reader.get("/projects/desk/decisions")["total"] == 3


def automate(reader):
    reader.shell(reader.read("token create scripts"))
    reader.shell(reader.read("api() {"))
    served = reader.get("/projects/ticket-routing/thresholds.json")
    assert json.loads((reader.folder / "thresholds.json").read_text()) == served
    assert reader.get("/projects/ticket-routing/monitors")["total"] == 1

    reader.shell(reader.read("config export"))
    file = reader.folder / "jevboard.yaml"
    file.write_text(file.read_text().replace("name: ticket-routing", "name: Routing", 1))
    reader.shell(reader.read("config plan"))
    assert "Routing" in (reader.folder / "plan.txt").read_text()

    reader.shell("git init -q; git add questions.json; git -c user.name=t -c user.email=t@example.com commit -qm Start")
    reader.shell(reader.read("--fail-on worse"), BASE="HEAD")
    assert "No regression" in (reader.folder / "comparison.md").read_text("utf-8")


def use_the_command_line(reader):
    reader.shell(reader.read("jevboard thresholds"))
    gates = json.loads((reader.folder / "thresholds.json").read_text())["provenance"]["gates"]
    assert {gate["certified"] for gate in gates.values()} == {0.95}


def host(reader):
    reader.environment["HOME"] = str(reader.folder.parent)
    reader.start_server(reader.read("JEVBOARD_BASE_URL"))
    assert "https://example.com/jev/welcome?key=" in reader.log.read_text()
    reader.read("proxy_pass")  # `nginx` takes this very block from the guide
    with nginx(reader.folder, "http", free_port(), reader.port) as address:
        assert eventually(lambda: reader.shell(f"curl -sf {address}/healthz || true"))
    assert "alive" in reader.shell(reader.read("jevboard status"))

    add_user(reader, "admin")
    assert reader.shell(reader.read("sign-in-link")).startswith("https://example.com/jev/")

    reader.shell(reader.read("jevboard backup"))
    add_user(reader, "viewer")
    reader.stop_server()
    reader.shell(reader.read("jevboard restore"))
    users = reader.command("user", "list").stdout
    assert ("admin@example.com" in users, "viewer@example.com" in users) == (True, False)


@pytest.mark.slow
def test_every_snippet_in_the_readme_and_the_guides_does_what_its_page_says(reader):
    start, test = reader.read("make test").splitlines()
    assert start.partition("#")[0].strip() == reader.read("JEV_API_KEY=your-key make run\n").strip()
    (reader.folder / "test_one.py").write_text("def test_one(request):\n    assert request.config.option.quick\n")
    tiers = {"PYTEST_PLUGINS": "tests.tiers", "PYTHONPATH": str(ROOT)}
    assert "1 passed" in reader.shell(test, ARGS="-n 0 test_one.py", **tiers)

    reader.start_server(start)
    assert f"{reader.url}/welcome?key=" in reader.log.read_text()
    connect_a_service(reader)
    automate(reader)
    use_the_command_line(reader)
    reader.stop_server()
    host(reader)
    assert reader.unread == []
