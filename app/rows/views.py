"""A run's rows as pages, the API and exports show them."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from sqlalchemy.orm import Session

from app.datasets.rows import PAGE_ROWS
from app.db.engine import transaction
from app.db.tables.runs import MissNote, Run
from app.rows.misses import notes_on
from app.rows.schemas import AnswerView, Outcome, RowView
from app.runs.details import RowDetail, details_at
from jevboard.evals.questions import label_name
from jevboard.evals.scoring import Scorer, noul_confidence
from jevboard.formats.spreadsheet import csv_lines

# A baseline's answers for some rows of a run: label names by position and question id.
Guesser = Callable[[Session, Run, Collection[int]], dict[int, dict[str, str]]]


def row_views(session: Session, run: Run, positions: Sequence[int], guess: Guesser) -> list[RowView]:
    """In the order given."""
    details = details_at(session, run, positions)
    notes, guesses = notes_on(session, run, details.values()), guess(session, run, details)
    scorers = {qid: Scorer(question) for qid, question in run.questions.items()}
    views = []
    for row in (details[position] for position in positions if position in details):
        questions = {
            qid: _answer(row, qid, scorer, guesses[row.position].get(qid), notes.get((row.state_hash, qid)))
            for qid, scorer in scorers.items()
            if qid in row.labels
        }
        calls = row.calls
        tokens = [call.input_tokens for call in calls if call.input_tokens is not None]
        seconds = [call.seconds for call in calls if call.seconds is not None]
        views.append(
            RowView(
                row.position,
                row.state,
                row.state_hash,
                row.meta,
                questions,
                sum(tokens) if tokens else None,
                sum(seconds) if seconds else None,
                list(dict.fromkeys(call.version for call in calls if call.version)),
                [call.request_id for call in calls if call.request_id],
            )
        )
    return views


def _answer(row: RowDetail, qid: str, scorer: Scorer, baseline: str | None, note: MissNote | None) -> AnswerView:
    gold, body = label_name(row.labels[qid]), row.answers[qid].body if qid in row.answers else None
    rest = body, row.errors.get(qid), baseline, note.kind if note else None, note.note if note else None
    if qid in row.errors:
        return AnswerView(gold, None, Outcome.UNANSWERED, None, {}, *rest)
    reading = scorer.read(body)
    outcome = Outcome.RIGHT if reading.predicted == scorer.gold_index(row.labels[qid]) else Outcome.WRONG
    confidence = round(noul_confidence(reading.value), 12) if scorer.kind == "noul" else reading.value
    predicted = label_name(scorer.labels[reading.predicted])
    return AnswerView(gold, predicted, outcome, confidence, _probabilities(scorer, body, reading.value), *rest)


def _probabilities(scorer: Scorer, body: Any, value: float) -> dict[str, float]:
    """By label name, in the question's order."""
    if scorer.kind == "noul":
        return {"yes": value, "no": round(1 - value, 12)}
    given = body.get("probabilities") if isinstance(body.get("probabilities"), dict) else {}
    keys = scorer.labels if scorer.kind == "choice" else map(str, range(len(scorer.labels)))
    return {label_name(label): given[key] for label, key in zip(scorer.labels, keys, strict=True) if key in given}


def _scan(run_id: int, positions: Sequence[int], guess: Guesser) -> Iterator[RowView]:
    for start in range(0, len(positions), PAGE_ROWS):
        with transaction() as session:
            page = row_views(session, session.get_one(Run, run_id), positions[start : start + PAGE_ROWS], guess)
        yield from page


def as_jsonl(run: Run, positions: Sequence[int], guess: Guesser) -> Iterator[str]:
    for view in _scan(run.id, positions, guess):
        yield json.dumps(vars(view) | {"questions": {qid: vars(one) for qid, one in view.questions.items()}}) + "\n"


def as_csv(run: Run, positions: Sequence[int], guess: Guesser) -> Iterator[str]:
    fields = ("gold", "predicted", "outcome", "confidence", "baseline", "error", "miss", "note")
    header = [f"{qid}.{field}" for qid in run.questions for field in fields] + [f"meta.{f}" for f in run.meta_fields]

    def cells(view: RowView) -> list[Any]:
        answers = [getattr(view.questions.get(qid), field, None) for qid in run.questions for field in fields]
        meta = [view.meta.get(field) for field in run.meta_fields]
        return [view.position + 1, view.state, *answers, *meta, view.input_tokens, view.seconds]

    rows = map(cells, _scan(run.id, positions, guess))
    return csv_lines(["row", "state", *header, "input_tokens", "seconds"], rows)
