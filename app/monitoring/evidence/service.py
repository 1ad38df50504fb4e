"""Storing evidence, and reading it in the order in which its rows were decided or asked.

A revision has one line of evidence for each channel that is audited, and one more for the rows of runs. They are
weighed apart, so that a dataset's good rows can neither hide nor end a fall in production.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import reduce

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session, aliased, undefer

from app.core.db.tables.base import now
from app.core.db.tables.datasets import DatasetVersion
from app.core.db.tables.evidence import EvidenceBatch
from app.core.db.tables.monitors import Check
from app.core.db.tables.thresholds import Revision
from jevboard.evals import running
from jevboard.evals.arrays import Ints, Mask, unsigned
from jevboard.evals.evidence import ACTED, LEAST_LABELS, Batch, first_seen, marks_in, marks_text, promised_gates
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.proof import microseconds, moment_of
from jevboard.evals.versions import versions_differ

_A_YEAR = timedelta(days=365)


def batch_of(stored: EvidenceBatch) -> Batch:
    return Batch(
        np.frombuffer(stored.times, "<i8"),
        {name: marks_in(text) for name, text in stored.marks.items()},
        marks_in(stored.counted) == ord("1"),
        stored.labels_a_year,
        stored.stands_for,
        tuple(stored.answered_by),
        stored.weights,
    )


def in_order(stored: Iterable[EvidenceBatch]) -> list[EvidenceBatch]:
    """Sort batches by when their rows were decided or asked. Those of one moment keep the order that they came in."""
    return sorted(stored, key=lambda each: batch_of(each).middle)


def since_recovery(stored: Iterable[EvidenceBatch]) -> list[Batch]:
    """Keep the rows of one line of evidence that came after its last fall was over."""
    return reduce(followed_by, in_order(stored), list[Batch]())


def followed_by(batches: list[Batch], newest: EvidenceBatch) -> list[Batch]:
    """Add the next batch of a line to its evidence, which starts anew if a fall ended in that batch.

    A recovery on another version says nothing of the version that fell, so that one's rows stay.
    """
    if newest.recovered_after is None:
        return [*batches, batch_of(newest)]
    kept = [batch for batch in batches if versions_differ(batch.versions, newest.answered_by)]
    return [*kept, batch_of(newest).take(slice(newest.recovered_after, None))]


@dataclass
class EvidenceLine:
    """A revision's evidence from the audits of one `channel`, or with no channel from runs. `stored` is in order."""

    session: Session
    revision: Revision
    channel: str | None
    stored: list[EvidenceBatch]

    @classmethod
    def read(
        cls, session: Session, revision: Revision, channel: str | None, *, up_to_check: int | None = None
    ) -> "EvidenceLine":
        """Read a line as it stands, or as it stood at a check."""
        query = select(EvidenceBatch).filter_by(project_id=revision.project_id, revision=revision.number)
        query = query.filter_by(channel=channel).order_by(EvidenceBatch.id).execution_options(populate_existing=True)
        if up_to_check:
            query = query.where(EvidenceBatch.check_id <= up_to_check)
        session.flush()
        return cls(session, revision, channel, in_order(session.scalars(query.options(undefer(EvidenceBatch.states)))))

    @property
    def batches(self) -> list[Batch]:
        return [batch_of(each) for each in self.stored]

    @property
    def counted_states(self) -> list[Ints]:
        return [np.frombuffer(each.states, "<u8")[batch_of(each).counted] for each in self.stored]

    def new_among(self, rows: Outcomes, *spent: Ints | None) -> Mask:
        """Mark the rows that can count: the first of each state that is neither counted already nor `spent`."""
        return first_seen(rows, [*self.counted_states, *(states for states in spent if states is not None)])

    def first_seen_at(self, states: Ints) -> Ints:
        """Give the time at which each of these states was counted, or the end of time for one that has not been."""
        times = np.full(len(states), np.iinfo(np.int64).max)
        for known, batch in zip(self.counted_states, self.batches, strict=True):
            if len(known):
                order = np.argsort(known)
                nearest = order[np.minimum(np.searchsorted(known, unsigned(states), sorter=order), len(known) - 1)]
                times = np.where(known[nearest] == unsigned(states), batch.at[batch.counted][nearest], times)
        return times

    def alarms(self) -> dict[str, running.Alarm]:
        return running.weigh(self.revision.document, self.batches)

    def add(
        self, batch: Batch, rows: Outcomes, version: DatasetVersion | None, audit_id: int | None = None
    ) -> EvidenceBatch:
        """Put a batch of these rows in its place. The caller holds the project's lock, and stores it with its check."""
        promised = [gate.name for gate in promised_gates(self.revision.document)]
        lately = sum(each.counted.count("1") for each in self.stored if each.last_at > now() - _A_YEAR)
        stored = EvidenceBatch(
            project_id=self.revision.project_id,
            revision=self.revision.number,
            channel=self.channel,
            audit_id=audit_id,
            dataset_id=version.dataset_id if version else None,
            version=version.number if version else 0,
            first_at=moment_of(int(batch.at.min())),
            last_at=moment_of(int(batch.at.max())),
            answered_by=list(batch.versions),
            # Where more labels come than were planned, the year's stake is spread over all of them.
            labels_a_year=max(batch.labels_a_year, lately + int(batch.counted.sum()), LEAST_LABELS),
            stands_for=batch.stands_for,
            weights=dict(batch.weights),
            promised=[ACTED] if ACTED in batch.marks else promised,
            proves=any((batch.covered(name) & batch.counted).any() for name in promised),
            marks=as_text(batch.marks),
            counted=marks_text(batch.counted + np.uint8(ord("0"))),
            times=batch.at.astype("<i8").tobytes(),
            positions=rows.position.tolist(),
            states=unsigned(rows.state).astype("<u8").tobytes(),
        )
        self.stored = in_order([*self.stored, stored])
        return stored

    def note_recovery(self) -> None:
        """Record where the last fall ended, so that health need not weigh the whole line. Call it after any change."""
        promised = {gate.name for gate in promised_gates(self.revision.document)}
        ends = [alarm.recovered for name, alarm in self.alarms().items() if name in promised and alarm.recovered]
        if failed_until := self._last_failure_ended():
            before = [
                at for at, each in enumerate(self.stored) if each.proves and batch_of(each).middle <= failed_until
            ]
            ends += [(at, len(self.stored[at].counted)) for at in before[-1:]]
        place, rows = max(ends, default=(None, None))
        for index, each in enumerate(self.stored):
            each.recovered_after = rows if index == place else None

    def _last_failure_ended(self) -> int | None:
        """Give the time of the newest rows that failed a check of any kind, where later answers have cleared it."""
        later, revision = aliased(Check), self.revision
        cleared = select(func.max(Check.rows_at)).join(later, later.id == Check.cleared_by)
        own = Check.project_id == revision.project_id, Check.revision == revision.number, Check.audited == self.channel
        rows_at = self.session.scalar(cleared.where(*own, Check.as_published, later.asked_at > Check.asked_at))
        return microseconds(rows_at) if rows_at else None


def as_text(marks: Mapping[str, Ints]) -> dict[str, str]:
    return {name: marks_text(each) for name, each in marks.items()}
