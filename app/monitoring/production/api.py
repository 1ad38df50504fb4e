from typing import Annotated

from fastapi import Query, Response

from app.core.db.tables.thresholds import PRODUCTION
from app.core.kit.access import Admin, Viewer, api_router
from app.core.kit.lookup import Db, PathProject
from app.core.kit.responses import download, verbatim
from app.monitoring.production import report, service
from app.monitoring.production.changeover import changeover_of
from app.monitoring.production.schemas import (
    ChangeoverOut,
    Month,
    Period,
    ProductionOut,
    ReportOut,
    SettingsChanges,
    SettingsOut,
)
from app.projects.service import Slug
from app.publishing.revisions.channels import find_channel

router = api_router("Production")


@router.get("/projects/{slug}/production", response_model=ProductionOut)
def read_production(_: Viewer, session: Db, project: PathProject, period: Annotated[Period, Query()]) -> Response:
    """Get a channel's decisions by day, why they were escalated, and their audited accuracy."""
    return verbatim(service.figures_of(session, project, period))


@router.get("/projects/{slug}/production/changeover")
def read_changeover(_: Viewer, session: Db, project: PathProject, channel: Slug = PRODUCTION) -> ChangeoverOut:
    """Get the share of a channel's newest decisions on each revision, and who is not yet on the live one."""
    return changeover_of(session, find_channel(session, project, channel))


@router.get("/projects/{slug}/production/report", response_model=ReportOut)
def read_monthly_report(
    _: Viewer, session: Db, project: PathProject, month: Month | None = None, channel: Slug = PRODUCTION
) -> Response:
    """Get a month's figures, savings, revisions and alerts."""
    return verbatim(report.report_of(session, project, month, channel))


@router.get(
    "/projects/{slug}/production/report.md",
    response_class=Response,
    responses={200: {"content": {"text/markdown": {}}}},
)
def download_report(
    _: Viewer, session: Db, project: PathProject, month: Month | None = None, channel: Slug = PRODUCTION
) -> Response:
    """Download a month's report as Markdown."""
    made = report.report_of(session, project, month, channel)
    return download(list(report.as_markdown(project, made)), f"{project.slug}-{made.month}.md", "text/markdown")


@router.get("/projects/{slug}/production/settings")
def read_settings(_: Viewer, project: PathProject) -> SettingsOut:
    """Read for how long decisions are kept, and the costs that reports use."""
    return SettingsOut.model_validate(project)


@router.patch("/projects/{slug}/production/settings")
def change_settings(actor: Admin, session: Db, project: PathProject, changes: SettingsChanges) -> SettingsOut:
    """Change the retention, the costs or `auto_pause`. A shorter retention prunes decisions at once."""
    service.change_settings(session, actor, project, changes)
    return SettingsOut.model_validate(project)
