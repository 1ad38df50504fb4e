"""The wrong rows that a check's gates let through."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy.orm import Session

from app.core.db.tables.runs import Run
from app.core.kit.lists import lists_as_typed
from app.core.kit.urls import url
from app.runs.asking.columns import outcomes_of, with_groups
from app.runs.asking.details import details_at
from jevboard.evals.contract import Document, FileGate, gates_in, grouped_by
from jevboard.evals.evidence import WRONG, gate_rows, mark_rows
from jevboard.evals.groups import field_of
from jevboard.evals.outcomes import Column, Outcomes
from jevboard.evals.questions import COMPOSITE, gated_ids

SHOWN = 10


@dataclass(frozen=True)
class Mistake:
    question: str
    gold: str
    predicted: str


@dataclass(frozen=True)
class WrongRow:
    position: int
    state: Any
    confidence: float
    mistakes: list[Mistake]


def rows_links(run: Run, document: Document) -> dict[str, dict[str, str]]:
    """For each gate, the rows page of its `scored`, `covered` and `wrong` rows, where that page can select them."""
    links = {}
    for gate in gates_in(document):
        own_composite = gate.type != "composite" or sorted(gate.questions) == gated_ids(run.questions)
        if not own_composite or any(qid not in run.questions for qid in gate.questions):
            continue
        if (group := group_filters(gate)) is None:
            continue
        question = COMPOSITE if gate.type == "composite" else gate.questions[0]
        scored: dict[str, Any] = {"question": question, "outcome": "scored"} | group
        if gate.type == "yes":
            covered = scored | {"min_yes": gate.threshold}
            wrong = covered | {"gold": "no"}
        else:
            covered = scored | {"min_confidence": gate.threshold, "tolerance": document.get("tolerance") or None}
            covered["without"] = lists_as_typed(gate.escalate)
            wrong = covered | {"outcome": "wrong"}
        queries = {"scored": scored, "covered": covered, "wrong": wrong}
        links[gate.name] = {name: url(f"/runs/{run.id}/rows", **query) for name, query in queries.items()}
    return links


def group_filters(gate: FileGate) -> dict[str, str] | None:
    """Give the filters of the rows page for a gate's group, or None where it has none that select just those rows."""
    if gate.missed or len(gate.values) > 1:
        return None
    if field_of(gate.by):
        return {"slice": str(gate.by), "slice_value": gate.values[0]}
    return {} if gate.by is None else {"predicted": gate.values[0]} if gate.questions == [gate.by] else None


def wrong_rows(session: Session, run: Run, document: Document, name: str) -> list[WrongRow]:
    """The few that a gate was surest of."""
    outcomes = with_groups(session, run, outcomes_of(session, run), grouped_by(document))
    gate = next(gate for gate in gates_in(document) if gate.name == name)
    tolerance = 0 if gate.missed else document.get("tolerance", 0)
    if (gated := gate_rows(outcomes, gate)) is None:
        return []
    confidence = gated.sample.confidence
    wrong = np.flatnonzero(mark_rows(document, outcomes, gate)[gated.index] == WRONG)
    surest = wrong[np.argsort(-confidence[wrong], kind="stable")[:SHOWN]]
    positions = outcomes.position[gated.index[surest]].tolist()
    details = details_at(session, run, positions)
    return [
        WrongRow(
            position,
            details[position].state,
            float(confidence[at]),
            _mistakes(outcomes, gate, int(gated.index[at]), tolerance),
        )
        for position, at in zip(positions, surest, strict=True)
    ]


def _mistakes(outcomes: Outcomes, gate: FileGate, index: int, tolerance: int) -> list[Mistake]:
    if gate.type == "yes":
        return [Mistake(gate.questions[0], "no", "yes")]
    columns = {qid: outcomes.columns[qid] for qid in gate.questions}
    return [
        Mistake(qid, column.names[column.gold[index]], column.names[column.predicted[index]])
        for qid, column in columns.items()
        if _is_wrong(column, index, tolerance)
    ]


def _is_wrong(column: Column, index: int, tolerance: int) -> bool:
    distance = abs(int(column.gold[index]) - int(column.predicted[index]))
    return distance > (tolerance if column.kind == "score" else 0)
