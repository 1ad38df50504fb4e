"""Whatever the server does, a client keeps deciding and keeps what it was given."""

import json
import os
import subprocess
import sys
from enum import Enum
from pathlib import Path

import numpy as np
import pytest

import jevboard_client
from app.publishing.serving.service import client_in
from tests.clients.drivers import ASKED, FILE, REPLY, Stub, cut_off, dripping, garbled, hanging_up
from tests.evals.test_applying import BINDING
from tests.live import free_port
from tests.publishing.revisions.files import file_of
from tests.team import eventually


def connect(client, url, **options):
    client.connect(url, {"project": "desk", "token": "secret", "timeout": 0.5} | options)


def reason(client):
    return client.decide([REPLY])[0]["reason"]


def test_it_keeps_the_measured_order_the_servers_revision_and_the_bytes(client, stub, tmp_path):
    connect(client, stub.url, cache=(cache := tmp_path / "new" / "thresholds.json"), timeout=20)
    assert (client.facts()["questions"], client.facts()["revision"], cache.read_bytes()) == (ASKED, 7, FILE)
    client.from_file(cache)
    assert client.facts()["revision"] == 7


@pytest.mark.parametrize("fault", [None, 503, 401, cut_off, garbled, dripping, hanging_up])
def test_it_starts_from_its_cache_and_escalates_without_one(client, stub, tmp_path, fault):
    stub.file, stub.fault = file_of("team", threshold=0.99), fault
    url, cache = stub.url if fault else f"http://127.0.0.1:{free_port()}", tmp_path / "thresholds.json"
    connect(client, url, cache=cache, timeout=0.2)
    assert reason(client) == "no_thresholds"

    cache.write_bytes(FILE)
    connect(client, url, cache=cache, timeout=0.2)
    assert (reason(client), cache.read_bytes()) == ("confident", FILE)


def test_it_refreshes_with_the_etag_and_outlasts_a_bad_file(client, stub):
    connect(client, stub.url, refresh=0.02, timeout=20)
    eventually(lambda: stub.requests[-1][0]["If-None-Match"])
    stub.faults = [cut_off, garbled, 500, lambda handler: handler.answer(200, b'{"version": 2}')]
    eventually(lambda: not stub.faults)
    assert reason(client) == "confident"

    stub.file, stub.revision = file_of("team", threshold=0.99), 8
    eventually(lambda: reason(client) == "below_gate")
    assert client.facts()["revision"] == 8


def test_it_refreshes_when_told_to_and_asks_for_the_measured_version(client, stub):
    connect(client, stub.url, timeout=20)
    assert client.facts()["model"] == "jev-latest"

    stub.file, stub.revision = file_of("team", provenance={"pinnedModel": "jev-1.14.0"}), 8
    stub.faults = [503]
    assert (client.refresh_now(), client.facts()["revision"]) == (False, 7)
    assert (client.refresh_now(), client.facts()["revision"], client.facts()["model"]) == (True, 8, "jev-1.14.0")


def test_it_reports_the_version_of_its_package(client, stub):
    connect(client, stub.url, timeout=20)
    language, version = client_in(stub.requests[0][0]["User-Agent"]).split()
    package = (
        Path(jevboard_client.__file__).parents[2] / language / {"js": "package.json"}.get(language, "pyproject.toml")
    )
    assert f'"{version}"' in package.read_text()


def test_the_token_follows_no_redirect_to_another_origin(client, stub):
    with Stub(FILE) as elsewhere:
        stub.faults = [lambda handler, to=to: handler.answer(302, b"", Location=to) for to in ("/moved", elsewhere.url)]
        connect(client, stub.url, timeout=20)
        assert [headers["Authorization"] for headers, _ in stub.requests + elsewhere.requests] == [
            "Bearer secret"
        ] * 2 + [None]


def test_a_batch_is_retried_under_the_same_ids_and_an_outcome_comes_after_it(client, stub):
    connect(client, stub.url, timeout=20)
    stub.faults = [hanging_up, 503, lambda handler: handler.answer(302, b"", Location="/")]
    ids = client.log(REPLY, [{"state": "hello", "meta": {"via": "chat"}}, {"id": 5, "acted": False}])
    client.outcome(5, {"team": "x"})

    assert client.flush(20)
    *tries, outcomes = stub.posted
    assert (tries, outcomes) == ([tries[0]] * 4, {"outcomes": [{"id": "5", "labels": {"team": "x"}}]})
    first, second = tries[0]["decisions"]
    assert first | {"at": 0} == REPLY | {
        "id": ids[0],
        "at": 0,
        "revision": 7,
        "channel": "production",
        "acted": True,
        "state": "hello",
        "meta": {"via": "chat"},
    }
    assert (second["id"], second["acted"]) == ("5", False)


def test_the_field_that_gave_a_row_its_group_is_logged_as_it_was_decided_on(client, stub):
    stub.file = json.dumps(BINDING["files"]["by language"]).encode()
    connect(client, stub.url, timeout=20)
    reply = {"answers": {"team": {"choice": "tech", "confidence": 0.7}}}

    client.log(reply, [{}, {"meta": {"language": "de", "via": "chat"}}], {"language": "en", "meta": "Ann"})

    assert client.flush(20)
    logged = [(each["acted"], each["meta"]) for each in stub.posted[0]["decisions"]]
    assert logged == [(True, {"language": "en"}), (True, {"language": "en", "via": "chat"})]


def test_a_services_own_values_name_their_group_and_no_meta_raises(tmp_path, caplog):
    (path := tmp_path / "thresholds.json").write_text(json.dumps(BINDING["files"]["by language"]))
    gates, reply = jevboard_client.Gates.from_file(path), {"answers": {"team": {"choice": "tech", "confidence": 0.7}}}
    (loop := []).append(loop)
    own = [Enum("Language", {"ENGLISH": "en"}).ENGLISH, np.int64(2), np.bool_(True), ("a", 1), loop, float("nan")]
    assert gates.decide(reply, {"language": set("fedcba")}).meta == {"language": list("abcdef")}

    assert [gates.decide(reply, {"language": value}).act for value in own] == [True] * 4 + [False] * 2
    assert not caplog.text
    assert [gates.decide(reply, meta).reason for meta in (object(), None, None)] == ["no_gate"] * 3
    assert caplog.text.count("The gates go by meta.language") == 1


def test_a_full_buffer_drops_counts_and_tells_the_server(client, stub):
    connect(client, stub.url, buffer=4, timeout=20, channel="staging")
    stub.fault = 503
    client.log(REPLY, [{"id": number} for number in range(10)])
    assert (client.flush(0.1), client.facts()["dropped"]) == (False, 6)

    failed, stub.fault = len(stub.posted), None
    assert client.flush(20)
    assert {one["id"] for body in stub.posted[failed - 1 :] for one in body["decisions"]} == {"0", "1", "2", "3"}
    # A body that was made while the logging went on has only the losses up to then, and is retried as it is.
    assert sum({repr(body): body.get("dropped", 0) for body in stub.posted}.values()) == 6
    assert stub.paths[-1].endswith("/decisions?channel=staging")


def test_a_batch_that_is_too_large_is_halved_and_what_is_left_is_sent_at_the_end(client, stub):
    connect(client, stub.url, timeout=20)
    stub.faults = [413]
    client.log(REPLY, [{"id": number} for number in range(4)])
    client.end()
    assert [len(body["decisions"]) for body in stub.posted] == [4, 2, 2]


@pytest.mark.slow
def test_a_forked_child_refreshes_and_sends_its_own_decisions_at_exit(stub):
    program = f"""
import os, sys, time
from jevboard_client import Gates
gates = Gates({stub.url!r}, "desk", "secret", refresh=0.02, timeout=20)
loop = []
loop.append(loop)
gates.log(gates.decide(object()), state=loop), gates.log(None), gates.log(gates.decide({REPLY}), id="parent")
if child := os.fork():
    sys.exit(os.waitpid(child, 0)[1] or gates.dropped - 2)
print(flush=True)
for _ in range(3000):
    time.sleep(0.01 * (gates.revision != 8))
gates.log(gates.decide({REPLY}), id=f"child {{gates.revision}}", meta={{"when": time}})
"""
    environment = os.environ | {"PYTHONPATH": str(Path(jevboard_client.__file__).parents[1])}
    with subprocess.Popen([sys.executable, "-c", program], env=environment, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        stub.revision = 8
        assert process.wait(60) == 0
    assert sorted(one["id"] for body in stub.posted for one in body["decisions"]) == ["child 8", "parent"]
