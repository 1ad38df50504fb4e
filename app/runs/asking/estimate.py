"""What a run would ask and cost, before it starts."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from sqlalchemy.orm import Session

from app.core.db.selection import Selection
from app.core.db.tables.projects import Project
from app.core.kit.wording import count, dollars
from app.data.datasets.rows import PAGE_ROWS, checked_fit, read_at
from app.data.datasets.sealed import seal_of, sealed_positions
from app.runs.asking import answers, models
from app.runs.asking.schemas import NewRun
from app.runs.asking.service import RunInputs
from jevboard.evals.questions import estimated_tokens, json_chars, near_budget_chars
from jevboard.evals.usage import cost_of
from jevboard.formats.census import Census

_NEWEST_ROWS = 200


@dataclass(frozen=True)
class Estimate:
    """`calls`, `cached`, `repeated` and `unlabeled` divide the rows. With `probe`, one cached row is asked again.

    Unless `exact`, the counts are scaled up from a sample, so the run may make calls though `calls` is 0.
    `near_budget_rows` are the first few, from 0.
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
    closed = sealed_positions(session, version, seal_of(session, version.dataset_id))
    textless = version.textless_in(range(version.stop))
    positions = Selection.of(range(version.stop) if only is None else only).without([*closed, *textless]).positions
    stands_for = _sample(positions)
    rows = read_at(session, version, stands_for).values()

    keys = answers.Keys(models.endpoint_for(inputs.model, connection), questions)
    asked_of = cache(lambda labels_json: questions if new.unlabeled else fit.apply(json.loads(labels_json)))
    wanted = [{keys.of(seen.version, row.state_json, qid): qid for qid in asked_of(row.labels_json)} for row in rows]
    cached = set() if new.fresh else answers.cached(session, {key for own in wanted for key in own})
    sizes = {qid: json_chars(question) for qid, question in questions.items()}
    counts = dict.fromkeys(("calls", "cached", "repeated", "unlabeled"), 0)
    answered, tokens = set(cached), 0
    for row, own in zip(rows, wanted, strict=True):
        if lacking := own.keys() - answered:
            answered |= lacking
            counts["calls"] += stands_for[row.position]
            tokens += stands_for[row.position] * estimated_tokens(row.chars + sum(sizes[own[key]] for key in lacking))
        else:
            counts["repeated" if own.keys() - cached else "cached" if own else "unlabeled"] += stands_for[row.position]
    exact = len(stands_for) == len(positions)
    # A sample meets few of the repeats, but an import has counted the different texts.
    if not exact and version.repeats and counts["calls"] > (texts := version.rows - version.repeats["repeated_rows"]):
        tokens = tokens * texts // counts["calls"]
        counts |= {"calls": texts, "repeated": counts["repeated"] + counts["calls"] - texts}

    sent = questions if new.unlabeled else fit.keys.values()
    near = Census.from_json(version.census).longest(near_budget_chars(questions[qid] for qid in sent))
    cost = cost_of(tokens, models.price_for(inputs.model, connection))
    passed_over = {"sealed row": len(closed), "erased row": len(textless) - len(version.holes)}
    return Estimate(
        model=inputs.model,
        connection=connection.name,
        version=seen.version if seen.pinned or seen.version != inputs.model else None,
        rows=len(positions),
        **counts,
        probe=not counts["calls"] and not seen.pinned,
        exact=exact,
        input_tokens=tokens,
        cost=cost,
        seconds=0.0 if models.is_demo(inputs.model) else counts["calls"] / connection.rate_limit,
        near_budget=len(near),
        near_budget_rows=sorted(number - 1 for _, number in near)[:20],
        warnings=(fit.slips if new.unlabeled else fit.warnings)
        + [
            f"The run passes over the dataset's {count(number, kind)}."
            for kind, number in passed_over.items()
            if number
        ]
        + _cap_warnings(new.max_cost, cost, counts["calls"]),
    )


def _sample(positions: Sequence[int]) -> dict[int, int]:
    """Pick up to a page of positions, each with the number of rows that it stands for.

    The newest rows are the likeliest to lack answers, so each stands for itself. The rest are cut into equal stretches,
    and one row is drawn from each: at random, so that no pattern in a file can hide from the sample.
    """
    older = max(len(positions) - _NEWEST_ROWS, 0)
    edges = np.linspace(0, older, min(older, PAGE_ROWS - _NEWEST_ROWS) + 1).round().astype(int)
    drawn = np.random.default_rng(0).integers(edges[:-1], edges[1:])
    spread = {positions[index]: rows for index, rows in zip(drawn.tolist(), np.diff(edges).tolist(), strict=True)}
    return spread | dict.fromkeys(positions[older:], 1)


def _cap_warnings(cap: float | None, cost: float, calls: int) -> list[str]:
    if cap is None or cap >= cost:
        return []
    return [
        f"The spending cap is under the estimate of {dollars(cost)}, so expect the run to pause after about "
        f"{math.floor(calls * cap / cost):,} of its {count(calls, 'call')}."
    ]
