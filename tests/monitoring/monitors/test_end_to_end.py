"""Real processes, on the clock."""

from itertools import pairwise

from tests.databases import postgres_only
from tests.monitoring.monitors.watching import PICKED_ON, P, alerts, checks, monitor, published, worsen
from tests.receiver import LOOPBACK, Receiver
from tests.team import eventually


def test_a_worse_model_reaches_the_receiver_though_it_first_fails_and_the_server_is_killed(live):
    live.environment["JEVBOARD_WEBHOOK_ALLOW"] = LOOPBACK
    server = live.serve()
    watcher = monitor(live, published(live)["dataset_id"], cron="*/3 * * * * *")
    with Receiver(500) as receiver:
        secret = live.post(f"{P}/webhooks", {"url": receiver.url, "events": ["check.failed"]})["secret"]
        assert eventually(lambda: checks(live, watcher))[-1]["status"] == "ok"
        live.post(f"/monitors/{watcher}/pause", expect=200)
        eventually(lambda: live.get(f"/monitors/{watcher}")["status"] == "paused")
        assert receiver.requests == []

        worsen(live)
        live.post(f"/monitors/{watcher}/resume", expect=200)
        eventually(lambda: receiver.requests)
        live.kill(server)
        assert len(receiver.requests) == 1
        live.serve()
        # On Postgres, an attempt that was cut short is made again only once its worker is taken for dead.
        eventually(lambda: len(receiver.requests) > 1, 180)
        eventually(lambda: alerts(live)[0]["failures"] > 1, 180)

    refused, accepted = receiver.requests
    assert refused.headers["webhook-id"] == accepted.headers["webhook-id"]
    message = accepted.verified(secret)
    assert message["type"] == "check.failed"
    failed = live.get(f"/checks/{message['data']['check_id']}")
    assert (failed["status"], failed["monitor_id"], failed["answered_by"]) == ("failed", watcher, ["jev-1.15.0"])
    assert message["data"]["url"] == f"{live.url}/checks/{failed['id']}"
    assert message["data"]["lines"][0].startswith("The gate of the whole row fell")
    assert len(alerts(live)) == live.get(f"{P}/model-changes")["total"] == 1


@postgres_only
def test_a_tick_fires_once_with_two_workers(live):
    period = 10
    live.serve()
    worker = live.spawn("worker")
    dataset = published(live)["dataset_id"]
    eventually(lambda: live.log.read_text().count("The worker has started") == 2)
    live.jev.calls.clear()
    watcher = monitor(live, dataset, cron=f"*/{period} * * * * *")
    slots = set()

    def three_checks():
        slots.add(live.get(f"/monitors/{watcher}")["next_tick_at"])
        return len(checks(live, watcher)) >= 3

    eventually(three_checks, 180)
    live.post(f"/monitors/{watcher}/pause", expect=200)
    eventually(lambda: live.get(f"/monitors/{watcher}")["status"] == "paused")

    assert worker.poll() is None
    runs = live.get(f"{P}/runs")["items"][::-1][1:]
    assert [run["id"] for run in runs] == [check["run_id"] for check in checks(live, watcher)][::-1]
    assert len(runs) <= len(slots)
    assert all(earlier["finished_at"] < later["created_at"] for earlier, later in pairwise(runs))
    assert len(live.jev.calls) == PICKED_ON * len(runs)
