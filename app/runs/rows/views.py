"""A run's rows as pages, the API and exports show them."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from sqlalchemy.orm import Session

from app.core.db.tables.runs import MissNote, Run
from app.runs.asking.details import RowDetail, details_at
from app.runs.rows.misses import notes_on
from app.runs.rows.schemas import AnswerView, Outcome, RowView
from jevboard.evals.outcomes import NONE
from jevboard.evals.questions import label_name
from jevboard.evals.scoring import Scorer, noul_confidence

# A baseline's answers for some rows of a run: label names by position and question id.
Guesser = Callable[[Session, Run, Collection[int]], dict[int, dict[str, str]]]


def row_views(session: Session, run: Run, positions: Sequence[int], guess: Guesser) -> list[RowView]:
    """Describe the rows in the order given, leaving out any that are sealed."""
    details = {at: row for at, row in details_at(session, run, positions).items() if not row.sealed}
    notes, guesses = notes_on(session, run, details.values()), guess(session, run, details)
    scorers = {qid: Scorer(question) for qid, question in run.questions.items()}
    views = []
    for row in (details[position] for position in positions if position in details):
        questions = {
            qid: _answer(row, qid, scorer, guesses[row.position].get(qid), notes.get((row.state_hash, qid)))
            for qid, scorer in scorers.items()
            if qid in row.answers or qid in row.errors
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
    gold = label_name(row.labels[qid]) if qid in row.labels else None
    body = row.answers[qid].body if qid in row.answers else None
    rest = body, row.errors.get(qid), baseline, note.kind if note else None, note.note if note else None
    if qid in row.errors:
        return AnswerView(gold, None, Outcome.UNANSWERED, None, {}, *rest)
    reading = scorer.read(body)
    index = NONE if gold is None else scorer.gold_index(row.labels[qid])
    predicted, outcome, confidence = judged(scorer, index, reading.predicted, reading.value)
    return AnswerView(gold, predicted, outcome, confidence, _probabilities(scorer, body, reading.value), *rest)


def judged(scorer: Scorer, gold: int, predicted: int, value: float) -> tuple[str, Outcome, float]:
    """Return a reading's label, outcome and confidence as they are shown."""
    confidence = round(noul_confidence(value), 12) if scorer.kind == "noul" else value
    outcome = Outcome.UNLABELED if gold == NONE else Outcome.RIGHT if predicted == gold else Outcome.WRONG
    return label_name(scorer.labels[predicted]), outcome, confidence


def _probabilities(scorer: Scorer, body: Any, value: float) -> dict[str, float]:
    """Return an answer's probabilities by label name, in the question's order."""
    if scorer.kind == "noul":
        return {"yes": value, "no": round(1 - value, 12)}
    if not isinstance(given := body.get("probabilities"), dict):
        return {}
    keys = scorer.labels if scorer.kind == "choice" else map(str, range(len(scorer.labels)))
    return {label_name(label): given[key] for label, key in zip(scorer.labels, keys, strict=True) if key in given}
