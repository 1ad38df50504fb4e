from fastapi import Request, Response

from app.core.kit.access import Editor, Viewer, page_router
from app.core.kit.inputs import Typed, text_of
from app.core.kit.lookup import Db, PathProject, project_of
from app.core.kit.paging import Paged, page_of
from app.core.kit.render import redirect, render
from app.monitoring.alerts import service
from app.monitoring.alerts.health import health_of
from app.monitoring.alerts.lookup import PathAlert

router = page_router()


@router.get("/projects/{slug}/alerts")
def alerts_page(request: Request, _: Viewer, session: Db, project: PathProject, window: Paged) -> Response:
    page = page_of(session, service.listed_alerts(project), window)
    return render(
        request, "monitoring/alerts/list.html", page=page, window=window, health=health_of(session, [project])[0]
    )


@router.post("/alerts/{alert_id}/acknowledge")
def acknowledge(actor: Editor, session: Db, alert: PathAlert, form: Typed) -> Response:
    service.acknowledge(session, actor, alert)
    home = f"/projects/{project_of(session, alert).slug}"
    pages = {"check": f"/checks/{alert.check_id}", "alerts": f"{home}/alerts", "production": f"{home}/production"}
    notice = f"The alert had already resolved. {alert.resolution}" if alert.resolved_at else "Acknowledged."
    return redirect(pages.get(text_of(form, "back"), home), notice)
