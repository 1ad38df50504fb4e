"""What a monitor's next tick would ask, and whether that is worth paying for yet."""

import math
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from app.alerts.service import outage_of
from app.datasets.rows import PAGE_ROWS, find_version, label_fit, read_range
from app.db.tables.datasets import DatasetVersion
from app.db.tables.monitors import UNDER_WAY, Monitor, Tick, TickStatus
from app.db.tables.runs import Run
from app.db.tables.thresholds import Revision
from app.kit.errors import Conflict, NotFound
from app.kit.lookup import project_of
from app.kit.wording import count
from app.thresholds.channels import find_channel
from jevboard.errors import InputError, Problem
from jevboard.evals.contract import gates_in
from jevboard.evals.drift import MIN_COVERED
from jevboard.evals.questions import Questions

# Rows that proved too few are asked again only with half as many more, so none is paid for more than a few times.
_GROWTH = 1.5
# Past this many new rows a tick runs whatever they hold, and its check says what is wrong with them.
_PLENTY = 10 * PAGE_ROWS


class MonitorStatus(StrEnum):
    ACTIVE = "active"
    RUNNING = "running"
    WAITING = "waiting"
    PAUSED = "paused"
    CANNOT_RUN = "cannot run"
    COULD_NOT_RUN = "could not run"


@dataclass(frozen=True)
class NextTick:
    """`span` holds the positions of the rows. `waiting` says why a scheduled tick would not ask them yet."""

    revision: Revision
    questions: Questions
    question_set_id: int | None
    version: DatasetVersion
    span: range
    waiting: str | None


@dataclass(frozen=True)
class Standing:
    """How a monitor is doing. `note` says what it is waiting for, or what stops it. `run` is the one under way."""

    status: MonitorStatus
    note: str | None = None
    plan: NextTick | None = None
    run: Run | None = None


def plan_of(session: Session, monitor: Monitor) -> NextTick:
    """Raises InputError, which says what to do, where the monitor cannot run."""
    if monitor.dataset is None:
        raise Conflict("The monitor's dataset was deleted. Edit the monitor and choose another.")
    try:
        revision = find_channel(session, project_of(session, monitor), monitor.channel).revision
    except NotFound:
        raise Conflict(f"The channel {monitor.channel} serves no revision. Publish one to it.") from None
    source = session.get(Run, revision.run_id) if revision.run_id else None
    questions = source.questions if source else revision.document.get("definitions", {})
    if not questions or any(qid not in questions for gate in gates_in(revision.document) for qid in gate.questions):
        raise Conflict(
            f"Revision {revision.number} does not record the wording of its questions, so they cannot be asked. "
            "Publish a revision from a run, or import a file that has definitions."
        )
    version = find_version(session, monitor.dataset)
    span, waiting = range(version.rows), None
    if monitor.rows == "new":
        judged = ticks_on_its_dataset(monitor).filter_by(status=TickStatus.JUDGED).order_by(None)
        judged_up_to = session.scalar(judged.with_only_columns(func.max(Tick.first_row + Tick.rows))) or 0
        span = range(max(judged_up_to, _picked_up_to(source, version)), version.rows)
        waiting = _waiting(session, monitor, revision, questions, version, span)
    return NextTick(revision, questions, source.question_set_id if source else None, version, span, waiting)


def standing_of(session: Session, monitor: Monitor) -> Standing:
    if tick := session.scalar(select(Tick).where(Tick.monitor_id == monitor.id, UNDER_WAY)):
        return Standing(MonitorStatus.RUNNING, run=tick.run)
    try:
        plan = plan_of(session, monitor)
    except InputError as error:
        return Standing(MonitorStatus.PAUSED if monitor.paused else MonitorStatus.CANNOT_RUN, in_one_line(error))
    if monitor.paused:
        return Standing(MonitorStatus.PAUSED, None, plan)
    if outage := outage_of(session, monitor.id):
        return Standing(MonitorStatus.COULD_NOT_RUN, outage.check.error, plan)
    return Standing(MonitorStatus.WAITING if plan.waiting else MonitorStatus.ACTIVE, plan.waiting, plan)


def ticks_on_its_dataset(monitor: Monitor) -> Select[Tick]:
    """Those that had a run, newest first."""
    return select(Tick).filter_by(monitor_id=monitor.id, dataset_id=monitor.dataset_id).order_by(Tick.id.desc())


def in_one_line(error: InputError) -> str:
    first = [f"Line {problem.line}: {problem.message}" if problem.line else str(problem) for problem in error.problems]
    return " ".join([error.detail, *first[:1]])


def _picked_up_to(source: Run | None, version: DatasetVersion) -> int:
    """The rows that the gates were picked on are no news."""
    if source and source.dataset_version and source.dataset_version.dataset_id == version.dataset_id:
        return source.first_row + source.rows
    return 0


def _waiting(
    session: Session, monitor: Monitor, revision: Revision, questions: Questions, version: DatasetVersion, span: range
) -> str | None:
    best = max((gate.coverage for gate in gates_in(revision.document)), default=0)
    if not span:
        about = f" About {math.ceil(MIN_COVERED / best):,} labeled ones are needed to judge a gate." if best else ""
        return f"Waiting for new rows.{about}"
    expected = _expected_cover(session, revision, questions, version, span)
    if expected < MIN_COVERED and len(span) < _PLENTY:
        more = f"about {count(math.ceil((MIN_COVERED - expected) / best), 'more labeled row')}" if best else "more rows"
        return (
            f"Waiting for {more}: of {count(len(span), 'new row')}, a gate would cover about {int(expected)}, "
            f"and it takes {MIN_COVERED} to judge one."
        )
    last = session.scalar(ticks_on_its_dataset(monitor).limit(1))
    tried = last.rows if last and (last.status, last.revision) == (TickStatus.INCONCLUSIVE, revision.number) else 0
    if (missing := math.ceil(tried * _GROWTH) - len(span)) > 0:
        return f"Waiting for {count(missing, 'more row')}: the last check could judge no gate on {count(tried, 'row')}."
    return None


def _expected_cover(
    session: Session, revision: Revision, questions: Questions, version: DatasetVersion, span: range
) -> float:
    """How many distinct labeled states the best-placed gate should cover. Counting stops once they are enough."""
    fit, gates = label_fit(version, questions), gates_in(revision.document)
    fit.require_labels()
    seen: set[tuple[str, str]] = set()
    covered: Counter[str] = Counter()
    for start in span[:_PLENTY:PAGE_ROWS]:
        for row in read_range(session, version, start, start + PAGE_ROWS):
            if misfits := fit.misfits(row.labels):
                raise InputError("A new row's label does not fit.", [Problem(row.line, misfits[0])])
            gold = fit.apply(row.labels).keys()
            for gate in gates:
                if gold >= set(gate.questions) and (gate.name, row.state_hash) not in seen:
                    seen.add((gate.name, row.state_hash))
                    covered[gate.name] += 1
                    if covered[gate.name] * gate.coverage >= MIN_COVERED:
                        return MIN_COVERED
    return max((covered[gate.name] * gate.coverage for gate in gates), default=0)
