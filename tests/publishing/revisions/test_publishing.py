import json
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from sqlalchemy import select

from app.core.db.engine import transaction
from app.core.db.tables.accounts import ActivityEntry
from app.core.db.tables.webhooks import Event
from app.publishing.revisions import service
from tests.databases import one_database
from tests.evals.runs import team_records
from tests.publishing.revisions.files import FILE, P, file_of, import_file, imported, ladder, served, three_questions
from tests.team import tickets


def publish_together(site, monkeypatch, run, goals):
    """Every request has done its arithmetic before any takes the lock."""
    barrier, draft_of = Barrier(len(goals)), service.draft_of

    def draft_and_wait(*arguments):
        draft = draft_of(*arguments)
        barrier.wait(30)
        return draft

    def publish(goal):
        return site.http.post(f"/api/v1{P}/thresholds", json={"run_id": run["id"], "guard": "none"} | goal)

    monkeypatch.setattr(service, "draft_of", draft_and_wait)
    with ThreadPoolExecutor(len(goals)) as pool:
        return list(pool.map(publish, goals))


@pytest.mark.slow
def test_publishing_serves_the_recommended_document_and_records_who_and_why(site):
    run = site.run(tickets(300))
    goal = {"target_accuracy": 0.9, "yes_precision": [0.9]}
    recommended = site.post(f"/runs/{run['id']}/recommendations", goal, 200)["document"]

    made = site.publish(run, **goal, note="First gates")

    assert json.loads(served(site)) | {"generatedAt": None} == recommended | {"generatedAt": None}
    assert (recommended["model"], recommended["provenance"]["answeredBy"]) == ("jev-latest", ["jev-1.14.0"])
    assert (made["revision"], made["author"], made["note"]) == (1, "admin (token)", "First gates")
    assert (made["run_id"], made["channels"], made["goal"]["yes_precision"]) == (run["id"], ["production"], [0.9])
    assert site.get(f"{P}/thresholds") == {"items": [made], "total": 1}
    assert site.get(f"{P}/thresholds/1") == made


def test_people_publishing_at_once_each_get_a_revision(site, monkeypatch):
    responses = publish_together(site, monkeypatch, ladder(site), [{"target_accuracy": 0.9}] * 6)

    assert sorted(response.json()["revision"] for response in responses) == [1, 2, 3, 4, 5, 6]
    for number in range(1, 7):
        assert site.get(f"{P}/thresholds/{number}.json")["provenance"]["revision"] == number
    moves = site.get(f"{P}/channels/production/moves")["items"]
    assert [(move["revision"], move["previous"]) for move in moves] == [(n, n - 1 or None) for n in range(6, 0, -1)]


def test_hazards_are_judged_against_what_was_published_a_moment_before(site, monkeypatch):
    goals = [{"target_accuracy": 0.85, "yes_precision": [precision]} for precision in (0.8, 0.85)]

    responses = publish_together(site, monkeypatch, three_questions(site), goals)

    assert sorted(response.status_code for response in responses) == [201, 409]


@pytest.mark.parametrize(
    ("groups", "goal", "reason"),
    [
        ([(1.0, 30, 0)], {}, "Only 30 scored rows"),
        ([(0.9, 50, 50)], {}, "No gate reaches 90% accuracy"),
        ([(1.0, 100, 0)], {"target_accuracy": None, "yes_precision": [0.9]}, "this run has none"),
    ],
)
def test_a_file_with_no_gates_is_refused_even_by_force_and_overwrites_nothing(site, groups, goal, reason):
    import_file(site, file_of("team"))

    refusal = site.publish(imported(site, team_records(*groups)), expect=409, force=True, **goal)

    assert reason in refusal["detail"]
    assert served(site) == file_of("team")
    assert site.get(f"{P}/thresholds")["total"] == 1


def test_an_unfinished_run_is_recommended_on_but_never_published(site):
    run = site.finish(site.start(tickets(600), max_cost=0.001), "paused")

    recommended = site.post(f"/runs/{run['id']}/recommendations", {"target_accuracy": 0.8}, 200)

    assert recommended["partial"]
    assert {gate["n"] for gate in recommended["gates"]} == {run["rows_done"]}
    assert "unfinished" in site.publish(run, expect=409, force=True)["reasons"][0]


def test_a_run_that_mixes_model_versions_is_never_published(site):
    records = [record | {"answered_by": f"jev-1.{record['row'] % 2}.0"} for record in team_records((1.0, 100, 0))]

    refusal = site.publish(imported(site, records), expect=409, force=True)

    assert "mixes model versions (jev-1.0.0, jev-1.1.0)" in refusal["detail"]


def test_a_missing_composite_takes_force(site):
    run, goal = three_questions(site), {"target_accuracy": None, "yes_precision": [0.8]}

    assert "no whole-row gate for mood, team" in site.publish(run, expect=409, **goal)["reasons"][0]
    assert site.http.get(FILE).status_code == 404
    assert site.publish(run, force=True, **goal)["revision"] == 1


def test_dropping_a_gate_that_the_channel_serves_takes_force_on_that_channel_alone(site):
    run = three_questions(site)
    site.publish(run, target_accuracy=0.85, yes_precision=[0.8])
    before = served(site)

    refusal = site.publish(run, expect=409, target_accuracy=0.85)
    site.publish(run, target_accuracy=0.85, channel="staging")

    assert refusal["reasons"] == ["This drops the gate urgent yes@0.8, which the channel serves now."]
    assert served(site) == before
    site.publish(run, target_accuracy=0.85, force=True)
    assert "yesAt" not in json.loads(served(site))
    with transaction() as session:
        assert "urgent yes@0.8" in session.scalar(select(ActivityEntry.detail).filter_by(action="thresholds.forced"))


def test_a_preview_shows_the_changes_and_hazards_and_stores_nothing(site):
    import_file(site, file_of("team", "mood"))
    body = {"run_id": ladder(site)["id"], "target_accuracy": 0.95}

    preview = site.client("viewer").post(f"/api/v1{P}/thresholds/preview", json=body).json()

    changes = {change["name"]: change["change"] for change in preview["diff"]["gates"]}
    assert changes == {"team": "changed", "mood": "dropped", "_row": "dropped"}
    assert {each["reader"]: each["status"] for each in preview["readers"]}["jev-sort"] == "works"
    assert (preview["serving"], preview["refusals"]) == (1, [])
    assert preview["hazards"] == site.post(f"{P}/thresholds", body, 409)["reasons"]
    assert site.get(f"{P}/thresholds")["total"] == 1


def test_a_file_from_the_demo_model_says_so_whatever_name_was_requested(site):
    records = [record | {"answered_by": "demo-model-1.0"} for record in team_records((1.0, 100, 0))]

    site.publish(imported(site, records))

    assert json.loads(served(site))["model"] == "demo-model"
    assert b"jev-latest" not in served(site)


def test_an_imported_file_is_served_byte_for_byte_but_for_a_byte_order_mark(site):
    content = file_of("team", mine="é").replace(b", ", b",\r\n\t").replace(b"\\u00e9", "é".encode())

    made = import_file(site, content, note="From the repository")
    import_file(site, b"\xef\xbb\xbf" + content, channel="staging")

    assert served(site) == served(site, "staging") == content
    assert (made["revision"], made["run_id"], made["goal"], made["note"]) == (1, None, None, "From the repository")


def test_an_import_takes_force_only_where_it_replaces_a_file(site):
    first = import_file(site, file_of("team", "mood", composite=False))

    assert "no whole-row" in first["warnings"][0]
    assert "drops the gate mood" in import_file(site, file_of("team"), 409)["detail"]
    assert import_file(site, file_of("team"), force="true")["revision"] == 2


@pytest.mark.parametrize(
    ("content", "status"),
    [(b"", 422), (b"{", 422), (file_of("team", version=2), 422), (file_of("team", yesAt=None), 422), (file_of(), 409)],
)
def test_a_file_that_readers_could_not_use_is_not_imported(site, content, status):
    import_file(site, content, status, force="true")

    assert site.get(f"{P}/thresholds")["total"] == 0


@one_database
@pytest.mark.parametrize(
    "fields",
    [
        {"target_accuracy": 95},
        {"target_accuracy": None},
        {"target_accuracy": None, "max_escalation": 0.3, "certify": 0.95},
        {"targets": {"nope": 0.9}},
        {"channel": "Not a slug"},
        {"run_id": 2**40},
    ],
)
def test_a_request_that_makes_no_sense_is_refused(site, fields):
    site.publish(ladder(site), expect=422, **fields)


def test_only_editors_publish_and_only_from_the_projects_own_runs(site):
    run, elsewhere = ladder(site), ladder(site, "other")
    body = {"run_id": run["id"], "target_accuracy": 0.9}

    assert site.client("viewer").post(f"/api/v1{P}/thresholds", json=body).status_code == 403
    assert site.client("editor", "other").post(f"/api/v1{P}/thresholds", json=body).status_code == 404
    site.publish(elsewhere, expect=404)
    assert site.client("editor", "desk").post(f"/api/v1{P}/thresholds", json=body).status_code == 201


def test_each_move_of_a_channel_is_audited_and_announced_once(site):
    run = ladder(site)
    site.publish(run, target_accuracy=0.95)
    site.publish(run, channel="staging")
    for _ in range(2):
        site.call("PUT", f"{P}/channels/production", 200, json={"revision": 2})
    site.post(f"{P}/channels/production/rollback", expect=200)

    with transaction() as session:
        events = session.scalars(select(Event).filter_by(type="thresholds.published").order_by(Event.id)).all()
        audited = (
            select(ActivityEntry.action)
            .where(ActivityEntry.action.startswith("thresholds."))
            .order_by(ActivityEntry.id)
        )
        actions = [action.removeprefix("thresholds.") for action in session.scalars(audited)]
    assert actions == ["published", "published", "promoted", "rolled_back"]
    moved = [(event.data["channel"], event.data["revision"]) for event in events]
    assert moved == [("production", 1), ("staging", 2), ("production", 2), ("production", 1)]
    assert "team: 0.70 → 0.90" in events[-1].lines


def test_with_reuse_a_file_that_is_already_served_makes_no_revision(site):
    run = ladder(site)
    site.publish(run, channel="staging", note="First")

    again = [site.publish(run, expect=200, reuse=True, channel=name) for name in ("staging", "production")]
    noted = site.publish(run, reuse=True, channel="canary", note="Another reason")
    changed = site.publish(run, reuse=True, target_accuracy=0.95)

    assert [each["revision"] for each in (*again, noted, changed)] == [1, 1, 2, 3]
    assert again[1]["channels"] == ["production", "staging"]
    assert [import_file(site, file_of("team"), status, reuse="true")["revision"] for status in (201, 200)] == [4, 4]
