from typing import Any

from fastapi import Request, Response
from pydantic import BaseModel

from app.core.kit.access import Viewer, page_router
from app.core.kit.inputs import parse
from app.core.kit.lookup import Db
from app.core.kit.paging import Page, Paged
from app.core.kit.render import render
from app.core.kit.urls import url
from app.runs.asking.columns import counts_of, outcomes_of, slicing_of, usage_of
from app.runs.asking.lookup import PathRun
from app.runs.reports import charts, confusion
from app.runs.reports.categories import categories
from app.runs.reports.mix import covered_rows, mix_of
from app.runs.reports.relabels import relabels_of
from app.runs.reports.schemas import Bins
from jevboard.evals.calibration import ECE_WARNING, Basis
from jevboard.evals.intervals import JUDGED_ROWS, Share, clearly_under
from jevboard.evals.questions import COMPOSITE, label_names
from jevboard.evals.recommend import SOLID_ROWS
from jevboard.evals.report import QuestionReport, counted_report
from jevboard.evals.samples import NEVER
from jevboard.evals.slices import slice_question

router = page_router()

_EXAMPLE_TARGET = 0.95
_CHARTED_SLICES = 15


class ReportView(BaseModel):
    question: str | None = None
    bins: Bins = 10
    basis: Basis = "confidence"


@router.get("/runs/{run_id}")
def report_page(request: Request, _: Viewer, session: Db, run: PathRun) -> Response:
    view, counts = parse(ReportView, request.query_params), counts_of(session, run)
    names = [COMPOSITE] * (COMPOSITE in counts.gate_names) + list(run.questions)
    reports = {name: counted_report(counts, name, view.bins, view.basis) for name in names}
    scored = [name for name in run.questions if reports[name].n]
    name = view.question if view.question in reports else next(iter(scored or run.questions))
    report, question = reports[name], run.questions.get(name)

    def rows(**filters: Any) -> str:
        return url(f"/runs/{run.id}/rows", **({"question": name} | filters))

    def bin_rows(index: int) -> str:
        return rows(bin=index, bins=view.bins, basis=view.basis)

    stated, observed = _axes(report, view.basis)
    mix = mix_of(session, run)
    figures = {
        "confidences": mix
        and charts.confidences(mix.of(name).confidences, lambda b: rows(min_confidence=b.least, max_confidence=b.most)),
        "curve": charts.risk_coverage(report.curve, lambda point: rows(min_confidence=point.cut, outcome="scored")),
        "reliability": charts.reliability(report.reliability or [], stated, observed, bin_rows),
        "fit": report.recalibration and charts.recalibration(report.recalibration, _axes(report, "confidence")[0]),
    }
    reaching = [point for point in report.curve if (point.accuracy or 0) >= _EXAMPLE_TARGET]
    return render(
        request,
        "runs/reports/report.html",
        run=run,
        view=view,
        reports=reports,
        name=name,
        report=report,
        mix=mix,
        acted_only=counts.acted_only,
        covered_rows=covered_rows,
        example=max(reaching, key=lambda point: point.coverage, default=None),
        figures=figures,
        stated=stated,
        observed=observed,
        rows=rows,
        bin_rows=bin_rows,
        ece_warning=ECE_WARNING,
        solid_rows=SOLID_ROWS,
        confusion=confusion.arrange(label_names(question), report.confusion or []) if question else None,
        usage=usage_of(session, run),
        relabels=relabels_of(session, run, counts=counts),
    )


def _axes(report: QuestionReport, basis: Basis) -> tuple[str, str]:
    """Name the axes of a reliability chart: what a bin states, and what is observed in it."""
    if basis == "probability":
        return "Probability of the answer", "Right"
    return ("P(yes)", "Really yes") if report.type == "noul" else ("Confidence", "Right")


@router.get("/runs/{run_id}/slices")
def slices_page(
    request: Request, _: Viewer, session: Db, run: PathRun, window: Paged, question: str = "", by: str = ""
) -> Response:
    outcomes = outcomes_of(session, run)
    name = question if question in outcomes.gate_names else next(iter(outcomes.columns))
    by = by or next((spec for spec, _ in categories(session, run, outcomes)), "length")
    slices = slice_question(outcomes, name, slicing_of(session, run, outcomes, by))
    overall = Share.of(sum(one.correct for one in slices), sum(one.n for one in slices))

    def link(value: str, **more: Any) -> str:
        return url(f"/runs/{run.id}/rows", question=name, slice=by, slice_value=value, **({"outcome": "scored"} | more))

    judged = [one for one in slices if one.n >= JUDGED_ROWS]
    weak = [one for one in judged if clearly_under(Share.of(one.correct, one.n), overall.value or 0)]
    charted = judged[:_CHARTED_SLICES]
    return render(
        request,
        "runs/reports/slices.html",
        run=run,
        names=outcomes.gate_names,
        name=name,
        by=by,
        overall=overall,
        acted_only=outcomes.gated(name).sample.limit != NEVER,
        weak=sorted(weak, key=lambda one: one.accuracy),
        page=Page(slices[window.offset : window.offset + window.limit], len(slices)),
        window=window,
        link=link,
        charted=len(charted),
        judged_rows=JUDGED_ROWS,
        figure=charts.slices(charted, overall.value or 0, lambda one: link(one.slice)),
    )
