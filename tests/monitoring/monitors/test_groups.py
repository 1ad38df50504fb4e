"""A monitor of a revision with a gate for each group."""

import pytest

from tests.monitoring.monitors.watching import P, append, monitor, tick
from tests.monitoring.production.traffic import TEAM
from tests.publishing.revisions.files import words
from tests.team import tickets


@pytest.mark.slow
def test_it_names_the_group_that_fell_and_follows_corrected_labels(site):
    def said(state, _):
        return {"answers": {"team": {"type": "choice", "choice": state.split()[2], "confidence": 0.9}}}

    site.jev.answer = said
    run = site.run(tickets(130), TEAM)
    site.publish(run, by="meta.source", certify=0.95, resamples=20)
    watching, rows = monitor(site, run["dataset_id"], rows="new"), tickets(90, 1000)
    slips = [at for at, row in enumerate(rows) if row["meta"]["source"] == "chat"][-10:]
    right = {at: rows[at]["labels"]["team"] for at in slips}
    for at in slips:
        rows[at]["labels"]["team"] = "tech" if right[at] == "billing" else "billing"
    append(site, run["dataset_id"], tickets(90, 2000))
    assert tick(site, watching)["status"] == "ok"
    append(site, run["dataset_id"], rows)

    check = tick(site, watching)

    assert {gate["name"]: gate["now"]["wrong"] for gate in check["gates"]} == {"source = chat": 10, "source = email": 0}
    assert site.get(P + "/health")["channels"][0]["promise"]["gate"] == "source = chat"
    assert "source = chat" in words(site.page(f"/monitors/{watching}"))
    for at, team in right.items():
        corrected = {"position": 220 + at, "question": "team", "label": team, "reason": "A slip."}
        site.post(f"/datasets/{run['dataset_id']}/corrections", corrected)
    site.work()
    assert [each["evidence"]["accuracy"] for each in site.get(P + "/health")["channels"][0]["promises"]] == [1, 1]
