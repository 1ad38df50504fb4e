"""Keeping the text of decisions for less long than their figures."""

from datetime import timedelta

from sqlalchemy import update

from app.db.engine import transaction
from app.db.tables.base import now
from app.db.tables.decisions import Decision
from app.db.tables.projects import Project
from tests.databases import sqlite_only
from tests.erasure.people import ANSWERS
from tests.removal.traces import holders_of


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


@sqlite_only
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
