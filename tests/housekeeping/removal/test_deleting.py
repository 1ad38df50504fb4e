import io

import pytest
from sqlalchemy import event, select

from app.core.db.engine import engine, transaction
from app.core.db.tables.accounts import ActivityEntry
from app.core.db.tables.datasets import Dataset
from app.core.db.tables.runs import MissNote
from app.core.jobs import batches
from app.core.kit.lookup import project_of
from app.data.imports import staging
from app.housekeeping.removal import purging, service
from jevboard.formats.hashes import pairing_hash
from tests.databases import one_database
from tests.housekeeping.removal.traces import holders_of, row_counts
from tests.jev_server import Response
from tests.receiver import LOOPBACK, Receiver
from tests.team import jsonl, tickets

SECRET = "quokka"


def private(count, start=0):
    return [
        row | {"state": row["state"].replace("ticket", SECRET), "meta": {"customer": f"{SECRET}-{number % 3}"}}
        for number, row in enumerate(tickets(count, start))
    ]


def delete(site, path, expect=204, **params):
    return site.call("DELETE", path, expect, params=params)


def note_and_stage(dataset_id, notes):
    """`notes` maps a state to the note on it."""
    with transaction() as session:
        dataset = session.get(Dataset, dataset_id)
        staging.stage(session, project_of(session, dataset), io.BytesIO(jsonl(private(2))), "more.jsonl", dataset)
        for state, note in notes.items():
            about = {"project_id": dataset.project_id, "state_hash": pairing_hash(state), "question": "team"}
            session.add(MissNote(kind="model_error", note=note, author="me", **about))


def audited(action):
    with transaction() as session:
        return session.scalars(select(ActivityEntry.detail).where(ActivityEntry.action == action)).all()


def watch(site, dataset_id):
    return site.post("/projects/desk/monitors", {"dataset_id": dataset_id, "cron": "0 0 1 1 *", "name": "Yearly"})["id"]


def test_a_deleted_run_leaves_its_answers_for_the_next(site):
    run = site.run(tickets(30))
    again = site.finish(site.post(f"/runs/{run['id']}/repeat")["id"])
    report = site.get(f"/runs/{again['id']}/report")
    delete(site, f"/runs/{run['id']}")
    site.get(f"/runs/{run['id']}", 404)
    assert [(left["id"], left["source_id"]) for left in site.get("/projects/desk/runs")["items"]] == [
        (again["id"], None)
    ]
    assert site.get(f"/runs/{again['id']}/report") == report
    delete(site, f"/runs/{again['id']}")
    assert not {"runs", "run_rows", "run_arrays"} & set(row_counts())
    assert site.run(tickets(30))["calls"] == 1  # the one that learns the version behind the alias
    assert f"Run {run['id']}, {run['name']}: 1 run, 30 scored rows" in audited("run.deleted")


@pytest.mark.parametrize("kind", ["run", "dataset", "project"])
def test_deleting_under_a_running_run_stops_it_and_keeps_what_was_paid_for(site, kind):
    site.set(concurrency=1)
    run_id = site.start(tickets(200))
    dataset_id = site.get(f"/runs/{run_id}")["dataset_id"]
    path = {"run": f"/runs/{run_id}", "dataset": f"/datasets/{dataset_id}", "project": "/projects/desk"}[kind]
    assert site.get(path + "/deletion")["consequences"] == [f"Run {run_id} is not finished, and is stopped."]
    site.jev.fault = lambda _: delete(site, path) if len(site.jev.calls) == 10 else None
    site.work()
    counts = row_counts()
    assert 10 <= counts["calls"] == len(site.jev.paid) < 200
    assert not {"runs", "run_rows", "events"} & set(counts)


@pytest.mark.slow
def test_what_a_revision_rests_on_is_protected(site):
    run = site.run(tickets(300))
    site.publish(run)
    before = row_counts()
    for path in (f"/runs/{run['id']}", f"/datasets/{run['dataset_id']}"):
        assert delete(site, path, 409, force=True)["reasons"] == [f"Revision 1 was published from run {run['id']}."]
        assert site.http.post(path + "/delete").status_code == 409
        assert "/delete" not in site.page(path + "/settings")
    assert "production serves revision 1" in delete(site, "/projects/desk", 409)["detail"]
    assert row_counts() == before


@pytest.mark.parametrize("rewritten", [0, purging.REWRITTEN_BYTES], ids=["large", "small"])
@pytest.mark.slow
def test_a_deleted_dataset_leaves_none_of_its_text(site, monkeypatch, rewritten):
    monkeypatch.setattr(purging, "REWRITTEN_BYTES", rewritten)
    kept, rows = site.run(tickets(300)), private(250)
    site.publish(kept)
    dataset_id = site.run(rows + tickets(1))["dataset_id"]
    path = f"/datasets/{dataset_id}"
    site.upload(path + "/rows", jsonl(private(5, 500)))
    site.post(path + "/corrections", {"position": 0, "question": "team", "label": None, "reason": f"{SECRET} said so"})
    note_and_stage(dataset_id, {rows[0]["state"]: f"{SECRET} is unclear", tickets(1)[0]["state"]: "It is in both."})
    site.jev.fault = lambda call: Response(404, {"detail": f"No model for {call.state}"})
    site.post(f"/monitors/{watch(site, dataset_id)}/run")
    site.finish(
        site.post(
            "/projects/desk/runs", {k: kept[k] for k in ["question_set_id"]} | {"dataset_id": dataset_id, "fresh": True}
        )["id"],
        "failed",
    )
    assert SECRET in str(site.get("/projects/desk/events"))
    assert SECRET in str(site.get("/projects/desk/checks"))
    assert len(holders_of(SECRET)) >= 2

    plan = site.get(path + "/deletion")
    assert plan["goes"] == {
        "rows": 256,
        "versions": 3,
        "label_corrections": 1,
        "miss_notes": 1,
        "waiting_files": 1,
        "runs": 3,
    }
    assert "“Yearly” will alert" in plan["consequences"][0]
    assert "256 rows" in site.page(path + "/settings")
    delete(site, path)

    assert holders_of(SECRET) == set()
    assert [row_counts()[table] for table in ("dataset_rows", "run_rows", "miss_notes", "checks")] == [300, 300, 1, 1]
    assert site.http.get(f"/api/v1/datasets/{kept['dataset_id']}/rows.jsonl").text.count("ticket") == 300
    assert len(audited("dataset.deleted")) == 1


@pytest.mark.slow
def test_a_deleted_project_leaves_only_the_audit_log_and_the_cache(site):
    site.run(tickets(20), slug="other")
    before = row_counts()
    with Receiver() as receiver:
        site.set(webhook_allow=LOOPBACK)
        site.post(site.project() + "/webhooks", {"url": receiver.url})
        run = site.run(private(300))
        site.publish(run)
        site.upload("/projects/desk/baselines/import", jsonl(private(300)))
        site.finish(site.post(f"/monitors/{watch(site, run['dataset_id'])}/run")["run_id"])
    note_and_stage(run["dataset_id"], {"anything": SECRET})
    limited = site.client("admin", "desk")
    goes = site.get("/projects/desk/deletion")["goes"]
    assert (goes["rows"], goes["runs"], goes["checks"], goes["webhooks"], goes["project_tokens"]) == (300, 2, 1, 1, 1)

    delete(site, "/projects/desk", force=True)
    assert {table for table, count in row_counts().items() if count != before.get(table)} == {
        "audit_entries",
        "calls",
        "answers",
        "jobs",
    }
    assert before.keys() <= row_counts().keys()
    assert holders_of(SECRET) == set()
    assert limited.get("/api/v1/projects").status_code == 401
    assert "1 dataset, 300 rows" in audited("project.deleted")[0]


@pytest.mark.parametrize("kind", ["dataset", "project"])
def test_a_large_deletion_shows_nothing_but_its_job_until_that_is_done(site, monkeypatch, kind):
    run = site.run(private(30))
    monkeypatch.setattr(service, "SMALL_ROWS", 0)
    path = f"/datasets/{run['dataset_id']}" if kind == "dataset" else "/projects/desk"
    job = site.http.post(path + "/delete", data={"slug": "desk"}).headers["location"]
    assert "Waiting to start" in site.page(job)
    for gone in (path, f"/runs/{run['id']}"):
        site.get(gone, 404)
    if kind == "dataset":
        assert [site.get(f"/projects/desk/{kind}")["total"] for kind in ("datasets", "runs")] == [0, 0]
    else:
        site.get(f"/question-sets/{run['question_set_id']}", 404)
    assert holders_of(SECRET)
    site.work()
    assert (site.get(job)["state"], holders_of(SECRET)) == ("done", set())
    assert not {"runs", "run_rows", "uploads", "dataset_rows"} & set(row_counts())


def test_deleting_a_dataset_erases_the_jobs_that_quote_it(site):
    path = f"/datasets/{site.run(private(3))['dataset_id']}"
    misfit = jsonl([{"state": "x", "labels": {"team": SECRET}}])
    site.upload(path + "/rows", misfit, expect=422, question_set_id=1)
    site.page("/api/v1/runs/1/rows.csv", text=SECRET)
    assert SECRET in str(site.get("/projects/desk/jobs"))
    delete(site, path)
    assert holders_of(SECRET) == set()


@pytest.mark.parametrize("kind", ["dataset", "project"])
@pytest.mark.slow
def test_no_transaction_of_a_deletion_touches_all_the_rows(site, monkeypatch, kind):
    monkeypatch.setattr(batches, "FIRST_BATCH", 10)
    dataset_id = site.run(tickets(300))["dataset_id"]
    changes = []

    def count(connection, cursor, sql, parameters, context, many):
        if context.isdelete or context.isupdate:
            connection.info["changed"] += cursor.rowcount

    event.listen(engine(), "begin", lambda connection: connection.info.update(changed=0))
    event.listen(engine(), "after_cursor_execute", count)
    event.listen(engine(), "commit", lambda connection: changes.append(connection.info["changed"]))
    delete(site, f"/datasets/{dataset_id}" if kind == "dataset" else "/projects/desk")
    assert sum(changes) > 600
    assert max(changes) <= 160


@one_database
@pytest.mark.slow
def test_the_page_deletes_a_project_only_for_an_admin_who_types_its_slug(site):
    site.publish(site.run(tickets(300)))
    editor = site.client("editor")
    assert "Delete" not in editor.get("/projects/desk/settings").text
    assert editor.post("/projects/desk/delete", data={"slug": "desk"}).status_code == 403
    assert editor.delete("/api/v1/projects/desk?force=true").status_code == 403
    refused = site.http.post("/projects/desk/delete", data={"slug": "dusk"})
    assert (refused.status_code, "Type desk to confirm." in refused.text) == (422, True)
    assert site.http.post("/projects/desk/delete", data={"slug": "desk"}).status_code == 303
    site.get("/projects/desk", 404)


def test_each_kind_is_renamed_by_its_own_editors_and_audited(site):
    run = site.run(tickets(5))
    site.project("other")
    viewer, stranger = site.client("viewer"), site.client("admin", "other")
    paths = {"project": "/projects/desk", "dataset": f"/datasets/{run['dataset_id']}", "run": f"/runs/{run['id']}"}
    for kind, path in paths.items():
        before = site.get(path)
        assert site.call("PATCH", path, 200, json={"name": " <i>New "}) == site.get(path) == before | {"name": "<i>New"}
        assert "<i>" not in site.page(path + "/settings")
        assert site.http.post(path + "/settings", data={"name": " "}).status_code == 422
        assert site.http.post(path + "/settings", data={"name": "Newer"}).status_code == 303
        for method in ("PATCH", "DELETE"):
            tried = [client.request(method, "/api/v1" + path, json={"name": "x"}) for client in (viewer, stranger)]
            assert [response.status_code for response in tried] == [403, 404]
        assert (site.get(path)["name"], len(audited(f"{kind}.renamed"))) == ("Newer", 2)
