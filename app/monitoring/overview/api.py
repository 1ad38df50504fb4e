from app.core.kit.access import Viewer, api_router
from app.core.kit.lookup import Db, PathProject
from app.core.kit.paging import Page, Paged
from app.monitoring.alerts.health import ChannelHealth, ProjectHealth, project_health
from app.monitoring.alerts.next_step import NextStepOut, next_step
from app.monitoring.overview import service
from app.monitoring.overview.schemas import Filtered, HealthOut

router = api_router("Checks")


@router.get("/health")
def list_health(actor: Viewer, session: Db, filters: Filtered, window: Paged) -> Page[HealthOut]:
    """List the health of every project that the caller sees, worst first."""
    listing = service.list_projects(session, actor, filters, window)
    return listing.page.map(lambda health: _shown(health, listing.weeks))


@router.get("/projects/{slug}/health")
def read_health(_: Viewer, session: Db, project: PathProject) -> HealthOut:
    """Read what each channel serves, whether it still holds, and what needs attention."""
    return _shown(project_health(session, project), service.Weeks(session, [project]))


def _shown(health: ProjectHealth, weeks: service.Weeks) -> HealthOut:
    def step(channel: ChannelHealth | None = None) -> NextStepOut | None:
        return found.shown if (found := next_step(health, channel)) else None

    channels = [
        vars(each)
        | {"name": each.channel.name, "revision": each.channel.revision.number}
        | {"summary": each.summary, "next_step": step(each)}
        for each in health.channels
    ]
    return HealthOut.model_validate(
        {
            "project": health.project.slug,
            "project_name": health.project.name,
            "status": health.status,
            "summary": health.summary,
            "needs_attention": health.needs_attention,
            "next_step": step(),
            "last_week": weeks.of(health),
            "channels": channels,
            "alerts": health.alerts,
            "model_changes": health.moved,
            "failing_webhook_ids": [webhook.id for webhook in health.failing_webhooks],
            "overdue_audit_ids": [audit.id for audit in health.overdue],
        }
    )
