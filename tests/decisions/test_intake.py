import gzip
import json

import pytest

from tests.databases import sqlite_only
from tests.production.traffic import P, days_ago, send, sure
from tests.team import jsonl
from tests.thresholds.files import file_of, import_file


@pytest.fixture
def gated(site):
    import_file(site, file_of("team", definitions={"team": {"type": "choice", "criteria": {"billing": 0, "tech": 0}}}))
    return site


def listed(site, **filters):
    return sorted(each["id"] for each in site.get(P + "/decisions", limit=1000, **filters)["items"])


def test_an_id_is_stored_once_and_the_server_applies_the_revision_itself(gated):
    first = send(gated, sure(0.8, 2, acted=True) + sure(0.79, 1, 2, acted=True) + sure(0.1), dropped=3)
    again = send(gated, sure(0.8, 2, acted=True) + sure(0.79, 1, 2, acted=True) + sure(0.1), dropped=3)

    assert (first, again["duplicates"]) == ({"accepted": 3, "duplicates": 1, "problems": []}, 4)
    figures = gated.get(P + "/production")
    assert [figures[name] for name in ("decisions", "acted", "disagreed", "dropped", "accuracy")] == [3, 3, 1, 3, None]
    [odd] = gated.get(P + "/decisions", disagreed=True)["items"]
    assert (odd["id"], odd["reason"], odd["revision"], odd["predicted"]) == ("d2", "below_gate", 1, {"team": "tech"})


def test_a_bad_decision_loses_only_itself(gated):
    [good] = sure(0.9)
    bad = [7, {"answers": {}}, {"id": "a"}, {"id": "nul\0", "answers": {}}]
    faults = {"at": "noon"}, {"at": "2999-01-01"}, {"revision": 9}, {"acted": "yes"}, {"meta": []}, {"state": 5}
    faults += {"state": [float("nan")]}, {"channel": "Not one"}, {"model": 4}, {"label": "tech"}
    odd = {"id": "odd", "answers": {"team": {"confidence": float("nan")}}, "state": "\0\ud83d", "meta": {"\ud83d": 1}}
    body = json.dumps({"decisions": [good, *bad, *(good | fault for fault in faults), odd]})

    taken = gated.call("POST", P + "/decisions", 200, content=body)

    assert (taken["accepted"], [each["index"] for each in taken["problems"]]) == (2, list(range(1, 15)))
    [kept] = gated.get(P + "/decisions", reason="unanswered")["items"]
    assert (kept["state"], kept["meta"]) == (odd["state"], odd["meta"])


@sqlite_only
def test_too_large_a_batch_is_a_413_that_gives_the_limit(gated):
    assert "at most 1,000" in gated.post(P + "/decisions", {"decisions": sure(1, 1001)}, 413)["detail"]
    assert "8 MB" in gated.post(P + "/decisions", {"decisions": sure(1, state="x" * 2**23)}, 413)["detail"]
    assert gated.get(P + "/production")["decisions"] == 0


@sqlite_only
def test_a_decision_counts_under_its_own_revision_or_the_one_served_at_its_time(gated):
    before = days_ago(0)
    import_file(gated, file_of("team", threshold=0.5))

    send(
        gated, sure(0.6, 1, 0, at=before) + sure(0.6, 1, 1) + sure(0.6, 1, 2, revision=1) + sure(0.6, 1, 3, channel="b")
    )

    found = {each["id"]: (each["revision"], each["reason"]) for each in gated.get(P + "/decisions")["items"]}
    assert found == {
        "d0": (1, "below_gate"),
        "d1": (2, "confident"),
        "d2": (1, "below_gate"),
        "d3": (None, "no_thresholds"),
    }


def test_decisions_are_searched_and_sliced_by_meta(gated):
    send(gated, sure(0.9, 2, 0, state="Grüße, 100% ÜBEL", meta={"via": "chat", "n": 1}))
    send(gated, sure(0.5, 1, 2, "billing", state={"a": "1000 x"}, meta={"via": "Chat", "n": 10}, at=days_ago(3)))
    send(gated, sure(0.9, 1, 3))

    assert listed(gated, text="übel") == listed(gated, text="100%") == ["d0", "d1"]
    assert listed(gated, slice="via", slice_value="chat") == listed(gated, slice="n", slice_value="1") == ["d0", "d1"]
    assert listed(gated, slice="via", slice_value="(no value)") == ["d3"]
    assert listed(gated, question="team", answer="billing") == listed(gated, to=days_ago(1)[:10]) == ["d2"]
    assert listed(gated, act=False) == listed(gated, below_confidence=0.9) == ["d2"]
    assert gated.get(P + "/decisions/slices", slice="via")["slices"][0] == {"name": "chat", "decisions": 2, "acted": 2}


def test_an_outcome_is_shown_and_judges_nothing(gated):
    send(gated, sure(0.9, 40))
    wrong = [{"id": f"d{number}", "labels": {"team": "Billing "}} for number in range(40)]
    odd = [{"id": "nobody", "labels": {"team": "tech"}}, {"id": "d0", "labels": {"team": "sales"}}, {"id": "d1"}]

    taken = gated.post(P + "/outcomes", {"outcomes": wrong + odd + wrong[:1]}, 200)

    assert (taken["accepted"], taken["unknown"], [each["index"] for each in taken["problems"]]) == (
        41,
        ["nobody"],
        [41, 42],
    )
    assert gated.get(P + "/decisions", id="d0")["items"][0]["outcome"] == {"team": "billing"}
    figures = gated.get(P + "/production")
    assert (figures["outcomes"], figures["accuracy"], gated.get(P + "/checks")["total"]) == (40, None, 0)


@sqlite_only
@pytest.mark.parametrize(
    "saved", [jsonl, lambda rows: gzip.compress(jsonl(rows)), lambda rows: json.dumps(rows, indent=1).encode("utf-16")]
)
def test_an_uploaded_log_resumes_and_names_the_lines_that_it_left_out(gated, interrupted, saved):
    taken = gated.upload(P + "/decisions/import", saved([{"id": "x"}, *sure(0.9, 1200), *sure(0.9)]), expect=200)

    assert (taken["accepted"], taken["duplicates"], taken["refused"], len(interrupted)) == (1200, 1, 1, 2)
    assert taken["problems"][0]["line"] <= 2
    assert gated.get(P + "/production")["decisions"] == 1200


@sqlite_only
@pytest.mark.parametrize("log", [b"", b"id,answers\n1,2\n", jsonl(sure(0.9, 3))[:-9], jsonl([{"state": "a row"}])])
def test_a_file_that_is_no_whole_log_is_refused_and_nothing_of_it_is_kept(gated, log):
    gated.upload(P + "/decisions/import", log, expect=422)
    assert gated.get(P + "/decisions")["total"] == 0


def test_retention_prunes_decisions_but_for_an_open_audits_and_keeps_the_daily_figures(gated):
    send(gated, sure(0.9, 5, 0, at=days_ago(100)))
    queue = gated.post(P + "/audits", {"size": 2})["queue_id"]
    send(gated, sure(0.9, 3, 5, at=days_ago(89)))

    gated.work()
    kept = gated.get(P + "/decisions")["total"]
    gated.call("DELETE", f"/queues/{queue}", 204)
    gated.work()

    assert (kept, listed(gated)) == (5, ["d5", "d6", "d7"])
    assert gated.get(P + "/production", **{"from": days_ago(101)[:10]})["decisions"] == 8
    assert "counted twice" in send(gated, sure(0.9, 1, 0, at=days_ago(101)))["problems"][0]["message"]
    assert 'jevboard_decisions_total{act="true",channel="production",project="desk"} 8.0' in gated.page("/metrics")
    assert gated.get(P + "/deletion")["goes"]["decisions"] == 3
