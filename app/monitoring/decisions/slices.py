"""Counting decisions by a meta field."""

from collections import Counter
from itertools import islice

from sqlalchemy.orm import Session

from app.core.db.tables.decisions import Decision
from app.core.db.tables.projects import Project
from app.core.kit.errors import Refusal
from app.monitoring.decisions.finding import AT_ONCE, COUNTED, Matching
from app.monitoring.decisions.reading import read_json
from app.monitoring.decisions.schemas import DecisionFilter, SliceOut, SlicesOut
from jevboard.evals.slices import slice_name

MOST_VALUES = 100_000
_MOST_SLICES = _MOST_FIELDS = 50
NEWEST = 10_000  # decisions that are counted, unless all are asked for


def slices_of(session: Session, project: Project, wanted: DecisionFilter) -> SlicesOut:
    """Count the decisions that pass the filters by the meta field in `slice`, the largest slice first.

    Only the newest are counted, unless `count_all` is set. The fields on offer are those of the newest thousand, and
    with no `slice` only those decisions are counted.
    """
    most = COUNTED if not wanted.slice else None if wanted.count_all else NEWEST
    matching = Matching(session, project, wanted.model_copy(update={"slice_value": None}))
    found = matching.rows(Decision.acted_on, most=most and most + 1)
    counted, fields, decisions, acted = islice(found, most), Counter[str](), Counter[str](), Counter[str]()
    seen = 0
    while alike := Counter(row[1:3] for row in islice(counted, AT_ONCE)):
        for (meta_json, acted_on), count in alike.items():
            meta = read_json(meta_json) or {}
            if seen < COUNTED:
                fields.update(dict.fromkeys(meta, count))
            if wanted.slice:
                decisions[name := slice_name(meta.get(wanted.slice))] += count
                acted[name] += count * acted_on
        seen += alike.total()
        if len(decisions) > MOST_VALUES:
            raise Refusal(f"{wanted.slice} has over {MOST_VALUES:,} values. Choose fewer days, or another field.")
    largest = decisions.most_common(_MOST_SLICES)
    return SlicesOut(
        decisions=seen,
        more=bool(list(found)),
        fields=[name for name, _ in fields.most_common(_MOST_FIELDS)],
        slices=[SliceOut(name=name, decisions=count, acted=acted[name]) for name, count in largest],
    )
