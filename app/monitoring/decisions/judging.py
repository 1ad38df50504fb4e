"""What the server makes of a logged decision, by applying its revision."""

from functools import lru_cache
from typing import Any

from msgspec import Struct, msgpack

from app.monitoring.decisions.reading import Logged, read_json, without_text
from app.monitoring.decisions.serving import Served, asks_its_wording
from jevboard.evals.applying import Answer, Reason, Rules

KnownAnswers = dict[tuple[Rules, str, bytes], Answer | None]  # by the question and the answer's exact bytes


class Judged(Struct, gc=False):
    """What the server makes of a decision.

    `served` is the revision that it would count under, had it asked that one's wording. `gate_reason` is the reason
    that the measured version would have got for the same answers, with no pause.
    """

    sent: Logged
    model: str | None
    served: int | None
    revision: int | None = None
    reason: Reason = Reason.NO_THRESHOLDS
    gate_reason: Reason | None = None
    confidence: float | None = None
    predicted: tuple[tuple[str, str], ...] = ()
    group: int | None = None
    # These are given as it is stored.
    ordinal: int | None = None
    wording: str | None = None

    def answers_without_text(self) -> dict[str, Any]:
        return without_text(self.sent.answers, dict(self.predicted) if self.revision else None)


def judge(served: Served, sent: Logged, known: KnownAnswers) -> Judged:
    """Apply the revision that a decision counts under, or raise Unsound if it names one that does not exist."""
    number = served.revision_for(sent)
    if number is None:
        return Judged(sent, sent.model, None)
    rules = served.rules(number)
    if sent.asked is not None and not asks_its_wording(sent.asked, rules.document):
        return Judged(sent, sent.model, number)
    read = _read(rules, sent.answers, known)
    group = rules.group(read, None if rules.field is None else read_json(sent.meta))
    by_gate = rules.reason(read, group)
    reason = Reason.MODEL_CHANGED if served.is_another_model(number, sent.model) else by_gate
    if sent.paused or served.was_paused(sent.channel, sent.at):
        reason = Reason.PAUSED
    confidence = None
    if by_gate is not Reason.UNANSWERED and rules.row_ids:
        confidence = _rounded(min([read[qid].confidence for qid in rules.row_ids]))
    predicted = tuple([(qid, answer.name) for qid, answer in read.items()])
    return Judged(sent, sent.model, number, number, reason, by_gate, confidence, predicted, group)


def _read(rules: Rules, answers: dict[str, Any], known: KnownAnswers) -> dict[str, Answer]:
    """Read a reply as `rules.read` does. Jev gives two decimals, so many answers repeat, and each is read once."""
    found = {}
    for qid in rules.question_ids:
        try:
            key = rules, qid, msgpack.encode(answer := answers.get(qid))
        except (UnicodeError, OverflowError):
            return rules.read(answers)
        if (one := known.get(key)) is None:
            one = known[key] = rules.read_one(qid, answer)
        if one:
            found[qid] = one
    return found


@lru_cache(maxsize=4096)
def _rounded(confidence: float) -> float:
    return round(confidence, 12)
