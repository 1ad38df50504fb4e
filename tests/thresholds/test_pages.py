import html
import json
import re
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.databases import sqlite_only
from tests.evals.runs import TEAM, record, team_records, urgent_records
from tests.team import QUESTIONS, tickets
from tests.thresholds.files import FILE, P, file_of, import_file, imported, ladder, served, three_questions

pytestmark = sqlite_only


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", page)).split())


def link(page, text):
    return html.unescape(re.search(rf'<a [^>]*?href="([^"]*)"[^>]*>{re.escape(text)}', page)[1])


def gates(site, run, expect=200, **fields):
    return site.page(f"/runs/{run['id']}/gates", expect, **fields)


def submit(site, page, path, **typed):
    """Post a page's form with its hidden fields, as a browser would."""
    form = re.search(rf'<form[^>]*method="post"[^>]*action="{path}">(.*?)</form>', page, re.DOTALL)[1]
    fields = {}
    for name, value in re.findall(r'type="hidden" name="([^"]*)" value="([^"]*)"', form):
        fields.setdefault(name, []).append(html.unescape(value))
    return site.http.post(path, data=fields | typed)


def test_the_page_leads_with_the_sentence_and_sets_the_certified_gate_beside_it(site):
    page = gates(site, ladder(site), target_accuracy="90%", guard="none")

    assert "Gate at 0.70: handles 75% of rows at 92.0% (88–95%), n = 400." in words(page)
    assert "It handles 50% of rows at 98.0% (95–99%)." in words(page)
    assert "random sample of your traffic" in words(page)
    assert "Gate at 0.90:" in words(site.page(link(page, "Use the certified gate")))


def test_where_nothing_can_be_certified_the_page_offers_what_can(site):
    page = gates(site, ladder(site), target_accuracy="99", certify="95")

    assert re.search(r"No gate for team\. No threshold can be certified at 99%.* About [\d,]+ more labels", words(page))
    assert "Review and publish" not in page
    assert "At least 95" in words(site.page(link(page, "Certify ")))


def test_the_composite_leads_and_a_gate_that_is_left_out_says_why(site):
    page = words(gates(site, three_questions(site), target_accuracy="85", certify="95", **{"target.urgent": "100"}))

    assert re.search("(mood|team) limits it most", page)
    assert "Explore the composite" in page
    assert "Left out. No threshold can be certified at 100% accuracy" in page


@pytest.mark.parametrize("gate", ["_row", "mood", "urgent", "urgent yes@0.8"])
def test_each_count_links_to_that_many_rows(site, gate):
    run = three_questions(site)
    page = gates(site, run, target_accuracy="85", yes_precision="80", tolerance=1, gate=gate, threshold="0.6")

    counts = re.findall(r'href="(/runs/\d+/rows[^"]*)"[^>]*>(?:<span[^>]*>|n = )?(\d+)', page)

    assert len(counts) > 15
    for address, count in counts:
        filters = dict(parse_qsl(urlsplit(html.unescape(address)).query))
        assert site.get(f"/runs/{run['id']}/rows", **filters, limit=1)["total"] == int(count), address


def test_a_submitted_form_and_a_moved_target_lead_to_a_short_address(site):
    path = f"/runs/{three_questions(site)['id']}/gates"
    form = {"aim": "target_accuracy", "target_accuracy": "0.9", "max_escalation": "30", "seed": "0", "certify": ""}
    moved = {"target_accuracy": "90", "yes_precision": "90", "move_target": "85"}

    def lands(**fields):
        return site.http.get(path, params=fields).headers["location"].removeprefix(path)

    assert lands(**form) == "?target_accuracy=90"
    assert lands(**moved) == "?target_accuracy=85&yes_precision=90"
    assert lands(**moved, gate="team") == "?target_accuracy=90&yes_precision=90&target.team=85&gate=team"
    assert lands(**moved, gate="urgent yes@0.9") == "?target_accuracy=90&yes_precision=85&gate=urgent+yes%400.85"


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"target_accuracy": "950"}, "not '950'"),
        ({"aim": "max_escalation"}, "Enter a maximum escalation"),
        ({"target_accuracy": "90", "seed": "x"}, "Seed: input should be a valid integer"),
        ({"target_accuracy": "90", "target.none": "90"}, "the run's questions are"),
        ({"threshold": "high"}, "A gate must be a confidence"),
        ({"slice": "colour"}, "use length or meta"),
        ({"volume": "many"}, "Rows a month must be a number"),
    ],
)
def test_a_mistake_is_explained_beside_the_form(site, fields, said):
    page = gates(site, three_questions(site, 60), 422, **fields)

    assert said in words(page)
    assert f'value="{fields.get("target_accuracy", "95")}"' in page


def test_the_page_starts_from_the_goal_in_production(site):
    site.publish(three_questions(site), target_accuracy=0.85, targets={"mood": 0.8})

    page = gates(site, ladder(site))

    assert "Taken from revision 1" in words(page)
    assert link(page, "Review and publish").endswith("/publish?target_accuracy=85")


def test_an_unfinished_run_is_marked_partial_from_its_first_moment(site):
    run = {"id": site.start(tickets(600), max_cost=0.001)}
    assert "No scored rows" in gates(site, run)
    site.finish(run["id"], "paused")

    page = gates(site, run, target_accuracy="80")
    preview = site.page(f"/runs/{run['id']}/publish", target_accuracy="80")

    assert "partial" in words(page)
    assert "Gate at" in words(page)
    assert "Review and publish" not in page
    assert "The run is unfinished" in preview
    assert 'method="post" action="/runs/1/publish"' not in preview


@pytest.mark.parametrize(
    "records",
    [team_records((0.9, 0, 60)), team_records((1.0, 1, 0)), team_records((None, 60, 0)), urgent_records((0.2, 0, 60))],
    ids=["all wrong", "one row", "all unanswered", "never yes"],
)
def test_the_pages_cope_with_runs_that_allow_no_useful_gate(site, records):
    run = imported(site, records)
    views = [{"certify": "95"}, {"threshold": "1"}, {"gate": "urgent yes@0.9"}, {"max_escalation": "0"}]

    for view in views:
        goal = ({} if "max_escalation" in view else {"target_accuracy": "90"}) | {"yes_precision": "90"} | view
        assert "Goal" in gates(site, run, **goal, volume="100", wrong_cost="0", escalation_cost="0")
        assert "Publish to production" in site.page(f"/runs/{run['id']}/publish", **goal)


def test_users_text_stays_text(site):
    hostile = "<b>'\"%{x}"
    question = TEAM | {"criteria": {hostile: None, "tech": None}}
    answer = {"choice": hostile, "confidence": 0.9}
    records = [
        record(n, "team", answer, hostile, question=question, meta={hostile: hostile * (n % 2)}) for n in range(60)
    ]
    run = imported(site, [each | {"id": "<i>q"} for each in records])
    site.publish(run, note=hostile)

    for path in (f"/runs/{run['id']}/gates", f"/runs/{run['id']}/publish", f"{P}/thresholds", f"{P}/thresholds/1"):
        page = site.page(path)
        assert "&lt;i&gt;q" in page
        assert "<i>q" not in page
        assert "<b>'" not in page


def test_force_on_the_page_covers_only_the_hazards_that_were_shown(site):
    import_file(site, file_of("team", "mood"))
    path = f"/runs/{ladder(site)['id']}/publish"
    shown = site.page(path, target_accuracy="95")
    assert "The file drops the gate mood" in words(shown)
    assert submit(site, shown, path, note="Mine").status_code == 409

    import_file(site, file_of("team", "mood", "topic"))
    stopped = submit(site, shown, path, note="Mine", force="true")

    assert stopped.status_code == 409
    assert "The file drops the gate topic" in words(stopped.text)
    assert "Mine</textarea>" in stopped.text
    assert submit(site, stopped.text, path, note="Mine", force="true").status_code == 303
    assert json.loads(served(site))["questions"]["team"]["threshold"] == 0.9
    assert site.get(f"{P}/thresholds/3")["note"] == "Mine"


def test_publishing_shows_the_gates_with_and_without_labels_changed_to_agree(site):
    site.jev.answer = lambda state, questions: {"answers": {"team": {"choice": "tech", "confidence": 0.9}}}
    rows = [{"state": f"ticket {n}", "labels": {"team": "billing" if n < 7 else "tech"}} for n in range(60)]
    questions = {"team": QUESTIONS["team"]}
    first = site.run(rows, questions)
    for position in (0, 1):
        change = {"position": position, "question": "team", "label": "tech", "reason": "Misread"}
        site.post(f"/datasets/{first['dataset_id']}/corrections", change)
    ids = {name: first[name] for name in ("dataset_id", "question_set_id")}
    run = site.finish(site.post(f"{P}/runs", ids)["id"])

    page = words(site.page(f"/runs/{run['id']}/publish", target_accuracy="90", guard="none"))
    preview = site.post(f"{P}/thresholds/preview", {"run_id": run["id"], "target_accuracy": 0.9}, 200)

    assert "2 labels were changed to agree" in page
    assert re.search(r"0\.90 handles 100% of rows at 91\.7% \S+ unreachable .* The best is 88\.3%", page)
    assert (preview["relabeled"], preview["gates_without_relabels"][0]["status"]) == (2, "unreachable")


def test_a_viewer_sees_everything_but_the_controls(site):
    run = ladder(site)
    for channel in ("production", "production", "staging"):
        site.publish(run, channel=channel)
    viewer = site.client("viewer")

    for path in (f"/runs/{run['id']}/publish", f"{P}/thresholds", f"{P}/thresholds/1"):
        assert 'method="post"' in site.page(path)
        page = viewer.get(path)
        assert page.status_code == 200
        assert 'method="post"' not in page.text
    assert "Preview the file" in viewer.get(f"/runs/{run['id']}/gates").text
    for path in (
        f"/runs/{run['id']}/publish",
        f"{P}/thresholds",
        f"{P}/channels/staging",
        f"{P}/channels/staging/remove",
    ):
        assert viewer.post(path, data={"revision": 1}).status_code == 403


def test_a_file_is_imported_from_the_page_and_a_reader_left_behind_is_pointed_out(site):
    def upload(content, **fields):
        return site.http.post(f"{P}/thresholds", files={"file": ("thresholds.json", content)}, data=fields)

    assert "Nothing is being served" in site.page(site.project() + "/thresholds")
    assert upload(file_of("team", "mood")).status_code == 303
    site.client("reader").get(FILE)

    assert "cannot be read" in upload(b"{").text
    refused = upload(file_of("team"), note="Simpler")
    assert (refused.status_code, 'value="Simpler"' in refused.text, 'name="force"' in refused.text) == (409, True, True)
    assert upload(file_of("team"), force="true").status_code == 303
    assert "by reader (token) got revision 1" in words(site.page(f"{P}/thresholds"))
    assert "imported 1 → 2" in words(site.page(f"{P}/thresholds", history="moves"))


def test_links_and_snippets_follow_the_sites_sub_path(site):
    run = three_questions(site)
    site.publish(run, target_accuracy=0.85, channel="staging")
    site.set(base_url="https://tools.example/jev")

    for path in (f"/runs/{run['id']}/gates", f"/runs/{run['id']}/publish", f"{P}/thresholds/1", f"{P}/thresholds"):
        page = site.page("/jev" + path, target_accuracy="85")
        assert all(each.startswith(("/jev/", "#")) for each in re.findall(r'(?:href|action|hx-get)="([^"]*)"', page))
    assert f"jevboard pull 'https://tools.example/jev{FILE}?channel=staging' --out" in words(page)
