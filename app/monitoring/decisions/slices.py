"""Counting decisions by a meta field.

Each process remembers a day's counts until a decision of that day is added, pruned or erased. So after the first
request, only the days that changed are read.
"""

from collections import Counter
from collections.abc import Iterator
from datetime import date
from itertools import islice

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.decisions import Day, Decision
from app.core.db.tables.erasures import Erasure
from app.core.db.tables.projects import Project
from app.core.kit.errors import Refusal
from app.monitoring.decisions.finding import AT_ONCE, COUNTED, Matching, days_of
from app.monitoring.decisions.reading import read_json
from app.monitoring.decisions.schemas import DecisionFilter, SliceOut, SlicesOut
from app.runs.asking.remembered import remembered, stamps_of
from jevboard.evals.slices import slice_name

MOST_VALUES = 100_000
_MOST_SLICES = _MOST_FIELDS = 50
_MOST_REMEMBERED = 200  # values of one day

Counts = Counter[tuple[str, bool]]  # by the slice's name, and by whether the decision was acted on


def slices_of(session: Session, project: Project, wanted: DecisionFilter) -> SlicesOut:
    """Count all the decisions that pass the filters by the meta field in `slice`, the largest slice first.

    The fields on offer are those of the newest thousand. With no `slice`, only those decisions are counted.
    """
    wanted = wanted.model_copy(update={"slice_value": None, "count_all": None})
    fields, newest = Counter[str](), 0
    for row in Matching(session, project, wanted).rows(most=COUNTED):
        fields.update((read_json(row.meta) or {}).keys())
        newest += 1
    counts, decisions = Counts(), Counter[str]()
    for part in _in_parts(session, project, wanted) if wanted.slice else ():
        counts.update(part)
        _refuse_too_many(counts, wanted)
    for (name, _), count in counts.items():
        decisions[name] += count
    largest = decisions.most_common(_MOST_SLICES)
    return SlicesOut(
        decisions=decisions.total() if wanted.slice else newest,
        fields=[name for name, _ in fields.most_common(_MOST_FIELDS)],
        slices=[SliceOut(name=name, decisions=count, acted=counts[name, True]) for name, count in largest],
    )


def _in_parts(session: Session, project: Project, wanted: DecisionFilter) -> Iterator[Counts]:
    """Count day by day. Outcomes can change at any time, and a search has an index, so those are counted in one go."""
    erasing = select(Erasure.id).where(Erasure.project_id == project.id, Erasure.finished_at.is_(None))
    changing = wanted.has_outcome is not None or wanted.contradicted is not None or session.scalar(erasing.limit(1))
    if changing or wanted.text or wanted.id:
        yield _count(session, project, wanted)
        return
    if project.pruned_to:
        last = min(wanted.to or date.max, project.pruned_to.date())
        yield _count(session, project, wanted.model_copy(update={"to": last}))
    stamp, sizes = stamps_of(session, [project.id])[project.id], Counter[date]()
    for day, decisions in days_of(session, project, wanted, Day.decisions):
        sizes[day] += decisions
    for day, size in sorted((+sizes).items(), reverse=True):
        of_day = wanted.model_copy(update={"start": day, "to": day})
        known = remembered(("slices", stamp, of_day.model_dump_json()), dict[int, Counts])
        counts = known.get(size) or _count(session, project, of_day)
        if size not in known and len(counts) <= _MOST_REMEMBERED:
            known.clear()
            known[size] = counts
        yield counts


def _count(session: Session, project: Project, wanted: DecisionFilter) -> Counts:
    rows, counts = Matching(session, project, wanted).rows(Decision.acted_on), Counts()
    while alike := Counter(row[1:3] for row in islice(rows, AT_ONCE)):
        for (meta, acted), count in alike.items():
            counts[slice_name((read_json(meta) or {}).get(wanted.slice)), acted] += count
        _refuse_too_many(counts, wanted)
    return counts


def _refuse_too_many(counts: Counts, wanted: DecisionFilter) -> None:
    if len(counts) > 2 * MOST_VALUES:  # each value has at most two counts
        raise Refusal(f"{wanted.slice} has over {MOST_VALUES:,} values. Choose fewer days, or another field.")
