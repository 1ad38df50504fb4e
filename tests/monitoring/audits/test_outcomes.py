import numpy as np
import pytest

from jevboard.evals.disproof import disproving_days
from tests.monitoring.audits.people import label, labeled_audit
from tests.monitoring.production.traffic import P, days_ago, independent, send, sure
from tests.publishing.revisions.files import file_of, import_file, link, words


def report(site, numbers, team="tech"):
    sent = [{"id": f"d{number}", "labels": {"team": team}} for number in numbers]
    return site.post(P + "/outcomes", {"outcomes": sent}, 200)


def agreement(site):
    figures = site.get(P + "/production")
    return figures["outcomes"], figures["agreed"], figures["contradicted"]


def test_outcomes_fill_items_only_while_they_are_independent(gated):
    def labeled():
        return gated.get(f"/audits/{audit['id']}")["labeled"]

    send(gated, sure(0.9, 6))
    report(gated, [0, 1])
    audit = gated.post(P + "/audits", {"size": 6})
    report(gated, [2])
    as_reported = labeled()
    independent(gated)
    report(gated, [3])
    as_independent = labeled()
    gated.call("PATCH", P + "/production/settings", 200, json={"outcomes": "reported"})
    taken_back = labeled()
    label(audit)

    assert (as_reported, as_independent, taken_back, labeled()) == (0, 4, 0, 6)


def test_an_outcome_goes_to_the_newest_decision_with_its_id(gated):
    send(gated, sure(0.9, at=days_ago(1)) + sure(0.95, at=days_ago(2)))
    report(gated, [0])
    listed = gated.get(P + "/decisions")["items"]
    assert [(each["confidence"], each["outcome"]) for each in listed] == [(0.9, {"team": "tech"}), (0.95, None)]


def test_agreement_follows_the_latest_outcome_and_opens_its_decisions(gated):
    send(gated, sure(0.9, 20))
    report(gated, range(7), "billing")
    report(gated, range(4, 15))

    page = gated.page(P + "/production")

    assert agreement(gated) == (15, 11, 4)
    assert "agree with Jev on 11 decisions (73.3%) and contradict it on 4" in words(page)
    assert "<h2>4 decisions</h2>" in gated.page(link(page, "4<"))


def test_a_score_within_the_files_tolerance_agrees(site):
    mood = {"mood": {"type": "score", "instructions": "How cross?", "criteria": ["low", "middle", "high"]}}
    gate = {"type": "score", "threshold": 0.8, "accuracy": 0.95, "coverage": 0.5, "n": 400}
    import_file(site, file_of(questions={"mood": gate}, definitions=mood, tolerance=1))
    send(site, sure(0.9, 2, answers={"mood": {"score": 0, "confidence": 0.9}}))
    sent = [{"id": f"d{at}", "labels": {"mood": level}} for at, level in enumerate(("middle", "high"))]
    site.post(P + "/outcomes", {"outcomes": sent}, 200)
    assert agreement(site) == (2, 1, 1)


def test_reported_outcomes_disprove_a_promise_only_beyond_chance_and_only_on_acted_rows(gated):
    def failures():
        return [each["reasons"] for each in gated.get(P + "/checks")["items"]]

    send(gated, sure(0.9, 200, at=days_ago(3)) + sure(0.5, 100, 200, at=days_ago(3)))
    report(gated, range(180, 300), "billing")  # a tenth of the acted rows, against a floor of 91%
    within_chance = failures()
    report(gated, range(150, 180), "billing")
    report(gated, range(140, 150), "billing")

    assert (within_chance, gated.get(P + "/health")["status"]) == ([], "failing")
    ((reason,),) = failures()
    assert "contradict 50 of the 200 decisions handled" in reason
    for path in (P + "/production", f"/checks/{gated.get(P + '/checks')['items'][0]['id']}"):
        assert reason in words(gated.page(path))

    gated.post(P + "/audits", {"size": 1})  # so that the next one has only newer decisions
    send(gated, [each | {"state": each["id"]} for each in sure(0.9, 100, 300)])
    labeled_audit(gated, 500)
    report(gated, range(130, 140), "billing")  # late, and about decisions that were judged already
    assert gated.get(P + "/health")["status"] != "failing"


def test_correcting_the_outcomes_ends_a_disproof_and_they_can_disprove_again(gated):
    def standing():
        return gated.get(P + "/health")["status"], gated.get(P + "/alerts", status="open")["total"]

    send(gated, sure(0.9, 200))
    report(gated, range(60), "billing")
    report(gated, range(5))
    partly = standing()
    report(gated, range(60))
    corrected, check = standing(), gated.get(P + "/checks")["items"][0]
    report(gated, range(60), "billing")

    assert (partly, corrected, standing()) == (("failing", 1), ("unproven", 0), ("failing", 1))
    assert "Outcomes no longer disprove" in gated.page(f"/checks/{check['id']}")


def test_a_late_fall_is_not_hidden_by_good_months_or_by_outcomes_still_to_come():
    assert disproving_days(0.95, [500] * 85, [5] * 80 + [45, 45, 45, 10, 0]) == slice(80, 83)


@pytest.mark.slow
@pytest.mark.parametrize("a_day", [20, 5000])
def test_a_gate_exactly_at_its_floor_is_disproved_in_under_one_year_in_a_hundred(a_day):
    # Every error is reported, and every day of the year is looked at.
    years = np.random.default_rng(0).binomial(a_day, 0.05, (300, 365))
    assert sum(disproving_days(0.95, [a_day] * 365, year.tolist()) is not None for year in years) <= 3
