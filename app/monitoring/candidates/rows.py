"""Choosing the rows that a candidate is tried on. Nothing here depends on which of them Jev got right."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.core.db.tables.audits import Audit
from app.core.db.tables.base import now
from app.core.db.tables.candidates import Candidate
from app.core.db.tables.datasets import Dataset, DatasetVersion, Upload, over_a_tenth
from app.core.db.tables.projects import QuestionSet
from app.core.db.tables.runs import Run
from app.core.db.tables.thresholds import Revision
from app.core.db.tables.wordings import Seal, Trial, Try
from app.core.kit.batches import in_batches
from app.core.kit.lookup import project_of
from app.core.kit.wording import count, percent
from app.data.datasets.admission import questions_of
from app.data.datasets.renamed_options import follow_renames
from app.data.datasets.rows import StoredRow, find_version, in_pages, read_at, states_of
from app.monitoring.audits.pooling import uniform_positions
from app.monitoring.audits.sampling import limits_misses
from app.monitoring.checks.falls import errors_withdrawn, since_the_fall
from app.monitoring.evidence.service import EvidenceLine
from app.publishing.revisions.connections import connection_of
from app.runs.asking.columns import all_outcomes_of, gold_at, outcomes_of
from app.runs.asking.details import details_at
from app.runs.asking.positions import state_length_bound
from app.runs.asking.service import rows_of
from app.runs.queues.by_group import drawn_by, flaws_among
from app.runs.queues.schemas import MOST_ITEMS
from app.runs.queues.subjects import is_stand_in
from jevboard.evals.arrays import unsigned
from jevboard.evals.contract import grouped_by, measured_versions
from jevboard.evals.groups import Grouping, field_of
from jevboard.evals.health import WINDOW
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.questions import Questions
from jevboard.evals.recommend import MIN_ROWS
from jevboard.evals.versions import is_another_version
from jevboard.evals.wordings import sealed
from jevboard.formats.hashes import to_json

Parts = list[tuple[Run, list[int]]]  # runs of one dataset, each with the positions to take from it


@dataclass(frozen=True)
class Live:
    """A channel's revision, with how it asks. An imported revision has no `run`."""

    channel: str
    revision: Revision
    run: Run | None
    questions: Questions
    connection: str

    @classmethod
    def of(cls, session: Session, channel: str, revision: Revision) -> "Live":
        run = session.get(Run, revision.run_id) if revision.run_id else None
        return cls(channel, revision, run, questions_of(session, revision), connection_of(session, revision))

    def asks(self, questions: Questions, connection: str) -> bool:
        return connection == self.connection and to_json(questions) == to_json(self.questions)


class Drawn(NamedTuple):
    """A uniform sample of decisions, as a run of their logged answers."""

    run: Run
    first_at: datetime
    last_at: datetime


@dataclass
class Rows:
    """A candidate's rows in a dataset's latest version, and in `logged` the live revision's answers on them."""

    version: DatasetVersion
    first_at: datetime
    last_at: datetime
    caveats: list[str]
    positions: list[int] = field(default_factory=list)
    logged: Parts = field(default_factory=list)
    missing: int = 0
    left_out: int = 0
    labeled: int = 0
    chars: int = 0


def existing_rows(session: Session, live: Live, questions: Questions, *, asks: bool) -> Rows | None:
    """Find a candidate's rows among the channel's audits, or else in the sample that an earlier candidate drew."""
    since = earliest_decision(session, live)
    for samples in (_audits(session, live, since), _earlier_sample(session, live, since)):
        rows = usable_rows(session, live, samples, questions, asks=asks) if samples else None
        if rows and len(rows.positions) >= (MIN_ROWS if rows.left_out else 1):
            return rows
    return None


def earliest_decision(session: Session, live: Live) -> datetime:
    """Give the time from which decisions stand for today's traffic: 90 days ago, or when the live gate fell."""
    fall = since_the_fall(EvidenceLine.read(session, live.revision, live.channel))
    return max(now() - WINDOW, fall[1][0].first_at) if fall else now() - WINDOW


def text_kept_from(session: Session, live: Live) -> datetime:
    """Give the time from which rows still have their text. Retention takes a row's on the day of its decision."""
    days = project_of(session, live.revision).text_days
    return now() - (timedelta(days=max(days - 1, 0.5)) if days else 100 * WINDOW)


def usable_rows(session: Session, live: Live, samples: Sequence[Drawn], questions: Questions, *, asks: bool) -> Rows:
    """Gather the rows of some samples, given newest first, that a candidate may use.

    One that `asks` needs their text. One that does not needs the live revision's logged answers.
    """
    version = find_version(session, rows_of(samples[0].run).dataset)
    by_group = _caveat_of_groups(live, asks=asks)
    parts = _within_the_limit(session, samples, by_group)
    runs, drawn = [run for run, _ in parts], {at for _, positions in parts for at in positions}
    grouped = any(by_group in run.caveats for run in runs)
    caveats = [
        *flaws_among(version.caveats),
        *filter(None, [errors_withdrawn(session, runs), by_group if grouped else None]),
    ]
    rows = Rows(version, min(each.first_at for each in samples[: len(parts)]), samples[0].last_at, caveats)
    if live.run and live.run.dataset_id == version.dataset_id:
        parts.append((live.run, sorted(drawn.intersection(live.run.positions))))
    logged = _answered_as_live(session, live, version, parts)
    wanted = sorted(drawn if asks else logged)
    closed = _sealed_states(session, live) | _states_read_for(session, live, questions)
    rows.missing = len(set(wanted).intersection(version.holes))
    for row in read_rows(session, version, wanted):
        if row.erased or (asks and is_stand_in(row.state)):
            rows.missing += 1
        elif int(row.state_hash, 16) in closed:
            rows.left_out += 1
        else:
            rows.positions.append(row.position)
            rows.labeled += bool(row.labels)
            rows.chars += row.chars
    taken = ((run, [at for at in rows.positions if logged.get(at) is run]) for run, _ in reversed(parts))
    rows.logged = [(run, positions) for run, positions in taken if positions]
    rows.caveats += missing_caveat(rows.missing, len(wanted))
    return rows


def missing_caveat(missing: int, drawn: int) -> list[str]:
    """Give the caveat of a sample of which too many rows have no text, or none."""
    if not over_a_tenth(missing, drawn):
        return []
    return [
        f"Over a tenth of the sample has no text: {missing:,} of {count(drawn, 'row')} ({percent(missing / drawn)}). "
        "The rest may be unlike the traffic, so nothing is certified on them."
    ]


def read_rows(session: Session, version: DatasetVersion, positions: Sequence[int]) -> Iterator[StoredRow]:
    for batch in in_batches(positions, state_length_bound(version)):
        yield from read_at(session, version, batch).values()


def outcomes_now(session: Session, live: Live, parts: Parts) -> Outcomes | None:
    """Put the answers of some runs together under their dataset's latest labels, with the live policy's groups."""
    if not parts:
        return None
    version, each = find_version(session, rows_of(parts[0][0]).dataset), [outcomes_of(session, run) for run, _ in parts]
    kept = (np.setdiff1d(positions, version.holes) for _, positions in parts)
    outcomes = Outcomes.joined([one.take(np.isin(one.position, own)) for one, own in zip(each, kept, strict=True)])
    positions = outcomes.position.tolist()
    outcomes = outcomes.relabeled(gold_at(session, parts[0][0], positions, version))
    if (name := field_of(grouped_by(live.revision.document))) is None:
        return outcomes
    groups = Grouping.of(row.meta.get(name) for row in read_rows(session, version, positions))
    return replace(outcomes, meta={name: groups})


def _audits(session: Session, live: Live, since: datetime) -> list[Drawn]:
    """List the recent audits that could certify a gate and that share the newest one's dataset, newest first."""
    own = Audit.project_id == live.revision.project_id, Audit.channel == live.channel, ~Run.biased
    recent = Audit.last_at >= since, Audit.first_at >= text_kept_from(session, live)
    query = select(Run, Audit.first_at, Audit.last_at).join(Audit, Audit.run_id == Run.id).where(*own, *recent)
    audits = [
        Drawn(*row) for row in session.execute(query.order_by(Audit.id.desc())) if not flaws_among(row[0].caveats)
    ]
    return [each for each in audits if each.run.dataset_id == audits[0].run.dataset_id]


def _earlier_sample(session: Session, live: Live, since: datetime) -> list[Drawn]:
    own = Candidate.project_id == live.revision.project_id, Candidate.channel == live.channel, ~Run.hidden
    query = select(Run, Candidate.first_at, Candidate.last_at).join(Candidate, Candidate.drawn_run_id == Run.id)
    query = query.where(*own, Candidate.first_at >= max(since, text_kept_from(session, live)))
    return [Drawn(*row) for row in session.execute(query.order_by(Candidate.id.desc()).limit(1))]


def _caveat_of_groups(live: Live, *, asks: bool) -> str | None:
    """Give the caveat of the audits by group that serve a candidate whole. Any other gives only its uniform part.

    They must be by the live policy's groups. Where those are answers, they serve only the same answers.
    """
    by, limited = grouped_by(live.revision.document), limits_misses(live.revision.document)
    return drawn_by(by) if by and not limited and (field_of(by) or not asks) else None


def _within_the_limit(session: Session, samples: Sequence[Drawn], by_group: str | None) -> Parts:
    """Take the newest samples' rows, as many as one queue can hold. Of the last sample that is a random part."""
    parts, room = Parts(), MOST_ITEMS
    for run, *_ in samples:
        if not room:
            break
        positions = list(run.positions if by_group in run.caveats else uniform_positions(session, run))
        parts.append((run, random.Random(run.id).sample(positions, room) if len(positions) > room else positions))
        room -= len(parts[-1][1])
    return parts


def _answered_as_live(session: Session, live: Live, version: DatasetVersion, parts: Parts) -> dict[int, Run]:
    """Find, by position, a run whose answer there is of the live revision's wording, connection and version."""
    measured, found = measured_versions(live.revision.document), dict[int, Run]()
    for run, positions in parts:
        if not live.asks(run.questions, run.connection):
            continue
        if follow_renames(session, run.questions, rows_of(run), version).names:
            continue
        if any(is_another_version(name, measured) for name in run.answered_by):
            rows = (row for page in in_pages(positions) for row in details_at(session, run, page).values())
            positions = [
                row.position
                for row in rows
                if not any(is_another_version(call.version, measured) for call in row.calls)
            ]
        found = dict.fromkeys(positions, run) | found
    return found


def _sealed_states(session: Session, live: Live) -> set[int]:
    """Find the states of the decisions that any dataset has sealed, since a new sample could draw them again."""
    of_decisions = select(Upload.dataset_id).where(Upload.decided.is_not(None))
    seals = select(Seal).filter_by(project_id=live.revision.project_id, lifted_at=None)
    found = set[int]()
    for seal in session.scalars(seals.where(Seal.dataset_id.in_(of_decisions))).all():
        states = states_of(session, find_version(session, session.get_one(Dataset, seal.dataset_id)))
        found.update(states[sealed(states, seal.share, seal.salt)].tolist())
    return found


def _states_read_for(session: Session, live: Live, questions: Questions) -> set[int]:
    """Find the states that a wording may have been written from: those of every run reworded before it was saved.

    All rows of such a run go, and not only the mistakes that the workbench showed. Without those the rest would
    flatter any wording. Where the run has been deleted, all rows go that its dataset had at the time.
    """
    project_id = live.revision.project_id
    saved = select(func.min(QuestionSet.created_at)).filter_by(project_id=project_id, questions=questions)
    is_live = to_json(questions) == to_json(live.questions)
    written_at = min(session.scalar(saved) or now(), live.revision.created_at if is_live else now())
    trials = select(Try.dataset_id, Trial.base_id, func.max(Try.created_at))
    trials = trials.outerjoin(Trial, Trial.run_id == Try.run_id)
    trials = trials.where(Try.project_id == project_id, Try.picked.is_not(None), Try.created_at <= written_at)
    states = set[int]()
    for dataset_id, base_id, tried_at in session.execute(trials.group_by(Try.dataset_id, Trial.base_id)).all():
        if base_id and not (base := session.get_one(Run, base_id)).hidden:
            states.update(unsigned(all_outcomes_of(session, base).state).tolist())
        else:
            then = select(DatasetVersion).filter_by(dataset_id=dataset_id).where(DatasetVersion.created_at <= tried_at)
            version = session.scalars(then.order_by(DatasetVersion.id.desc()).limit(1)).one()
            states.update(states_of(session, version).tolist())
    return states
