from sqlalchemy.orm import Session

from app.core.db.tables.monitors import Monitor
from app.core.kit.access import Editor, Viewer, api_router
from app.core.kit.lookup import Db, PathProject
from app.core.kit.paging import Page, Paged, page_of
from app.monitoring.monitors import service, ticks
from app.monitoring.monitors.lookup import PathMonitor
from app.monitoring.monitors.planning import Standing, standing_of, standings_of
from app.monitoring.monitors.schemas import MonitorChanges, MonitorOut, NewMonitor, Started

router = api_router("Monitors")


def _out(session: Session, monitor: Monitor, standing: Standing | None = None) -> MonitorOut:
    standing = standing or standing_of(session, monitor)
    doing = {"status": standing.status, "note": standing.note, "run_id": standing.run.id if standing.run else None}
    return MonitorOut.model_validate({name: getattr(monitor, name, None) for name in MonitorOut.model_fields} | doing)


@router.post("/projects/{slug}/monitors", status_code=201)
def create_monitor(actor: Editor, session: Db, project: PathProject, new: NewMonitor) -> MonitorOut:
    """Create a monitor, which asks Jev afresh on a schedule and checks what a channel serves."""
    return _out(session, service.create_monitor(session, actor, project, new))


@router.get("/projects/{slug}/monitors")
def list_monitors(_: Viewer, session: Db, project: PathProject, window: Paged) -> Page[MonitorOut]:
    """List a project's monitors."""
    page = page_of(session, service.listed_monitors(project), window)
    standings = dict(zip(page.items, standings_of(session, page.items), strict=True))
    return page.map(lambda monitor: _out(session, monitor, standings[monitor]))


@router.get("/monitors/{monitor_id}")
def read_monitor(_: Viewer, session: Db, monitor: PathMonitor) -> MonitorOut:
    """Read a monitor, with what it is doing or waiting for."""
    return _out(session, monitor)


@router.patch("/monitors/{monitor_id}")
def change_monitor(actor: Editor, session: Db, monitor: PathMonitor, changes: MonitorChanges) -> MonitorOut:
    """Change some of a monitor's settings."""
    return _out(session, service.change_monitor(session, actor, monitor, changes))


@router.delete("/monitors/{monitor_id}", status_code=204)
def delete_monitor(actor: Editor, session: Db, monitor: PathMonitor) -> None:
    """Delete a monitor, and keep its checks and runs."""
    service.delete_monitor(session, actor, monitor)


@router.post("/monitors/{monitor_id}/run", status_code=201)
def run_monitor(actor: Editor, session: Db, monitor: PathMonitor) -> Started:
    """Start a tick now; its run is checked when it ends."""
    return Started(run_id=ticks.run_now(session, actor.name, monitor).id)


@router.post("/monitors/{monitor_id}/pause")
def pause_monitor(actor: Editor, session: Db, monitor: PathMonitor) -> MonitorOut:
    """Stop a monitor's schedule."""
    return _out(session, service.set_paused(session, actor, monitor, True))


@router.post("/monitors/{monitor_id}/resume")
def resume_monitor(actor: Editor, session: Db, monitor: PathMonitor) -> MonitorOut:
    """Put a paused monitor back on its schedule."""
    return _out(session, service.set_paused(session, actor, monitor, False))
