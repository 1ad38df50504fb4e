"""The whole loop on a real server, with the real client."""

import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from jevboard_client import Gates
from tests.databases import sqlite_only
from tests.production.traffic import WIRE, P
from tests.receiver import LOOPBACK
from tests.shared import shared
from tests.team import eventually
from tests.thresholds.files import file_of, import_file


def client(live, **options):
    token = live.post("/tokens", {"name": "desk", "role": "service", "project": "desk"})["token"]
    return Gates(live.url, "desk", token, timeout=60, **options)


@sqlite_only
def test_a_fall_on_recorded_answers_raises_one_alert_and_new_gates_reach_the_client(live, receiver):
    folder = shared("data", "clinc150")
    rows, replies = (
        [json.loads(line) for line in (folder / name).read_bytes().splitlines()]
        for name in ("labeled.jsonl", "answers.jsonl")
    )
    traffic = list(zip(rows, replies, strict=True))
    random.Random(0).shuffle(traffic)
    live.jev.replay(folder)
    live.environment["JEVBOARD_WEBHOOK_ALLOW"] = LOOPBACK
    live.serve()
    questions = json.loads((folder / "questions.json").read_text())["questions"]
    live.publish(live.run([row for row, _ in traffic[:600]], questions), target_accuracy=0.92, certify=0.95)
    live.post(P + "/webhooks", {"url": receiver.url, "events": ["check.failed", "check.recovered"]})

    def audit(gates, pairs, size):
        for row, reply in pairs:
            gates.outcome(gates.log(gates.decide(reply), state=row["state"]), row["labels"])
        assert gates.flush()
        queue = live.post(P + "/audits", {"size": size, "seed": 1})["queue_id"]
        return live.get(f"/checks/{live.post(f'/queues/{queue}/finish')['check_id']}")

    def is_wrong(pair):
        return pair[1]["answers"]["decision"]["choice"] != pair[0]["labels"]["decision"]

    with client(live, refresh=0.1) as gates:
        steady = audit(gates, traffic[600:1100], 200)
        assert (steady["status"], live.get(P + "/alerts")["total"]) == ("ok", 0)

        # Every row that Jev got wrong, among fewer of the others.
        worse = [pair for at, pair in enumerate(traffic[1100:]) if is_wrong(pair) or at % 4 == 0]
        fallen = audit(gates, worse, 1000)
        assert (fallen["status"], live.get(P + "/alerts")["total"]) == ("failed", 1)
        assert eventually(lambda: receiver.requests)[0].json["data"]["check_id"] == fallen["id"]

        before = sum(gates.decide(reply).act for _, reply in worse)
        pooled = live.post(f"/checks/{fallen['id']}/pool")["run_id"]
        published = live.publish({"id": pooled}, target_accuracy=0.88, certify=0.95)
        eventually(lambda: gates.revision == 2)
        assert 0 < sum(gates.decide(reply).act for _, reply in worse) == published["gates"][0]["covered"] < before
    assert (len(receiver.requests), len(live.jev.calls), gates.dropped) == (1, 600, 0)


def test_a_kill_while_clients_send_loses_no_decision_and_counts_none_twice(live):
    server, stop = live.serve("--no-worker"), Event()
    import_file(live, file_of("team", definitions=WIRE))

    def keep_sending(gates):
        sent = Counter()
        with gates:
            while not stop.is_set():
                for number in range(300):
                    decision = gates.decide({"answers": {"team": {"choice": "tech", "confidence": number % 10 / 10}}})
                    gates.log(decision)
                    sent[decision.reason] += 1
                assert gates.flush()
        return sent

    with ThreadPoolExecutor(3) as threads:
        sending = [threads.submit(keep_sending, client(live)) for _ in range(3)]
        try:
            for _ in range(2):
                so_far = live.get(P + "/production")["decisions"]
                eventually(lambda so_far=so_far: live.get(P + "/production")["decisions"] > so_far + 1000)
                live.kill(server)
                server = live.serve("--no-worker")
        finally:
            stop.set()
    sent = sum((each.result() for each in sending), Counter())

    assert live.get(P + "/production")["reasons"] == sent
    assert {reason: live.get(P + "/decisions", reason=reason)["total"] for reason in sent} == sent
