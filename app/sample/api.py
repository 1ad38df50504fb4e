from app.kit.access import ServerEditor, api_router
from app.projects.api import ProjectOut
from app.sample.service import add_sample

router = api_router("Projects")


@router.post("/sample", status_code=201)
def add_sample_project(actor: ServerEditor) -> ProjectOut:
    """Add the sample project, unless it is there already: synthetic tickets, answered by the demo model."""
    return ProjectOut.model_validate(add_sample(actor))
