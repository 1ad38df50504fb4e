"""What a run would ask and cost, before it starts."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from sqlalchemy.orm import Session

from app.core.db.tables.projects import Project
from app.core.kit.wording import count, dollars
from app.data.datasets.rows import PAGE_ROWS, checked_fit
from app.data.datasets.sealed import seal_of, sealed_positions
from app.runs.asking import answers, models
from app.runs.asking.positions import read_page
from app.runs.asking.schemas import NewRun
from app.runs.asking.service import RunInputs
from jevboard.evals.questions import estimated_tokens, json_chars, near_budget_chars
from jevboard.evals.usage import cost_of
from jevboard.formats.census import Census

_COUNTED_PAGES = 30


@dataclass(frozen=True)
class Estimate:
    """`calls`, `cached`, `repeated` and `unlabeled` divide the rows. With `probe`, one cached row is asked again.

    Unless `exact`, the counts are scaled up from evenly spread rows. `near_budget_rows` are the first few, from 0.
    """

    model: str
    connection: str
    version: str | None
    rows: int
    calls: int
    cached: int
    repeated: int
    unlabeled: int
    probe: bool
    exact: bool
    input_tokens: int
    cost: float
    seconds: float
    near_budget: int
    near_budget_rows: list[int]
    warnings: list[str]


def estimate(
    session: Session, project: Project, inputs: RunInputs, new: NewRun, only: Sequence[int] | None = None
) -> Estimate:
    """Estimate a run of the unsealed rows, or `only` of some positions. Raises InputError if a label does not fit."""
    version, questions = inputs.version, inputs.question_set.questions
    fit = checked_fit(version, questions, unlabeled=new.unlabeled)
    connection = models.find_connection(inputs.connection)
    seen = models.last_seen(session, project, inputs.model, connection)
    keys = answers.Keys(models.endpoint_for(inputs.model, connection), questions)
    sizes = {qid: json_chars(question) for qid, question in questions.items()}
    closed = sealed_positions(session, version, seal_of(session, version.dataset_id))
    positions = range(version.stop) if only is None else only
    erased = set(version.textless_in(range(version.stop))).difference(version.holes)
    if passed := {*closed, *erased, *version.holes}:
        positions = [position for position in positions if position not in passed]
    stride = PAGE_ROWS * math.ceil(len(positions) / (PAGE_ROWS * _COUNTED_PAGES) or 1)
    counts = dict.fromkeys(("calls", "cached", "repeated", "unlabeled"), 0)
    asked: set[bytes] = set()
    tokens = 0
    labeled = lru_cache(2**12)(lambda labels_json: fit.apply(json.loads(labels_json)))
    for start in range(0, len(positions), stride):
        rows = read_page(session, version, positions[start : start + PAGE_ROWS])
        asks = ((row.state_json, questions if new.unlabeled else labeled(row.labels_json)) for row in rows)
        wanted = [{keys.of(seen.version, state, qid): qid for qid in qids} for state, qids in asks]
        cached = set() if new.fresh else answers.cached(session, {key for own in wanted for key in own})
        for row, own in zip(rows, wanted, strict=True):
            uncached = {key for key in own if key not in cached}
            lacking = uncached - asked
            counts["calls" if lacking else "repeated" if uncached else "cached" if own else "unlabeled"] += 1
            if lacking:
                asked |= lacking
                tokens += estimated_tokens(row.chars + sum(sizes[own[key]] for key in lacking))
    scale = len(positions) / max(sum(counts.values()), 1)
    counts = {name: round(rows * scale) for name, rows in counts.items()}
    sent = questions if new.unlabeled else fit.keys.values()
    near = Census.from_json(version.census).longest(near_budget_chars(questions[qid] for qid in sent))
    cost = cost_of(tokens * scale, models.price_for(inputs.model, connection))
    return Estimate(
        model=inputs.model,
        connection=connection.name,
        version=seen.version if seen.pinned or seen.version != inputs.model else None,
        rows=len(positions),
        **counts,
        probe=not counts["calls"] and not seen.pinned,
        exact=stride == PAGE_ROWS,
        input_tokens=round(tokens * scale),
        cost=cost,
        seconds=0.0 if models.is_demo(inputs.model) else counts["calls"] / connection.rate_limit,
        near_budget=len(near),
        near_budget_rows=sorted(number - 1 for _, number in near)[:20],
        warnings=(fit.slips if new.unlabeled else fit.warnings)
        + [f"The run passes over the dataset's {count(len(closed), 'sealed row')}."] * bool(closed)
        + [f"The run passes over the dataset's {count(len(erased), 'erased row')}."] * bool(erased)
        + _cap_warnings(new.max_cost, cost, counts["calls"]),
    )


def _cap_warnings(cap: float | None, cost: float, calls: int) -> list[str]:
    if cap is None or cap >= cost:
        return []
    return [
        f"The spending cap is under the estimate of {dollars(cost)}, so expect the run to pause after about "
        f"{math.floor(calls * cap / cost):,} of its {count(calls, 'call')}."
    ]
