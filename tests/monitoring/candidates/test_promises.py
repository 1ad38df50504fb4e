"""Candidates for a live revision with groups, or with a limit on misses."""

import pytest

from tests.monitoring.candidates.rivals import GOAL, REWORDED, answer, answering, audit, finish, gold, label, log, start
from tests.monitoring.production.traffic import TEAM, P

pytestmark = pytest.mark.slow


def is_gold_tier(number):
    return number // 40 % 2


def weak_when_unsure(number):
    """Wrong under a confidence of 0.8 in the free tier, and under 0.9 in the gold tier."""
    return answer(number, wrong=number % 20 > (5 if is_gold_tier(number) else 10))


def publish_with(team, **goal):
    team.jev.answer = answering(weak_when_unsure)
    meta = ({"tier": "gold" if is_gold_tier(n) else "free"} for n in range(1040, 1520))
    rows = [{"state": f"ticket {n} ", "labels": {"team": gold(n)}, "meta": own} for n, own in enumerate(meta, 1040)]
    team.publish(team.run(rows, TEAM), **GOAL | goal, force=True)


def test_each_group_gains_its_own_rows_and_is_certified_on_them(site):
    publish_with(site, by="meta.tier")
    audit(site, range(480), weak_when_unsure)
    # It is right on all of the free tier, and as before in the gold tier. Of 57.5% escalated, 45% and 70% are theirs.
    site.jev.answer = answering(lambda n: weak_when_unsure(n) if is_gold_tier(n) else answer(n))
    candidate = start(site, REWORDED, coverage=0.55)
    assert {(is_gold_tier(n), n % 20) for n in label(candidate)} == {(0, 11), (0, 12), (1, 6), (1, 7), (1, 8)}

    candidate = finish(site, candidate)
    assert [candidate["comparison"][side]["gate"]["acted"] for side in ("live", "candidate")] == [204, 228]
    site.post(P + "/thresholds", {"run_id": candidate["run_id"], "force": True} | candidate["comparison"]["goal"])
    groups = site.get(P + "/thresholds.json")["policy"]["groups"]
    assert {group["values"][0]: group["threshold"] for group in groups} == {"free": 0.76, "gold": 0.9}
    assert "It is live" in site.page(f"/candidates/{candidate['id']}")


def test_a_group_that_lost_over_a_tenth_of_its_items_stops_above_them(site):
    publish_with(site, by="meta.tier")
    audit(site, range(480), weak_when_unsure)
    site.jev.answer = answering()
    candidate = start(site, REWORDED, coverage=0.55)
    label(candidate, unreadable=(11, 31, 91))  # 3 of the free tier's 24 items, and of 60 in all
    candidate = finish(site, candidate)
    site.post(P + "/thresholds", {"run_id": candidate["run_id"], "force": True} | candidate["comparison"]["goal"])
    groups = site.get(P + "/thresholds.json")["policy"]["groups"]
    assert {group["values"][0]: group["threshold"] for group in groups} == {"free": 0.8, "gold": 0.84}


def test_an_audit_with_a_size_for_each_group_serves_those_groups_and_no_figure_for_a_month(site):
    publish_with(site, by="meta.tier")
    audit(site, range(480), weak_when_unsure, drawing={"size": 70, "by_group": True, "seed": 0})
    site.jev.answer = answering()
    label(candidate := start(site, REWORDED))
    candidate = finish(site, candidate)
    assert "a size for each value of meta.tier" in candidate["warnings"][0]
    assert (candidate["comparison"]["verdict"], candidate["comparison"]["monthly"]) == ("handles more", None)
    assert candidate["labels_asked"] < 50
    assert "Review and publish" in site.page(f"/candidates/{candidate['id']}")


def test_a_limit_on_misses_has_every_row_labeled_and_still_stops_at_the_fixed_gate(site):
    publish_with(site, max_missed={"team": {"tech": 0.1}})
    log(site, range(200))
    site.jev.answer = answering()
    candidate = start(site, REWORDED, coverage=0.5)
    assert sorted(label(candidate)) == list(range(200))
    candidate = finish(site, candidate)
    site.post(P + "/thresholds", {"run_id": candidate["run_id"], "force": True} | candidate["comparison"]["goal"])
    policy = site.get(P + "/thresholds.json")["policy"]
    assert (policy["groups"][0]["threshold"], policy["missed"][0]["n"]) == (0.82, 100)

    without_tech = {"team": TEAM["team"] | {"options": {"billing": "money", "faults": "faults"}}}
    refused = site.post(P + "/candidates", {"question_set_id": site.questions(without_tech)}, 422)
    assert "tech" in refused["detail"]
