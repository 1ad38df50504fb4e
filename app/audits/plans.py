"""A project's plan for audits, and what its size buys."""

import math
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import pairwise

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.audits.schemas import NewPlan, PlanOut
from app.db.engine import lock
from app.db.tables.audits import AuditPlan
from app.db.tables.base import now
from app.db.tables.projects import Project
from app.kit.actors import Actor, audit
from app.kit.errors import NotFound
from app.kit.schedules import next_tick, ticks_a_year, upcoming
from app.kit.wording import count
from app.thresholds.channels import channel_named
from jevboard.evals import running
from jevboard.evals.applying import leading_gates
from jevboard.evals.contract import gates_in
from jevboard.evals.evidence import floor_of

_FALL = 0.10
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
    plan = plan_of(session, project.id, new.channel) or AuditPlan(project_id=project.id)
    plan.size, plan.cron, plan.timezone, plan.channel = new.size, new.cron, new.timezone, new.channel
    plan.of, plan.author, plan.next_at = new.of, actor.name, next_tick(new.cron, new.timezone, now())
    session.add(plan)
    audit(session, actor, "audit_plan.set", f"{new.size:,} of {new.channel} at {new.cron} ({new.timezone})", project)
    return plan


def end_plan(session: Session, actor: Actor, project: Project, channel: str) -> None:
    plan = find_plan(session, project, channel)
    audit(session, actor, "audit_plan.ended", f"{plan.size:,} of {plan.channel} at {plan.cron}", project)
    session.delete(plan)


def shown(session: Session, project: Project, plan: AuditPlan) -> PlanOut:
    out = PlanOut.model_validate(plan)
    out.buys = buys(
        session, project, NewPlan(size=plan.size, cron=plan.cron, timezone=plan.timezone, channel=plan.channel)
    )
    return out


def buys(session: Session, project: Project, plan: NewPlan) -> str | None:
    """The median, by simulating the running rule on the live gate that covers least."""
    channel = channel_named(session, project, plan.channel)
    document = channel.revision.document if channel else None
    floors = {gate.name: floor_of(gate) for gate in gates_in(document) if 0.5 < floor_of(gate) < 1} if document else {}
    leading = [gate for gate in leading_gates(document) if gate.name in floors and gate.handled] if document else []
    if not leading:
        return None
    gate, ticks = min(leading, key=lambda gate: gate.handled), ticks_a_year(plan.cron, plan.timezone)
    covered = _labels_to_catch(floors[gate.name], _FALL, plan.size, plan.size * ticks)
    each = next((name for name, times in _PERIODS.items() if abs(ticks - times) <= times / 25), "each time")
    soon = "at all" if math.isinf(covered) else f"in about {_spoken(math.ceil(covered / plan.size) / ticks)}"
    catch = ("catch", "catches")[plan.size == 1] if math.isfinite(covered) else "would hardly catch"
    return f"{count(plan.size, 'label')} {each} {catch} a 10-point fall {soon}."


def _spoken(years: float) -> str:
    """In the largest unit that it has about one of."""
    name, times = next((pair for pair in reversed(_PERIODS.items()) if years * pair[1] >= 0.95), ("an hour", 8760))
    amount = max(1, round(years * times))
    return name if amount == 1 else f"{amount:,} {name.partition(' ')[2]}s"
