from fastapi.responses import StreamingResponse

from app.core.kit.access import Viewer, api_router
from app.core.kit.lookup import Db
from app.core.kit.paging import Page, Paged
from app.core.kit.responses import AsciiJson, download, verbatim
from app.monitoring.results.exports import as_csv, as_markdown
from app.monitoring.results.schemas import RunResult, Selected
from app.monitoring.results.service import all_results, page_of_results

router = api_router("Results")


@router.get("/results", response_model=Page[RunResult])
def list_results(actor: Viewer, session: Db, selection: Selected, window: Paged) -> AsciiJson:
    """List each project's latest finished run under the house rule, with its cost and its miss write-ups."""
    return verbatim(page_of_results(session, actor, selection, window))


@router.get("/results.md", response_class=StreamingResponse)
def export_results_as_markdown(actor: Viewer, session: Db, selection: Selected) -> StreamingResponse:
    """Export the results table and its miss write-ups as Markdown."""
    return download(as_markdown(all_results(session, actor, selection)), "results.md", "text/markdown")


@router.get("/results.csv", response_class=StreamingResponse)
def export_results_as_csv(actor: Viewer, session: Db, selection: Selected) -> StreamingResponse:
    """Export the results table and its miss write-ups as CSV."""
    lines = as_csv(all_results(session, actor, selection), with_text=selection.text)
    return download(lines, "results.csv", "text/csv")
