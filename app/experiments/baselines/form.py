"""The rules form: its fields as they were typed, and the rules that they spell."""

import csv
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from app.core.kit.inputs import text_of
from jevboard.errors import InputError
from jevboard.evals.baselines import MAX_KEYWORD_CHARS, QuestionRules
from jevboard.evals.questions import Question, Questions, label_name, labels_of
from jevboard.formats.config_syntax import load_document
from jevboard.formats.problems import Findings, quoted

FIRST_RULES = 6
MOST_FIELDS = 950  # the form parser takes 1,000
MOST_QUESTIONS = 35  # with their first rules, these fill it
_MOST_CONDITIONS = 100
_TOO_LONG = "A keyword is too long. Put commas between keywords."


@dataclass
class RuleFields:
    keywords: str = ""
    when: str = ""  # "question number:label number"
    then: str = ""  # a label's number


@dataclass
class QuestionFields:
    """Fields are named by the question's `number`, since an id may hold anything."""

    number: int
    qid: str
    question: Question
    method: str  # rules, count or none
    whole_words: bool
    rules: list[RuleFields]
    default: str
    count: str
    levels: str

    @property
    def labels(self) -> list[Any]:
        return labels_of(self.question)

    @property
    def options(self) -> list[tuple[int, str]]:
        return list(enumerate(map(label_name, self.labels)))

    def number_of(self, label: Any) -> str:
        return str(self.labels.index(label))

    def label(self, number: str) -> Any:
        return dict(zip(map(str, range(len(self.labels))), self.labels, strict=True)).get(number)


class RulesForm:
    def __init__(self, questions: Questions, typed: Mapping[str, Any] | None = None) -> None:
        self.questions = [
            _blank(number, qid, question) if typed is None else _typed(number, qid, question, typed)
            for number, (qid, question) in enumerate(questions.items())
        ]

    @classmethod
    def of(cls, questions: Questions, written: dict[str, Any]) -> Self:
        """Make the form that spells these rules. Raise InputError if none does."""
        form = cls(questions)
        by_id = {fields.qid: fields for fields in form.questions}
        with suppress(KeyError, ValueError):
            for qid, own in _in_full(written).items():
                _fill(by_id[qid], own, by_id)
            for qid in by_id.keys() - written.keys():
                by_id[qid].default = ""
            offered = (rule.when in ["", *dict(form.conditions(own))] for own in form.questions for rule in own.rules)
            if form.has_room and all(offered) and _in_full(form.written()) == _in_full(written):
                return form
        raise InputError(
            "The form cannot hold these rules. It takes finished rules for these questions, with answers spelled as "
            "the questions spell them, one condition in a rule, and about 300 rules."
        )

    @property
    def has_room(self) -> bool:
        return sum(5 + 3 * len(fields.rules) for fields in self.questions) < MOST_FIELDS

    def add_rule(self, number: str) -> None:
        for fields in self.questions:
            if str(fields.number) == number and self.has_room:
                fields.rules.append(RuleFields())

    def conditions(self, own: QuestionFields) -> list[tuple[str, str]]:
        """List what a rule can depend on: this baseline's answers to the other questions."""
        return [
            (f"{other.number}:{number}", f"{other.qid} is {name}")
            for other in self.questions
            for number, name in other.options
            if other is not own
        ][:_MOST_CONDITIONS]

    def written(self) -> dict[str, Any]:
        """Give the rules by question id, as in JSON. Blank rules, and questions with nothing set, are left out."""
        written = {}
        for fields in self.questions:
            own = (
                self._rules(fields) if fields.method == "rules" else _count(fields) if fields.method == "count" else {}
            )
            if own:
                written[fields.qid] = own | ({"whole_words": True} if fields.whole_words else {})
        return written

    def _rules(self, fields: QuestionFields) -> dict[str, Any]:
        rules = []
        for place, rule in enumerate(fields.rules, 1):
            conditions = {"any": _keywords(rule.keywords), "when": self._when(rule.when)}
            if not (conditions := {key: value for key, value in conditions.items() if value}):
                continue
            if (then := fields.label(rule.then)) is None:
                raise InputError(f"Rule {place} of {quoted(fields.qid)} has no answer. Choose one.")
            rules.append(conditions | {"then": then})
        default = fields.label(fields.default)
        return ({"rules": rules} if rules else {}) | ({} if default is None else {"default": default})

    def _when(self, condition: str) -> dict[str, Any]:
        number, _, label = condition.partition(":")
        return {other.qid: other.label(label) for other in self.questions if str(other.number) == number}


def split(text: str) -> list[str]:
    """Split text into words or phrases at commas and line ends. Quotes keep a comma, or an outer space."""
    words = []
    for line in text.splitlines():
        try:
            cells = next(csv.reader([line], skipinitialspace=True), [])
        except csv.Error:
            raise InputError(_TOO_LONG) from None
        words += [cell if f'"{cell}"' in line else cell.strip() for cell in cells if cell.strip()]
    return words


def _keywords(text: str) -> list[str]:
    words = split(text)
    if any(len(word) > MAX_KEYWORD_CHARS for word in words):
        raise InputError(_TOO_LONG)
    return words


def read_json(text: str, findings: Findings) -> dict[str, Any]:
    """Read a whole baseline, or its `questions` alone."""
    try:
        document = load_document(text.encode(errors="replace"), findings)
    except InputError as error:
        raise InputError("The rules cannot be read.", error.problems) from None
    if not isinstance(document, dict) or not isinstance(document.get("questions", {}), dict):
        raise InputError('The rules must be an object, such as {"questions": {"team": {"default": "billing"}}}.')
    return document if document.keys() & {"name", "questions"} else {"questions": document}


def as_json(questions: dict[str, Any]) -> str:
    """Write rules as JSON that is indented down to each rule, which takes one line."""

    def spread(value: Any, depth: int) -> str:
        margin = "\n" + "  " * (depth + 1)
        if isinstance(value, dict) and value and depth < 3:
            parts = [f"{json.dumps(key, ensure_ascii=False)}: {spread(item, depth + 1)}" for key, item in value.items()]
            return "{" + margin + f",{margin}".join(parts) + margin[:-2] + "}"
        if isinstance(value, list) and value and isinstance(value[0], dict) and depth == 3:
            return "[" + margin + f",{margin}".join(spread(item, depth + 1) for item in value) + margin[:-2] + "]"
        return json.dumps(value, ensure_ascii=False)

    return spread({"questions": questions}, 0)


def _count(fields: QuestionFields) -> dict[str, Any]:
    if not (count := _keywords(fields.count)):
        return {}
    if not split(fields.levels):
        raise InputError(f"Give {quoted(fields.qid)} its answers: for no keyword, for one, for two and so on.")
    spelled = {label_name(label): label for label in fields.labels}
    return {"count": count, "levels": [spelled.get(name, name) for name in split(fields.levels)]}


def _fill(fields: QuestionFields, own: QuestionRules, by_id: dict[str, QuestionFields]) -> None:
    fields.method, fields.whole_words = "count" if own.count else "rules", own.whole_words
    if own.count:
        fields.count, fields.levels = _joined(own.count), _joined(map(label_name, own.levels))
        return
    fields.default = "" if own.default is None else fields.number_of(own.default)
    conditions = (
        "".join(f"{by_id[qid].number}:{by_id[qid].number_of(value)}" for qid, value in rule.when.items())
        for rule in own.rules
    )
    fields.rules = [
        RuleFields(_joined(rule.any), when, fields.number_of(rule.then))
        for rule, when in zip(own.rules, conditions, strict=True)
    ] or fields.rules


def _in_full(written: dict[str, Any]) -> dict[str, QuestionRules]:
    return {qid: QuestionRules.model_validate(own) for qid, own in written.items()}


def _joined(words: Iterable[str]) -> str:
    return ", ".join(
        word if split(word) == [word] and '"' not in word else '"{}"'.format(word.replace('"', '""')) for word in words
    )


def _blank(number: int, qid: str, question: Question) -> QuestionFields:
    """Start a Choice as a look-up with a line for each option, a Noul as one rule, and a Score as a count."""
    kind, names = question["type"], [label_name(label) for label in labels_of(question)]
    thens = [1] if kind == "noul" else range(min(len(names), FIRST_RULES))
    levels = _joined(names)
    rules = [RuleFields(then=str(then)) for then in thens]
    return QuestionFields(
        number, qid, question, "count" if kind == "score" else "rules", False, rules, "0" * (kind == "noul"), "", levels
    )


def _typed(number: int, qid: str, question: Question, typed: Mapping[str, Any]) -> QuestionFields:
    def text(name: str) -> str:
        return text_of(typed, f"q{number}-{name}")

    rules: list[RuleFields] = []
    while f"q{number}-then{len(rules)}" in typed:
        rules.append(RuleFields(*(text(f"{part}{len(rules)}") for part in ("any", "when", "then"))))
    return QuestionFields(
        number,
        qid,
        question,
        text("method"),
        bool(text("whole")),
        rules,
        text("default"),
        text("count"),
        text("levels"),
    )
