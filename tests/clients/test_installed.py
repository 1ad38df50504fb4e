"""Each client as a package, outside the checkout, with the official SDK and a real server."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from app.core.settings import Settings, configure
from app.publishing.revisions.snippets import snippets
from tests.clients.drivers import CLIENTS, node
from tests.databases import one_database
from tests.live import free_port
from tests.monitoring.production.traffic import P
from tests.team import QUESTIONS, plausible, tickets

STATE = "ticket 7 tech urgent low"
NUMBERED = {
    "kind": "choice",
    "instructions": "Which desk?",
    "options": {"10": "ten", "tech": "faults", "billing": "money", "2": "two"},
}
TYPED = """
import { Gates, type Decision } from "jevboard-client";
import { TypeSafeClient } from "@typesafe-ai/sdk";
const gates: Gates = await new Gates("http://x", { project: "desk", token: "t", onModelChange: "escalate" }).ready;
const jev = new TypeSafeClient(gates.sdkOptions);
const reply = await jev.systemOne({ state: "a", questions: gates.questions, model: gates.model });
const decision: Decision = gates.decide(reply);
const refreshed: boolean = await gates.refreshNow();
// @ts-expect-error
decision.reason = "unsure";
"""
TRACED = """
import os, sys
from openinference.instrumentation.typesafe import TypeSafeAIInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from jevboard_client import Gates
from typesafe_sdk import Noul, TypeSafeClient
provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
TypeSafeAIInstrumentor().instrument(tracer_provider=provider)
questions = Gates.from_file("thresholds.json").questions
with provider.get_tracer("desk").start_as_current_span("a request"):
    TypeSafeClient().system_one(sys.argv[1], questions | {"urgent": Noul(instructions="Is it urgent?")})
    TypeSafeClient().system_one(sys.argv[1], questions | {"urgent": Noul(instructions="In a hurry?")})
provider.shutdown()
"""


def in_full(state, questions):
    """The SDKs insist on every field that Jev sends."""
    body = plausible()(state if state.startswith("ticket") else STATE, questions)
    for qid, answer in body["answers"].items():
        criteria = questions[qid].get("criteria")
        if answer["type"] == "choice":
            answer["probabilities"] = {answer["choice"]: answer["confidence"]}
        elif answer["type"] == "score":
            answer |= {"probabilities": {str(answer["score"]): 1.0}, "legend": dict(enumerate(criteria))}
    return body


def start_of(language):
    return re.search(r"```\w+\n(.*?)```", (CLIENTS / language / "README.md").read_text(), re.DOTALL)[1]


@pytest.fixture
def run(live, tmp_path):
    """Runs a command in a service's own folder, and gives what it printed."""
    live.jev.answer = in_full
    live.serve()
    live.publish(live.run(tickets(200), QUESTIONS | {"team": NUMBERED}), target_accuracy=0.75, resamples=50)
    configure(Settings(base_url=live.url))
    token = live.post("/tokens", {"name": "desk", "role": "service", "project": "desk"})["token"]
    environment = os.environ | {"JEVBOARD_TOKEN": token, "PYTHONPATH": "lib"}
    environment |= {"TYPESAFE_BASE_URL": live.jev.url, "TYPESAFE_API_KEY": "key-for-tests"}
    environment |= {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"{live.url}/api/v1{P}/otlp",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
    }
    environment |= {"OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{token}"}
    (folder := tmp_path / "service").mkdir()

    def run(*command, url=live.url, **files):
        for name, text in files.items():
            (folder / name.replace("_", ".")).write_text(text)
        done = subprocess.run(
            command, cwd=folder, env=environment | {"JEVBOARD_URL": url}, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    return run


@one_database
def test_the_readmes_the_snippets_and_the_exporter_work_as_they_are_shown(live, run, packages, tmp_path):
    shown = snippets("desk", "production", live.get(P + "/thresholds.json"))
    run(
        sys.executable,
        "-m",
        "build",
        "--outdir",
        "dist",
        shutil.copytree(CLIENTS / "python", tmp_path / "python", ignore=shutil.ignore_patterns(".*")),
    )
    run(sys.executable, "-m", "pip", "install", "--target", "lib", *(tmp_path / "service" / "dist").glob("*.whl"))
    (tmp_path / "service" / "node_modules").symlink_to(packages)
    (tmp_path / "service" / "package.json").write_text('{"type": "module"}')
    run("node_modules/.bin/tsc", "--noEmit", "--strict", "--module", "nodenext", "typed.ts", typed_ts=TYPED)

    printed = [
        run(sys.executable, "-c", f"{shown['Python']}\nimport json; print(json.dumps(handle({STATE!r}, 'py')))"),
        run(node(), "a.js", a_js=f"{shown['JavaScript']}\nconsole.log(JSON.stringify(await handle({STATE!r}, 'js')));"),
    ]
    run(sys.executable, "-c", start_of("python"))
    run(node(), "b.js", b_js=start_of("js").replace("ticket-1", "ticket-2"))
    run(sys.executable, "-c", TRACED, STATE)

    assert [json.loads(each) for each in printed] == [{"team": "tech", "urgent": True, "mood": "low"}] * 2
    assert {tuple(call.body["questions"]["team"]["criteria"]) for call in live.jev.calls} == {
        tuple(NUMBERED["options"])
    }
    logged = [
        (each["id"], each["revision"], each["act"], each["acted"])
        for each in reversed(live.get(P + "/decisions")["items"])
    ]
    assert logged[:4] == [(id, 1, True, True) for id in ("py", "js", "ticket-1", "ticket-2")]
    assert [each[1:] for each in logged[4:]] == [(1, True, None), (None, False, None)]

    # With Jevboard away and no cache there are no questions to ask. Each still gives the row to a person.
    away = f"http://127.0.0.1:{free_port()}"
    python, js = (
        shown[name].replace(live.url, away).replace("thresholds.json", name) for name in ("Python", "JavaScript")
    )
    assert run(sys.executable, "-c", f"{python}\nprint(handle({STATE!r}))") == "None"
    assert run(node(), "c.js", c_js=f"{js}\nconsole.log(await handle({STATE!r}));") == "null"
    python, js = (start_of(name).replace("thresholds.json", name) for name in ("python", "js"))
    printed = run(sys.executable, "-c", python, url=away), run(node(), "d.js", d_js=js, url=away)
    assert printed == ("To a person: no_thresholds",) * 2
    fetches = live.get(P + "/channels/production/fetches")["items"]
    assert {fetch["fetcher"]: fetch["client"] for fetch in fetches}["desk (token)"].startswith("python 1.")
    assert sorted(path.name for path in (tmp_path / "service" / "lib").iterdir())[0] == "jevboard_client"
