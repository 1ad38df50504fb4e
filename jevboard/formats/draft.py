"""Drafting questions from a dataset's labels, for someone to reword."""

from collections import Counter
from collections.abc import Container
from typing import Any

from jevboard.errors import InputError
from jevboard.evals.questions import Question, Questions, is_none_of_these
from jevboard.formats.census import Census, ValueCounts
from jevboard.formats.config import Config, parse_config
from jevboard.formats.doubts import doubts
from jevboard.formats.limits import MAX_LEVELS, MAX_OPTIONS
from jevboard.formats.problems import counted, in_a_mapping, quoted
from jevboard.formats.spelling import fold, number_of, text_of, trim, yes_no
from jevboard.formats.values import are_class_numbers

_SCALES = [
    ["very negative", "negative", "neutral", "positive", "very positive"],
    ["none", "very low", "low", "normal", "medium", "moderate", "high", "very high", "urgent", "critical"],
    ["trivial", "minor", "moderate", "major", "severe", "critical", "blocker"],
    ["strongly disagree", "disagree", "neutral", "agree", "strongly agree"],
    ["very dissatisfied", "dissatisfied", "neutral", "satisfied", "very satisfied"],
    ["terrible", "very poor", "poor", "bad", "fair", "ok", "average", "good", "very good", "great", "excellent"],
    ["never", "rarely", "sometimes", "often", "always"],
    ["very easy", "easy", "medium", "hard", "very hard"],
    ["small", "medium", "large"],
]
# With fewer rows than this, a column of labels may well have no value twice.
_ROWS_TO_SEE_REPEATS = 20


def draft_questions(census: Census, *, doubting: bool = True, scales: Container[str] = ()) -> Config:
    """Draft a question for each label key. Warn of each key that can have none, and of each doubtful option.

    Whole numbers are the levels of a Score only for the ids in `scales`, since they may as well name classes.
    """
    questions: Questions = {}
    warnings = []
    tallies: dict[str, list[ValueCounts]] = {}
    ids: dict[str, str] = {}
    for key, tally in census.labels.items():
        tallies.setdefault(ids.setdefault(fold(key), trim(key)), []).append(tally)
    for qid, column in tallies.items():
        try:
            counts = _counts(column)
            questions |= parse_config({"questions": {qid: _draft(qid, counts, is_scale=qid in scales)}}).questions
        except InputError as error:
            reason = error.problems[0].message if error.problems else error.detail
            warnings.append(f"No question was drafted for {quoted(qid)}. {reason}")
        else:
            if doubting and questions[qid]["type"] == "choice" and are_class_numbers(_options(counts)):
                warnings.append(
                    f"The labels for {quoted(qid)} are numbers, which tell Jev nothing. Name or describe each class, "
                    "or make them the levels of a scale."
                )
            elif doubting and questions[qid]["type"] == "choice":
                warnings += [
                    f"Check {quoted(name)} under {quoted(qid)}: it is in {counted(counts[name], 'row')}, and {why}."
                    for name, why in doubts(counts).items()
                    if not is_none_of_these(name)
                ]
    return Config(questions, None, warnings)


def _counts(column: list[ValueCounts]) -> Counter[str]:
    """Count the rows of each different label, under its commonest spelling."""
    counts: Counter[str] = Counter()
    for tally in column:
        for value, count in tally.items():
            if isinstance(value, dict | list):
                raise InputError(
                    "Its cells hold lists or several fields, and a question takes one answer. If they are tags, give "
                    "the column that role." + in_a_mapping({"tags": ["COLUMN"]})
                )
            counts[trim(text_of(value))] += count
    spellings: dict[Any, str] = {}
    merged: Counter[str] = Counter()
    for text, count in (+counts).most_common():
        number = number_of(text)
        merged[spellings.setdefault(fold(text) if number is None else number, text)] += count
    if any(tally.other for tally in column) or len(_options(merged)) > MAX_OPTIONS:
        raise InputError(f"It holds free text or more than {MAX_OPTIONS} different values.")
    return merged


def _options(counts: Counter[str]) -> list[str]:
    return [name for name in counts if not is_none_of_these(name)]


def drafted_description(option: str) -> str:
    return option.replace("_", " ")


def _draft(qid: str, counts: Counter[str], *, is_scale: bool) -> Question:
    names, topic = _options(counts), qid.replace("_", " ")
    any_type = len(names) == len(counts)  # only a Choice takes "(none of these)"
    if any_type and not is_scale and all(yes_no(name) is not None for name in names):
        return {"type": "noul", "instructions": f'Does "{topic}" apply to this text?'}
    if len(names) == counts.total() >= _ROWS_TO_SEE_REPEATS:
        raise InputError("No two rows have the same value.")
    if len(names) < 2:
        raise InputError("Every row has the same value." if any_type else "It has fewer than two options.")
    if any_type and (is_scale or not are_class_numbers(names)) and (levels := _ordered(names)):
        return {"type": "score", "instructions": f'Rate this text for "{topic}".', "criteria": levels}
    options = {
        name: drafted_description(name) for name in sorted(names, key=lambda name: (number_of(name) or 0, fold(name)))
    }
    return {"type": "choice", "instructions": f'Which "{topic}" fits this text best?', "criteria": options}


def _ordered(names: list[str]) -> list[str] | None:
    if len(names) > MAX_LEVELS:
        return None
    numbers = {name: number for name in names if (number := number_of(name)) is not None}
    if len(numbers) == len(names):
        return sorted(names, key=numbers.__getitem__)
    words = {name: fold(name).replace("_", " ") for name in names}
    for scale in _SCALES:
        if set(words.values()) <= set(scale):
            return sorted(names, key=lambda name: scale.index(words[name]))
    return None
