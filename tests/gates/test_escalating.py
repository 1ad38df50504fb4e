import json
from urllib.parse import unquote

from tests.databases import sqlite_only
from tests.evals.runs import one_weak_option, said
from tests.thresholds.files import P, imported, link, served, words


@sqlite_only
def test_the_page_offers_the_weak_options_where_that_pays_and_publishing_them_takes_force(site):
    run = imported(site, one_weak_option())

    offer = site.page(f"/runs/{run['id']}/gates", target_accuracy="95")
    taken = words(site.page(link(offer, "Always escalate these")))

    assert "A person always gets" in words(offer)
    assert "the two thirds that did not choose the options" in taken
    assert "With one cut-point alone: none" in taken
    assert "finds no such gate" in site.publish(run, expect=409, target_accuracy=0.95, escalate="auto")["detail"]
    site.publish(run, target_accuracy=0.95, escalate="auto", force=True)
    file = json.loads(served(site))
    assert (file["questions"], "sales" in file["policy"]["escalate"]["team"]) == ({}, True)
    assert "A person always gets" in words(site.page(f"{P}/thresholds"))


@sqlite_only
def test_nothing_is_offered_where_no_option_is_weak(site):
    run = imported(site, said(("billing", 1.0, 300, 0), ("tech", 0.6, 150, 150)))
    assert 'id="policies"' not in site.page(f"/runs/{run['id']}/gates", target_accuracy="95")


@sqlite_only
def test_a_mix_up_leads_to_a_list_that_the_explorer_its_rows_and_a_check_honour(site):
    run = imported(site, one_weak_option())
    path, goal = f"/runs/{run['id']}", {"target_accuracy": 0.95, "escalate": {"team": ["sales"]}}

    moved = site.http.get(link(site.page(path), "Always escalate")).headers["location"]
    explored = site.post(path + "/explorer", goal, 200)
    site.publish(run, force=True, **goal)
    [checked] = site.post(P + "/checks", {"run_id": imported(site, one_weak_option(600))["id"]})["gates"]

    assert 'escalate={"team":["sales"]}' in unquote(moved)
    assert "only if you chose this list before reading" in words(site.page(moved + "&certify=95"))
    assert [(point["covered"], point["coverage"]) for point in explored["points"]] == [(300, 0.5), (400, 400 / 600)]
    assert site.get(path + "/rows", question="team", min_confidence=1, without='{"team":["sales"]}')["total"] == 300
    assert (checked["status"], checked["covered"], checked["coverage"]) == ("holds", 300, 0.5)


@sqlite_only
def test_every_page_gives_a_certified_gate_one_sentence_and_the_file_keeps_its_own_coverage(site):
    run = imported(site, said(("billing", 1.0, 196, 4), ("tech", 0.9, 194, 6), ("sales", 0.5, 50, 50)))
    gates = words(site.page(f"/runs/{run['id']}/gates"))
    site.publish(run, target_accuracy=0.95, certify=0.95)
    entry = json.loads(served(site))["questions"]["team"]
    sentence = f"at 0.90 handles 80% of rows at {entry['accuracy']:.1%} accuracy; it promises at least 95% on traffic"

    assert entry["coverage"] < 0.78
    assert sentence in gates
    assert gates.index("Certified: 0.90") < gates.index("Best estimate")
    for path in (f"/runs/{run['id']}/publish", f"{P}/thresholds", f"{P}/thresholds/1", P):
        assert sentence in words(site.page(path)), path
