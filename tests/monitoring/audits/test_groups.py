"""Decisions, audits and alerts under a gate for each group and a limit on misses."""

import json

import pytest

from tests.evals.promised import file_with
from tests.housekeeping.erasure.test_text_retention import keep
from tests.monitoring.audits.people import finish, items_of, label, labeled_audit
from tests.monitoring.decisions.test_spans import export, span
from tests.monitoring.production.traffic import P, days_ago, send, sure
from tests.publishing.revisions.files import import_file, words

EN, DE, SALES = "language = en", "language = de", "team catches sales"


def serve(site, **more):
    import_file(site, json.dumps(file_with({"en": 0.6, "de": 0.9}, **more)).encode(), force="true")


def spoken(language, confidence, count, start, **fields):
    return sure(confidence, count, start, meta={"language": language}, **fields)


def number(key):
    return int(key[1:])


def health(site):
    return site.get(P + "/health")["channels"][0]


def gates_of(site, finished):
    return {gate["name"]: gate for gate in site.get(f"/checks/{finished['check_id']}")["gates"]}


def test_the_server_decides_decisions_and_spans_by_their_meta(site):
    serve(site)
    send(site, spoken("en", 0.7, 1, 0) + spoken("de", 0.7, 2, 1) + spoken("fr", 1, 3, 3) + sure(1, 4, 6))
    traced = span(1, file_with({})["definitions"])
    traced["attributes"].append({"key": "metadata", "value": {"stringValue": '{"language": "de"}'}})
    export(site, traced)

    figures = site.get(P + "/production")

    assert figures["reasons"] == {"no_gate": 7, "below_gate": 2, "confident": 2}
    assert figures["published_coverage"] == 0.8


def test_a_size_for_each_group_is_weighted_back_and_certifies_no_overall_gate(site):
    serve(site)
    send(site, spoken("en", 1, 900, 0) + spoken("de", 1, 100, 900))

    audit = site.post(P + "/audits", {"size": 100, "by_group": True, "seed": 1})
    label(audit, lambda key: "sales" if number(key) >= 950 else "tech")
    finished = finish(site, audit)

    assert sorted(number(key) >= 900 for key in items_of(audit)) == [False] * 100 + [True] * 100
    assert {name: gate["accuracy"] for name, gate in gates_of(site, finished).items()} == {EN: 1, DE: 0.5}
    assert site.get(f"/audits/{audit['id']}")["accuracy"] == pytest.approx(0.95, abs=0.01)  # and not 0.75
    pooled = {"id": site.post(P + "/audits/pool", {})["run_id"]}
    assert "size for each value of meta.language" in site.publish(pooled, expect=409, certify=0.95)["detail"]
    assert site.publish(pooled, certify=0.95, by="meta.language", force=True)["promise"] == {EN: 0.9}


def test_a_limit_on_misses_has_every_drawn_row_labeled_and_follows_corrections(site):
    serve(site, limit=0.02)
    send(site, spoken("en", 1, 300, 0) + spoken("en", 0.1, 60, 300))

    finished = labeled_audit(site, 360, lambda key: "sales" if number(key) >= 290 else "tech")

    limit = gates_of(site, finished)[SALES]
    assert (site.get(P + "/audits")["items"][0]["of"], limit["covered"], limit["now"]["wrong"]) == ("all", 70, 10)
    assert (health(site)["status"], health(site)["promise"]["gate"]) == ("failing", SALES)

    rows = site.get(f"/runs/{finished['run_id']}/rows", gold="sales", question="team", min_confidence=0.5)["items"]
    for row in rows:
        corrected = {"position": row["position"], "question": "team", "label": "tech", "reason": "A slip."}
        site.post(f"/datasets/{finished['dataset_id']}/corrections", corrected)
    site.work()

    [limit] = [each for each in health(site)["promises"] if each["gate"] == SALES]
    assert (limit["evidence"]["n"], limit["evidence"]["accuracy"]) == (60, 1)
    assert health(site)["status"] != "failing"


def test_rows_that_a_service_held_back_prove_no_limit_that_the_gates_would_break(site):
    serve(site, limit=0.02)
    send(site, spoken("en", 1, 10, 0) + spoken("en", 1, 40, 10, acted=False))

    finished = labeled_audit(site, 50, lambda key: "sales" if number(key) >= 10 else "tech")

    assert gates_of(site, finished)[SALES]["now"]["wrong"] == 40


def test_a_limit_on_misses_is_judged_on_the_uniform_part_of_an_audit_by_group(site):
    serve(site, limit=0.02)
    send(site, spoken("en", 1, 900, 0, choice="sales") + spoken("de", 1, 50, 900))

    limit = gates_of(site, labeled_audit(site, 50, lambda key: "sales", by_group=True))[SALES]
    pooled = site.get(f"/runs/{site.post(P + '/audits/pool', {})['run_id']}")

    assert limit["covered"] - limit["now"]["wrong"] == 50
    assert limit["now"]["wrong"] < 10  # of the 50 German rows, each a miss, only those drawn at the common rate
    assert (pooled["rows"], pooled["warnings"]) == (limit["covered"], [])


def test_a_group_that_the_labelers_skip_is_not_proven(site):
    serve(site)
    send(site, spoken("en", 1, 150, 0) + spoken("de", 1, 50, 150))
    audit = site.post(P + "/audits", {"size": 200})
    label(audit, skipping=[at for at, key in enumerate(items_of(audit)) if number(key) >= 190])

    check = site.get(f"/checks/{finish(site, audit)['check_id']}")

    assert check["warnings"] == ["Over a tenth of the rows of language = de were skipped, so its labels prove nothing."]
    assert [(each["gate"], each["status"]) for each in health(site)["promises"]] == [(DE, "unproven"), (EN, "holds")]


def test_groups_are_audited_where_no_meta_is_kept_and_rows_outside_them_are_told_of(site):
    serve(site)
    keep(site, text_days=0, keep_meta=False)
    send(site, spoken("en", 1, 40, 0) + spoken("de", 1, 40, 40) + spoken("fr", 1, 20, 80, acted=True))

    finished = labeled_audit(site, 100, lambda key: "sales" if number(key) >= 80 else "tech")

    assert [gate["covered"] for gate in gates_of(site, finished).values()] == [40, 40]
    assert "handled 20 audited rows that no group's gate is for" in words(site.page(f"/checks/{finished['check_id']}"))
    assert site.get(P + "/production")["accuracy"] == pytest.approx(0.8)


def test_outcomes_disprove_one_group_although_the_average_is_fine(site):
    serve(site)
    send(site, spoken("en", 1, 800, 0) + spoken("de", 1, 100, 800))

    site.post(
        P + "/outcomes", {"outcomes": [{"id": f"d{at}", "labels": {"team": "sales"}} for at in range(800, 850)]}, 200
    )

    assert (health(site)["status"], health(site)["promise"]["gate"]) == ("failing", DE)
    assert "50 of the 100 decisions of language = de" in health(site)["summary"]


def test_a_group_that_outcomes_disproved_is_cleared_only_by_its_own_good_rows(site):
    def audit(start, wrong):
        send(site, spoken("en", 1, 40, start, at=days_ago(0)) + spoken("de", 1, 40, start + 40, at=days_ago(0)))
        labeled_audit(site, 80, lambda key: "sales" if number(key) >= start + 80 - wrong else "tech")
        return health(site)["status"]

    serve(site)
    send(site, spoken("de", 1, 40, 0, at=days_ago(3)))
    site.post(P + "/outcomes", {"outcomes": [{"id": f"d{at}", "labels": {"team": "sales"}} for at in range(30)]}, 200)
    labeled_audit(site, 40)

    assert audit(100, wrong=5) == "failing"
    assert audit(200, wrong=0) != "failing"


def test_a_plan_speaks_of_the_promise_that_takes_longest_and_refuses_too_many_items(site):
    serve(site, limit=0.02)
    plan = {"size": 100, "cron": "0 6 * * 1", "by_group": True}

    saved = site.call("PUT", P + "/audit-plan", 200, json=plan)
    refused = site.call("PUT", P + "/audit-plan", 409, json=plan | {"size": 6000})

    assert saved["buys"].startswith("100 labels for each group a week would prove the promise of at most 2% missed")
    assert "5,000 for each of 2 groups" in refused["detail"]
