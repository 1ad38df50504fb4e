"""Which runs each list shows."""

from sqlalchemy import update

from app.core.db.engine import transaction
from app.core.db.tables.runs import Run, RunPurpose
from benchmarks.walk.__main__ import timing_of
from benchmarks.walk.steps import Step
from tests.team import tickets


def test_a_monitors_run_stays_out_of_the_results_when_one_of_its_labels_is_corrected(site):
    rows = tickets(6)
    own, watched = site.run(rows), site.run(rows[:2])
    with transaction() as session:
        session.execute(update(Run).where(Run.id == watched["id"]).values(purpose=RunPurpose.MONITOR))
    change = {"question": "urgent", "label": not rows[0]["labels"]["urgent"], "reason": "A slip"}
    rescored = site.post(f"/runs/{watched['id']}/rows/0/label", change)
    assert (rescored["purpose"], rescored["kind"], rescored["part"]) == ("monitor", "rescore", None)
    assert [one["run_id"] for one in site.get("/results")["items"]] == [own["id"]]
    link = f'href="/runs/{rescored["id"]}"'
    assert link not in site.http.get("/projects/desk/runs").text
    assert link in site.http.get("/projects/desk/runs?all=1").text


def test_more_runs_take_no_more_statements_to_list(site):
    def add_runs():
        rows = tickets(2)
        run = site.run(rows)
        change = {"question": "urgent", "label": not rows[0]["labels"]["urgent"], "reason": "A slip"}
        site.post(f"/runs/{run['id']}/rows/0/label", change)
        site.post(f"/runs/{run['id']}/repeat", {})

    def statements(path):
        return timing_of(Step(path, lambda: len(site.page(path))), 0).statements

    paths = "/projects/desk/runs", "/api/v1/projects/desk/runs"
    add_runs()
    site.page(paths[0])
    of_few = list(map(statements, paths))
    add_runs(), add_runs()
    assert list(map(statements, paths)) == of_few
    assert " ".join(site.page(paths[0]).split()).count("rescored once") == 3
