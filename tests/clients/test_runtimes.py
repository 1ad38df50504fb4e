"""The JavaScript client, as npm installs it, in other runtimes than Node and with the SDKs that call Jev."""

import json
import os
import socket
import subprocess
import time

import httpx
import pytest

from tests.clients.drivers import ASKED, REPLY, node
from tests.manual import snippet
from tests.publishing.revisions.files import file_of
from tests.team import eventually

pytestmark = pytest.mark.slow

CONNECT = """
import {{ Gates }} from "jevboard-client";
const gates = new Gates("{url}", {{ project: "desk", token: "secret", refresh: 0.05, timeout: 20 }});
"""
WORKER = """
await gates.ready;
export default {
  async fetch(request) {
    const decision = (await gates.ready).decide(REPLY);
    gates.log(decision, { id: new URL(request.url).search.slice(1) });
    return Response.json(decision.revision);
  },
};
"""
WORKERD = """
using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  services = [
    (name = "main", worker = (modules = [{modules}], compatibilityDate = "2025-10-01", compatibilityFlags = {flags})),
    (name = "internet", network = (allow = ["127.0.0.1/32"])),
  ],
  sockets = [(name = "http", http = (), service = "main")],
);
"""
SCRIPT = """
await gates.ready;
const meta = { n: NaN, big: 1n, map: new Map([[1, new Set([2])]]) };
const log = (id) => gates.log(gates.decide(REPLY), { id, meta });
log(0);
console.log(gates.revision);
while (gates.revision !== 8) await new Promise((resolve) => setTimeout(resolve, 10));
log(1);
"""
SDKS = """
import { createTypeSafeAi } from "@ai-sdk/typesafe-ai";
import { TypeSafeClient } from "@typesafe-ai/sdk";
import { experimental_decide } from "ai";
const { model, questions } = await gates.ready;
const [apiKey, baseURL, state] = ["key", process.argv[2], "a ticket ".repeat(200)];
const provider = createTypeSafeAi({ apiKey, baseURL: `${baseURL}/v1` });
const replies = [
  await new TypeSafeClient({ ...gates.sdkOptions, apiKey, baseURL }).systemOne({ state, questions, model }),
  await experimental_decide({ model: provider.decisionModel(model), state, questions: gates.aiSdkQuestions }),
];
const decisions = replies.map((reply) => gates.decide(reply));
decisions.forEach((decision) => gates.log(decision));
console.log(JSON.stringify(decisions.map((one) => [one.reason, one.answers, one.questions.team.confidence])));
"""


@pytest.fixture
def write(packages, tmp_path, stub):
    """Writes a program that connects to the stub, in a folder that has the packages."""
    (tmp_path / "node_modules").symlink_to(packages)

    def write(text):
        path = tmp_path / "main.mjs"
        path.write_text(CONNECT.format(url=stub.url) + text.replace("REPLY", json.dumps(REPLY)))
        return path

    return write


def logged(stub):
    return [one for body in stub.posted for one in body["decisions"]]


@pytest.mark.parametrize(("entry", "flags"), [("edge.js", []), ("index.js", ["nodejs_compat"])])
def test_a_cloudflare_worker_refreshes_and_sends_with_no_timer(stub, write, packages, tmp_path, capfd, entry, flags):
    main = write(WORKER)
    main.write_text(main.read_text().replace('"jevboard-client"', f'"./{entry}"'))
    files = [main, *(tmp_path / "node_modules" / "jevboard-client" / "src").glob("*.js")]
    modules = ", ".join(f'(name = "{file.name}", esModule = embed "{file.relative_to(tmp_path)}")' for file in files)
    (config := tmp_path / "config.capnp").write_text(WORKERD.format(modules=modules, flags=json.dumps(flags)))
    revisions = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, descriptor = f"http://127.0.0.1:{listener.getsockname()[1]}", listener.fileno()
        program = next(packages.glob("@cloudflare/workerd-*/bin/workerd"))
        command = [program, "serve", config, f"--socket-fd=http={descriptor}"]
        with subprocess.Popen(command, pass_fds=[descriptor]) as run:

            def ask():
                revisions.append(httpx.get(f"{url}/?{len(revisions)}", timeout=30).json())

            try:
                ask()
                eventually(lambda: logged(stub), 20)
                stub.revision = 8
                time.sleep(0.1)
                ask()
                eventually(lambda: len(logged(stub)) == 2, 20)
            finally:
                run.kill()
    assert (revisions, [one["id"] for one in logged(stub)]) == ([7, 8], ["0", "1"])
    assert "Warning" not in capfd.readouterr().err


@pytest.mark.parametrize("runtime", ["bun", "lambda"])
def test_it_refreshes_and_sends_by_the_end(stub, write, packages, runtime):
    program = packages / ".bin" / "bun" if runtime == "bun" else node()
    environment = (
        os.environ | {"DO_NOT_TRACK": "1"} | ({"AWS_LAMBDA_FUNCTION_NAME": "a"} if runtime == "lambda" else {})
    )
    with subprocess.Popen([program, write(SCRIPT)], env=environment, stdout=subprocess.PIPE) as process:
        first, stub.revision = process.stdout.readline(), 8
        assert (first, process.wait(60)) == (b"7\n", 0)
    assert [(one["id"], one["revision"]) for one in logged(stub)] == [("0", 7), ("1", 8)]
    assert logged(stub)[0]["meta"] == {"n": "NaN", "big": "1", "map": {"1": [2]}}


@pytest.mark.parametrize(("fault", "reason"), [(None, "confident"), (503, "no_thresholds")])
def test_the_manuals_example_of_the_ai_sdk_works_with_or_without_jevboard(stub, write, jev, fault, reason):
    example = snippet("reference/clients.md", "experimental_decide")
    team = {"type": "choice", "choice": "2", "confidence": 1, "probabilities": {"10": 0, "x": 0, "2": 1}}
    stub.fault, jev.answer = fault, lambda state, questions: {"answers": {"team": team}}
    program = write(f'await gates.ready; const state = "a";\n{example}console.log(decision.reason);')
    environment = os.environ | {"TYPESAFE_AI_BASE_URL": f"{jev.url}/v1", "TYPESAFE_AI_API_KEY": "key"}
    assert subprocess.check_output([node(), program], env=environment, text=True, timeout=120).strip() == reason


def test_both_sdks_send_the_measured_wording_and_are_gated_on_the_confidence(stub, write, jev):
    asked = json.loads(ASKED) | {"urgent": {"type": "noul", "instructions": "Is it urgent?"}}
    stub.file = file_of("team", threshold=0.8, definitions=asked, provenance={"pinnedModel": "jev-1.14.0"})
    team = {"type": "choice", "choice": "2", "confidence": 0.7, "probabilities": {"10": 0.15, "x": 0.0, "2": 0.85}}
    answers = {"team": team, "urgent": {"type": "noul", "noul": 0.9}}
    jev.answer = lambda state, questions: {"answers": answers, "usage": {"input_tokens": 1, "output_tokens": 1}}

    printed = subprocess.run([node(), write(SDKS), jev.url], stdout=subprocess.PIPE, check=True, timeout=120).stdout

    assert json.loads(printed) == [["below_gate", {"team": "2", "urgent": True}, 0.7]] * 2
    sent = [(call.body["model"], json.dumps(call.body["questions"])) for call in jev.calls]
    assert sent == [("jev-1.14.0", json.dumps(asked))] * 2
    assert [(one["model"], one["answers"]) for one in logged(stub)] == [("jev-1.14.0", answers)] * 2
