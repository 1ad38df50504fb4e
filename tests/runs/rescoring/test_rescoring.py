"""A rescored run shares its answers, and reads as a run that was asked on the same labels does."""

import pytest
from sqlalchemy import delete, func, select

from app.core.db.engine import transaction
from app.core.db.tables.datasets import Row
from app.core.db.tables.runs import RunArrays, RunRow
from tests.databases import reads_of
from tests.jev_server import Response
from tests.team import QUESTIONS, jsonl, tickets

ROWS = tickets(70) + tickets(10)


@pytest.fixture
def run(site):
    site.jev.fault = lambda call: call.state == ROWS[20]["state"] and Response(413)
    return site.run(ROWS, model=site.jev.version)


def correct(site, run, position, question="team"):
    """To a label that the row does not have."""
    gold = site.get(f"/runs/{run['id']}/rows/{position}")["questions"][question]["gold"]
    label = next(
        one
        for one in {"team": ["tech", "billing"], "urgent": ["yes", "no"], "mood": ["low", "high"]}[question]
        if one != gold
    )
    return site.post(
        f"/runs/{run['id']}/rows/{position}/label", {"question": question, "label": label, "reason": "Reread"}
    )


def edit(site, run, position, question, label):
    change = {"position": position, "question": question, "label": label, "reason": "Reread"}
    site.post(f"/datasets/{run['dataset_id']}/corrections", change)


def readings(site, run):
    path = f"/runs/{run['id']}"
    goals = ({"target_accuracy": 0.8, "yes_precision": [0.8], "guard": guard} for guard in ("bootstrap", "holdout"))
    return {
        "run": [site.get(path)[field] for field in ("rows_done", "rows_rejected", "rows_unanswered", "answered_by")],
        "report": site.get(path + "/report", slice="meta.source") | {"run_id": None},
        "rows": site.get(path + "/rows", limit=100),
        "exports": [site.page(f"/api/v1{path}/{file}") for file in ("rows.csv", "cache.jsonl")],
        "gates": [site.post(path + "/recommendations", goal, 200)["gates"] for goal in goals],
    }


def asked_again(site, run):
    return site.finish(site.post(f"/runs/{run['id']}/repeat")["id"])


def stored_rows():
    with transaction() as session:
        return session.scalar(select(func.count()).select_from(RunRow))


@pytest.mark.slow
def test_corrections_copy_no_row_and_read_as_a_run_asked_on_those_labels(site, run, monkeypatch):
    monkeypatch.setattr("app.runs.rescoring.rescoring.MOST_CHANGES", 3)
    first, before = run, readings(site, run)
    for position, question in [
        (1, "team"),
        (1, "urgent"),
        (75, "mood"),
        (20, "team"),
        (30, "mood"),
        (1, "team"),
        (9, "urgent"),
    ]:
        run = correct(site, run, position, question)
        assert (run["status"], run["calls"]) == ("done", 0)
    assert stored_rows() == len(ROWS)
    assert readings(site, run) == readings(site, asked_again(site, run)) != before
    assert readings(site, first) == before
    assert site.finish(site.post(f"/runs/{run['id']}/retry")["id"])["calls"] <= 1


def test_a_correction_and_its_report_read_no_column_of_the_whole_run(site, run, monkeypatch):
    monkeypatch.setattr("app.data.datasets.rows.PAGE_ROWS", 2)
    arrays, run_rows, rows = reads_of(RunArrays), reads_of(RunRow), reads_of(Row)
    change = {"question": "team", "reason": "Reread"}
    miss = next(position for position, row in enumerate(ROWS) if row["labels"]["team"] == "tech")
    corrected = site.post(f"/runs/{run['id']}/rows/{miss}/label", change | {"label": "billing"})
    site.get(f"/runs/{corrected['id']}/report")
    names = {value.split()[0] for read in arrays for value in read.values() if isinstance(value, str)}
    assert names == {"changes", "counts", "places"}
    assert 0 < len(run_rows) + len(rows) < 20  # reading them all would take a query for each two


@pytest.mark.slow
def test_a_long_run_that_loses_labels_is_counted_again_by_a_job(site, run, monkeypatch):
    monkeypatch.setattr("app.runs.rescoring.rescoring.COUNTED_AT_ONCE", 10)
    for position, question in [(0, "team"), *((20, qid) for qid in QUESTIONS), *((33, qid) for qid in QUESTIONS)]:
        edit(site, run, position, question, None)
    rescored = site.post(f"/runs/{run['id']}/rescore")
    assert (rescored["status"], site.get(f"/runs/{rescored['id']}/report")["rows"]) == ("queued", 0)
    site.post(f"/runs/{rescored['id']}/pause", expect=200)
    site.finish(rescored["id"], "paused")
    site.post(f"/runs/{rescored['id']}/resume", expect=200)
    corrected = correct(site, site.finish(rescored["id"]), 70, "team")
    assert (corrected["status"], corrected["rows_rejected"], stored_rows()) == ("done", 0, len(ROWS))
    assert readings(site, corrected) == readings(site, asked_again(site, corrected))


def test_a_label_that_comes_back_finds_its_answer_and_one_that_was_never_asked_is_retried(site):
    rows = tickets(5)
    del rows[4]["labels"]["mood"]
    run = site.run(rows)
    edit(site, run, 0, "team", None)
    without = site.post(f"/runs/{run['id']}/rescore")
    edit(site, run, 0, "team", "tech")
    edit(site, run, 4, "mood", "low")
    rescored = site.post(f"/runs/{without['id']}/rescore")
    report = site.get(f"/runs/{rescored['id']}/report")["questions"]
    assert (report["team"]["n"], report["mood"]["unanswered"], rescored["rows_unanswered"]) == (5, 1, 1)
    assert "not asked" in site.get(f"/runs/{rescored['id']}/rows/4")["questions"]["mood"]["error"]
    retried = site.finish(site.post(f"/runs/{rescored['id']}/retry")["id"])
    assert (retried["calls"], retried["rows_unanswered"]) == (1, 0)


def test_added_rows_that_change_how_numbers_are_read_rescore_every_row(site):
    rows = [row | {"labels": {"mood": number}} for row, number in zip(tickets(3), (0, 1, 2), strict=True)]
    run = site.run(rows, {"mood": QUESTIONS["mood"]})
    edit(site, run, 0, "mood", "high")
    site.upload(f"/datasets/{run['dataset_id']}/rows", jsonl([{"state": "more", "labels": {"mood": 3}}]))
    rescored = site.post(f"/runs/{run['id']}/rescore")
    report = site.get(f"/runs/{rescored['id']}/report")["questions"]["mood"]
    assert sorted(cell["gold"] for cell in report["confusion"] for _ in range(cell["count"])) == [
        "high",
        "low",
        "middle",
    ]


@pytest.mark.slow
def test_a_run_that_kept_no_counts_can_be_corrected(site, run):
    before = readings(site, run)
    with transaction() as session:
        session.execute(delete(RunArrays).where(RunArrays.name != "outcomes"))
    assert readings(site, run) == before
    corrected = correct(site, correct(site, run, 1), 2)
    assert readings(site, corrected) == readings(site, asked_again(site, corrected))


@pytest.mark.slow
def test_deleting_earlier_runs_leaves_a_rescored_one_whole_and_the_last_takes_the_rows(site, run):
    second = correct(site, run, 1)
    third = correct(site, second, 2)
    before = readings(site, third)
    for earlier in (run, second):
        site.call("DELETE", f"/runs/{earlier['id']}", 204)
        site.work()
        assert readings(site, third) == before
    last = correct(site, third, 3)
    for one in (third, last):
        site.call("DELETE", f"/runs/{one['id']}", 204)
    assert stored_rows() == 0


def test_pages_show_a_run_and_its_corrections_as_one_line(site, run):
    correct(site, run, 1)
    last = correct(site, run, 2)
    page = site.page("/projects/desk/runs")
    assert (page.count(f">{run['name']}</a>"), page.count("rescored 2 times")) == (1, 1)
    assert f"Open the latest, run {last['id']}" in site.page(f"/runs/{run['id']}")
    page = site.page(f"/runs/{last['id']}")
    assert ("Open the latest" in page, page.count("Changed team in row")) == (False, 2)
    assert site.get("/projects/desk/runs")["total"] == 3
