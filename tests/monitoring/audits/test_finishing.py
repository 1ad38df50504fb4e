import json
import re

import pytest
from sqlalchemy import func, select

from app.core.db.engine import transaction
from app.core.db.tables.datasets import Row
from app.core.db.tables.runs import Answer
from jevboard.evals.applying import decide
from jevboard.evals.contract import gates_in, model_to_ask
from tests.monitoring.audits.people import finish, label, labeled_audit
from tests.monitoring.production.traffic import WIRE, P, send, sure
from tests.publishing.revisions.files import file_of, import_file, words
from tests.team import tickets

CERTIFIED = {"target_accuracy": 0.9, "certify": 0.95, "resamples": 20}


def gate_of(site, run_id):
    return site.post(f"/runs/{run_id}/recommendations", CERTIFIED, 200)["document"]["questions"].get("team")


def pooled(site):
    return site.post(P + "/audits/pool")["run_id"]


def test_an_audit_of_acted_rows_certifies_no_looser_gate_and_counts_the_rest_in_its_coverage(gated):
    send(gated, sure(0.9, 200) + sure(0.7, 300, 200))

    finished = labeled_audit(gated, 500)

    assert (finished["labeled"], gated.get(f"/runs/{finished['run_id']}")["rows"]) == (200, 500)
    gate = gate_of(gated, pooled(gated))
    assert (gate["threshold"], gate["coverage"]) == (0.9, pytest.approx(0.4, abs=0.02))
    assert gated.post(f"/queues/{gated.get(P + '/audits')['items'][0]['queue_id']}/finish", expect=200) == finished
    with transaction() as session:
        assert session.scalar(select(func.count()).where(Answer.key.is_not(None))) == 0
        assert dict(session.execute(select(Row.source, func.count()).group_by(Row.source)).all()) == {
            "blind_queue": 200,
            None: 300,
        }


def test_pooled_rows_stay_uniform_where_too_many_were_drawn_to_keep(gated):
    send(gated, sure(0.9, 20) + sure(0.5, 980, 20))

    finished = labeled_audit(gated, 21)

    kept, pool = (gated.get(f"/runs/{run_id}")["rows"] for run_id in (finished["run_id"], pooled(gated)))
    assert (kept, pool) == (20 + 400, 9 + 400)  # 2% were acted on


def test_a_finish_before_the_end_keeps_a_smaller_uniform_sample(gated):
    send(gated, sure(0.9, 40) + sure(0.5, 60, 40))
    audit = gated.post(P + "/audits", {"size": 50})
    label(audit, only=range(20), skipping=[3, 4])

    finished = finish(gated, audit, force=True)

    assert (finished["warnings"], gated.get(f"/runs/{pooled(gated)}")["rows"]) == ([], 18 + 27)
    assert gated.get(f"/audits/{audit['id']}")["accuracy"] == 1


@pytest.mark.parametrize("labeling", [{"skipping": range(5)}, {"only": range(0, 40, 2)}], ids=["skipped", "picked"])
def test_an_audit_with_over_a_tenth_passed_over_proves_and_certifies_nothing(gated, labeling):
    send(gated, sure(0.9, 40))
    audit = gated.post(P + "/audits", {"size": 40})
    label(audit, **labeling)

    finished = finish(gated, audit, force=True)

    assert gated.get(f"/checks/{finished['check_id']}")["status"] == "inconclusive"
    assert gated.get(P + "/production")["accuracy"] is None
    gated.post(P + "/audits/pool", expect=409)
    send(gated, sure(0.9, 5, 40))
    assert labeled_audit(gated, 5)["dataset_id"] != finished["dataset_id"]


def test_a_pool_keeps_the_version_that_answers_now_however_it_is_spelled(gated):
    old = sure(0.9, 30, 0, model="jev-1.14.0", acted=True)
    new = sure(0.9, 10, 30, model="jev-1.15.0", acted=True) + sure(0.9, 10, 40, model="typesafe/jev-1.15", acted=True)
    send(gated, old[1:])
    label(earlier := gated.post(P + "/audits", {"size": 50}))
    send(gated, new + old[:1])
    labeled_audit(gated, 50)
    finish(gated, earlier)

    assert gated.get(f"/runs/{pooled(gated)}")["rows"] == 20


def test_whatever_intake_took_can_be_audited(gated):
    def wide(name):
        return {"meta": {"source": "email"} | {f"{name}{number}": number for number in range(700)}}

    deep = {}
    for _ in range(200):
        deep = {"in": deep}
    odd = {"": None, "\x00": "\x00", "a\ud800": ["\ud800"], "nested": {"a": [1, {"b": 2.5}]}, "huge": 10**30}
    fields = [wide("a"), wide("b"), {"meta": odd, "state": ["\x00", {"\ud800": 1}]}, {"state": ""}, {"state": {}}]
    fields += [{"state": "x" * 2_000_000}, {"answers": {}, "acted": True}, {"answers": {"team": deep}, "acted": True}]
    sent = [sure(0.9, 1, number, **each)[0] for number, each in enumerate(fields)]
    body = {"content": json.dumps({"decisions": sent}), "headers": {"Content-Type": "application/json"}}
    assert gated.call("POST", P + "/decisions", 200, **body)["accepted"] == len(sent)
    first = labeled_audit(gated, 20)
    send(gated, sure(0.9, 1, 20, **wide("c")))

    second = labeled_audit(gated, 20)

    assert (first["labeled"], second["dataset_id"]) == (len(sent), first["dataset_id"])
    rows = gated.get(f"/datasets/{second['dataset_id']}/rows")["items"]
    assert rows[-1]["meta"] == {"source": "email"}
    assert gated.get(f"/runs/{pooled(gated)}")["rows"] == len(sent) + 1


@pytest.mark.parametrize("requested", ["jev-latest", "jev-1.14.0"])
def test_new_gates_after_a_fall_on_a_new_version_act_on_that_versions_replies(site, requested):
    def own_texts(sent):
        return [each | {"state": each["id"]} for each in sent]

    import_file(site, file_of("team", definitions=WIRE, model=requested))
    new = {"model": "jev-1.15.0", "acted": True}
    send(site, own_texts(sure(0.99, 30, 0, model="jev-1.14.0")))
    send(site, own_texts(sure(0.95, 120, 200, **new) + sure(0.85, 60, 100, "billing", **new)))
    send(site, own_texts(sure(0.5, 120, 400, **new | {"acted": False})))
    check_id = labeled_audit(site, 500)["check_id"]

    site.publish({"id": site.post(f"/checks/{check_id}/pool")["run_id"]}, force=True, **CERTIFIED)

    file = site.get(P + "/thresholds.json")
    replies = [{"model": "jev-1.15.0", "answers": sure(confidence)[0]["answers"]} for confidence in (0.95, 0.85)]
    assert [decide(file, reply, "escalate").reason for reply in replies] == ["confident", "below_gate"]
    assert (model_to_ask(file), gates_in(file)[0].handled) == (requested.replace("14", "15"), 0.4)


def test_a_channel_that_is_likely_below_its_promise_says_so_and_is_offered_new_gates(gated):
    send(gated, [each | {"state": each["id"]} for each in sure(0.9, 200)])
    labeled_audit(gated, 200, truth=lambda key: "billing" if int(key[1:]) % 15 < 2 else "tech")

    health = gated.get(P + "/health")

    assert health["status"] == "likely below"
    assert "Certify new gates on the recent audits of production" in gated.page(P + "/audits")
    for path in ("/production", "/production/report"):
        assert health["summary"] in words(gated.page(P + path))


def test_an_audit_has_one_range_in_its_list_and_on_its_check(gated):
    send(gated, [each | {"state": each["id"]} for each in sure(0.9, 59)])
    check = labeled_audit(gated, 59)["check_id"]

    (audit,) = gated.get(P + "/audits")["items"]
    assert gated.get(f"/checks/{check}")["gates"][0]["now"]["accuracy_range"] == audit["accuracy_range"]
    for path in (P + "/audits", f"/checks/{check}"):
        assert "(95.0–100.0%)" in gated.page(path)  # from 0.05 ** (1 / 59)


def test_a_form_starts_from_the_newest_dataset_that_audits_did_not_make(gated):
    own = gated.run(tickets(7))["dataset_id"]
    send(gated, sure(0.9, 5, state="hello"))
    labeled_audit(gated, 5)
    for form in ("/runs/new", "/monitors/new", "/baselines/new"):
        first = re.search(r'name="dataset_id".*?<option value="(\d+)"', gated.page(P + form))[1]
        assert int(first) == own, form
    assert "7 rows" in words(gated.page(P + "/runs/new"))
