"""A project's plan for audits, and what its size buys."""

import math
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import pairwise

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.engine import lock
from app.core.db.tables.audits import AuditOf, AuditPlan
from app.core.db.tables.base import now
from app.core.db.tables.projects import Project
from app.core.kit.actors import Actor, log_activity
from app.core.kit.errors import NotFound
from app.core.kit.schedules import in_words, next_tick, ticks_a_year, upcoming
from app.core.kit.wording import count, percent
from app.monitoring.audits.sampling import groups_to_fill, items_under
from app.monitoring.audits.schemas import NewPlan, PlanOut
from app.publishing.revisions.channels import channel_named
from jevboard.evals import running
from jevboard.evals.contract import Document, FileGate, grouped_by
from jevboard.evals.evidence import floor_of, promised_gates
from jevboard.evals.health import WINDOW
from jevboard.evals.health_words import promise_in_words
from jevboard.evals.proof import labels_to_prove

_FALL = 0.05
_DUE_WITHOUT_A_PLAN = timedelta(days=14)
_PERIODS = {"an hour": 8760, "a day": 365, "a week": 52, "a month": 12}
_labels_to_catch = lru_cache(256)(running.labels_to_catch)


def plan_of(session: Session, project_id: int, channel: str) -> AuditPlan | None:
    return session.scalar(select(AuditPlan).filter_by(project_id=project_id, channel=channel))


def plans_of(session: Session, project: Project) -> list[AuditPlan]:
    return list(session.scalars(select(AuditPlan).filter_by(project_id=project.id).order_by(AuditPlan.channel)))


def find_plan(session: Session, project: Project, channel: str) -> AuditPlan:
    if plan := plan_of(session, project.id, channel):
        return plan
    raise NotFound(f"The project has no audit plan for {channel}.")


def due_date(plan: AuditPlan | None) -> datetime:
    """Say when an audit that is drawn now becomes overdue.

    That is the plan's next date, or the one after if the next leaves less than half of a period for labeling.
    """
    if plan is None:
        return now() + _DUE_WITHOUT_A_PLAN
    dates = [date.astimezone(UTC) for date in upcoming(plan.cron, plan.timezone, 8)]
    period = min(later - earlier for earlier, later in pairwise(dates))
    return dates[0] if dates[0] - now() >= period / 2 else dates[1]


def set_plan(session: Session, actor: Actor, project: Project, new: NewPlan) -> AuditPlan:
    lock(session, project)
    if live := channel_named(session, project, new.channel):
        groups_to_fill(live.revision.document, new)
    plan = plan_of(session, project.id, new.channel) or AuditPlan(project_id=project.id)
    for name, value in new:
        setattr(plan, name, value)
    plan.author, plan.next_at = actor.name, next_tick(new.cron, new.timezone, now())
    session.add(plan)
    log_activity(session, actor, "audit_plan.set", _described(new), project)
    return plan


def end_plan(session: Session, actor: Actor, project: Project, channel: str) -> None:
    plan = find_plan(session, project, channel)
    log_activity(session, actor, "audit_plan.ended", _described(plan), project)
    session.delete(plan)


def shown(session: Session, project: Project, plan: AuditPlan) -> PlanOut:
    out = PlanOut.model_validate(plan)
    out.buys = buys(session, project, NewPlan.model_validate(plan, from_attributes=True))
    return out


def buys(session: Session, project: Project, plan: NewPlan) -> str | None:
    """Say how soon a plan's labels would prove the live promise, and how soon they would catch a fall.

    Where several gates make the promise, it speaks of the one that takes longest to prove.
    """
    channel = channel_named(session, project, plan.channel)
    document = channel.revision.document if channel else None
    gates = promised_gates(document) if document else []
    if not (gates := [gate for gate in gates if _FALL < floor_of(gate) < 1 and gate.handled]):
        return None
    assert document
    rows = _rows_of_each(document, gates, plan)
    gate = max(gates, key=lambda gate: (labels_to_prove(floor_of(gate), gate.accuracy) or math.inf) / rows[gate.name])
    floor, ticks, acted = floor_of(gate), ticks_a_year(plan.cron, plan.timezone), rows[gate.name]

    levels = running.levels_for(document, {each.name for each in gates if each.promise}) or {gate.name: running.ALONE}

    def time_for(labels: float) -> str:
        return f"in about {_spoken(math.ceil(labels / acted) / ticks)}"

    needed, promise = labels_to_prove(floor, gate.accuracy), f"the promise of {promise_in_words(gate)}"
    measured, which = (1 - gate.accuracy, "such") if gate.missed else (gate.accuracy, "handled")
    if needed is None:
        proof = f"would hardly prove {promise}, which is too near the gate's {percent(measured)}"
    elif needed > acted * max(1, int(ticks * WINDOW / timedelta(days=365))):
        proof = f"would not prove {promise}, which takes about {needed:,} {which} rows within {WINDOW.days} days"
    else:
        proof = f"would prove {promise} {time_for(needed)}, if the gate is as measured"
    caught = _labels_to_catch(floor, _FALL, acted, plan.size * ticks, level=levels[gate.name])
    catch = f"would be caught {time_for(caught)}" if math.isfinite(caught) else "would hardly be caught"
    each = next((name for name, times in _PERIODS.items() if abs(ticks - times) <= times / 25), "each time")
    labels = count(plan.size, "label") + " for each group" * bool(plan.by_group and grouped_by(document))
    fall = "A rise to {:.0f} points over" if gate.missed else "A fall to {:.0f} points under"
    return f"{labels} {each} {proof}. {fall.format(_FALL * 100)} it {catch}."


def _rows_of_each(document: Document, gates: list[FileGate], plan: NewPlan) -> dict[str, int]:
    """Estimate how many of an audit's labeled rows each gate covers, and at least one."""
    every_row, groups = items_under(document, plan.of) is AuditOf.ALL, [gate for gate in gates if gate.by]
    acted = sum(gate.share * gate.handled for gate in groups)
    # With a size for each group, the uniform part of an audit ends when the largest group is full.
    largest = max(gate.share for gate in groups) if plan.by_group and groups else 1

    def share_of(gate: FileGate) -> float:
        if gate.missed:
            return gate.covered / gate.rows / largest
        if gate.by and not plan.by_group:
            return gate.share * gate.handled / (1 if every_row else acted)
        return gate.handled if every_row else 1

    return {gate.name: max(1, round(plan.size * share_of(gate))) for gate in gates}


def _spoken(years: float) -> str:
    """Give a length of time in the largest unit that it has about one of."""
    name, times = next((pair for pair in reversed(_PERIODS.items()) if years * pair[1] >= 0.95), ("an hour", 8760))
    amount = max(1, round(years * times))
    return name if amount == 1 else f"{amount:,} {name.partition(' ')[2]}s"


def _described(plan: AuditPlan | NewPlan) -> str:
    return f"{plan.size:,} labels of {plan.channel}: {in_words(plan.cron) or plan.cron} ({plan.timezone})"
