"""Who logs a channel's decisions, and when each of them last did so under each revision."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from app.core.db.tables.decisions import Stream
from app.core.kit.actors import Actor

_MOST_SENDERS, _MOST_REVISIONS = 50, 5


class Sender(NamedTuple):
    """`key` is the actor's. `last` has the time of its newest decision under each revision."""

    key: str
    name: str
    last: dict[int, datetime]


def senders_of(stream: Stream) -> Iterator[Sender]:
    for key, (name, last) in stream.senders.items():
        yield Sender(key, name, {number: datetime.fromisoformat(at) for number, at in last})


def note_sender(stream: Stream, actor: Actor, last: Mapping[int, datetime]) -> None:
    """Note a batch's newest decision under each revision. Senders that have long been silent are forgotten."""
    others = dict(stream.senders)
    _, before = others.pop(actor.key, (None, []))
    known = {number: datetime.fromisoformat(at) for number, at in before}
    known |= {number: max(at, known.get(number, at)) for number, at in last.items()}
    newest = sorted(known.items(), key=lambda pair: pair[1])[-_MOST_REVISIONS:]
    own = [actor.name, [[number, at.isoformat()] for number, at in newest]]
    stream.senders = dict([*others.items(), (actor.key, own)][-_MOST_SENDERS:])
