"""Health in Prometheus: the series, and the example rules as the real promtool reads them."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.databases import one_database
from tests.monitoring.alerts.test_health import drawn, labeled, promise_95
from tests.monitoring.production.traffic import send, sure
from tests.server.operations.test_monitoring import metrics
from tests.shared import missing

RULES = Path(__file__).parents[3] / "docs/reference/prometheus-alerts.yml"
GATE = "production", "team", "desk"  # labels come in the order of their names


def promtool(*arguments, text=None):
    if not shutil.which("promtool"):
        missing("promtool is not on the PATH")
    done = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def statuses(seen):
    return {key[1:] for key, value in seen.items() if key[0] == "jevboard_health" and value}


def test_the_health_the_promise_the_evidence_and_its_age_are_metrics(site):
    site.project("new")
    promise_95(site)
    seen = metrics(site)
    assert statuses(seen) == {("production", "desk", "not checked"), ("production", "new", "nothing live")}
    assert (seen["jevboard_promise_ratio", *GATE], seen["jevboard_evidence_rows", *GATE]) == (0.95, 0)
    assert {key[0] for key in seen if "evidence" in key[0]} == {"jevboard_evidence_rows"}

    labeled(site, drawn(site, 1, 60, days=2, revision=1))
    send(site, sure(0.9, 1, 100))
    seen = metrics(site)
    assert [seen["jevboard_health", "production", "desk", each] for each in ("holds", "not checked")] == [1, 0]
    shown = [seen[f"jevboard_evidence_{name}", *GATE] for name in ("accuracy_ratio", "low_ratio", "high_ratio", "rows")]
    assert shown == pytest.approx([1, 0.05 ** (1 / 60), 1, 60])
    assert seen["jevboard_evidence_age_seconds", "production", "desk"] == pytest.approx(2 * 86400, abs=600)


@pytest.mark.slow
@one_database
def test_promtool_accepts_the_example_rules_and_they_fire_on_what_is_served(site, tmp_path):
    promise_95(site)
    labeled(site, drawn(site, 1, 60, days=120, revision=1))  # too old to be evidence, and still it has an age
    send(site, sure(0.9, 1, 100))
    stale = site.page("/metrics")
    labeled(site, drawn(site, 201, 40), every=2)
    failing = site.page("/metrics")

    def firing(served, *names):
        series = (line.rsplit(" ", 1) for line in served.splitlines() if line.startswith("jevboard_"))
        alerts = [{"labels": f'{{alertname="Jevboard{name}"}}', "value": 1} for name in names]
        query = 'count by (alertname) (ALERTS{alertstate="firing"})'
        return {
            "interval": "1m",
            "input_series": [
                {"series": name, "values": f"{value}+0x40"} for name, value in series if "request" not in name
            ],
            "promql_expr_test": [{"expr": query, "eval_time": "35m", "exp_samples": alerts}],
        }

    cases = [
        firing(stale, "NeedsAttention", "EvidenceAging", "WorkerDown"),
        firing(failing, "PromiseBroken", "WorkerDown"),
        firing("", "NotScraped"),
    ]
    (tmp_path / "cases.json").write_text(json.dumps({"rule_files": [str(RULES)], "tests": cases}))
    promtool("check", "metrics", text=failing)
    promtool("check", "rules", RULES)
    promtool("test", "rules", tmp_path / "cases.json")
