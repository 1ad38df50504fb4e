from app.core.db.tables.monitors import AlertStatus
from app.core.kit.access import Editor, Viewer, api_router
from app.core.kit.lookup import Db, PathProject
from app.core.kit.paging import Page, Paged, page_of
from app.monitoring.alerts import model_changes, service
from app.monitoring.alerts.lookup import PathAlert
from app.monitoring.alerts.schemas import AlertOut, ModelChangeOut
from app.publishing.revisions.schemas import Replaces

router = api_router("Alerts")


@router.get("/projects/{slug}/alerts")
def list_alerts(
    _: Viewer, session: Db, project: PathProject, window: Paged, status: AlertStatus | None = None
) -> Page[AlertOut]:
    """List a project's alerts, newest first."""
    return page_of(session, service.listed_alerts(project, status), window).map(AlertOut.model_validate)


@router.get("/alerts/{alert_id}")
def read_alert(_: Viewer, alert: PathAlert) -> AlertOut:
    """Read an alert."""
    return AlertOut.model_validate(alert)


@router.post("/alerts/{alert_id}/acknowledge")
def acknowledge_alert(actor: Editor, session: Db, alert: PathAlert) -> AlertOut:
    """Record that someone is looking into an alert; one that has resolved is left as it is."""
    return AlertOut.model_validate(service.acknowledge(session, actor, alert))


@router.get("/projects/{slug}/model-changes")
def list_model_changes(_: Viewer, session: Db, project: PathProject, window: Paged) -> Page[ModelChangeOut]:
    """List the times that a live revision's model came to answer as another version, newest first."""
    return page_of(session, model_changes.listed_changes(project), window).map(ModelChangeOut.model_validate)


@router.delete("/projects/{slug}/channels/{name}", status_code=204)
def remove_channel(actor: Editor, session: Db, project: PathProject, name: str, replaces: Replaces = None) -> None:
    """Remove a channel other than production, and close its alerts. Its revisions stay."""
    service.remove_channel(session, actor, project, name, replaces)
