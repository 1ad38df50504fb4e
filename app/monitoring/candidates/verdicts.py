"""Should we switch? A candidate's certified gate beside the live one, on the same rows."""

import math
from datetime import timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.core.db.tables.base import now
from app.core.db.tables.candidates import Candidate
from app.core.db.tables.decisions import DailyTraffic
from app.core.db.tables.queues import Queue
from app.core.db.tables.runs import Run
from app.core.kit.inputs import validate
from app.core.kit.lookup import project_of
from app.core.kit.wording import count, gate_name
from app.core.settings import settings
from app.monitoring.candidates.progress import Standing, live_of, on_the_same_rows, shown_run, standing_of
from app.monitoring.candidates.rows import Live
from app.monitoring.candidates.schemas import (
    CandidateFacts,
    CandidateOut,
    CandidateStatus,
    CandidateSummary,
    Comparison,
    Monthly,
    QuestionChanges,
    Side,
    Verdict,
)
from app.monitoring.candidates.service import notes_on
from app.publishing.gates.goals import USUAL_LEVEL, changed
from app.publishing.gates.service import draft_of
from app.publishing.revisions.channels import channel_named
from app.runs.asking import models
from app.runs.asking.columns import outcomes_of, usage_of, with_groups
from app.runs.asking.schemas import RunOut
from app.runs.queues.by_group import is_by_group
from app.runs.queues.service import progress_of
from jevboard.evals.applying import leading_gates
from jevboard.evals.candidates import handling_of, live_coverage, row_gates
from jevboard.evals.compare import Finding, compare_runs
from jevboard.evals.contract import Document, gates_in, grouped_by, lists_in, measured_versions
from jevboard.evals.escalating import offered
from jevboard.evals.evidence import floor_of, promised_gates
from jevboard.evals.goals import Goal
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.questions import Questions, estimated_tokens, json_chars
from jevboard.evals.recommend import Gate, unmeasured_gates
from jevboard.evals.usage import cost_of

_SAME_WITHIN = 0.01  # of coverage
_WEEK, _MONTH = 7, 30


def summary_of(session: Session, candidate: Candidate, standing: Standing | None = None) -> CandidateSummary:
    standing, needed = standing or standing_of(session, candidate), None
    if standing.status is CandidateStatus.NEEDS_LABELS:
        needed = progress_of(session, session.get_one(Queue, candidate.queue_id)).undecided
    return CandidateSummary(
        **CandidateFacts.model_validate(candidate).model_dump(),
        status=standing.status,
        error=standing.error,
        run_id=standing.run.id if standing.run else None,
        labels_needed=0 if standing.run else needed,
        labels_asked=candidate.labels_asked,
    )


def report_on(session: Session, candidate: Candidate) -> CandidateOut:
    """Say how a candidate stands and, once it is ready, how it compares. Call this before any write."""
    standing = standing_of(session, candidate)
    others = session.scalar(select(func.count()).where(on_the_same_rows(candidate), Candidate.id != candidate.id))
    return CandidateOut(
        **dict(summary_of(session, candidate, standing)),
        asking=RunOut.of(standing.asked) if standing.asked else None,
        candidates_tried=1 + (others or 0),
        warnings=_warnings(session, candidate, standing),
        comparison=_comparison(session, candidate, standing.run) if standing.run else None,
    )


def _goal_for(live: Live, answers: Outcomes) -> Goal:
    """Give the live revision's goal, certified, as far as it fits a candidate. One with no target takes the promise."""
    document, questions = live.revision.document, answers.source.questions
    stated = live.revision.goal or document.get("provenance", {}).get("goal")
    if not stated:
        precisions = sorted({gate.target for gate in gates_in(document) if gate.type == "yes" and gate.target})
        stated = {
            "yes_precision": precisions,
            "escalate": lists_in(document),
            "tolerance": document.get("tolerance", 0),
        }
        stated |= {} if row_gates(document)[0].type == "yes" else {"max_escalation": 1}
    if "max_escalation" in stated:
        floor = min(map(floor_of, row_gates(document)))
        stated = stated | {"target_accuracy": max(math.floor(floor * 100) / 100, 0.5), "max_escalation": None}
    goal = validate(Goal, stated)
    names = {gate.name for gate in unmeasured_gates(questions, goal)}
    groups = answers.grouping(goal.by).names if goal.by else []
    return changed(
        goal,
        certify=goal.certify or USUAL_LEVEL,
        thresholds={},  # these two were set by hand, for other answers or another coverage
        min_thresholds={},
        targets={name: target for name, target in goal.targets.items() if name in names},
        group_targets={name: target for name, target in goal.group_targets.items() if name in groups},
        escalate=(offered(questions, goal.escalate) or None) if isinstance(goal.escalate, dict) else goal.escalate,
    )


def _warnings(session: Session, candidate: Candidate, standing: Standing) -> list[str]:
    run = standing.run or standing.asked
    found = notes_on(run.caveats if run else [], candidate.missing, candidate.left_out)
    queue = session.get(Queue, candidate.queue_id) if candidate.queue_id else None
    if queue and queue.unreached:
        found.append(f"Nobody reached {count(queue.unreached, 'row')} of its queue, so its gate stops above them.")
    channel = channel_named(session, project_of(session, candidate), candidate.channel)
    if channel and channel.revision.number != candidate.revision and channel.revision.run_id != (run and run.id):
        found.append(
            f"It is compared with revision {candidate.revision}, and {candidate.channel} has since moved to revision "
            f"{channel.revision.number}."
        )
    return found


def _comparison(session: Session, candidate: Candidate, run: Run) -> Comparison:
    live, logged_run = live_of(session, candidate), shown_run(session, candidate.live_run_id)
    served, loosens = live.revision.document, candidate.asked_run_id == candidate.live_run_id
    answers = with_groups(session, run, outcomes_of(session, run), by := grouped_by(served))
    logged = with_groups(session, logged_run, outcomes_of(session, logged_run), by) if logged_run else None
    draft = draft_of(session, run, goal := _goal_for(live, answers))
    document = draft.document(0)
    # A yes cut-point alone is no gate for a row, where the live file has one.
    certified = bool(leading_gates(document)) == bool(leading_gates(served)) and not draft.refusals
    ours = _side(session, run, document if certified else None, answers)
    theirs = _live_side(session, live, logged_run, logged, run, answers)
    if loosens:
        ours.cost_per_1000, ours.latency = theirs.cost_per_1000, theirs.latency
    compared = compare_runs(logged, answers, goal.tolerance) if logged else {}
    questions = {
        qid: QuestionChanges(paired=each.paired, fixed=each.fixes, broken=each.breaks, p_value=each.p_value)
        for qid, each in compared.items()
        if each.paired
    }
    gain = ours.gate.coverage - live_coverage(served, logged) if ours.gate else None
    verdict = _verdict(gain)
    monthly = None if gain is None or is_by_group(run) else _monthly(session, candidate, gain, theirs, ours)
    reasons = draft.conditions.obstacles or _lacking_gates(served, draft.gates, certified=certified)
    reasons += [
        f"It breaks more answers to {qid} than it fixes, beyond chance."
        for qid in questions
        if compared[qid].verdict is Finding.WORSE
    ]
    reasons += ["More rows would go to people."] * (verdict is Verdict.LESS)
    reasons += ["No looser gate is certified."] * (verdict is Verdict.SAME and loosens)
    reasons += ["It would cost more than it saves."] * bool(monthly and monthly.saved and monthly.saved < 0)
    return Comparison(
        verdict=verdict,
        switch=certified and not reasons,
        reasons=reasons,
        goal=goal.stated(),
        live=theirs,
        candidate=ours,
        fixed=sum(each.fixed for each in questions.values()),
        broken=sum(each.broken for each in questions.values()),
        questions=questions,
        monthly=monthly,
    )


def _lacking_gates(served: Document, gates: list[Gate], *, certified: bool) -> list[str]:
    """Say why each gate that the live file promises is not certified. Where no row would be acted on, list all."""
    promised = {gate.name for gate in promised_gates(served)} | {g.name for g in gates_in(served) if g.type == "yes"}
    groups = {value for gate in leading_gates(served) for value in gate.values}
    return [
        f"{gate_name(part.name)}: {part.reason}"
        for gate in gates
        for part in gate.parts
        if not part.usable and (part.name in promised or groups.intersection(part.values) or not certified)
    ]


def _verdict(gain: float | None) -> Verdict:
    if gain is None:
        return Verdict.NOT_CERTIFIED
    return Verdict.SAME if abs(gain) < _SAME_WITHIN else Verdict.MORE if gain > 0 else Verdict.LESS


def _side(session: Session, run: Run, document: Document | None, answers: Outcomes) -> Side:
    usage = usage_of(session, run)
    return Side(
        run_id=run.id,
        model=", ".join(run.answered_by) or run.model,
        connection=run.connection,
        gate=handling_of(document, answers) if document else None,
        cost_per_1000=1000 * (usage.cost + usage.unmetered_cost) / usage.calls if usage.calls else None,
        latency=usage.latency,
    )


def _live_side(
    session: Session, live: Live, logged_run: Run | None, logged: Outcomes | None, run: Run, answers: Outcomes
) -> Side:
    """Measure the live revision. Logged answers have no tokens or times, so those are estimated.

    Its tokens are the candidate's on the same rows, scaled by the size of the two wordings. Its latency is that of the
    run that it was published from.
    """

    def tokens(questions: Questions) -> int:
        return estimated_tokens(int(answers.chars.mean()) + sum(map(json_chars, questions.values())))

    document, usage = live.revision.document, usage_of(session, run)
    metered = usage.calls - usage.unmetered
    scale = usage.input_tokens / metered / tokens(run.questions) if metered else 1.0
    connection = settings().all_connections.get(live.connection)
    price = models.price_for(document["model"], connection) if connection else None
    return Side(
        run_id=logged_run.id if logged_run else None,
        model=", ".join(measured_versions(document)) or document["model"],
        connection=live.connection,
        gate=handling_of(document, logged) if logged else None,
        cost_per_1000=None if price is None else cost_of(1000 * scale * tokens(live.questions), price),
        latency=usage_of(session, live.run).latency if live.run else None,
    )


def _monthly(session: Session, candidate: Candidate, gain: float, live: Side, ours: Side) -> Monthly | None:
    own = DailyTraffic.project_id == candidate.project_id, DailyTraffic.channel == candidate.channel
    today, project = now().date(), project_of(session, candidate)
    lately = session.scalar(
        select(func.sum(DailyTraffic.decisions)).where(*own, DailyTraffic.day > today - timedelta(days=_WEEK))
    )
    if not lately:
        return None
    days = min(_WEEK, (today - (session.scalar(select(func.min(DailyTraffic.day)).where(*own)) or today)).days + 1)
    volume = int(lately) * _MONTH / max(days, 1)
    errors = [
        each.gate.coverage * (1 - each.gate.accuracy) for each in (live, ours) if each.gate and each.gate.accuracy
    ]
    costs = [each.cost_per_1000 / 1000 for each in (live, ours) if each.cost_per_1000 is not None]
    wrong, cost = (volume * (pair[1] - pair[0]) if len(pair) == 2 else None for pair in (errors, costs))
    saved = None
    if project.escalation_cost is not None:
        saved = volume * gain * project.escalation_cost - (wrong or 0) * (project.wrong_cost or 0) - (cost or 0)
    return Monthly(
        decisions=round(volume),
        handled=round(volume * gain),
        wrong=None if wrong is None else round(wrong),
        model_cost=cost,
        saved=saved,
    )
