import pytest


@pytest.mark.slow
def test_the_sample_needs_no_key_and_is_proven_then_falls_and_is_proven_again(site):
    site.set(api_key=None)
    site.project("sample")
    project = site.post("/sample")
    path = f"/projects/{project['slug']}"
    site.work()
    assert (project["slug"], site.jev.calls) == ("sample-2", [])

    *audits, monitored = site.get(path + "/checks")["items"][::-1]
    story = [(check["revision"], check["status"]) for check in audits]
    assert story == [(1, "ok")] * 3 + [(1, "failed")] * 2 + [(2, "ok")] * 2
    assert ("under its promise" in audits[4]["reasons"][0], monitored["status"]) == (True, "ok")
    assert len({check["created_at"][:10] for check in audits}) == 7
    assert [alert["status"] for alert in site.get(path + "/alerts")["items"]] == ["resolved"]
    assert (site.get(path + "/health")["status"], "waits for labels" in site.page(path)) == ("holds", True)
    assert site.get(path + "/production", start=monitored["created_at"][:10])["coverage"] > 0.2

    second, first = [run["id"] for run in site.get(path + "/runs")["items"] if run["kind"] == "ask"][-2:]
    assert site.get("/compare", a=first, b=second)["questions"]["team"]["fixes"] > 0
    baseline = site.get(path + "/baselines")["items"][0]["id"]
    assert site.get(f"/runs/{first}/verdict", baseline_id=baseline)["verdict"] == "pass"

    served = site.page(f"/api/v1{path}/thresholds.json")
    assert site.get(path + "/thresholds.json")["model"] == "demo-model"
    assert "jev" not in served.lower()
    assert site.post("/sample")["id"] == project["id"]
