import json
import re

import pytest

from app.publishing.revisions.snippets import snippets
from tests.databases import one_database
from tests.evals.runs import TEAM, record, team_records
from tests.publishing.revisions.files import (
    FILE,
    P,
    file_of,
    import_file,
    imported,
    ladder,
    served,
    submit,
    three_questions,
    words,
)
from tests.team import QUESTIONS


@one_database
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


def test_force_on_the_page_covers_only_what_was_shown(site):
    import_file(site, file_of("team", "mood"))
    path = f"/runs/{ladder(site)['id']}/publish"
    shown = site.page(path, target_accuracy="95")
    assert "This drops the gate mood" in words(shown)
    assert submit(site, shown, path, note="Mine").status_code == 409

    import_file(site, file_of("team", "mood", "topic"))
    stopped = submit(site, shown, path, note="Mine", force="true")

    assert stopped.status_code == 409
    assert "Revision 2 was imported by admin (token)" in words(stopped.text)
    assert "This drops the gate topic" in words(stopped.text)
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
    assert re.search(r"0\.90 handles 100\.0% of rows at 91\.7% unreachable .* The best is 88\.3%", page)
    assert (preview["relabeled"], preview["gates_without_relabels"][0]["status"]) == (2, "unreachable")


@one_database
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
    site.record_fetches()
    assert "by reader (token) got revision 1" in words(site.page(f"{P}/thresholds"))
    assert "imported 1 → 2" in words(site.page(f"{P}/thresholds", history="moves"))


@one_database
def test_links_and_snippets_follow_the_sites_sub_path(site):
    run = three_questions(site)
    site.publish(run, target_accuracy=0.85, channel="staging")
    site.set(base_url="https://tools.example/jev")

    for path in (f"/runs/{run['id']}/gates", f"/runs/{run['id']}/publish", f"{P}/thresholds/1", f"{P}/thresholds"):
        page = site.page("/jev" + path, target_accuracy="85")
        assert all(each.startswith(("/jev/", "#")) for each in re.findall(r'(?:href|action|hx-get)="([^"]*)"', page))
    assert f"/jevboard pull 'https://tools.example/jev{FILE}?channel=staging' --out" in words(page)


@pytest.mark.parametrize(
    ("goal", "said"),
    [
        (
            {"target_accuracy": "95", "threshold.team": "0.5"},
            "team at 0.50 is 81.5% accurate, under the goal of 95%.",
        ),
        ({"max_escalation": "30", "threshold.team": "1"}, "team at 1.00 escalates 75.0%, over the limit of 30%."),
        ({"target_accuracy": "90", "certify": "95", "threshold.team": "1"}, "set by hand, so it is not certified."),
        ({"target_accuracy": "92", "guard": "holdout", "seed": "1"}, "accurate, under the goal of 92%."),
    ],
)
def test_publishing_stops_at_a_gate_under_the_goal(site, goal, said):
    path = f"/runs/{ladder(site)['id']}/publish"
    page = site.page(path, **goal)

    assert said in words(page)
    assert submit(site, page, path).status_code == 409
    assert submit(site, page, path, force="true").status_code == 303


def test_the_same_form_sent_twice_makes_one_revision(site):
    path = f"/runs/{ladder(site)['id']}/publish"
    page = site.page(path, target_accuracy="90", guard="none")

    assert [submit(site, page, path, note="Once").status_code for _ in range(2)] == [303, 303]

    assert site.get(f"{P}/thresholds")["total"] == 1
    assert "no new revision was made" in words(site.page(f"{P}/thresholds"))
    assert "production already serves exactly this, as revision 1" in words(site.page(path))


def test_a_thinner_file_replaces_a_better_one_only_after_a_question(site):
    site.publish(ladder(site))
    small = imported(site, team_records((0.9, 60, 0)))
    path, said = (
        f"/runs/{small['id']}/publish",
        "are provisional: they rest on 60 rows, and those that they replace on 400",
    )

    page = site.page(path)
    site.publish(small, channel="staging")
    files = {"file": ("thresholds.json", served(site, "staging"))}
    importing = site.http.post(f"{P}/thresholds", files=files)

    assert said in words(page)
    assert submit(site, page, path).status_code == 409
    assert re.search(f'data-confirm="[^"]*{said}', site.page(f"{P}/thresholds"))
    assert (importing.status_code, said in words(importing.text)) == (409, True)
    assert site.get(f"{P}/channels/production")["revision"] == 1
    assert site.http.post(f"{P}/thresholds", files=files, data={"force": "true"}).status_code == 303


def test_an_older_revision_on_staging_is_promoted_by_whoever_does_it_but_not_from_a_stale_page(site):
    import_file(site, file_of("team", threshold=0.1), channel="staging")
    import_file(site, file_of("team", threshold=0.2))
    stale, path = site.page(f"{P}/thresholds"), f"{P}/channels/production"
    assert "Promote to production Compare" in words(stale)
    import_file(site, file_of("team", threshold=0.3))

    refused = submit(site, stale, path)

    assert refused.status_code == 409
    assert "Revision 3 was imported by admin (token), just now." in words(refused.text)
    assert site.client("editor").post(path, data={"revision": 1, "replaces": 3}).status_code == 303
    now = words(site.page(f"{P}/thresholds"))
    assert "production serves revision 1 promoted just now by editor (token)" in now
    assert words(site.page(f"{path}/summary")).strip() == "not checked"
    assert "Roll back to revision 3" in now


@one_database
def test_jev_sort_gets_the_questions_in_its_own_shape_and_no_snippet_for_a_file_that_it_cannot_use(site):
    site.publish(three_questions(site), target_accuracy=0.85)
    document = json.loads(served(site))
    import_file(site, file_of("team", "mood", composite=False), channel="staging")

    config = json.loads(snippets("desk", "production", document)["jev-sort.json"])

    assert config["questions"]["team"] == {
        "kind": "choice",
        "instructions": TEAM["instructions"],
        "options": TEAM["criteria"],
    }
    assert (config["questions"]["mood"]["levels"], config["model"]) == (
        document["definitions"]["mood"]["criteria"],
        document["model"],
    )
    assert "--review-out" in site.page(f"{P}/thresholds")
    assert "It cannot use this file. Throws" in words(site.page(f"{P}/thresholds", use="staging"))


@one_database
def test_other_programs_are_folded_away_unless_one_would_fail(site):
    import_file(site, file_of("team", "mood"))
    import_file(site, file_of("team", "mood", composite=False), channel="staging")

    folds = [re.search(r'<details id="readers"([^>]*)>', site.page(f"{P}/thresholds/{n}"))[1] for n in (1, 2)]

    assert [each.strip() for each in folds] == ["", "open"]


def test_publishing_warns_of_answers_that_had_no_confidence(site):
    answer = {"choice": "tech", "probabilities": {"tech": 0.9, "billing": 0.1}}
    run = imported(site, [record(row, "team", answer, "tech") for row in range(60)])
    [warning] = site.post(f"/runs/{run['id']}/recommendations", {"target_accuracy": 0.9}, 200)["warnings"]

    assert warning in words(site.page(f"/runs/{run['id']}/publish"))
    assert words(site.page(f"/runs/{run['id']}/gates")).count(warning) == 1
    assert site.publish(run)["warnings"] == [warning]
