"""Choosing an audit's decisions at random. This only reads, so it holds no lock."""

import random
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, null, select
from sqlalchemy.orm import Session

from app.core.db.engine import among
from app.core.db.tables.audits import AuditOf
from app.core.db.tables.decisions import Decision
from app.core.kit.errors import Conflict
from app.monitoring.audits.schemas import Drawing
from app.monitoring.decisions.reading import read_json
from app.runs.queues.schemas import MOST_ITEMS
from jevboard.evals.applying import Rules
from jevboard.evals.contract import Document, FileGate, promises_in

UNLABELED_FOR_EACH = 20  # drawn rows that are kept without a label, for each item
# Where hardly any decision was acted on, the draw ends here with the items that it has.
_MOST_SAMPLED = MOST_ITEMS * (UNLABELED_FOR_EACH + 1)
_AT_ONCE = 1000


class _Drawn(NamedTuple):
    id: int
    relied_on: bool  # the service acted on it, or a yes cut-point flagged it
    group: str | None


class Strata(NamedTuple):
    """How far down the random order an audit went, where it drew a size for each group under `by`.

    A group's rows are all of its own among the first `reach` decisions. The first `uniform` decisions were all kept,
    whatever their group: they are the audit's first `items` items and its first `others` other decisions. Once it is
    finished, `positions` has those of them in its dataset.
    """

    by: str
    reach: Mapping[str, int]
    uniform: int
    items: int
    others: int
    positions: Sequence[int] = ()


@dataclass
class Sample:
    """The ids of the `items` to label and of the `others` that were drawn with them, each in the order drawn."""

    population: int
    items: list[int] = field(default_factory=list)
    others: list[int] = field(default_factory=list)
    strata: Strata | None = None


def limits_misses(document: Document) -> bool:
    return any(gate.missed for gate in promises_in(document))


def items_under(document: Document, wanted: AuditOf) -> AuditOf:
    """Say which decisions to label. A limit on misses is a share of all rows with an answer, escalated ones too."""
    return AuditOf.ALL if limits_misses(document) else wanted


def groups_to_fill(document: Document, wanted: Drawing) -> list[FileGate]:
    """List the gates of the groups that each get the wanted size, or none if the draw is uniform."""
    groups = [gate for gate in promises_in(document) if gate.by and wanted.by_group]
    if wanted.size * len(groups) > MOST_ITEMS:
        raise Conflict(
            f"An audit takes at most {MOST_ITEMS:,} rows, which is {MOST_ITEMS // len(groups):,} for each of "
            f"{len(groups):,} groups. Choose a smaller size."
        )
    return groups


def sample_decisions(
    session: Session,
    drawable: ColumnElement[bool],
    ordinals: range,
    rules: Mapping[int, Rules],
    size: int,
    of: AuditOf,
    seed: int,
    groups: Sequence[FileGate] = (),
) -> Sample:
    """Draw uniformly from the `drawable` decisions among `ordinals`, until the sample has `size` items.

    `rules` has the revisions that decided them, by number. With the gates of `groups`, it goes on until
    each of those has `size` items, and passes over the decisions of those that do.
    """
    population = _population(session, drawable, ordinals, seed)
    sample, order = Sample(len(population)), islice(shuffled(population, random.Random(seed)), _MOST_SAMPLED)
    names = dict.fromkeys(gate.name for gate in groups)
    items, full, uniform, seen = Counter[str | None](), dict[str | None, int](), None, 0
    pages = iter(lambda: list(islice(order, min(_AT_ONCE, max(size, seen)))), [])
    for drawn in chain.from_iterable(_read(session, drawable, page, rules) for page in pages):
        seen, group = seen + 1, drawn.group if drawn.group in names else None
        if group in full or (group is None and full):
            continue
        is_item = drawn.relied_on or of is AuditOf.ALL
        (sample.items if is_item else sample.others).append(drawn.id)
        items[group] += is_item
        if items[group] == size:
            full[group], uniform = seen, uniform or (seen, len(sample.items), len(sample.others))
            if all(name in full for name in names):
                break
    if groups and uniform and uniform[0] < len(sample.items) + len(sample.others):
        sample.strata = Strata(str(groups[0].by), {name: full.get(name, seen) for name in names}, *uniform)
    return sample


def shuffled(population: Sequence[int], chance: random.Random) -> Iterator[int]:
    """Yield the population in a random order, by a Fisher-Yates shuffle that keeps only the places it has disturbed."""
    moved: dict[int, int] = {}
    for place in range(len(population)):
        other = chance.randrange(place, len(population))
        yield population[moved.get(other, other)]
        moved[other] = moved.pop(place, place)


def _population(session: Session, drawable: ColumnElement[bool], ordinals: range, seed: int) -> Sequence[int]:
    """Find the ordinals that can be drawn.

    Usually all can, which a thousand of them show at a cost that does not grow with the traffic. They are listed only
    where some were pruned or asked another wording.
    """
    tried = random.Random(seed).sample(ordinals, min(len(ordinals), _AT_ONCE))
    if session.scalar(select(func.count()).where(drawable, among(Decision.ordinal.expression, tried))) == len(tried):
        return ordinals
    listed = select(Decision.ordinal.expression).where(drawable, Decision.ordinal.between(ordinals[0], ordinals[-1]))
    return array("q", session.scalars(listed.order_by(Decision.ordinal).execution_options(yield_per=10_000)))


def _read(
    session: Session, drawable: ColumnElement[bool], ordinals: list[int], rules: Mapping[int, Rules]
) -> list[_Drawn]:
    """Read these decisions in the order given. Answers are read only where a yes cut-point may have flagged them."""
    flagging = any(each.document.get("yesAt") for each in rules.values())
    answers_json = Decision.answers if flagging else null()
    query = select(Decision.ordinal, Decision.id, Decision.revision, Decision.acted_on, Decision.group, answers_json)
    query = query.where(drawable, among(Decision.ordinal.expression, ordinals)).execution_options(yield_per=20)
    found = {}
    for ordinal, id_, revision, acted, group, answers in session.execute(query):
        own = rules[revision or 0]
        found[ordinal] = _Drawn(id_, acted or (flagging and _is_flagged(own, answers)), own.group_named(group))
    return [found[ordinal] for ordinal in ordinals if ordinal in found]


def _is_flagged(rules: Rules, answers: str | None) -> bool:
    questions = rules.decide({"answers": read_json(answers)}).questions
    return any(question.yes_at is not None for question in questions.values())
