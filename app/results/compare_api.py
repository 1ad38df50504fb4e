from typing import Self

from pydantic import BaseModel
from sqlalchemy.orm import Session

from app.db.tables.runs import Run
from app.kit.access import Viewer, api_router
from app.kit.lookup import Db, project_of
from app.kit.paging import Page, Paged
from app.kit.responses import AsciiJson, verbatim
from app.results.comparison import Change, Compared, Comparison, PairedRow
from app.results.differences import PartDiff, wording_diff
from app.results.terms import QueryTerms

router = api_router("Compare")


class ComparedRun(BaseModel):
    id: int
    name: str
    project: str
    status: str
    model: str
    answered_by: list[str]

    @classmethod
    def of(cls, session: Session, run: Run) -> Self:
        own = {name: getattr(run, name) for name in cls.model_fields if name != "project"}
        return cls(project=project_of(session, run).slug, **own)


class ComparisonOut(BaseModel):
    """`repeat` says that wording and model are the same. `wording` has the word diff of each reworded question."""

    a: ComparedRun
    b: ComparedRun
    tolerance: int
    repeat: bool
    questions: dict[str, Compared]
    wording: dict[str, list[PartDiff]]
    warnings: list[str]


@router.get("/compare")
def compare_runs(actor: Viewer, session: Db, terms: QueryTerms) -> ComparisonOut:
    """Compare two runs, paired on state and question id: what b fixes and breaks, and whether that is noise."""
    comparison = Comparison(session, actor, terms)
    a, b = (ComparedRun.of(session, run) for run in comparison.runs)
    questions = comparison.questions()
    return ComparisonOut(
        a=a,
        b=b,
        tolerance=terms.tolerance,
        repeat=comparison.is_repeat,
        questions=questions,
        wording={qid: wording_diff(*comparison.runs, qid) for qid, result in questions.items() if result.reworded},
        warnings=comparison.warnings(),
    )


@router.get("/compare/rows", response_model=Page[PairedRow])
def list_compared_rows(
    actor: Viewer, session: Db, terms: QueryTerms, window: Paged, question: str, change: Change = "flipped"
) -> AsciiJson:
    """List the rows behind one of a comparison's counts, with both runs' answers."""
    return verbatim(Comparison(session, actor, terms).rows(question, change, window))
