"""How far a channel's services have taken up the revision that it serves."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.core.db.tables.base import now
from app.core.db.tables.decisions import Decision, Stream
from app.core.db.tables.thresholds import Channel
from app.monitoring.production.schemas import Behind, ChangeoverOut, OnRevision
from app.publishing.revisions.channels import ROLLOUT, fetches_around, last_move, rollback_target
from jevboard.evals.traffic import WINDOW

# Processes share a token, so its newer decisions show that all of them have moved on only after a while.
_MOVED_ON = timedelta(minutes=5)


def changeover_of(session: Session, channel: Channel) -> ChangeoverOut:
    stream = session.scalar(select(Stream).filter_by(project_id=channel.project_id, channel=channel.name))
    counts = _newest_by_revision(session, channel, stream) if stream else {}
    behind = dict(_fetched_earlier(session, channel)) | (dict(_logging_earlier(channel, stream)) if stream else {})
    return ChangeoverOut(
        revision=channel.revision.number,
        previous=last_move(session, channel).previous,
        moved_at=channel.moved_at,
        rollback_to=rollback_target(session, channel),
        decisions=sum(counts.values()),
        shares=[
            OnRevision(revision=number, decisions=n, share=n / sum(counts.values())) for number, n in counts.items()
        ],
        behind=sorted(behind.values(), key=lambda each: each.at, reverse=True),
    )


def _newest_by_revision(session: Session, channel: Channel, stream: Stream) -> dict[int, int]:
    newest = select(Decision.revision, func.count()).filter_by(project_id=channel.project_id, channel=channel.name)
    newest = newest.where(Decision.ordinal > stream.ordinal - WINDOW).group_by(Decision.revision, "since")
    # The time is no condition of the query, or it might be read through that index, which has every channel's rows.
    rows = session.execute(newest.add_columns((Decision.at >= channel.moved_at).label("since")))
    return dict(sorted(((number or 0, n) for number, n, since in rows if since), reverse=True))


def _fetched_earlier(session: Session, channel: Channel) -> Iterator[tuple[str, Behind]]:
    """Find the readers that were in use at the move, and have not fetched since."""
    for fetch in fetches_around(session, channel, channel.moved_at):
        if fetch.revision != channel.revision.number:
            yield fetch.key, Behind(name=fetch.fetcher, revision=fetch.revision, at=fetch.fetched_at, seen="fetching")


def _logging_earlier(channel: Channel, stream: Stream) -> Iterator[tuple[str, Behind]]:
    """Find the senders that have decided under another revision since the move, and within the last day."""
    live, since = channel.revision.number, max(channel.moved_at, now() - ROLLOUT)
    for key, (name, noted) in stream.senders.items():
        last = {number: datetime.fromisoformat(at) for number, at in noted}
        if others := [(at, number) for number, at in last.items() if number != live and at >= since]:
            (at, number), on_live = max(others), last.get(live)
            if on_live is None or on_live - at < _MOVED_ON:
                partly = on_live is not None and on_live >= channel.moved_at
                yield key, Behind(name=name, revision=number, at=at, seen="logging", partly=partly)
