import json

import pytest

from app.publishing.gates.goal_form import fields_of, goal_from
from jevboard.evals.goals import Goal
from tests.evals.runs import in_languages, said
from tests.publishing.revisions.files import P, imported, link, served, three_questions, words

BY = {"target_accuracy": 0.95, "certify": 0.95, "by": "meta.language"}
EN, DE = [("tech", 1.0, 400, 0), ("tech", 0.8, 398, 2)], [("tech", 1.0, 100, 0), ("tech", 0.8, 75, 25)]


def test_a_gate_for_each_group_is_recommended_and_published(site):
    run = imported(site, in_languages(en=EN, de=DE))

    [gate] = site.post(f"/runs/{run['id']}/recommendations", BY, 200)["gates"]
    revision = site.publish(run, **BY)

    assert [(each["name"], each["threshold"]) for each in gate["groups"]] == [
        ("language = en", 0.8),
        ("language = de", 1),
    ]
    assert [each["values"] for each in json.loads(served(site))["policy"]["groups"]] == [["en"], ["de"]]
    assert revision["goal"]["by"] == "meta.language"


def test_a_group_with_no_gate_takes_force_and_a_limit_that_cannot_be_kept_is_refused(site):
    run = imported(site, in_languages(en=EN, de=DE, fr=[("tech", 1.0, 10, 0)]))

    unkept = site.publish(run, expect=409, force=True, **BY, max_missed={"team": {"sales": 0.02}})
    unsafe = site.publish(run, expect=409, **BY)
    misspelled = site.publish(run, expect=422, **BY | {"by": "meta.langauge"})
    site.publish(run, force=True, **BY)

    assert "needs 149 rows that truly are sales" in unkept["detail"]
    assert "handles confident rows whose language is fr" in unsafe["detail"]
    assert "Did you mean 'meta.language'" in misspelled["detail"]
    assert site.get(f"{P}/thresholds")["total"] == 1


def test_a_flagged_slice_offers_its_gates_and_each_group_shows_what_it_lacks(site):
    run = imported(site, in_languages(en=EN, de=DE, fr=[("tech", 1.0, 10, 0)]))

    offer = site.page(f"/runs/{run['id']}/gates", target_accuracy="95", certify="95")
    taken = words(site.page(link(offer, "Use a gate for each language")))

    assert 'id="promises"' not in offer
    assert "should be confirmed by its first audit" in words(offer)
    assert "A gate for each language handles 89.1% of rows" in taken  # 900 of 1,010
    assert "1.00 50.0% 100.0% (at least 95%) 200" in taken
    assert "Too few rows for a gate of its own. 70" in taken


@pytest.mark.parametrize(
    "goal",
    [
        BY | {"group_targets": {"de": 0.99, "fr": None}, "min_thresholds": {"language = en": 0.9}},
        {"max_missed": {"a=b": {"c.d": 0.01}, "urgent": {"yes": 0.05}}, "gated": ["a=b", "urgent"]},
    ],
)
def test_a_link_carries_every_promise(goal):
    assert goal_from(fields_of(Goal(**goal))) == Goal(**goal)


def test_the_targets_of_one_grouping_are_not_taken_for_another():
    assert (
        goal_from({"target_accuracy": "95", "by": "team", "groups_of": "meta.tier", "group.de": "99"}).group_targets
        == {}
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "goal",
    [
        {"target_accuracy": 0.85, "gated": ["urgent"]},
        {"target_accuracy": 0.7, "gated": ["team", "urgent"], "by": "meta.source", "escalate": "auto"},
        {"target_accuracy": 0.7, "by": "urgent", "holdout": 0.3, "escalate": {"team": ["sales"]}},
        {"target_accuracy": 0.999, "by": "team", "certify": 0.95},
        {"max_escalation": 0.4, "by": "mood", "yes_precision": [0.8]},
        {"max_missed": {"urgent": {"yes": 0.1}}, "certify": 0.95},
        {"target_accuracy": 0.8, "max_missed": {"team": {"sales": 0.001}}, "by": "team"},
    ],
)
def test_every_page_shows_any_mix_of_promises(site, goal):
    run, fields = three_questions(site, 900), fields_of(Goal(**goal))
    path, prices = f"/runs/{run['id']}", {"volume": "1000", "wrong_cost": "4", "escalation_cost": "1"}
    refusals = site.post(path + "/recommendations", goal, 200)["refusals"]

    assert ("Review and publish" in site.page(path + "/gates", **fields, **prices)) == (not refusals)
    assert ("This cannot be published" in site.page(path + "/publish", **fields)) == bool(refusals)
    if not refusals:
        site.publish(run, force=True, **{"target_accuracy": None} | goal)
        assert "Taken from" in site.page(path + "/gates")
        for page in (f"{P}/thresholds", f"{P}/thresholds/1"):
            assert "handles" in site.page(page)


def test_the_cheapest_certified_gates_weigh_each_kind_of_mistake(site):
    # Acting on tech at 0.8 saves 400 escalations and misses 4 sales. On billing it saves 400 and misses 4 techs.
    run = imported(
        site, said(*[(team, *each) for team in ("tech", "billing") for each in [(1, 100, 0), (0.8, 396, 4)]])
    )
    path, goal = f"/runs/{run['id']}/explorer", {"target_accuracy": 0.95, "by": "team"}
    prices = {"volume": 1000, "wrong_cost": 5, "escalation_cost": 1}
    dear = [{"question": "team", "gold": "sales", "cost": 200}]

    costs = site.post(path, goal | prices | {"mistake_costs": dear}, 200)["costs"]
    one = site.post(path, {"target_accuracy": 0.95, "mistake_costs": dear} | prices, 200)["costs"]
    gates = site.publish(run, force=True, **costs["certified_goal"])["gates"]

    assert [each["total"] for each in (costs["chosen"], costs["certified"], one["certified"])] == [820, 420, 800]
    assert {each["name"]: (each["threshold"], each["certified"]) for each in gates} == {
        "team = billing": (0.8, 0.95),
        "team = tech": (1.0, 0.95),
    }
    misspelled = prices | {"mistake_costs": [dear[0] | {"gold": "sale"}]}
    assert "Did you mean 'sales'" in site.post(path, goal | misspelled, 422)["detail"]


def test_a_new_run_starts_from_the_live_promises_as_far_as_it_has_their_names(site):
    first = imported(site, in_languages(en=EN, de=DE))
    site.publish(first, **BY, group_targets={"de": 0.8}, min_thresholds={"language = en": 0.9})
    same, bare = imported(site, in_languages(2000, en=EN, de=DE)), imported(site, said(*EN, start=4000))

    kept, lost = (words(site.page(f"/runs/{run['id']}/gates")) for run in (same, bare))

    assert "A gate for each language handles 100.0% of rows" in kept
    assert "are left out" not in kept
    assert "Its promises about what this run does not have are left out" in lost
    assert "drops the gate language = de" in words(site.page(f"/runs/{bare['id']}/publish"))


def test_a_groups_name_stays_text(site):
    name = '"><i>é & =1'
    run, goal = imported(site, in_languages(**{"en": EN, name: DE})), BY | {"group_targets": {name: 0.8}}
    site.publish(run, **goal)
    for path in (f"/runs/{run['id']}/gates", f"/runs/{run['id']}/publish", f"{P}/thresholds/1"):
        page = site.page(path)
        assert (name in words(page), "<i>é" in page) == (True, False)
