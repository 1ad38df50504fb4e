"""Whether logged answers can be answers to some questions. A client's log does not say what was asked."""

from collections import Counter, defaultdict
from datetime import datetime
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.datasets import over_a_tenth
from app.core.db.tables.decisions import Decision
from app.core.kit.errors import Refusal
from app.core.kit.wording import count, kind_name
from app.monitoring.decisions.finding import with_ids
from app.monitoring.decisions.reading import read_json
from jevboard.errors import Problem
from jevboard.evals.questions import Question, Questions
from jevboard.evals.scoring import Scorer, Unusable
from jevboard.formats.problems import listed, quoted

_ENOUGH = 30  # replies, to tell that an option is never weighed


def require_fit(session: Session, ids: list[int], questions: Questions) -> None:
    """Refuse if any of these decisions answers another question, or over a tenth of them have no usable answer.

    A call that failed has no answers at all, and is no sign of another wording.
    """
    scorers = {qid: Scorer(question) for qid, question in questions.items()}
    foreign, unusable = defaultdict[str, list[datetime]](list), defaultdict[str, Counter[str]](Counter)
    weighed, replies = defaultdict[str, set[frozenset[str]]](set), 0
    drawn = select(Decision.at, Decision.answers).where(with_ids(ids)).execution_options(yield_per=20)
    for at, text in session.execute(drawn):
        if not (answers := read_json(text)):
            continue
        replies += 1
        for qid, question in questions.items():
            answer = answers.get(qid)
            if isinstance(answer, dict) and isinstance(answer.get("probabilities"), dict):
                weighed[qid].add(frozenset(answer["probabilities"]))
            if isinstance(answer, dict) and (sign := _sign_of_another_question(question, answer)):
                foreign[f"{quoted(qid)} {sign}"].append(at)
                continue
            try:
                scorers[qid].read(answer)
            except Unusable as why:
                unusable[qid][str(why)] += 1
    if not replies:
        raise Refusal("None of the drawn decisions has an answer. Log Jev's replies, asked with your own questions.")
    causes = [
        f"{sign}, in {count(len(moments), 'decision')} up to {max(moments):%Y-%m-%d}."
        for sign, moments in foreign.items()
    ]
    causes += [
        f"{quoted(qid)} has no usable answer in {whys.total():,} of {replies:,}: {whys.most_common(1)[0][0]}."
        for qid, whys in unusable.items()
        if over_a_tenth(whys.total(), replies)
    ]
    # A server may weigh only the likeliest options. If it always weighs the same ones, there were no others.
    causes += [
        f"{quoted(qid)} was never asked with {listed(absent)}."
        for qid, (first, *others) in weighed.items()
        if len(first) > 1
        and not others
        and replies >= _ENOUGH
        and (absent := [one for one in _keys(questions[qid]) if one not in first])
    ]
    if causes:
        raise Refusal(
            f"The logged answers do not fit these questions: {causes[0]} "
            "Choose the questions that your service asks, or the days on which it asked these.",
            [Problem(None, cause) for cause in causes[1:20]],
        )


def _keys(question: Question) -> list[str]:
    """List the names under which an answer to this question weighs its options or levels."""
    criteria = () if question["type"] == "noul" else question["criteria"]
    return list(criteria) if question["type"] == "choice" else [str(level) for level in range(len(criteria))]


def _sign_of_another_question(question: Question, answer: dict[str, Any]) -> str | None:
    kind, keys = question["type"], _keys(question)
    if (given := answer.get("type")) in ("choice", "score", "noul") and given != kind:
        return f"is a {kind_name(kind)} here, and was answered as a {kind_name(given)} question"
    weights = answer.get("probabilities")
    named = list(weights) if keys and isinstance(weights, dict) else []
    if kind == "choice":
        named += [choice] if isinstance(choice := answer.get("choice"), str) and choice else []
        return next((f"has no option {quoted(name)}" for name in named if name not in keys), None)
    if any(name.isdecimal() and name not in keys for name in named):
        return f"has {count(len(keys), 'level')} here, and was answered on more"
    return None
