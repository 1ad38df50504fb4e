from fastapi import Request, Response

from app.core.kit.access import Editor, Viewer, page_router
from app.core.kit.errors import Conflict
from app.core.kit.inputs import Typed, parse, text_of
from app.core.kit.lookup import Db, PathProject, project_of
from app.core.kit.paging import Paged, page_of
from app.core.kit.render import redirect, render
from app.monitoring.alerts import service
from app.monitoring.alerts.health import project_health
from app.monitoring.alerts.lookup import PathAlert
from app.publishing.revisions.pages import render_refusal
from app.publishing.revisions.schemas import Expectation

router = page_router()


@router.get("/projects/{slug}/alerts")
def alerts_page(request: Request, _: Viewer, session: Db, project: PathProject, window: Paged) -> Response:
    page = page_of(session, service.listed_alerts(project), window)
    health = project_health(session, project)
    return render(request, "monitoring/alerts/list.html", page=page, window=window, health=health)


@router.post("/alerts/{alert_id}/acknowledge")
def acknowledge(actor: Editor, session: Db, alert: PathAlert, form: Typed) -> Response:
    service.acknowledge(session, actor, alert)
    home = f"/projects/{project_of(session, alert).slug}"
    pages = {"check": f"/checks/{alert.check_id}", "alerts": f"{home}/alerts", "production": f"{home}/production"}
    notice = f"The alert had already resolved. {alert.resolution}" if alert.resolved_at else "Acknowledged."
    return redirect(pages.get(text_of(form, "back"), home), notice)


@router.get("/projects/{slug}/channels/{name}/summary")
def channel_badge(request: Request, _: Viewer, session: Db, project: PathProject, name: str) -> Response:
    """Show a channel's health, as a fragment of the Gates tab. It is empty if the channel has just gone."""
    return render(request, "monitoring/alerts/badge.html", health=project_health(session, project).of_channel(name))


@router.post("/projects/{slug}/channels/{name}/remove")
def remove_form(request: Request, actor: Editor, session: Db, project: PathProject, name: str, form: Typed) -> Response:
    try:
        service.remove_channel(session, actor, project, name, parse(Expectation, form).replaces)
    except Conflict as error:
        return render_refusal(request, session, project, error)
    return redirect(f"/projects/{project.slug}/thresholds", f"Removed the channel {name}.")
