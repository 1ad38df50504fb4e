"""Every deletion against every write that refers to what it deletes."""

import re
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Semaphore

import pytest

from app.core.db.connections import budget
from app.core.kit import races
from tests.housekeeping.removal.traces import row_counts
from tests.jev_server import Response
from tests.monitoring.decisions.spans import span
from tests.monitoring.production.traffic import TEAM, sure
from tests.receiver import LOOPBACK
from tests.team import QUESTIONS, jsonl, tickets
from tests.whole.routes import routes_of

RULES = {"questions": {"mood": {"rules": [], "default": "low"}}}
GOAL = {"run_id": "run_id", "target_accuracy": 0.8}
LABEL = {"question": "urgent", "label": "the other", "reason": "Reread"}
RENAMING = {"question": "team", "options": {"tech": "faults"}}
P = "/projects/{slug}"
ONCE_SEALED = {"DELETE /datasets/{dataset_id}/seal": None, "POST /datasets/{dataset_id}/openings": {"run_id": "run_id"}}

# A request's body, or its file. A value that names a key of `made` stands for its value there.
WRITES = {
    f"PATCH {P}": {"name": "New"},
    f"DELETE {P}?force=true": None,
    f"POST {P}/webhooks": {"url": "url"},
    f"POST {P}/question-sets": {"questions": QUESTIONS, "name": "New"},
    f"POST {P}/question-sets/import": "config",
    f"POST {P}/datasets": "rows",
    f"POST {P}/runs": {"dataset_id": "dataset_id", "question_set_id": "question_set_id"},
    f"POST {P}/runs/import": "cache",
    f"POST {P}/baselines": RULES,
    f"POST {P}/baselines/import": "rows",
    f"POST {P}/thresholds": GOAL,
    f"POST {P}/thresholds/import": "thresholds",
    f"POST {P}/checks": {"run_id": "run_id"},
    f"POST {P}/monitors": {"dataset_id": "dataset_id", "cron": "0 0 1 1 *"},
    f"PUT {P}/channels/{{name}}": {"revision": 1},
    f"POST {P}/channels/{{name}}/rollback": None,
    **{f"POST {P}/channels/{{name}}/{act}": None for act in ("pause", "resume")},
    f"DELETE {P}/channels/{{name}}": None,
    "POST /tokens": {"name": "New", "role": "reader", "project": "slug"},
    "PATCH /datasets/{dataset_id}": {"name": "New"},
    "DELETE /datasets/{dataset_id}": None,
    "PUT /datasets/{dataset_id}/questions": {"question_set_id": "question_set_id"},
    "POST /datasets/{dataset_id}/rows": "rows",
    "POST /datasets/{dataset_id}/corrections": LABEL | {"position": 0},
    "PATCH /runs/{run_id}": {"name": "New"},
    "DELETE /runs/{run_id}": None,
    "PUT /runs/{run_id}/rows/{position}/note": {"question": "urgent", "kind": "model_error"},
    "POST /runs/{run_id}/rows/{position}/label": LABEL,
    **{
        f"POST /runs/{{run_id}}/{act}": None
        for act in ("pause", "resume", "cancel", "repeat", "retry", "rescore", "try-now")
    },
    "POST /datasets/{dataset_id}/labels": "relabeled",
    "DELETE /datasets/{dataset_id}/rows/{position}": None,
    f"POST {P}/queues": {"run_id": "run_id", "size": 5},
    f"POST {P}/decisions": {"decisions": [{"id": "new", "answers": {}}]},
    f"POST {P}/decisions/import": "log",
    f"POST {P}/decisions/sample": {"size": 1, "question_set_id": "team alone"},
    f"POST {P}/decisions/dataset": {"name": "New"},
    f"POST {P}/candidates": {"coverage": 1},
    f"POST {P}/otlp/v1/traces": {"resourceSpans": [{"scopeSpans": [{"spans": [span(1, {"team": {}})]}]}]},
    f"POST {P}/outcomes": {"outcomes": [{"id": "d0", "labels": {"team": "tech"}}]},
    f"POST {P}/audits": {"size": 5, "of": "all"},
    f"POST {P}/audits/pool": None,
    f"PUT {P}/audit-plan": {"size": 5, "cron": "0 0 1 1 *"},
    f"DELETE {P}/audit-plan": None,
    f"PATCH {P}/production/settings": {"retention_days": 5},
    f"POST {P}/erasures": {"text": "ticket 3 "},
    f"PUT {P}/text-retention": {"text_days": 5},
    "POST /datasets/{dataset_id}/erasures": None,
    "POST /datasets/{dataset_id}/options": {"question_set_id": "question_set_id"} | RENAMING,
    "POST /runs/{run_id}/trials": {"question": "team", "gold": "billing", "predicted": "tech", "instructions": "Who?"},
    "POST /datasets/{dataset_id}/seal": {"share": 0.5},
    **ONCE_SEALED,
    "PATCH /baselines/{baseline_id}": {"retired": True},
    "FORM /runs/{run_id}/settings": {"name": "New"},
    f"FORM {P}/runs/new": {"dataset_id": "dataset_id", "question_set_id": "question_set_id"},
    "PATCH /monitors/{monitor_id}": {"dataset_id": "dataset_id"},
    "DELETE /monitors/{monitor_id}": None,
    **{f"POST /monitors/{{monitor_id}}/{act}": None for act in ("run", "pause", "resume")},
    "PATCH /webhooks/{webhook_id}": {"name": "New"},
    "DELETE /webhooks/{webhook_id}": None,
    **{f"POST /webhooks/{{webhook_id}}/{act}": None for act in ("pause", "resume", "rotate-secret", "test")},
    **{f"POST /deliveries/{{delivery_id}}/{act}": None for act in ("replay", "retry")},
}
# Each deletion, and the words by which a write refers to what it takes.
DELETIONS = {
    f"{P}?force=true": "",
    "/datasets/{dataset_id}": "dataset_id|run_id",
    "/runs/{run_id}": "run_id",
    "/monitors/{monitor_id}": "monitor_id",
    "/webhooks/{webhook_id}": "webhook_id|delivery_id",
    f"{P}/channels/{{name}}": "(POST|DELETE).*{name}",
}


def make(site, receiver, slug):
    """A project with gates in force, and a run on a second dataset that nothing protects."""
    path, rows = site.project(slug), tickets(120)
    webhook = site.post(path + "/webhooks", {"url": receiver.url})["id"]
    first = site.run(rows, slug=slug)
    for target in (0.8, 0.85):
        site.publish(first, slug, target_accuracy=target, force=True)
    site.call("PUT", path + "/channels/staging", 200, json={"revision": 1})
    site.call("PUT", path + "/channels/staging", 200, json={"revision": 2})
    site.jev.fault = lambda call: "ticket 120 " in call.state and Response(413)
    run = site.run(tickets(121), slug=slug)
    monitor = site.post(path + "/monitors", {"dataset_id": first["dataset_id"], "cron": "0 0 1 1 *"})["id"]
    site.post(path + "/decisions", {"decisions": sure(0.9)}, 200)
    site.call("PATCH", path + "/production/settings", 200, json={"outcomes": "independent"})
    site.post(path + "/outcomes", {"outcomes": [{"id": "d0", "labels": rows[0]["labels"]}]}, 200)
    site.post(f"/queues/{site.post(path + '/audits', {'size': 1, 'of': 'all'})['queue_id']}/finish")
    site.post(path + "/decisions", {"decisions": sure(0.9, 2, state="hello")}, 200)
    site.call("PUT", path + "/audit-plan", 200, json={"size": 1, "cron": "0 0 1 1 *"})
    return {
        "log": jsonl(sure(0.9, 3)),
        "relabeled": jsonl([rows[0] | {"labels": {"urgent": not rows[0]["labels"]["urgent"]}}]),
        "slug": slug,
        "name": "staging",
        "position": 0,
        "url": receiver.url,
        "run_id": run["id"],
        "dataset_id": run["dataset_id"],
        "question_set_id": run["question_set_id"],
        "team alone": site.questions(TEAM, slug),
        "monitor_id": monitor,
        "webhook_id": webhook,
        "the other": not rows[0]["labels"]["urgent"],
        "delivery_id": site.get(f"/webhooks/{webhook}/deliveries")["items"][0]["id"],
        "baseline_id": site.post(path + "/baselines", RULES)["id"],
        "rows": jsonl(tickets(3, 500)),
        "config": jsonl([{"questions": QUESTIONS}]),
        "cache": site.http.get(f"/api/v1/runs/{run['id']}/cache.jsonl").content,
        "thresholds": site.http.get(f"/api/v1{path}/thresholds/1.json").content,
    }


def send(site, write, made):
    (method, path), body = write.split(), WRITES[write]
    if isinstance(body, str):
        content = {
            "files": {"file": (f"{body}.jsonl" if body in ("rows", "relabeled") else f"{body}.json", made[body])}
        }
    else:
        content = {"json": body and {key: made.get(str(value), value) for key, value in body.items()}}
    if method == "FORM":
        return site.http.post(path.format_map(made), data=content["json"])
    return site.http.request(method, "/api/v1" + path.format_map(made), **content)


def test_the_list_has_every_write_on_what_can_be_deleted(app):
    reading = "/preview", "/estimate", "/recommendations", "/explorer"
    theirs = re.compile(r"/api/v1/.*{(slug|(dataset|run|baseline|monitor|webhook|delivery)_id)}")
    writes = {
        f"{method} {path.removeprefix('/api/v1')}"
        for method, path, _ in routes_of(app)
        if method not in ("GET", "HEAD") and theirs.match(path) and not path.endswith(reading)
    }
    assert writes - {write.partition("?")[0] for write in WRITES} == set()


@pytest.mark.slow
@pytest.mark.parametrize("deletion", DELETIONS)
def test_a_write_that_a_deletion_overtakes_is_refused_and_leaves_nothing(site, receiver, monkeypatch, deletion):
    """Each write has read all that it needs, and is about to write, when the deletion happens."""
    site.set(webhook_allow=LOOPBACK)
    writes = [write for write, body in WRITES.items() if re.search(DELETIONS[deletion], f"{write} {body}")]
    hold, at_once = races.lock_what_was_looked_up, budget().requests - 1
    sealed, plain = [one for one in writes if one in ONCE_SEALED], [one for one in writes if one not in ONCE_SEALED]
    groups = [plain[start : start + at_once] for start in range(0, len(plain), at_once)]
    for number, group in enumerate(filter(None, [*groups, sealed])):
        made = make(site, receiver, f"p{number}")
        if group is sealed:
            site.post(f"/datasets/{made['dataset_id']}/seal", {"share": 0.5})
        arrived, deleted = Semaphore(0), Event()

        def overtaken(session, arrived=arrived, deleted=deleted):
            if races.LookedUp in session.info and not deleted.is_set():
                arrived.release()
                assert deleted.wait(100)
            hold(session)

        with ThreadPoolExecutor(at_once) as threads:
            monkeypatch.setattr(races, "lock_what_was_looked_up", overtaken)
            sent = {write: threads.submit(send, site, write, made) for write in group}
            for future in sent.values():
                future.add_done_callback(lambda _, arrived=arrived: arrived.release())
            for _ in group:
                assert arrived.acquire(timeout=100)
            early = {write: future.result().text for write, future in sent.items() if future.done()}
            monkeypatch.setattr(races, "lock_what_was_looked_up", hold)
            try:
                site.call("DELETE", deletion.format_map(made), 204)
                before = row_counts()
            finally:
                deleted.set()
            replies = {write: future.result() for write, future in sent.items() if write not in early}
        assert early.keys() <= {"POST /webhooks/{webhook_id}/resume", "POST /runs/{run_id}/try-now"}, early  # no write
        assert {write: reply.text for write, reply in replies.items() if reply.status_code not in (404, 409)} == {}
        assert row_counts() == before


@pytest.mark.parametrize("kind", ["run", "dataset"])
def test_a_deletion_that_a_publication_overtakes_waits_for_it_and_is_refused(site, monkeypatch, kind):
    run = site.run(tickets(120))
    hold, deleting = races.lock_what_was_looked_up, []
    with ThreadPoolExecutor(1) as threads:

        def publishing(session):
            hold(session)
            if races.LookedUp in session.info and not deleting:
                deleting.append(None)
                deleting[0] = threads.submit(site.http.delete, f"/api/v1/{kind}s/1")
                with pytest.raises(TimeoutError):
                    deleting[0].result(0.5)

        monkeypatch.setattr(races, "lock_what_was_looked_up", publishing)
        site.publish(run, target_accuracy=0.8)
    assert deleting[0].result().json()["reasons"] == ["Revision 1 was published from run 1."]
