from typing import Annotated, Any

from fastapi import Query, Response

from app.core.kit.access import Editor, Viewer, api_router
from app.core.kit.lookup import Db
from app.housekeeping.config import exporting, service
from app.housekeeping.config.schemas import ConfigPlan, ConfigToApply, ConfigToPlan, json_schema

router = api_router("Config")


class YamlResponse(Response):
    media_type = "text/yaml"


@router.get("/config", response_class=YamlResponse)
def export_config(
    actor: Viewer,
    session: Db,
    project: Annotated[list[str] | None, Query(description="Slugs. By default, all that the caller sees.")] = None,
) -> Response:
    """Get what people have decided about projects, as YAML with no data, results or secrets."""
    return YamlResponse(exporting.export(session, actor, project or []))


@router.get("/config/schema.json")
def read_config_schema(_: Viewer) -> dict[str, Any]:
    """Get the JSON Schema of a file of projects, for editors."""
    return json_schema()


@router.post("/config/plan")
def plan_config(actor: Viewer, session: Db, given: ConfigToPlan) -> ConfigPlan:
    """Check a file of projects, and say what applying it would change."""
    return service.plan(session, actor, given)


@router.post("/config/apply")
def apply_config(actor: Editor, session: Db, given: ConfigToApply) -> ConfigPlan:
    """Make the projects match a file, wholly or not at all. Settings, retention and webhooks take an admin."""
    return service.apply(session, actor, given)
