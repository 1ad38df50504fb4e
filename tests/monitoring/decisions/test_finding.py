"""Searches give the same results with the text index as without it, and totals are exact or say that they are not."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from sqlalchemy import delete, select

from app.core.db.engine import transaction
from app.core.db.tables.decisions import Decision, IndexSegment, IndexShard
from app.core.kit.actors import COMMAND_LINE
from app.core.kit.lookup import find_project
from app.core.kit.matching import Phrase
from app.data.datasets.rows import ERASED
from app.monitoring.decisions import finding, service, slices, tallies, text_index
from tests.databases import postgres_only
from tests.monitoring.production.traffic import WIRE, P, days_ago, send, sure
from tests.publishing.revisions.files import file_of, import_file

NAME = "Quetzal Núñez"
SPELLINGS = ["QUETZAL\xa0NÚÑEZ", {"to": ["Hi, Quetzal\nNu\u0301n\u0303ez"]}, 'Said "Quetzal N\\u00fa\\u00f1ez"']


@pytest.fixture
def indexed(site, monkeypatch):
    """Three full segments of 64 decisions and part of a fourth. Each of the three has one spelling of the name."""
    monkeypatch.setattr(text_index, "BLOCK", 1)
    import_file(site, file_of("team"))
    sent = [sure(0.9, 1, n, state=f"ticket {n}", meta={"customer": f"c{n}"}, at=days_ago(5))[0] for n in range(200)]
    for number, state in zip((0, 126, 127), SPELLINGS, strict=True):
        sent[number]["state"] = state
    sent[70] |= {"id": "from-xylophonist", "state": "王伟说"}
    send(site, sent)
    site.work()
    return site


def found(site, **filters):
    return sorted(each["id"] for each in site.get(P + "/decisions", **filters)["items"])


def read_for(words):
    """The ids of the decisions that a search would read in the full segments."""
    with transaction() as session:
        narrowed = text_index.narrowed(session, [1], Phrase(words), 10**6)
        return sorted(session.scalars(select(Decision.key).where(narrowed, Decision.id < 192)))


def shards():
    with transaction() as session:
        return session.execute(
            select(IndexShard.segment, IndexShard.number, IndexShard.masks).order_by("segment", "number")
        ).all()


def built_afresh():
    with transaction() as session:
        session.execute(delete(IndexShard))
        session.execute(delete(IndexSegment))
        for number in text_index.waiting_segments(session):
            text_index.index_segment(session, number)
    return shards()


def test_the_index_leads_to_every_match_and_to_little_else(indexed):
    send(indexed, sure(0.9, 1, 500, state=NAME))

    assert read_for(NAME) == ["d0", "d126", "d127"]
    assert found(indexed, text=NAME) == ["d0", "d126", "d127", "d500"]
    assert found(indexed, text="王伟") == ["from-xylophonist"]
    assert found(indexed, slice="customer", slice_value="c150") == found(indexed, text="et 150") == ["d150"]
    assert found(indexed, text="ez") == found(indexed, text=NAME)
    indexed.project("other")
    for slug, words, own, elsewhere in (("desk", NAME, 4, []), ("other", "xylophonist", 0, [1])):
        preview = indexed.post(f"/projects/{slug}/erasures", {"text": words, "dry_run": True}, 200)
        assert (preview["decisions"], [each["decisions"] for each in preview["elsewhere"]]) == (own, elsewhere)


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", "/erasures", {"text": NAME}),
        ("PUT", "/text-retention", {"text_days": 2}),
        ("PATCH", "/production/settings", {"retention_days": 2}),
        ("DELETE", "?force=true", None),
    ],
)
def test_text_that_is_removed_leaves_no_mark_in_the_index(indexed, method, path, body):
    before = shards()
    indexed.project("other")
    indexed.post("/projects/other/decisions", {"decisions": sure(0.9, 64)}, 200)

    assert indexed.http.request(method, "/api/v1" + P + path, json=body).is_success
    indexed.work()

    left = shards()
    assert before
    assert left == built_afresh()


def test_a_segment_whose_text_is_removed_while_it_is_read_is_not_stored(indexed, monkeypatch):
    with transaction() as session:
        text_index.forget(session, [1])
    fold, once = text_index.folded_values, [True]

    def removing(*values):
        if once and once.pop():
            with transaction() as other:
                text_index.forget(other, [1])
        return fold(*values)

    monkeypatch.setattr(text_index, "folded_values", removing)
    with transaction() as session:
        text_index.index_segment(session, 0)
        assert text_index.waiting_segments(session) == [0]
    assert {segment for segment, _, _ in shards()} == {1, 2}


@postgres_only
def test_a_batch_that_commits_after_later_ones_is_indexed_too(indexed):
    indexed.project("other")
    with ThreadPoolExecutor(1) as threads, transaction() as slow:
        service.take_sent(slow, find_project(slow, "desk", COMMAND_LINE), sure(0.9, 1, 500, state="latecomer"))
        indexed.post("/projects/other/decisions", {"decisions": sure(0.9, 64)}, 200)
        wait([working := threads.submit(indexed.work)], timeout=0.5)
    working.result()
    assert found(indexed, text="latecomer") == ["d500"]


def test_totals_from_the_daily_counts_are_those_of_the_decisions_that_are_left(site):
    import_file(site, file_of("team", definitions=WIRE))
    send(site, sure(0.9, 5, 0, at=days_ago(100)))
    site.post(P + "/audits", {"size": 2})
    send(site, sure(0.5, 3, 10, "billing", at=days_ago(3), model="jev-1") + sure(0.9, 4, 20, acted=False))
    send(site, sure(0.9, 1, 30, channel="staging"))
    site.work()

    expected = [
        ({}, 10),
        ({"act": True}, 2),
        ({"act": False, "channel": "production"}, 7),
        ({"reason": "confident"}, 6),
        ({"question": "team", "answer": "tech"}, 6),
        ({"question": "team", "answer": "billing", "to": days_ago(2)[:10]}, 3),
        ({"model": "(no value)", "from": days_ago(1)[:10]}, 5),
        ({"revision": 0}, 1),
        ({"question": "team", "answer": "sales"}, 0),
    ]
    for filters, total in expected:
        page = site.get(P + "/decisions", **filters)
        assert (page["total"], len(page["items"]), page["more"]) == (total, total, False), filters


def test_an_answer_that_a_full_day_left_out_is_counted_all_the_same(site, monkeypatch):
    for module in (tallies, finding):
        monkeypatch.setattr(module, "MOST_OPTIONS", 1)
    import_file(site, file_of("team"))
    send(site, sure(0.9, 2) + sure(0.9, 1, 2, "billing"))
    assert found(site, question="team", answer="billing") == ["d2"]


@pytest.mark.parametrize("filters", [{"text": "refund"}, {"has_outcome": False}])
def test_a_count_that_stops_early_says_so_and_can_be_finished(site, monkeypatch, filters):
    monkeypatch.setattr(finding, "COUNTED", 10)
    site.project()
    send(site, sure(0.9, 30, state="A refund"))

    def counted(**more):
        page = site.get(P + "/decisions", limit=5, count_all=False, **filters | more)
        return page["total"], page["more"], page["items"][0]["id"]

    assert [counted(), counted(offset=5), counted(offset=15)] == [
        (10, True, "d29"),
        (20, True, "d24"),
        (30, False, "d14"),
    ]
    assert site.get(P + "/decisions", limit=5, **filters)["total"] == 30
    shown = site.page(P + "/decisions", limit=5, **filters)
    assert [words in shown for words in ("More than 10 decisions", "of more than 10", "Count them all")] == [True] * 3


def test_slices_count_every_day_and_follow_late_decisions_and_removed_text(site):
    def counted():
        return {each["name"]: each["decisions"] for each in site.get(P + "/decisions/slices", slice="tier")["slices"]}

    site.project()
    send(site, sure(0.9, 3, at=days_ago(2), meta={"tier": "gold"}) + sure(0.9, 2, 3, meta={"tier": "free"}))
    assert counted() == {"gold": 3, "free": 2}
    send(site, sure(0.9, 1, 5, at=days_ago(2), meta={"tier": "free"}))
    assert counted() == {"gold": 3, "free": 3}
    site.post(P + "/erasures", {"meta": {"tier": "gold"}})
    site.work()
    assert counted() == {ERASED: 3, "free": 3}
    site.call("PUT", P + "/text-retention", 200, json={"text_days": 1})
    site.work()
    assert counted() == {"(no value)": 4, "free": 2}


def test_slices_of_the_newest_decisions_say_so_and_can_be_finished(site, monkeypatch):
    def counted(**more):
        found = site.get(P + "/decisions/slices", slice="tier", **more)
        return found["decisions"], found["more"], [tuple(each.values()) for each in found["slices"]]

    monkeypatch.setattr(slices, "NEWEST", 4)
    site.project()
    send(site, sure(0.9, 3, at=days_ago(2), meta={"tier": "gold"}, acted=True) + sure(0.9, 1, 3, meta={"tier": "free"}))
    assert counted(count_all=False) == (4, False, [("gold", 3, 3), ("free", 1, 0)])
    assert "Of the newest" not in site.page(P + "/decisions", slice="tier")

    send(site, sure(0.9, 2, 4, meta={"tier": "free"}))
    assert counted(count_all=False) == (4, True, [("free", 3, 0), ("gold", 1, 1)])
    assert counted() == (6, False, [("free", 3, 0), ("gold", 3, 3)])
    assert "Of the newest 4 decisions" in site.page(P + "/decisions", slice="tier")
    assert "Of the newest" not in site.page(P + "/decisions", slice="tier", count_all=True)
