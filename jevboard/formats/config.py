"""Question configs, in jev-sort's shape (kind, options, levels) or Jev's own (type, criteria)."""

import json
import re
from collections import Counter
from collections.abc import Sized
from dataclasses import dataclass, field
from typing import Any

from jevboard.errors import InputError
from jevboard.evals.questions import CHARS_PER_TOKEN, COMPOSITE, Question, Questions, labels_of, near_budget_chars
from jevboard.formats.config_syntax import load_document
from jevboard.formats.json_values import flaw
from jevboard.formats.limits import MAX_LEVELS, MAX_OPTIONS, MAX_PROBLEMS, MAX_QUESTIONS
from jevboard.formats.problems import Findings, closest, listed, quoted, suggestion
from jevboard.formats.recorded import is_name
from jevboard.formats.spelling import fold, text_of, yes_no_word

_SORT_KEY = {"choice": "options", "score": "levels", "noul": "criteria"}
# For editors. `parse_config` has the full rules.
QUESTION_SCHEMA: dict[str, Any] = {
    "type": "object",
    "additionalProperties": False,
    "properties": {
        "kind": {"enum": list(_SORT_KEY)},
        "type": {"enum": list(_SORT_KEY), "description": "Jev's own name for kind."},
        "instructions": {"type": ["string", "object", "array"]},
        "options": {"type": ["object", "array"], "description": "Of a choice: from name to description, or names."},
        "levels": {"type": "array", "description": "Of a score, lowest first."},
        "criteria": {"type": ["object", "array"], "description": "Of a noul: what true and false mean."},
    },
}
_QUESTION_KEYS = tuple(QUESTION_SCHEMA["properties"])
_SURROGATE = re.compile("[\ud800-\udfff]")
_INLINE = re.compile(r"([^:]+):\s*(\w+)\s*(?:\((.*)\))?\s*", re.DOTALL)


@dataclass(frozen=True)
class Config:
    questions: Questions
    model: str | None = None
    warnings: list[str] = field(default_factory=list)


class _QuestionError(Exception):
    """A problem after which the rest of a question cannot be judged."""


def read_config(data: bytes) -> Config:
    """Read a config file, which is JSON or YAML 1.2."""
    findings = Findings()
    return parse_config(load_document(data, findings), findings)


def parse_config(document: Any, findings: Findings | None = None) -> Config:
    """Put a parsed config's questions in the shape that Jev takes, in order.

    Raise one InputError with every problem.
    """
    if not isinstance(document, dict) or not isinstance(document.get("questions"), dict) or not document["questions"]:
        raise InputError(_no_questions(document))
    check_count(document["questions"])
    findings = findings or Findings()
    model = document.get("model")
    if model is not None and (problem := _name_problem(model)):
        findings.add(None, f"The model {quoted(model)} {problem}.")
    if "model" not in document and (slip := closest("model", map(str, document))):
        findings.warn(f'The key {quoted(slip)} is ignored. Did you mean "model"?')

    questions = {}
    for qid, written in document["questions"].items():
        subject = f"Question {quoted(qid)}"
        if problem := _name_problem(qid):
            findings.add(None, f"{subject}: the id {problem}.")
        elif qid == COMPOSITE:
            findings.add(None, f"{subject}: this id is kept for the gate on the whole row. Choose another.")
        try:
            questions[qid] = _question(qid, written, findings)
        except _QuestionError as error:
            findings.add(None, f"{subject}: {error}")
    findings.raise_problems("The wording")
    return Config(questions, model, findings.warnings + question_warnings(questions))


def check_count(questions: Sized) -> None:
    if len(questions) > MAX_QUESTIONS:
        raise InputError(f"The wording has {len(questions):,} questions, and may have {MAX_QUESTIONS:,}. Split it.")


def question_warnings(questions: Questions) -> list[str]:
    warnings = [
        f"Question {quoted(qid)} has one possible answer, so there is nothing to measure."
        for qid, question in questions.items()
        if len(labels_of(question)) == 1
    ][:MAX_PROBLEMS]
    if (room := near_budget_chars(questions.values())) < 1_000 * CHARS_PER_TOKEN:
        warnings.append(
            f"The questions leave about {max(room, 0):,} characters of Jev's context budget for a text, "
            "so Jev may reject most rows. Shorten them."
        )
    return warnings


def parse_inline(spec: str) -> tuple[str, Question]:
    """Parse a `-q` flag, such as `team:choice(billing,tech)`, `urgent:noul` or `mood:score(low,high)`."""
    match = _INLINE.fullmatch(spec)
    if not match:
        raise InputError(f"Cannot read the question {quoted(spec)}. Write id:noul, id:choice(a,b) or id:score(a,b).")
    qid, kind = match[1].strip(), match[2].lower()
    names = [name for part in (match[3] or "").split(",") if (name := part.strip())]
    written: Question = {"kind": kind}
    if kind in ("choice", "score"):
        if len(names) < 2:
            raise InputError(f"The question {quoted(spec)} needs two or more {_SORT_KEY[kind]}, as in id:{kind}(a,b).")
        written[_SORT_KEY[kind]] = names
    return qid, parse_config({"questions": {qid: written}}).questions[qid]


def sort_config(questions: Questions, model: str | None = None) -> dict[str, Any]:
    """Return the config in the only shape that jev-sort reads."""
    written = {}
    for qid, question in questions.items():
        keys = {"type": "kind", "criteria": _SORT_KEY[question["type"]]}
        written[qid] = {keys.get(key, key): value for key, value in question.items()}
    return {"questions": written} if model is None else {"model": model, "questions": written}


def _no_questions(document: Any) -> str:
    message = 'There are no questions. Write each under its id, as in {"questions": {"urgent": {"kind": "noul"}}}.'
    if isinstance(document, dict) and "questions" not in document:
        slip = closest("questions", map(str, document))
        return f"{message} Rename {quoted(slip)}." if slip else message
    return message


def _name_problem(name: Any) -> str | None:
    if not isinstance(name, str) or not name.strip():
        return "must be text, and not empty"
    return None if is_name(name) else "is longer than 200 characters, or holds an invisible or broken one"


def _question(qid: str, written: Any, findings: Findings) -> Question:
    subject = f"Question {quoted(qid)}"
    if not isinstance(written, dict):
        raise _QuestionError('it must be a map, such as {"kind": "noul", "instructions": "Is it urgent?"}.')
    if found := flaw(written):
        raise _QuestionError(f"it {found}.")
    if _SURROGATE.search(json.dumps(written, ensure_ascii=False)):
        findings.add(None, f"{subject}: its text holds a broken character, such as half an emoji, which Jev refuses.")
    for key in written:
        if key not in _QUESTION_KEYS:
            hint = suggestion(str(key), _QUESTION_KEYS) or f" The keys are {listed(_QUESTION_KEYS)}."
            findings.add(None, f"{subject}: {quoted(key)} is not a key of a question.{hint}")

    instructions = written.get("instructions")
    if isinstance(instructions, int | float):
        findings.add(None, f"{subject}: the instructions must be text, a map or a list.")
    kind = _kind(written)
    # Jev never sees the id, so a question with no instructions would say nothing at all.
    question = {"type": kind, "instructions": instructions or qid}

    given = [key for key in ("options", "levels", "criteria") if written.get(key) is not None]
    if len(given) > 1:
        raise _QuestionError(f"it has {listed(given)}. Keep {quoted(_SORT_KEY[kind])} only.")
    if given and given[0] not in ("criteria", _SORT_KEY[kind]):
        raise _QuestionError(f"a {kind} takes {quoted(_SORT_KEY[kind])}, not {quoted(given[0])}.")
    criteria = written[given[0]] if given else None
    if kind != "noul":
        question["criteria"] = _options(criteria) if kind == "choice" else _levels(criteria)
    elif criteria is not None:
        question["criteria"] = _outcomes(criteria)
    return question


def _kind(written: dict[str, Any]) -> str:
    kinds = {fold(text_of(written[key])) for key in ("kind", "type") if written.get(key) is not None}
    if len(kinds) != 1:
        raise _QuestionError(f'it needs one "kind" (or "type"): {listed(_SORT_KEY)}.')
    kind = kinds.pop()
    if kind not in _SORT_KEY:
        raise _QuestionError(f"the kind {quoted(kind)} is not one of {listed(_SORT_KEY)}.{suggestion(kind, _SORT_KEY)}")
    return kind


def _worded(value: Any) -> Any:
    """Turn a bare number or boolean into text, since Jev takes neither. Levels 1, 2, 3 become "1", "2", "3"."""
    return text_of(value) if isinstance(value, int | float) else value


def _options(written: Any) -> dict[str, Any]:
    if isinstance(written, list):
        written = [(_worded(name), name) for name in written]
    elif isinstance(written, dict):
        written = [(_worded(name), description) for name, description in written.items()]
    else:
        written = []
    if not written or not all(isinstance(name, str) for name, _ in written):
        raise _QuestionError('a choice needs "options": a map from name to description, or a list of names.')
    _check_names([name for name, _ in written], "option", MAX_OPTIONS)
    return {name: _worded(description) for name, description in written}


def _levels(written: Any) -> list[Any]:
    if not isinstance(written, list) or not written or None in written:
        raise _QuestionError('a score needs "levels": a list, lowest first, in which none is null.')
    levels = [_worded(level) for level in written]
    _check_names([text_of(level) for level in levels], "level", MAX_LEVELS)
    return levels


def _check_names(names: list[str], noun: str, most: int) -> None:
    if len(names) > most:
        raise _QuestionError(f"it has {len(names):,} {noun}s, and Jev takes at most {most}.")
    if not all(name.strip() for name in names):
        raise _QuestionError(f"one {noun} has no name.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise _QuestionError(f"the {noun} {listed(repeated)} appears twice. Keep one.")


def _outcomes(written: Any) -> dict[str, Any]:
    if not isinstance(written, dict):
        raise _QuestionError('a noul\'s criteria are a map with "true", "false" or both.')
    outcomes = {}
    for key, description in written.items():
        outcome = yes_no_word(key)
        if outcome is None or text_of(outcome) in outcomes:
            raise _QuestionError(f'a noul\'s criteria are "true" and "false", once each, not {listed(written)}.')
        outcomes[text_of(outcome)] = _worded(description)
    return outcomes
