"""Which runs each list shows."""

from sqlalchemy import update

from app.core.db.engine import transaction
from app.core.db.tables.runs import Run, RunPurpose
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
