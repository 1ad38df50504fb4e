"""An index that tells which decisions may hold some words, the same on SQLite and Postgres.

Decisions are grouped by id, across projects: 64 make a block, and 64 blocks a segment. Every run of three or four
bytes in their folded text is hashed to a slot. For each slot a segment keeps a mask, with one bit for each block that
has such a run. A phrase can only be in the blocks that are in the masks of all its own runs, and those are then read.

The worker indexes a segment once it is full, so taking decisions in costs nothing more. A segment that is not indexed
is read whole. The masks hold no text but could confirm a guess at it, so whatever removes text must call `forget`.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import reduce
from itertools import groupby
from operator import and_
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ARRAY, BigInteger, ColumnElement, case, delete, func, literal, select, true
from sqlalchemy.orm import Session

from app.core.db.bulk import insert_tuples
from app.core.db.engine import upsert
from app.core.db.tables.decisions import Decision, IndexSegment, IndexShard
from app.core.db.tables.projects import Project
from app.core.kit.batches import in_batches
from app.core.kit.matching import Phrase, folded_values
from app.core.settings import settings
from app.monitoring.decisions.reading import read_json

# The stored masks depend on these and on `_slots`, so a change needs a migration that empties both tables.
BLOCK = 64  # decisions
_BLOCKS = 64  # in a segment, which makes a mask 8 bytes
_SHARDS, _SHARD_SLOTS = 256, 120  # four shards fit in a page of SQLite, and none is moved out of line by Postgres

_MOST_RUNS = 32  # of a phrase, that are looked up
_FIRST_RUN_OF = 6  # every sixth run is looked up first


def narrowed(session: Session, project_ids: Collection[int], phrase: Phrase, otherwise: int) -> ColumnElement[bool]:
    """Select these projects' decisions, less those that the index shows not to hold the phrase.

    `otherwise` is about how many decisions would be read without the index. It is used only if it saves most of them.
    """
    blocks = _blocks_that_may_hold(session, phrase) if otherwise > BLOCK * _BLOCKS else None
    if blocks is None or 3 * BLOCK * len(blocks) > otherwise:
        return Decision.project_id.in_(project_ids)
    block, place = _table_of(blocks), _table_of(list(range(BLOCK)))
    ids = select(block.c.value * BLOCK + place.c.value).join_from(block, place, true())
    # Adding zero keeps the database from walking a project's index by time, through all of its decisions.
    return Decision.id.in_(ids) & (Decision.project_id + 0).in_(project_ids)


def forget(session: Session, decision_ids: Iterable[int]) -> None:
    """Drop what the index has of these decisions. Call it last in the transaction that changes or deletes them."""
    if not (numbers := sorted({id_ // (BLOCK * _BLOCKS) for id_ in decision_ids})):
        return
    session.flush()
    changed = {"changes": IndexSegment.changes + 1, "indexed": False}
    session.connection().execute(
        upsert(IndexSegment).on_conflict_do_update(index_elements=["number"], set_=changed),
        [{"number": number, "changes": 1, "indexed": False} for number in numbers],
    )
    session.execute(delete(IndexShard).where(IndexShard.segment.in_(numbers)))


def forget_project(session: Session, project_id: int) -> None:
    """Drop what the index has of a project that is being deleted, and commit. A hidden project is not indexed again."""
    one_of_each = select(func.min(Decision.id)).filter_by(project_id=project_id)
    for id_ in session.scalars(one_of_each.group_by(Decision.id // (BLOCK * _BLOCKS))).all():
        forget(session, [id_])
        session.commit()


def waiting_segments(session: Session) -> list[int]:
    """List the full segments that are not indexed, the newest first."""
    full = _stored_segments(session)[:-1]
    if not full:
        return []
    indexed = select(IndexSegment.number).where(IndexSegment.indexed, IndexSegment.number >= full[0])
    return sorted(set(full).difference(session.scalars(indexed)), reverse=True)


def wait_for_intake(session: Session) -> None:
    """Wait for the batches that are being stored, each under its project's lock, and commit.

    Postgres gives out ids before the commit, so a segment that looks full may still lack another project's batch.
    """
    for project_id in session.scalars(select(Project.id)).all():
        session.execute(select(Project.id).filter_by(id=project_id).with_for_update(read=True))
        session.commit()


def index_segment(session: Session, number: int) -> None:
    """Index a full segment, unless `forget` is called for it meanwhile. It holds no lock while it reads."""
    changes = session.scalar(select(IndexSegment.changes).filter_by(number=number)) or 0
    shards = _masks_of(session, number).reshape(_SHARDS, _SHARD_SLOTS)
    unchanged = (IndexSegment.changes == changes) & ~IndexSegment.indexed
    claim = upsert(IndexSegment).values(number=number, changes=changes, indexed=True)
    claim = claim.on_conflict_do_update(index_elements=["number"], set_={"indexed": True}, where=unchanged)
    if session.scalar(claim.returning(IndexSegment.changes)) is not None:
        rows = [(number, at, masks.tobytes()) for at, masks in enumerate(shards) if masks.any()]
        insert_tuples(session, IndexShard, ("segment", "number", "masks"), rows)


def _masks_of(session: Session, segment: int) -> NDArray[np.uint64]:
    """Read a segment's decisions, and work out the mask of each slot. An erasure looks in the caller's ids too."""
    masks, first = np.zeros(_SHARDS * _SHARD_SLOTS, "<u8"), segment * BLOCK * _BLOCKS
    query = select(Decision.id, Decision.key, Decision.state, Decision.meta).order_by(Decision.id)
    query = query.where(Decision.id.between(first, first + BLOCK * _BLOCKS - 1))
    query = query.where((Decision.project_id + 0).not_in(select(Project.id).where(Project.hidden)))
    rows = session.connection().execute(query.execution_options(yield_per=BLOCK))
    for block, own in groupby(rows, lambda row: (row.id - first) // BLOCK):
        # Hashing takes eight bytes for each character.
        for batch in in_batches(own, lambda row: 8 * len((row.state or "") + (row.meta or ""))):
            values = [value for _, key, state, meta in batch for value in (key, read_json(state), read_json(meta))]
            text = folded_values(*values).encode()
            for length in (3, 4):
                masks[_slots(text, length)] |= np.uint64(1 << block)
    return masks


def _slots(text: bytes, length: int) -> NDArray[np.uint64]:
    """Hash each run of `length` bytes to its slot."""
    letters = np.frombuffer(text, np.uint8)
    runs = np.ones(max(len(letters) - length + 1, 0), np.uint64)
    for at in range(length):
        runs = runs << np.uint64(8) | letters[at : at + len(runs)]
    return (runs * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) % np.uint64(_SHARDS * _SHARD_SLOTS)


def _blocks_that_may_hold(session: Session, phrase: Phrase) -> list[int] | None:
    """List the blocks to read for a phrase. One of under three bytes has no run to look up, and gives None."""
    needle = phrase.folded.encode()
    if not (slots := [*_slots(needle, 4).tolist(), *_slots(needle, 3).tolist()][:_MOST_RUNS]):
        return None
    left = dict.fromkeys(_stored_segments(session), 2**_BLOCKS - 1)
    # A few runs from all along the phrase rule out most segments, so the others are looked up only in those left.
    for some in filter(None, (slots[::_FIRST_RUN_OF], slots[1:])):
        masks = _common_masks(session, list(left), some)
        left = {number: mask for number, before in left.items() if (mask := before & masks.get(number, before))}
    return [number * _BLOCKS + at for number, mask in left.items() for at in range(_BLOCKS) if mask >> at & 1]


def _common_masks(session: Session, segments: list[int], slots: list[int]) -> dict[int, int]:
    """Give, for each of these segments that is indexed, the mask of the blocks that have all the slots."""
    starts = {slot // _SHARD_SLOTS: slot % _SHARD_SLOTS * 8 + 1 for slot in slots}  # of one slot in each shard
    mask = func.substr(IndexShard.masks, case(starts, value=IndexShard.number), 8)
    wanted = (IndexShard.segment == IndexSegment.number) & IndexShard.number.in_(starts)
    query = select(IndexSegment.number, mask).outerjoin(IndexShard, wanted)
    query = query.where(IndexSegment.indexed, IndexSegment.number.in_(select(_table_of(segments))))
    found: defaultdict[int, list[int]] = defaultdict(list)
    for number, bits in session.connection().execute(query).all():
        found[number].append(int.from_bytes(bits or b"", "little"))
    # A shard that is not stored has only empty masks.
    return {number: reduce(and_, masks) if len(masks) == len(starts) else 0 for number, masks in found.items()}


def _stored_segments(session: Session) -> range:
    ends = (select(end(Decision.id)).scalar_subquery() for end in (func.min, func.max))
    first, last = session.execute(select(*ends)).one()
    return range(first // (BLOCK * _BLOCKS), last // (BLOCK * _BLOCKS) + 1) if last else range(0)


def _table_of(numbers: list[int]) -> Any:
    """Make a table with the column `value` from any amount of numbers, which are bound as one parameter."""
    if settings().sqlite_file:
        return func.json_each(json.dumps(numbers)).table_valued("value")
    return func.unnest(literal(numbers, ARRAY(BigInteger))).table_valued("value").render_derived()
