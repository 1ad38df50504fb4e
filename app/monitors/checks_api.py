from datetime import datetime
from typing import Literal

from app.kit.access import Editor, Viewer, api_router
from app.kit.inputs import Shown
from app.kit.lookup import Db, Id, PathProject
from app.kit.paging import Page, Paged, page_of
from app.monitors import alerts, checks, health, model_changes
from app.monitors.lookup import PathAlert, PathCheck
from jevboard.evals.drift import GateCheck, Rule

router = api_router("Checks and alerts")


class CheckOut(Shown):
    """`channels` served the revision at the time. `error` is set where a monitor could not run."""

    id: int
    status: Literal["ok", "failed", "inconclusive"]
    rule: Rule
    revision: int | None
    channels: list[str]
    run_id: int | None
    monitor_id: int | None
    rows: int
    answered_by: list[str]
    error: str | None
    reasons: list[str]
    warnings: list[str]
    gates: list[GateCheck]
    author: str
    created_at: datetime


class AlertOut(Shown):
    """`check_id` and `reasons` are those of the latest of its `failures`."""

    id: int
    kind: Literal["drift", "monitor"]
    status: alerts.Status
    channel: str
    revision: int | None
    monitor_id: int | None
    check_id: int
    reasons: list[str]
    failures: int
    created_at: datetime
    acknowledged_at: datetime | None
    acknowledged_by: str | None
    resolved_at: datetime | None
    resolution: str | None


class ModelChangeOut(Shown):
    id: int
    model: str
    before: str
    after: str
    revision: int
    created_at: datetime


class ChannelHealthOut(Shown):
    name: str
    revision: int
    status: health.Status
    last_check: CheckOut | None


class HealthOut(Shown):
    """`alerts` are those not resolved, and `model_changes` those that still bear on a live revision."""

    channels: list[ChannelHealthOut]
    alerts: list[AlertOut]
    model_changes: list[model_changes.Moved]


@router.post("/projects/{slug}/checks", status_code=201)
def create_check(actor: Editor, session: Db, project: PathProject, new: checks.NewCheck) -> CheckOut:
    """Apply a revision, as it is, to a finished run."""
    return CheckOut.model_validate(checks.create_check(session, actor.name, project, new))


@router.get("/projects/{slug}/checks")
def list_checks(
    _: Viewer,
    session: Db,
    project: PathProject,
    window: Paged,
    run_id: Id | None = None,
    monitor_id: Id | None = None,
    revision: Id | None = None,
) -> Page[CheckOut]:
    """List a project's checks, newest first."""
    listed = checks.listed_checks(project, run_id=run_id, monitor_id=monitor_id, revision=revision)
    return page_of(session, listed, window).map(CheckOut.model_validate)


@router.get("/checks/{check_id}")
def read_check(_: Viewer, check: PathCheck) -> CheckOut:
    """Read a check."""
    return CheckOut.model_validate(check)


@router.get("/projects/{slug}/alerts")
def list_alerts(
    _: Viewer, session: Db, project: PathProject, window: Paged, status: alerts.Status | None = None
) -> Page[AlertOut]:
    """List a project's alerts, newest first."""
    return page_of(session, alerts.listed_alerts(project, status), window).map(AlertOut.model_validate)


@router.get("/alerts/{alert_id}")
def read_alert(_: Viewer, alert: PathAlert) -> AlertOut:
    """Read an alert."""
    return AlertOut.model_validate(alert)


@router.post("/alerts/{alert_id}/acknowledge")
def acknowledge_alert(actor: Editor, session: Db, alert: PathAlert) -> AlertOut:
    """Record that someone is looking into an alert; it stays until a check passes."""
    return AlertOut.model_validate(alerts.acknowledge(session, actor, alert))


@router.get("/projects/{slug}/model-changes")
def list_model_changes(_: Viewer, session: Db, project: PathProject, window: Paged) -> Page[ModelChangeOut]:
    """List the times that a live revision's model came to answer as another version, newest first."""
    return page_of(session, model_changes.listed_changes(project), window).map(ModelChangeOut.model_validate)


@router.get("/projects/{slug}/health")
def read_health(_: Viewer, session: Db, project: PathProject) -> HealthOut:
    """Read what each channel serves, whether it still holds, and what needs attention."""
    found = health.health_of(session, [project])[0]
    channels = [
        {"name": c.channel.name, "revision": c.channel.revision.number, "status": c.status, "last_check": c.last_check}
        for c in found.channels
    ]
    return HealthOut.model_validate({"channels": channels, "alerts": found.alerts, "model_changes": found.moved})
