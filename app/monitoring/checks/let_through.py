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
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.questions import COMPOSITE, gated_ids

_SHOWN = 10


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
    """Link each gate to its `scored`, `covered` and `wrong` rows, where the rows page can select them."""
    links = {}
    for gate in gates_in(document):
        own_composite = gate.type != "composite" or sorted(gate.questions) == gated_ids(run.questions)
        if not own_composite or any(qid not in run.questions for qid in gate.questions):
            continue
        if (group := _group_filters(gate)) is None:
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


def _group_filters(gate: FileGate) -> dict[str, str] | None:
    """Give the filters of the rows page for a gate's group, or None where it has none that select just those rows."""
    if gate.missed or len(gate.values) > 1:
        return None
    if field_of(gate.by):
        return {"slice": str(gate.by), "slice_value": gate.values[0]}
    return {} if gate.by is None else {"predicted": gate.values[0]} if gate.questions == [gate.by] else None


def wrong_rows(session: Session, run: Run, document: Document, name: str) -> list[WrongRow]:
    """List the wrong rows that a gate was surest of."""
    outcomes = with_groups(session, run, outcomes_of(session, run), grouped_by(document))
    gate = next(gate for gate in gates_in(document) if gate.name == name)
    tolerance = 0 if gate.missed else document.get("tolerance", 0)
    if (gated := gate_rows(outcomes, gate)) is None:
        return []
    confidence = gated.sample.confidence
    wrong = np.flatnonzero(mark_rows(document, outcomes, gate)[gated.index] == WRONG)
    surest = wrong[np.argsort(-confidence[wrong], kind="stable")[:_SHOWN]]
    shown = outcomes.take(gated.index[surest])
    details = details_at(session, run, positions := shown.position.tolist())
    return [
        WrongRow(position, details[position].state, sure, _mistakes(shown, gate, row, tolerance))
        for row, (position, sure) in enumerate(zip(positions, confidence[surest].tolist(), strict=True))
    ]


def _mistakes(outcomes: Outcomes, gate: FileGate, row: int, tolerance: int) -> list[Mistake]:
    if gate.type == "yes":
        return [Mistake(gate.questions[0], "no", "yes")]
    columns = {qid: outcomes.columns[qid] for qid in gate.questions}
    return [
        Mistake(qid, column.names[column.gold[row]], column.names[column.predicted[row]])
        for qid, column in columns.items()
        if column.miss[row] > tolerance
    ]
