"""Starting a candidate, and saying beforehand what it would take."""

from dataclasses import dataclass

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from app.core.db.engine import lock
from app.core.db.tables.audits import Audit
from app.core.db.tables.candidates import Candidate
from app.core.db.tables.decisions import Decision
from app.core.db.tables.projects import Project, QuestionSet
from app.core.db.tables.runs import Run, RunPurpose
from app.core.db.tables.wordings import Trial
from app.core.kit.actors import Actor, log_activity
from app.core.kit.errors import Conflict, Refusal
from app.core.kit.lookup import find
from app.core.kit.wording import count, dollars, gist, percent
from app.data.questions.service import chosen_question_set, create_question_set, listed_question_sets
from app.experiments.workbench import service as workbench
from app.monitoring.alerts.model_changes import moved_models
from app.monitoring.candidates import progress, samples
from app.monitoring.candidates.rows import Live, Rows, existing_rows, outcomes_now, usable_rows
from app.monitoring.candidates.schemas import CandidateEstimate, CandidateStatus, NewCandidate
from app.monitoring.decisions.finding import with_ids
from app.publishing.revisions.channels import channel_named
from app.runs.asking import models
from app.runs.asking.service import create_run
from app.runs.queues.by_group import flaws_among
from app.runs.queues.schemas import MOST_ITEMS
from app.runs.rescoring.samples import pooled_run
from jevboard.evals import candidates
from jevboard.evals.contract import gates_in, grouped_by, measured_versions, model_to_ask
from jevboard.evals.evidence import floor_of
from jevboard.evals.groups import field_of
from jevboard.evals.questions import Questions, estimated_tokens, json_chars, label_names
from jevboard.evals.sample_size import labels_needed
from jevboard.evals.usage import cost_of
from jevboard.evals.versions import same_version
from jevboard.formats.config import Config
from jevboard.formats.hashes import to_json
from jevboard.formats.problems import listed


@dataclass(frozen=True)
class Plan:
    """What a candidate would ask, with its defaults filled in. One that `asks` nothing only loosens the live gate."""

    live: Live
    questions: Questions
    question_set: QuestionSet | None
    wording_name: str
    model: str
    connection: str
    asks: bool

    @property
    def name(self) -> str:
        live = self.live
        changes = [self.wording_name] * (to_json(self.questions) != to_json(live.questions))
        same_model = self.model in (live.revision.document["model"], model_to_ask(live.revision.document))
        elsewhere = self.connection != live.connection
        changes += [self.model] * (not same_model or not changes) + [f"via {self.connection}"] * elsewhere
        return gist(" ".join(changes) if self.asks else "A looser gate", 150)


def listed_candidates(project: Project) -> Select[Candidate]:
    return select(Candidate).where(Candidate.project_id == project.id).order_by(Candidate.id.desc())


def estimate(session: Session, project: Project, new: NewCandidate) -> CandidateEstimate:
    """Say which rows a candidate would take and what asking them would cost. Nothing is stored."""
    plan = _plan(session, project, new)
    rows = None if new.size else existing_rows(session, plan.live, plan.questions, asks=plan.asks)
    return _estimate(session, plan, new, rows)


def _estimate(session: Session, plan: Plan, new: NewCandidate, rows: Rows | None) -> CandidateEstimate:
    document, connection = plan.live.revision.document, models.find_connection(plan.connection)
    logged = outcomes_now(session, plan.live, rows.logged) if rows else None
    coverage, labels, room = new.coverage or candidates.usual_coverage(document, logged), None, False
    if rows:
        size, chars, warnings = len(rows.positions), rows.chars, notes_on(rows.caveats, rows.missing, rows.left_out)
    else:
        size, chars, warnings = _measure_a_sample(session, plan, new)
    if logged and not plan.asks:
        reach = candidates.reach_of(document, logged, logged, coverage)
        to_label = candidates.rows_to_label(document, logged, reach | candidates.acted_on(document, logged))
        labels, room = int(to_label.sum()), candidates.has_room(document, logged, reach) and not (rows and rows.caveats)
        coverage = float((reach & ~logged.listed(candidates.row_gates(document)[0].escalate)).mean())
    calls = size * plan.asks
    tokens = calls * estimated_tokens(chars // size + sum(map(json_chars, plan.questions.values())))
    cost = cost_of(tokens, models.price_for(plan.model, connection))
    if new.max_cost is not None and new.max_cost < cost:
        warnings.append(f"The spending cap is under the estimate of {dollars(cost)}, so expect it to pause.")
    return CandidateEstimate(
        name=plan.name,
        revision=plan.live.revision.number,
        model=plan.model,
        connection=plan.connection,
        rows=size,
        own_sample=rows is None,
        labeled=rows.labeled if rows else 0,
        calls=calls,
        cost=cost,
        seconds=0.0 if models.is_demo(plan.model) else calls / connection.rate_limit,
        live_coverage=candidates.live_coverage(document, logged),
        coverage=coverage,
        labels_needed=labels,
        room_to_spare=room,
        warnings=warnings,
    )


def room_to_spare(session: Session, project: Project, channel: str) -> CandidateEstimate | None:
    """Estimate a looser gate, if audits suggest that it would be certified and none was tried on them already."""
    plan = _plan(session, project, new := NewCandidate(channel=channel))
    newest = select(func.max(Audit.finished_at)).filter_by(project_id=project.id, channel=channel).scalar_subquery()
    tried = listed_candidates(project).filter_by(channel=channel, revision=plan.live.revision.number)
    tried = tried.where(Candidate.asked_run_id == Candidate.live_run_id, Candidate.created_at > newest)
    if session.scalar(tried.limit(1)) or not (rows := existing_rows(session, plan.live, plan.questions, asks=False)):
        return None
    looser = _estimate(session, plan, new, rows)
    return looser if looser.room_to_spare else None


def start(session: Session, actor: Actor, project: Project, new: NewCandidate) -> Candidate:
    """Start a candidate. Where the same one is under way already, as after a second press, return that."""
    plan = _plan(session, project, new)
    live, drawn = plan.live, None
    rows = None if new.size else existing_rows(session, live, plan.questions, asks=plan.asks)
    draw = samples.Draw([], 0) if rows else samples.draw_decisions(session, live, _sample_size(live, new))
    lock(session, project)
    if rows is None:
        drawn = samples.store_decisions(session, actor, live, draw)
        rows = usable_rows(session, live, [drawn], plan.questions, asks=plan.asks)
        _require_rows(rows)
    document = live.revision.document
    coverage = new.coverage or candidates.usual_coverage(document, outcomes_now(session, live, rows.logged))
    name = plan.name if plan.asks else f"The live gate, up to {percent(coverage, 0)}"
    same = {"channel": live.channel, "revision": live.revision.number, "name": name, "coverage": coverage}
    if drawn is None and (twin := _under_way(session, project, plan, same | {"last_at": rows.last_at})):
        return twin

    candidate = Candidate(
        project_id=project.id, author=actor.name, first_at=rows.first_at, last_at=rows.last_at, **same
    )
    candidate.missing, candidate.left_out, candidate.added_options = rows.missing + draw.missing, rows.left_out, {}
    candidate.drawn_run_id = drawn.run.id if drawn else None
    session.add(candidate)
    session.flush()
    if rows.logged:
        title = f"Revision {live.revision.number}, for candidate {candidate.id}"
        logged = pooled_run(session, actor, rows.logged, title)
        logged.purpose, logged.reach, logged.candidate_number = RunPurpose.CANDIDATE, None, None
        logged.caveats, candidate.live_run_id = rows.caveats, logged.id
    candidate.asked_run_id = _ask(session, actor, project, candidate, plan, rows, new).id if plan.asks else logged.id
    log_activity(session, actor, "candidate.started", f"Candidate {candidate.id}, {name}, on {live.channel}", project)
    if not plan.asks:
        progress.fix_the_gate(session, candidate)
    return candidate


def notes_on(caveats: list[str], missing: int, left_out: int) -> list[str]:
    """Say what a candidate's rows cannot show, and which rows it does without."""
    textless = f"It does without {count(missing, 'row')} whose text was erased or never stored."
    kept_out = (
        f"It leaves out {count(left_out, 'row')}: sealed ones, and any that the wording may have been written from."
    )
    return caveats + [textless] * bool(missing and not flaws_among(caveats)) + [kept_out] * bool(left_out)


def _plan(session: Session, project: Project, new: NewCandidate) -> Plan:
    if (channel := channel_named(session, project, new.channel)) is None:
        raise Conflict(f"Nothing is live on {new.channel}, so there is nothing to compare with. Publish a gate first.")
    live = Live.of(session, channel.name, channel.revision)
    document, connection = live.revision.document, models.find_connection(new.connection or live.connection).name
    questions, question_set, wording_name = _wording(session, project, live, new)
    _require_deciding_questions(live, questions)
    named = new.model or (question_set and question_set.model != document["model"] and question_set.model)
    # Once the alias has moved, only the measured version's own name asks what production asks.
    stays = connection == live.connection and moved_models(session, [project], [channel])
    model = named or (model_to_ask(document) if stays else document["model"])
    as_measured = not named or any(same_version(model, version) for version in measured_versions(document))
    asks = not (as_measured and live.asks(questions, connection))
    if asks and project.text_days == 0:
        raise Conflict(samples.NO_TEXT.format(why="this project stores no text"))
    return Plan(live, questions, question_set, wording_name, model, connection, asks)


def _wording(
    session: Session, project: Project, live: Live, new: NewCandidate
) -> tuple[Questions, QuestionSet | None, str]:
    """Find a candidate's questions, the set that was chosen for them if any, and their name."""
    chosen = chosen_question_set(session, project, new.question_set_id)
    trial = None if new.trial_id is None else find(session, Trial, new.trial_id, project)
    if chosen and trial:
        raise Refusal("Give a question set or a trial, not both.")
    if chosen:
        return chosen.questions, chosen, chosen.name
    if trial:
        base, run = workbench.runs_of(session, trial)
        return base.questions | run.questions, None, workbench.default_name(workbench.summary_of(session, trial))
    return live.questions, None, f"Revision {live.revision.number}'s questions"


def _require_deciding_questions(live: Live, questions: Questions) -> None:
    """Refuse a live revision or a wording that leaves nothing to compare: the live gates must apply to both."""
    document, number = live.revision.document, live.revision.number
    if not (gates := candidates.row_gates(document)):
        raise Conflict(f"No one gate of revision {number} decides a row, so it has no share handled to compare with.")
    by = grouped_by(document)
    needed = {qid for gate in gates_in(document) if gate in gates or gate.type == "yes" for qid in gate.questions}
    needed |= {by} if by and field_of(by) is None else set()
    if not needed <= live.questions.keys():
        raise Conflict(f"Revision {number} does not record its questions, so nobody could label them.")
    if lost := [qid for qid in sorted(needed) if questions.get(qid, {}).get("type") != live.questions[qid]["type"]]:
        raise Refusal(
            f"Revision {number} decides by {listed(lost)}, which these questions lack or give another type. "
            "Keep what it decides by, or run the new questions on a dataset."
        )
    promised = [gate.missed for gate in gates_in(document) if gate.missed]
    if by in questions:
        promised += [(by, name) for name in document.get("provenance", {}).get("goal", {}).get("group_targets", ())]
    if gone := [name for qid, name in promised if name not in label_names(questions[qid])]:
        raise Refusal(
            f"Revision {number} makes a promise about {listed(gone)}, which these questions lack. "
            "Keep that option, or run the new questions on a dataset and choose a new goal."
        )


def _sample_size(live: Live, new: NewCandidate) -> int:
    """Give as many rows as certify a gate that makes half the errors that the live promise allows."""
    floor = min(max(map(floor_of, candidates.row_gates(live.revision.document))), 0.995)
    return new.size or min(labels_needed(max(floor, 0.9))[-1].labels, MOST_ITEMS)


def _measure_a_sample(session: Session, plan: Plan, new: NewCandidate) -> tuple[int, int, list[str]]:
    """Draw a sample without keeping it, and give its rows, their size, and what must be said of it."""
    draw = samples.draw_decisions(session, plan.live, _sample_size(plan.live, new))
    chars = session.scalar(select(func.sum(func.length(Decision.state))).where(with_ids(draw.ids))) or 0
    return len(draw.ids), chars, notes_on(draw.caveats, draw.missing, 0)


def _require_rows(rows: Rows) -> None:
    if rows.positions:
        return
    if rows.left_out:
        raise Conflict(
            "Every recent decision is sealed, or was read to write the wording. Try again once others have come."
        )
    raise Conflict("No recent decision was answered by the version that the live gate was measured on. Name a model.")


def _under_way(session: Session, project: Project, plan: Plan, same: dict[str, object]) -> Candidate | None:
    """Find an unfinished candidate that has the `same` fields and asks what this plan does."""
    for other in session.scalars(listed_candidates(project).filter_by(**same, run_id=None, error=None)).all():
        standing = progress.standing_of(session, other)
        if standing.status is not CandidateStatus.FAILED and (asked := standing.asked):
            alike = to_json(asked.questions) == to_json(plan.questions)
            if not plan.asks or (alike and (asked.model, asked.connection) == (plan.model, plan.connection)):
                return other
    return None


def _ask(
    session: Session, actor: Actor, project: Project, candidate: Candidate, plan: Plan, rows: Rows, new: NewCandidate
) -> Run:
    """Start the run that gets a candidate's answers."""
    saved = listed_question_sets(project).where(QuestionSet.questions == plan.questions).limit(1)
    question_set = plan.question_set or session.scalar(saved)
    question_set = question_set or create_question_set(
        session, actor, project, Config(plan.questions), plan.wording_name
    )
    version, positions = rows.version, rows.positions
    if not samples.takes_labels_of(version, plan.questions):
        candidate.added_options = candidates.added_options(version.questions, plan.questions)
        version = samples.copy_for_options(session, actor, plan.live, rows, plan.questions)
        positions = list(range(version.stop))
    run = create_run(
        session,
        actor.name,
        version,
        plan.questions,
        plan.model,
        connection=plan.connection,
        purpose=RunPurpose.CANDIDATE,
        positions=positions,
        name=f"Answers of candidate {candidate.id}",
        question_set_id=question_set.id,
        unlabeled=True,
        max_cost=new.max_cost,
    )
    run.caveats = rows.caveats
    return run
