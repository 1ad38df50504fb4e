"""A sample of logged decisions holds one wording and one version, and says what it leaves out."""

import pytest
from sqlalchemy import select

from app.core.db.engine import transaction
from app.core.db.tables.decisions import AskedWording
from app.core.db.tables.queues import Queue
from app.runs.queues.items import cast
from app.runs.queues.service import listed_items
from app.runs.queues.subjects import subjects_of
from tests.monitoring.decisions.spans import export, span
from tests.monitoring.production.traffic import TEAM, WIRE, P, days_ago, decisions, independent, outcomes, send

SAMPLE = P + "/decisions/sample"
REWORDED = {"team": WIRE["team"] | {"instructions": "Who should take it?"}}


@pytest.fixture
def asked(site):
    return site.questions(TEAM)


def sample(site, asked, size=1000, expect=201, **more):
    return site.post(SAMPLE, {"size": size, "question_set_id": asked} | more, expect)


def states(site, drawn):
    return [row["state"] for row in site.get(f"/datasets/{drawn['dataset_id']}/rows", limit=1000)["items"]]


def labeled(site, drawn, size=None):
    """Label a sample's rows rightly in a blind queue, and give the run that finishing it makes."""
    queue_id = site.post(P + "/queues", {"run_id": drawn["run_id"], "size": size or drawn["rows"]})["id"]
    with transaction() as session:
        queue = session.get_one(Queue, queue_id)
        items = session.scalars(listed_items(queue)).all()
        for item, subject in zip(items, subjects_of(session, queue, items), strict=True):
            cast(item, {"who": "user:0", "name": "A", "labels": {"team": subject.state.split()[2]}, "skip": None})
    return {"id": site.post(f"/queues/{queue_id}/finish")["run_id"]}


def certify(site, run, expect=201):
    return site.publish(run, expect=expect, target_accuracy=0.7, certify=0.95, guard="none")


def keep_text(site, days):
    site.call("PUT", P + "/text-retention", 200, json={"text_days": days})


def test_a_sample_has_the_logged_answers_makes_no_call_and_follows_its_seed(site, asked):
    send(site, sent := decisions(60))
    drawn, again, other = (sample(site, asked, 20, seed=seed) for seed in (1, 1, 2))
    assert states(site, drawn) == states(site, again) != states(site, other)
    assert (drawn["rows"], drawn["population"], site.jev.calls) == (20, 60, [])
    assert "do not say how they were worded" in drawn["warnings"][0]
    run = site.get(f"/runs/{drawn['run_id']}")
    assert (run["status"], run["cost"], run["model"], run["answered_by"]) == ("done", 0, "jev-latest", ["jev-1.14.0"])
    logged = {one["state"]: one["answers"]["team"]["confidence"] for one in sent}
    rows = site.get(f"/runs/{run['id']}/rows")["items"]
    assert [row["questions"]["team"]["confidence"] for row in rows] == [logged[row["state"]] for row in rows]
    assert len(rows) == 20


def test_only_the_channel_and_the_days_asked_for_are_drawn(site, asked):
    send(site, decisions(3, 0, at=days_ago(9)) + decisions(4, 10, at=days_ago(5)) + decisions(5, 20, channel="staging"))
    assert sample(site, asked, channel="staging")["rows"] == 5
    assert sample(site, asked, **{"from": days_ago(6)[:10]})["rows"] == 4
    assert sample(site, asked, to=days_ago(6)[:10])["rows"] == 3
    assert "No decision was logged" in sample(site, asked, expect=409, to="0001-01-01")["detail"]


def test_another_versions_answers_are_left_out_and_named(site, asked):
    old, failed = decisions(9, 0, model="jev-1.13.0", at=days_ago(3)), decisions(1, 90, model=None, answers={})
    send(site, old + failed + decisions(6, 20) + decisions(4, 30, model="typesafe/jev-1.14"))
    drawn = sample(site, asked, 11, model="jev-1.13.0")
    assert drawn["warnings"][0].startswith("Left out: 9 decisions answered by jev-1.13.0, not by")
    run = site.get(f"/runs/{drawn['run_id']}")
    assert (run["rows"], run["rows_unanswered"], len(run["answered_by"])) == (11, 1, 1)
    assert "1.14" in run["model"]


def test_many_failed_calls_are_drawn_too_and_said_to_be(site, asked):
    send(site, decisions(2, 0, answers={}))
    assert "None of the drawn decisions has an answer" in sample(site, asked, expect=422)["detail"]
    send(site, decisions(3))
    assert "2 of the decisions have no answer" in sample(site, asked, 5)["warnings"][0]


def test_the_wording_of_spans_becomes_the_question_set_and_no_other_is_mixed_in(site):
    site.project()
    with_null = {"team": WIRE["team"] | {"assets": None}}
    export(site, span(1), span(2), span(3, with_null), span(4, REWORDED))
    send(site, decisions(2))
    usual, other = site.get(P + "/decisions/wordings")["items"]
    assert (usual["decisions"], usual["model"], other["questions"]) == (3, "jev-latest", REWORDED)
    drawn = site.post(SAMPLE, {"size": 3})
    assert site.get(f"/question-sets/{drawn['question_set_id']}")["questions"] == WIRE
    assert sorted(drawn["warnings"]) == [
        "Left out: 1 decision asked with another wording, or on another connection.",
        "Left out: 2 decisions with no known wording.",
    ]
    assert site.post(SAMPLE, {"size": 9, "wording_id": other["id"]})["rows"] == 1


def test_questions_that_no_span_asked_are_refused_with_the_one_that_differs(site):
    asked = site.questions({"team": TEAM["team"] | {"options": {"tech": "faults", "billing": "money"}}})
    export(site, span(1))
    assert 'Your service has other words for "team"' in sample(site, asked, expect=422)["detail"]


def test_a_log_without_spans_needs_a_question_set(site, asked):
    send(site, decisions(1))
    assert "Choose the wording" in site.post(SAMPLE, {"size": 1}, 422)["detail"]


def test_a_service_that_rewords_every_call_keeps_few_wordings_and_its_usual_one(site):
    site.project()
    export(site, span(1), span(2))
    export(site, *(span(10 + n, {"team": WIRE["team"] | {"instructions": f"Is it {n}?"}}) for n in range(30)))
    listed = site.get(P + "/decisions/wordings")
    assert (listed["total"], listed["items"][0]["questions"]) == (20, WIRE)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"choice": "legal", "confidence": 0.9}, '"team" has no option "legal", in 30 decisions'),
        ({"choice": "tech", "probabilities": {"tech": 0.9, "billing": 0, "legal": 0.1}}, 'has no option "legal"'),
        ({"type": "noul", "noul": 0.9}, "is a Choice here, and was answered as a Yes/no question"),
        (None, "no usable answer in 30 of 30: the reply has no answer to this question"),
    ],
)
def test_answers_that_do_not_fit_are_refused_with_the_cause(site, asked, answer, cause):
    send(site, decisions(30, answers={"team": answer}))
    assert cause in sample(site, asked, expect=422)["detail"]
    assert site.get(P + "/datasets")["total"] == 0


def test_an_option_that_no_answer_weighs_was_never_asked(site):
    asked = site.questions({"team": TEAM["team"] | {"options": ["billing", "tech", "legal"]}})
    send(site, decisions(30, answers={"team": {"choice": "tech", "probabilities": {"tech": 0.9, "billing": 0.1}}}))
    assert '"team" was never asked with "legal"' in sample(site, asked, expect=422)["detail"]


@pytest.mark.parametrize(("textless", "certified"), [(6, True), (7, False)])
def test_nothing_is_certified_where_over_a_tenth_has_no_text(site, asked, textless, certified):
    send(site, decisions(60 - textless) + decisions(textless, 0, state=None))
    drawn = sample(site, asked, 50)
    assert "erased, lost or logged without text" in drawn["warnings"][0]
    published = certify(site, labeled(site, drawn), 201 if certified else 409)
    assert ("Over a tenth" in str(published)) != certified


def test_nothing_is_certified_where_over_a_tenth_of_a_sample_is_erased_before_it_is_queued(site, asked):
    send(site, decisions(50) + [one | {"state": one["state"] + " of Ann Doe"} for one in decisions(10, 0)])
    drawn = sample(site, asked)
    site.post(P + "/erasures", {"text": "Ann Doe"})
    site.work()
    assert "Over a tenth" in str(certify(site, labeled(site, drawn, 50), 409))
    assert "10 of 60" in sample(site, asked)["warnings"][0]


def test_spans_that_were_cut_count_as_missing(site):
    site.project()
    export(site, span(1), span(2, limit=200))
    assert "Over a tenth" in site.post(SAMPLE, {"size": 1})["warnings"][0]


def test_a_project_that_stores_no_text_says_so_and_keeps_no_wording(site, asked):
    export(site, span(1))
    keep_text(site, 0)
    export(site, span(2, REWORDED))
    site.work()
    assert "stores no text" in sample(site, asked, expect=409)["detail"]
    assert "stores no text" in site.page(SAMPLE)
    with transaction() as session:
        assert session.scalars(select(AskedWording)).all() == []


def test_the_sampled_rows_are_never_evidence_for_their_own_gate(site, asked):
    send(site, decisions(60))
    drawn = sample(site, asked)
    certify(site, labeled(site, drawn))
    again = site.finish(site.post(P + "/runs", {"dataset_id": drawn["dataset_id"], "fresh": True})["id"])
    site.post(P + "/checks", {"run_id": again["id"], "rule": "running"})
    assert "under a revision" in site.post(P + "/audits", {"size": 60}, 409)["detail"]

    # The same rows come again under other ids, as from a log that is uploaded later.
    independent(site)
    send(site, [one | {"id": f"again-{one['id']}"} for one in decisions(60)])
    labels = [one | {"id": f"again-{one['id']}"} for one in outcomes(60)]
    site.post(P + "/outcomes", {"outcomes": labels}, 200)
    site.post(f"/queues/{site.post(P + '/audits', {'size': 60})['queue_id']}/finish")
    (channel,) = site.get(P + "/health")["channels"]
    assert channel["evidence"] is None
    assert channel["status"] != "holds"


def test_the_page_says_what_is_left_out_before_it_opens_a_queue(site, asked):
    send(site, decisions(5) + decisions(5, 0, state=None))
    form = {"questions": f"set:{asked}", "size": "5"}
    warned = site.http.post(SAMPLE, data=form)
    assert "Draw it for estimates only" in warned.text
    assert site.get(P + "/datasets")["total"] == 0
    agreed = warned.text.partition('name="agreed" value="')[2][:16]
    assert site.http.post(SAMPLE, data=form | {"agreed": agreed, "size": "4"}).status_code == 200
    queue = site.get(site.http.post(SAMPLE, data=form | {"agreed": agreed}).headers["location"])
    assert (queue["size"], queue["blind"]) == (5, True)
    assert "being labeled already" in site.page(SAMPLE)
