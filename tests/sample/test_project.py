import pytest


@pytest.mark.slow
def test_the_sample_needs_no_key_and_ends_in_a_real_alert(site):
    site.set(api_key=None)
    site.project("sample")
    project = site.post("/sample")
    path = f"/projects/{project['slug']}"
    assert (project["slug"], site.jev.calls) == ("sample-2", [])

    figures, checks = site.get(path + "/production"), site.get(path + "/checks")["items"]
    audits, checks = checks[:4], checks[4:]
    assert ([check["status"] for check in audits], len(figures["days"]) >= 28) == (["failed", "ok", "ok", "ok"], True)
    assert "under its floor" in audits[0]["reasons"][0]
    assert [check["status"] for check in checks] == ["failed", "ok", "ok", "ok", "ok"]
    assert len({check["created_at"][:10] for check in checks}) == 5
    assert [alert["status"] for alert in site.get(path + "/alerts")["items"]] == ["open"]
    runs = [run for run in site.get(path + "/runs")["items"] if run["kind"] == "ask"]
    assert (runs[0]["answered_by"], runs[-1]["answered_by"]) == (["demo-model-2.0"], ["demo-model-1.0"])

    first, second = runs[-1]["id"], runs[-2]["id"]
    assert site.get("/compare", a=first, b=second)["questions"]["team"]["fixes"] > 0
    baseline = site.get(path + "/baselines")["items"][0]["id"]
    assert site.get(f"/runs/{first}/verdict", baseline_id=baseline)["verdict"] == "pass"

    served = site.page(f"/api/v1{path}/thresholds.json")
    assert site.get(path + "/thresholds.json")["model"] == "demo-model"
    assert "jev" not in served.lower()
    assert site.post("/sample")["id"] == project["id"]
