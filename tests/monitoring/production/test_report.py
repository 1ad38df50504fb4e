from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select, update

from app.core.db.engine import transaction
from app.core.db.tables.base import now
from app.core.db.tables.monitors import Alert, Check
from app.core.db.tables.thresholds import Revision
from app.monitoring.decisions.measured import measured_for
from tests.monitoring.production.traffic import WIRE, P, audited, decisions, outcomes, send, served, sure
from tests.publishing.revisions.files import file_of, import_file, link, words


def test_a_month_worked_by_hand(site):
    # May has 60 decisions acted on, of which 6 are wrong, and 40 escalated.
    import_file(site, file_of("team", definitions=WIRE))
    may, june = {"at": "2026-05-31T23:59:59Z"}, {"at": "2026-06-01T01:00:00+01:00"}
    costs = {
        "outcomes": "independent",
        "retention_days": 36_500,
        "escalation_minutes": 3,
        "escalation_cost": 2,
        "wrong_cost": 5,
    }
    site.call("PATCH", P + "/production/settings", 200, json=costs)
    send(site, sure(0.9, 60, 0, **may) + sure(0.5, 40, 60, **may) + sure(0.9, 7, 100, **june))
    unaudited = site.get(P + "/production/report", month="2026-05")
    labels = [{"id": f"d{at}", "labels": {"team": "billing" if at < 6 or at >= 60 else "tech"}} for at in range(107)]
    site.post(P + "/outcomes", {"outcomes": labels}, 200)
    site.post(f"/queues/{site.post(P + '/audits', {'size': 200, 'of': 'all'})['queue_id']}/finish")

    report = site.get(P + "/production/report", month="2026-05")

    assert (unaudited["escalations_saved"], unaudited["money_saved"]) == (120, None)
    assert [report["figures"][name] for name in ("decisions", "coverage", "audited", "accuracy")] == [
        100,
        0.6,
        100,
        0.9,
    ]
    assert [report[name] for name in ("hours_saved", "errors_cost", "money_saved")] == pytest.approx([3, 30, 90])
    markdown = site.page(f"/api/v1{P}/production/report.md", month="2026-05")
    for text in (markdown.replace("\\", ""), words(site.page(P + "/production/report", month="2026-05"))):
        assert "No gates were live" in text  # the file was imported after May
        assert "60 (60.0%; 50.0% when published)" in text
        assert "$120.00 of escalations, less about $30.00 for wrong answers" in text


@pytest.mark.slow
def test_a_fall_that_is_found_after_the_month_is_in_that_months_report(site):
    served(site)
    site.call("PATCH", P + "/production/settings", 200, json={"outcomes": "independent", "retention_days": 36_500})
    send(site, [one | {"at": "2026-05-30T12:00:00Z"} for one in decisions(200, 2000, worse_by=0.7)])
    site.post(P + "/outcomes", {"outcomes": outcomes(200, 2000)}, 200)
    site.post(f"/queues/{site.post(P + '/audits', {'size': 200, 'of': 'all'})['queue_id']}/finish")

    april, may, june = (site.get(P + "/production/report", month=f"2026-0{month}")["alerts"] for month in (4, 5, 6))

    assert (april, len(may), june) == ([], 1, [])
    assert "failed. The gate team has fallen under its promise" in may[0]["what"]


def test_every_count_on_the_page_opens_that_many_decisions(site):
    import_file(site, file_of("team", definitions=WIRE))
    send(site, sure(0.9, 11, 0, model="a") + sure(0.35, 6, 20, "billing") + sure(2, 2, 30, acted=True, model="b"))
    page = site.page(P + "/production")

    for amount in (19, 13, 11, 6, 2):
        assert f"<h2>{amount} decisions</h2>" in site.page(link(page, f"{amount}<"))
    assert (
        site.get(P + "/production")["confidences"][7]
        == site.get(P + "/decisions", min_confidence=0.35, below_confidence=0.4)["total"]
        == 6
    )


def test_the_list_of_projects_has_a_line_of_the_last_weeks_traffic(site):
    import_file(site, file_of("team", definitions=WIRE))
    quiet = words(site.page("/"))
    send(site, sure(0.9, 6, 0) + sure(0.3, 4, 10) + sure(0.9, 5, 20, at=(now() - timedelta(days=9)).isoformat()))

    assert "% of" not in quiet
    assert "60% of 10 decisions" in words(site.page("/"))


@pytest.mark.slow
def test_a_months_alert_is_quoted_as_it_opened_and_as_it_stood_at_the_months_end(site):
    served(site)
    site.call("PATCH", P + "/production/settings", 200, json={"retention_days": 36_500})
    in_may = audited(site, 2000, worse_by=0.7, at="2026-05-20T12:00:00Z")
    audited(site, 2500, 100, worse_by=0.6, at="2026-05-20T13:00:00Z")
    with transaction() as session:
        for table in (Check, Alert):
            session.execute(update(table).values(created_at=datetime(2026, 5, 21, tzinfo=UTC)))
    later = audited(site, 3000, 150, worse_by=0.5)

    (alert,) = site.get(P + "/production/report", month="2026-05")["alerts"]

    assert (later["status"], later["reasons"][0] != in_may["reasons"][0]) == ("failed", True)
    assert alert["what"] == in_may["reasons"][0] + " It was open at the month's end."


@pytest.mark.slow
def test_the_measured_confidences_of_audited_gates_include_the_rows_that_were_not_labeled(site):
    served(site)
    audited(site, 2000, 400, of="acted")
    site.publish({"id": site.post(P + "/audits/pool", {})["run_id"]}, target_accuracy=0.85, resamples=50, force=True)

    with transaction() as session:
        measured = measured_for(session, session.scalars(select(Revision).filter_by(number=2)).one())

    assert measured.confidences == site.get(P + "/production")["confidences"]
