"""Keeping the text of decisions for less long than their figures."""

from datetime import timedelta

import pytest
from sqlalchemy import update

from app.core.db.engine import transaction
from app.core.db.tables.base import now
from app.core.db.tables.decisions import Decision
from app.core.db.tables.projects import Project
from tests.housekeeping.erasure.people import ANSWERS
from tests.housekeeping.removal.traces import holders_of, places_with, traces_of
from tests.monitoring.production.traffic import WIRE, P, days_ago, decisions, send, served
from tests.publishing.revisions.files import file_of, import_file


def log(site, key, days_ago=0):
    at = (now() - timedelta(days=days_ago)).isoformat()
    decision = {"id": key, "answers": ANSWERS, "at": at, "state": f"said-{key}", "meta": {"who": f"is-{key}"}}
    assert site.post(site.project() + "/decisions", {"decisions": [decision]}, 200)["accepted"] == 1


def keep(site, **setting):
    site.call("PUT", site.project() + "/text-retention", 200, json=setting)


def texts(site):
    return {one["id"]: (one["state"], one["meta"]) for one in site.get("/projects/desk/decisions")["items"]}


def test_text_goes_after_its_days_and_the_decision_stays(site):
    log(site, "old", 8), log(site, "new", 6)
    keep(site, text_days=7)
    site.work()
    log(site, "late", 9)
    assert texts(site) == {"old": (None, {}), "late": (None, {}), "new": ("said-new", {"who": "is-new"})}
    assert holders_of("said-old") | holders_of("is-old") | holders_of("said-late") == set()

    with transaction() as session:
        session.execute(update(Decision).values(at=now() - timedelta(days=8)))
        session.execute(update(Project).values(text_pruned_at=now() - timedelta(days=2)))
    site.work()
    assert texts(site)["new"] == (None, {})


def test_text_can_be_never_stored_while_the_meta_is(site):
    log(site, "before")
    keep(site, text_days=0, keep_meta=True)
    log(site, "ahead", -0.5)
    assert holders_of("said-ahead") == set()
    site.work()
    assert texts(site) == {"before": (None, {"who": "is-before"}), "ahead": (None, {"who": "is-ahead"})}

    assert site.http.post("/projects/desk/text-retention", data={"text_days": ""}).status_code == 303
    log(site, "after")
    assert texts(site)["after"][0] == "said-after"
    site.call("PUT", "/projects/desk/text-retention", 422, json={"text_days": -1})


def test_text_in_place_of_an_answer_goes_too_and_a_resend_is_still_a_duplicate(site):
    import_file(site, file_of("team", definitions=WIRE))
    odd = [{"team": {"choice": "Kim Doe", "confidence": 0.9}}, {"note": {"choice": "Kim Doe"}} | ANSWERS]
    odd.append({"team": ANSWERS["team"] | {"type": "Kim Doe"}})
    sent = [{"id": f"d{at}", "answers": answers, "at": days_ago(1)} for at, answers in enumerate(odd * 2)]
    send(site, sent[:3])
    keep(site, text_days=0)
    send(site, sent[3:])
    site.work()

    assert holders_of("Kim Doe") == set()
    assert send(site, sent)["duplicates"] == 6
    assert site.get(P + "/decisions", id="d4")["items"][0]["answers"] == {"note": {}} | ANSWERS


def drawn(site, mark, start, days):
    """An open audit of 4 among 30 decisions that say the mark in their state, their meta and their answers."""
    sent = decisions(30, start, at=days_ago(days), meta={"who": f"is-{mark}"})
    for one in sent:
        one["state"] += f" said-{mark}"
        one["answers"]["team"]["why"] = f"echo-{mark}"
    send(site, sent)
    return site.post(P + "/audits", {"size": 4, "seed": 1})["queue_id"]


def finished(site, queue, items=4):
    for _ in range(items):
        item = site.post(f"/queues/{queue}/next", expect=200)["id"]
        site.call("PUT", f"/queue-items/{item}", 200, json={"labels": {"team": "tech"}})
    return site.post(f"/queues/{queue}/finish", {"force": True})


def holders(mark):
    return {part: found for part in ("said", "is", "echo") if (found := holders_of(f"{part}-{mark}"))}


@pytest.mark.slow
def test_audits_keep_the_text_no_longer_than_decisions_do(site):
    served(site, 150, target_accuracy=0.8)
    old = finished(site, drawn(site, "old", 1000, 20))
    new = finished(site, drawn(site, "new", 2000, 3))
    queue = drawn(site, "open", 3000, 2)
    item = site.post(f"/queues/{queue}/next", expect=200)["id"]
    site.call("PUT", f"/queue-items/{item}", 200, json={"skip": "It only has said-open"})
    site.work()
    report = site.get(f"/runs/{old['run_id']}/report")
    state = site.get(f"/runs/{old['run_id']}/rows")["items"][0]["state"]

    keep(site, text_days=10)
    site.work()
    assert (holders("old"), places_with(*traces_of(state))) == ({}, set())
    assert "said-new" in site.get(f"/runs/{new['run_id']}/rows")["items"][0]["state"]
    assert site.get(f"/runs/{old['run_id']}/report") == report

    keep(site, text_days=0, keep_meta=True)
    site.work()
    assert (list(holders("new")), list(holders("open"))) == (["is"], ["is"])
    assert site.get(f"/queues/{queue}")["skipped"] == 1  # the others can still be labeled by their ids

    keep(site, text_days=0)
    site.work()
    assert holders("new") | holders("open") == {}
    assert "said-" not in site.page(f"/api/v1/queues/{queue}/sheet.csv")
    finished(site, queue, 3), finished(site, drawn(site, "never", 4000, 0))
    site.upload(P + "/decisions/import", b'{"id": "1", "state": "said-never" "answers": {}}\n', expect=422)
    site.work()
    assert holders("never") | holders("open") == {}
    assert site.get(P + "/erasures")["total"] == 0
    with transaction() as session:
        session.execute(update(Project).values(text_pruned_at=now() - timedelta(days=2)))
    jobs = site.get(P + "/jobs")["total"]
    site.work()
    assert site.get(P + "/jobs")["total"] == jobs + 1  # the next day finds no row to erase again
