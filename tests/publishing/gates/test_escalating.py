import json
from urllib.parse import parse_qsl, unquote, urlsplit

from jevboard.evals.applying import decide
from tests.evals.runs import one_weak_option, said
from tests.publishing.revisions.files import P, imported, link, served, words


def test_the_page_offers_the_weak_options_where_that_pays_and_publishing_them_takes_force(site):
    run = imported(site, one_weak_option())

    offer = site.page(f"/runs/{run['id']}/gates", target_accuracy="95")
    taken = words(site.page(link(offer, "Always escalate these")))

    assert "A person always gets" in words(offer)
    assert "the two thirds that did not choose the options" in taken
    assert "With one gate alone: none" in taken
    assert "finds no such gate" in site.publish(run, expect=409, target_accuracy=0.95, escalate="auto")["detail"]
    site.publish(run, target_accuracy=0.95, escalate="auto", force=True)
    file = json.loads(served(site))
    assert (file["questions"], "sales" in file["policy"]["escalate"]["team"]) == ({}, True)
    assert "A person always gets" in words(site.page(f"{P}/thresholds"))


def test_nothing_is_offered_where_no_option_is_weak(site):
    run = imported(site, said(("billing", 1.0, 300, 0), ("tech", 0.6, 150, 150)))
    assert 'id="policies"' not in site.page(f"/runs/{run['id']}/gates", target_accuracy="95")


def test_a_mix_up_leads_to_a_list_that_the_explorer_its_rows_and_a_check_honour(site):
    run = imported(site, one_weak_option())
    path, goal = f"/runs/{run['id']}", {"target_accuracy": 0.95, "escalate": {"team": ["sales"]}}

    moved = site.http.get(link(site.page(path), "Always escalate")).headers["location"]
    typed = site.page(path + "/gates", target_accuracy="95", certify="95", escalate='{"team":["sales"]}')
    explored = site.post(path + "/explorer", goal, 200)
    site.publish(run, force=True, **goal)
    [checked] = site.post(P + "/checks", {"run_id": imported(site, one_weak_option(600))["id"]})["gates"]

    assert 'escalate={"team":["sales"]}' in unquote(moved)
    assert "only if you chose this list before reading" in words(typed)
    assert [(point["covered"], point["coverage"]) for point in explored["points"]] == [(300, 0.5), (400, 400 / 600)]
    assert site.get(path + "/rows", question="team", min_confidence=1, without='{"team":["sales"]}')["total"] == 300
    assert (checked["status"], checked["covered"], checked["coverage"]) == ("holds", 300, 0.5)


def test_every_page_gives_a_certified_gate_one_sentence_and_the_file_keeps_its_own_coverage(site):
    run = imported(site, said(("billing", 1.0, 196, 4), ("tech", 0.9, 194, 6), ("sales", 0.5, 50, 50)))
    gates = words(site.page(f"/runs/{run['id']}/gates"))
    site.publish(run, target_accuracy=0.95, certify=0.95)
    entry = json.loads(served(site))["questions"]["team"]
    sentence = f"handles 400 of 500 rows (80.0%) at {entry['accuracy']:.1%} accuracy. It promises at least 95% on"

    assert entry["coverage"] < 0.78
    assert sentence in gates
    assert gates.index("Certified: 0.90") < gates.index("Best estimate")
    for path in (f"/runs/{run['id']}/publish", f"{P}/thresholds", f"{P}/thresholds/1"):
        assert sentence in words(site.page(path)), path


def test_a_gate_with_weak_options_has_one_coverage_which_applying_the_file_repeats(site):
    records = said(("billing", 1.0, 333, 0), ("sales", 1.0, 120, 80), ("tech", 0.9, 100, 0), ("tech", 0.6, 30, 40))
    run = imported(site, records)
    site.publish(run, force=True, target_accuracy=0.95, certify=0.95, escalate="auto")
    file = json.loads(served(site))
    acted = sum(decide(file, {"answers": {"team": record["answer"]}}).act for record in records)
    said_of_it = (
        f"handles {acted} of 703 rows ({acted / 703:.1%}) at {file['policy']['questions']['team']['accuracy']:.1%}"
    )

    assert acted in (333, 433)
    for path in (f"/runs/{run['id']}/gates", f"/runs/{run['id']}/publish", f"{P}/thresholds/1"):
        assert said_of_it in words(site.page(path)), path


def test_the_reports_button_adds_to_the_live_options_and_its_rows_cannot_certify_the_list(site):
    run = imported(site, one_weak_option())
    site.publish(run, force=True, target_accuracy=0.95, certify=0.95, escalate="auto")
    live = json.loads(served(site))["policy"]["escalate"]["team"]

    moved = site.http.get(f"/runs/{run['id']}/gates", params={"also_escalate": '{"team":["tech"]}'}).headers["location"]
    goal = {"escalate": {"team": [*live, "tech"]}, "listed_from": [run["id"]], "target_accuracy": 0.95, "certify": 0.95}
    page = site.page(moved)

    assert json.loads(dict(parse_qsl(urlsplit(moved).query))["escalate"]) == {"team": ["sales", "tech"]}
    assert "It is not certified" in words(page)
    assert "they cannot also test the list" in words(page)
    assert link(page, "Find the weak options, and certify").endswith("?target_accuracy=95&certify=95&escalate=auto")
    for same_rows in (run, imported(site, one_weak_option())):
        assert "cannot also test the list" in str(site.publish(same_rows, expect=409, force=True, **goal))
    assert site.publish(imported(site, one_weak_option(600)), force=True, **goal)["promise"] == {"team": 0.95}
    read = imported(site, one_weak_option())
    assert site.http.delete(f"/api/v1/runs/{read['id']}").is_success
    assert "has been deleted" in str(site.publish(run, expect=409, force=True, **goal | {"listed_from": [read["id"]]}))
