"""Baselines: what plain rules would answer. Rules are data, never code."""

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from jevboard.evals.questions import label_name

MAX_KEYWORD_CHARS = 500

Keywords = Annotated[list[Annotated[str, Field(min_length=1, max_length=MAX_KEYWORD_CHARS)]], Field(max_length=5000)]


class KeywordRule(BaseModel):
    """Answers `then` if the text has `any` of the keywords and the baseline's other answers are as in `when`."""

    model_config = ConfigDict(extra="forbid")

    any: Keywords = []
    when: dict[str, JsonValue] = {}
    then: JsonValue

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        if not self.any and not self.when:
            raise ValueError('a rule needs keywords under "any", or a condition under "when"')
        return self


class QuestionRules(BaseModel):
    """Either `rules`, of which the first with a hit wins, with a `default`; or keywords to `count` into `levels`."""

    model_config = ConfigDict(extra="forbid")

    rules: list[KeywordRule] = Field([], max_length=1000)
    default: JsonValue = None
    count: Keywords = []
    levels: list[JsonValue] = []
    whole_words: bool = False

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        has_rules = bool(self.rules) or self.default is not None
        if bool(self.count) != bool(self.levels):
            raise ValueError('"count" and "levels" go together')
        if has_rules == bool(self.count):
            raise ValueError('give either "rules" and a "default", or "count" and "levels"')
        return self

    def answers(self) -> list[Any]:
        """Return every value that these rules can give."""
        values = [*(rule.then for rule in self.rules), self.default, *self.levels]
        return [value for value in values if value is not None]


class Rules(BaseModel):
    """A baseline's rules by question id."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    name: str = Field("keywords", min_length=1, max_length=100)
    questions: dict[str, QuestionRules] = Field(min_length=1)

    @model_validator(mode="after")
    def _can_be_ordered(self) -> Self:
        if unknown := [qid for qid in self.order() if qid not in self.questions]:
            raise ValueError(f"a rule depends on {unknown[0]!r}, which this baseline does not answer")
        return self

    def unmet(self) -> Iterator[tuple[str, int, str, Any]]:
        """Yield each `when` that waits for an answer that is never given: its question, rule number, key and value."""
        given = {
            qid: {_spelled(value) for value in [*own.answers(), own.default]} for qid, own in self.questions.items()
        }
        for qid, own in self.questions.items():
            for number, rule in enumerate(own.rules, 1):
                yield from (
                    (qid, number, other, value)
                    for other, value in rule.when.items()
                    if _spelled(value) not in given[other]
                )

    def order(self) -> list[str]:
        """Return the question ids, each after the questions that its rules depend on."""
        needs = {qid: {other for rule in own.rules for other in rule.when} for qid, own in self.questions.items()}
        try:
            return list(TopologicalSorter(needs).static_order())
        except CycleError as cycle:
            raise ValueError(f"the rules depend on each other in a circle: {' → '.join(cycle.args[1])}") from None


class Predictor:
    """Applies rules to the text values of a state, ignoring letter case."""

    def __init__(self, rules: Rules) -> None:
        self._questions = [(qid, rules.questions[qid]) for qid in rules.order()]
        self._hits = {qid: [_pattern(rule.any, own.whole_words) for rule in own.rules] for qid, own in self._questions}
        self._counts = {qid: [_pattern([word], own.whole_words) for word in own.count] for qid, own in self._questions}

    def __call__(self, state: Any) -> dict[str, Any]:
        """Return the answer to each question as the rules spell it, or None where they give none."""
        text = "\n".join(texts_in(state)).casefold()
        answers: dict[str, Any] = {}
        for qid, own in self._questions:
            if own.count:
                found = sum(len(pattern.findall(text)) for pattern in self._counts[qid])
                answers[qid] = own.levels[min(found, len(own.levels) - 1)]
                continue
            hits = (
                rule.then
                for rule, pattern in zip(own.rules, self._hits[qid], strict=True)
                if pattern.search(text)
                and all(_spelled(answers[other]) == _spelled(value) for other, value in rule.when.items())
            )
            answers[qid] = next(hits, own.default)
        return answers


def texts_in(state: Any) -> Iterator[str]:
    """Yield the text values of a state, without its keys."""
    if isinstance(state, str):
        yield state
    elif isinstance(state, dict | list):
        for value in state.values() if isinstance(state, dict) else state:
            yield from texts_in(value)


def _pattern(keywords: list[str], whole_words: bool) -> re.Pattern[str]:
    def one(keyword: str) -> str:
        # A keyword such as "!" has no word edge to respect.
        before = r"(?<!\w)" if whole_words and re.match(r"\w", keyword[0]) else ""
        after = r"(?!\w)" if whole_words and re.match(r"\w", keyword[-1]) else ""
        return before + re.escape(keyword.casefold()) + after

    return re.compile("|".join(map(one, keywords)))


def _spelled(value: Any) -> str:
    """Return a value as text. A form gives `"true"` where JSON gives `true`, and the two must match in a `when`."""
    name = label_name(value).strip().casefold()
    return {"true": "yes", "false": "no"}.get(name, name)
