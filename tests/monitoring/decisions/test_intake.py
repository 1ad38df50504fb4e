import gzip
import json

import pytest
from sqlalchemy import select

from app.core.db.engine import transaction
from app.core.db.tables.decisions import Decision
from app.monitoring.decisions import duplicates
from tests.databases import one_database
from tests.monitoring.production.traffic import P, days_ago, send, sure
from tests.publishing.revisions.files import file_of, import_file
from tests.team import jsonl


@pytest.fixture
def gated(site):
    import_file(site, file_of("team", definitions={"team": {"type": "choice", "criteria": {"billing": 0, "tech": 0}}}))
    return site


def listed(site, **filters):
    return sorted(each["id"] for each in site.get(P + "/decisions", limit=1000, **filters)["items"])


def test_an_id_is_stored_once_and_the_server_applies_the_revision_itself(gated):
    first = send(gated, sure(0.8, 2, acted=True) + sure(0.79, 1, 2, acted=True) + sure(0.8), dropped=3)
    again = send(gated, sure(0.8, 2, acted=True) + sure(0.79, 1, 2, acted=True) + sure(0.8), dropped=3)

    assert (first, again["duplicates"]) == ({"accepted": 3, "duplicates": 1, "problems": []}, 4)
    figures = gated.get(P + "/production")
    assert [figures[name] for name in ("decisions", "acted", "disagreed", "dropped", "accuracy")] == [3, 3, 1, 3, None]
    [odd] = gated.get(P + "/decisions", disagreed=True)["items"]
    assert (odd["id"], odd["reason"], odd["revision"], odd["predicted"]) == ("d2", "below_gate", 1, {"team": "tech"})


def test_counts_follow_what_the_service_did_and_a_disagreement_has_its_likely_cause(site):
    import_file(site, file_of("team", provenance={"answeredBy": ["jev-1.14.0"]}))
    send(site, sure(0.9, 6, 0, acted=False) + sure(0.9, 2, 10, model="typesafe/jev-1.14-20261201"))
    send(site, sure(0.9, 3, 20, model="jev-1.16.0") + sure(0.9, 1, 30, model="jev-1.16.0", acted=True))

    figures = site.get(P + "/production")

    assert (figures["acted"], figures["reasons"]) == (3, {"confident": 8, "model_changed": 4})
    assert listed(site, act=True) == ["d10", "d11", "d30"]
    assert "not measured" in site.get(P + "/decisions", id="d30")["items"][0]["disagreement"]
    assert "trying the gate out" in site.page(P + "/decisions?disagreed=true&reason=confident")


def test_the_same_id_with_other_answers_state_or_channel_is_another_decision(gated):
    [first] = sure(0.9, state={"a": 1, "b": "Card was charged twice"}, id='é "😀" \\ 007')
    others = [
        first | {"state": "Now it will not start"},
        first | {"channel": "staging"},
        first | sure(0.8, id=first["id"])[0],
    ]
    reordered = first | {"state": dict(reversed(first["state"].items())), "meta": {"try": 2}}
    reordered["answers"] = {"team": {"confidence": 0.9, "choice": "tech"}}

    taken = [send(gated, batch) for batch in ([first, first, others[0]], [reordered, *others], [first, *others])]

    assert [(each["accepted"], each["duplicates"]) for each in taken] == [(2, 1), (2, 2), (0, 4)]


@pytest.mark.slow
def test_a_resend_is_a_duplicate_though_no_text_is_kept(gated):
    gated.call("PUT", P + "/text-retention", 200, json={"text_days": 0})
    answers = {"team": {"choice": "tech", "confidence": 0.9, "why": "Kim Doe said so"}, "echo": "Kim Doe"}
    first = {"id": "d0", "answers": answers, "state": "I am Kim Doe", "at": days_ago(1)}
    second_message = first | {"state": "Hello again", "at": days_ago(0)}

    assert [send(gated, [each])["accepted"] for each in (first, first, second_message)] == [1, 0, 1]
    assert "Kim" not in json.dumps(gated.get(P + "/decisions"))
    for log in (b'{"id": "a", "state": "x" Kim Doe}', jsonl([first | {"at": "Kim Doe"}, {"Kim Doe": 1}])):
        refused = gated.upload(P + "/decisions/import", log, expect=422)
        assert refused["problems"][0]["line"] == 1
        assert "Kim" not in json.dumps(refused)


def test_times_nan_and_labels_are_read_as_warehouses_and_pandas_write_them(gated):
    seconds = 1780221600
    times = [seconds * unit for unit in (1, 10**3, 10**6, 10**9)] + [str(seconds * 1000), "2026-05-31 12:00:00+02"]
    times += ["2026-05-31 10:00:00 UTC", "2026-05-31 10:00:00.000 +0000 UTC"]
    nan = float("nan")
    empty = sure(0.9, meta={"score": nan, "n": [nan]}, model=nan, acted=nan, revision=1.0, labels={"team": "billing"})
    log = "\n".join(map(json.dumps, [sure(0.9, 1, number, at=at)[0] for number, at in enumerate(times, 1)] + empty))

    assert gated.upload(P + "/decisions/import", log.encode(), expect=200)["problems"] == []

    newest, *dated = gated.get(P + "/decisions")["items"]
    assert [each["at"] for each in dated] == ["2026-05-31T10:00:00Z"] * len(times)
    assert (newest["meta"], newest["model"], newest["outcome"]) == ({"n": [None]}, None, {"team": "billing"})


def test_names_that_a_caller_makes_up_are_bounded(gated, monkeypatch):
    monkeypatch.setattr(duplicates, "MOST_UNDER_ONE_ID", 3)
    channels = send(gated, [sure(0.9, 1, n, channel=f"user-{n}")[0] for n in range(25)])
    models = send(gated, [sure(0.9, 1, n, model=f"request-{n}")[0] for n in range(100, 150)])
    one_id = send(gated, [sure(0.9, 1, 200, state=f"message {n}")[0] for n in range(5)])

    taken = [(each["accepted"], len(each["problems"])) for each in (channels, models, one_id)]
    assert taken == [(20, 5), (50, 0), (3, 2)]
    named = {each["name"]: each["decisions"] for each in gated.get(P + "/production")["models"]}
    assert (len(named), named["(others)"]) == (22, 30)
    assert gated.page("/metrics").count("jevboard_decisions_total{") == 4


def test_a_log_of_long_states_is_stored_a_few_at_a_time(gated, interrupted, monkeypatch):
    monkeypatch.setattr("app.core.kit.batches.MOST_BYTES", 2500)
    taken = gated.upload(P + "/decisions/import", jsonl(sure(0.9, 9, state="x" * 1000)), expect=200)
    assert (taken["accepted"], len(interrupted)) == (9, 3)


def test_answers_read_back_as_they_were_sent(gated):
    extras = [1e-7, 10**30, "\x7f\0", "é", "\ud83d", None, float("nan")]
    sent = [{"id": f"d{at}", "answers": {"team": {"extra": extra}}} for at, extra in enumerate(extras)]
    for each in sent:
        gated.call("POST", P + "/decisions", 200, content=json.dumps({"decisions": [each]}))
    kept = [each["answers"]["team"]["extra"] for each in gated.get(P + "/decisions")["items"]]
    assert kept[::-1] == [*extras[:-1], "NaN"]


def test_a_bad_decision_loses_only_itself(gated):
    [good] = sure(0.9)
    bad = [7, {"answers": {}}, {"id": "a"}, {"id": "nul\0", "answers": {}}]
    faults = {"at": "noon"}, {"at": "2999-01-01"}, {"revision": 9}, {"acted": "yes"}, {"meta": []}, {"state": 5}
    faults += {"labels": "tech"}, {"channel": "Not one"}, {"model": 4}, {"label": "tech"}
    odd = {"id": "odd", "answers": {"team": {"confidence": float("nan")}}, "state": "\0\ud83d", "meta": {"\ud83d": 1}}
    body = json.dumps({"decisions": [good, *bad, *(good | fault for fault in faults), odd]})

    taken = gated.call("POST", P + "/decisions", 200, content=body)

    assert (taken["accepted"], [each["index"] for each in taken["problems"]]) == (2, list(range(1, 15)))
    [kept] = gated.get(P + "/decisions", reason="unanswered")["items"]
    assert (kept["state"], kept["meta"]) == (odd["state"], odd["meta"])


@one_database
def test_too_large_a_batch_is_a_413_that_gives_the_limit(gated):
    assert "at most 1,000" in gated.post(P + "/decisions", {"decisions": sure(1, 1001)}, 413)["detail"]
    assert "8 MB" in gated.post(P + "/decisions", {"decisions": sure(1, state="x" * 2**23)}, 413)["detail"]
    assert gated.get(P + "/production")["decisions"] == 0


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


def test_search_and_slices_match_values_and_not_the_json_around_them(gated):
    metas = {"source": "chat"}, {"from": {"source": "chat"}}, {"source": {"app": 1}}, {"resource": "chat"}
    send(gated, [sure(0.9, 1, n, meta=meta, state={"body": "Kim\n Doe" * n})[0] for n, meta in enumerate(metas)])

    slices = gated.get(P + "/decisions/slices", slice="source")["slices"]

    assert {each["name"]: listed(gated, slice="source", slice_value=each["name"]) for each in slices} == {
        "chat": ["d0"],
        "(no value)": ["d1", "d3"],
        '{"app": 1}': ["d2"],
    }
    assert listed(gated, text="source") == listed(gated, text="body") == []
    second = gated.get(P + "/decisions", text="kim doe", limit=1, offset=1)
    assert (second["total"], [each["id"] for each in second["items"]]) == (3, ["d2"])


def test_an_outcome_is_shown_and_gives_no_accuracy(gated):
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
    assert (figures["outcomes"], figures["accuracy"]) == (40, None)


@pytest.mark.parametrize(
    "saved", [jsonl, lambda rows: gzip.compress(jsonl(rows)), lambda rows: json.dumps(rows, indent=1).encode("utf-16")]
)
def test_an_uploaded_log_resumes_and_names_the_lines_that_it_left_out(gated, interrupted, saved):
    taken = gated.upload(P + "/decisions/import", saved([{"id": "x"}, *sure(0.9, 1200), *sure(0.9)]), expect=200)

    assert (taken["accepted"], taken["duplicates"], taken["refused"], len(interrupted)) == (1200, 1, 1, 2)
    assert taken["problems"][0]["line"] <= 2
    assert gated.get(P + "/production")["decisions"] == 1200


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


def test_losses_that_come_with_no_decision_count_on_the_senders_channel(site):
    site.project()
    site.post(P + "/decisions?channel=staging", {"decisions": [], "dropped": 7}, 200)
    assert [site.get(P + "/production", channel=name)["dropped"] for name in ("staging", "production")] == [7, 0]


def test_meta_is_stored_in_the_one_spelling_that_slices_look_for(site):
    values = ["plain", 'a "b"\\/\n\x01', "\x7f", "é", "null", 1e-7, 1e16, 10**30, True, None, [1e-7]]
    site.project()
    send(site, [sure(0.9, 1, at, meta={"v": value})[0] for at, value in enumerate(values)])
    with transaction() as session:
        stored = session.scalars(select(Decision.meta).order_by(Decision.id)).all()
    assert stored == [json.dumps({"v": value}, separators=(",", ":")) for value in values]


def test_answers_that_look_alike_in_one_batch_are_each_read_as_they_are(gated):
    given = [1, True, 1.0, "1", 10**30, 1]
    send(gated, [sure(confidence, 1, at)[0] for at, confidence in enumerate(given)])
    acts = {each["id"]: each["act"] for each in gated.get(P + "/decisions")["items"]}
    assert [acts[f"d{at}"] for at in range(len(given))] == [True, False, True, False, False, True]
