"""Fitting labels as people type them to the gold values of questions."""

import re
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from typing import Any

from jevboard.errors import InputError, Problem
from jevboard.evals.questions import NONE_OF_THESE, Question, Questions, golds_of, json_chars, labels_of
from jevboard.formats.census import Census, Token, ValueCounts, token
from jevboard.formats.problems import Findings, in_a_mapping, listed, quoted, suggestion
from jevboard.formats.rows import is_empty
from jevboard.formats.spelling import Names, number_of, text_of, yes_no, yes_no_word

_LEADING_NUMBER = re.compile(r"\s*([+-]?[0-9]+)(?:\s*[:=)]|\.?\s)")
_REMEMBERED = 10_000


class Fit:
    """How a dataset's labels meet a set of questions, worked out from its census alone.

    `first_level` says whether a Score's numbers count from 0 or from 1, where the labels do not show it.
    Where the values are `answers`, such as a baseline's, they cannot be NONE_OF_THESE.
    The labels that are `unlisted` for a Choice are NONE_OF_THESE, if it has no such option.
    """

    def __init__(
        self,
        census: Census,
        questions: Questions,
        first_level: int | None = None,
        *,
        answers: bool = False,
        unlisted: dict[str, list[str]] | None = None,
    ) -> None:
        self._ids = Names(questions)
        self._keys = {key: self._ids.find(key) for key in census.labels}
        self.keys = {key: qid for key, qid in self._keys.items() if qid is not None}
        self.unmatched = [key for key in census.labels if key not in self.keys]
        self.counts: dict[str, list[int]] = {}  # rows for each gold value, in the order of golds_of()
        self.needs_scan = False  # True if a label does not fit, or the census cannot tell
        self._matchers = {}
        for qid, question in questions.items():
            tallies = [census.labels[key] for key in self.keys if self.keys[key] == qid]
            typed = [item for tally in tallies for item in tally.items()]
            matcher = self._matchers[qid] = _Matcher(question, typed, first_level, answers)
            if question["type"] == "choice":
                matcher.unlisted = Names((unlisted or {}).get(qid, ()))
            self.counts[qid] = [0] * len(matcher.golds)
            for value, count in typed:
                if (index := matcher.index(value)) is not None:
                    self.counts[qid][index] += count
                elif count and not is_empty(value):
                    self.needs_scan = True
            self.needs_scan |= len(tallies) > 1 or any(tally.other for tally in tallies)

        unlabeled = [qid for qid in questions if qid not in self.keys.values()]
        self._strays = [f"The label {quoted(k)} matches no question.{suggestion(k, questions)}" for k in self.unmatched]
        # A table that came without questions has its spare columns as labels and as meta, and they are no slip.
        self.slips = [
            stray
            for key, stray in zip(self.unmatched, self._strays, strict=True)
            if key not in census.meta or suggestion(key, unlabeled)
        ]
        self.warnings = list(self.slips)
        if unlabeled:
            self.warnings.append(f"No row has a label for {listed(unlabeled)}, so Jev is not asked that.")

    def check(self, rows: Iterable[tuple[int | None, dict[str, Any]]]) -> None:
        """Raise InputError unless a run can start. `rows`, as (line, labels), is read only if `needs_scan`."""
        self.require_labels()
        if self.needs_scan:
            findings = Findings()
            for line, labels in rows:
                for message in self.misfits(labels):
                    findings.add(line, message)
            findings.raise_problems("The dataset")

    def require_labels(self, *next_steps: str) -> None:
        if not self.keys:
            detail = f"There is nothing to ask: no row has a label for {listed(self._matchers)}."
            raise InputError(" ".join([detail, *self._strays[:5], *next_steps]))

    def misfits(self, labels: dict[str, Any]) -> list[str]:
        """Return a message for each of one row's labels that does not fit."""
        messages = []
        seen: dict[str, int] = {}
        for key, value in labels.items():
            if (qid := self._question_id(key)) is None or is_empty(value):
                continue
            if (index := self._matchers[qid].index(value)) is None:
                messages.append(self._matchers[qid].misfit(qid, value))
            elif seen.setdefault(qid, index) != index:
                messages.append(f"The row has two different labels for {quoted(qid)}. Keep one.")
        return messages

    def indexes(self, labels: dict[str, Any]) -> dict[str, int]:
        """Return one row's labels by question id, as indexes into `golds_of`. Those that do not fit are left out."""
        return {
            qid: index
            for key, value in labels.items()
            if (qid := self.keys.get(key)) is not None and (index := self._matchers[qid].index(value)) is not None
        }

    def apply(self, labels: dict[str, Any]) -> dict[str, Any]:
        """Return one row's gold by question id.

        Labels for other questions are left out, and a misfit raises InputError.
        """
        gold = {}
        for key, value in labels.items():
            if (qid := self._question_id(key)) is not None:
                matcher = self._matchers[qid]
                if (index := matcher.index(value)) is not None:
                    gold[qid] = matcher.golds[index]
                elif not is_empty(value):
                    raise InputError("A label does not fit.", [Problem(None, matcher.misfit(qid, value))])
        return gold

    def lenient(self, labels: dict[str, Any]) -> dict[str, Any]:
        """Respell labels for showing. Unlike in `respell`, a label that does not fit stays as it was typed."""
        shown = {}
        for key, value in labels.items():
            if (qid := self._question_id(key)) is None:
                shown[key] = value
            else:
                index = self._matchers[qid].index(value)
                shown[qid] = value if index is None else self._matchers[qid].golds[index]
        return shown

    def respell(self, labels: dict[str, Any]) -> dict[str, Any]:
        """Respell labels for storing. Unlike in `apply`, labels for other questions are kept as they were typed."""
        gold = self.apply(labels)
        if len(gold) == len(labels):
            return gold
        return gold | {key: value for key, value in labels.items() if self._question_id(key) is None}

    def respelled(self, census: Census) -> Census:
        """Return the census of the same rows after `respell`."""
        labels: dict[str, ValueCounts] = {}
        for key, tally in census.labels.items():
            if key not in self.keys:
                labels[key] = tally
                continue
            merged = labels.setdefault(self.keys[key], ValueCounts(tally.most))
            merged.other += tally.other
            for value, count in tally.items():
                for gold in self.respell({key: value}).values():
                    merged.add(gold, count)
        return replace(census, labels=labels)

    def _question_id(self, key: str) -> str | None:
        return self._keys[key] if key in self._keys else self._ids.find(key)


class _Matcher:
    """Finds the gold value that a typed label means, for one question."""

    def __init__(
        self, question: Question, column: list[tuple[Any, int]], first_level: int | None, answers: bool
    ) -> None:
        self._options = labels_of(question)
        self.golds = self._options if answers else golds_of(question)
        self._type = question["type"]
        self._texts = [text_of(gold) for gold in self.golds]
        self._names = Names(self._texts)
        self._numbers = [number_of(text) for text in self._texts]
        self._known: dict[Token, int | None] = {}
        self._undecided = False
        self.unlisted = Names(())
        if self._type == "score" and all(number is None for number in self._numbers):
            self._number_levels(column, first_level)

    def _number_levels(self, column: list[tuple[Any, int]], first: int | None) -> None:
        """Number a Score's levels.

        A level such as "1 - poor" brings its number. Others count from 0 or from 1, as the column's least and greatest
        values show.
        """
        leading = [Decimal(match[1]) for text in self._texts if (match := _LEADING_NUMBER.match(text))]
        if len(set(leading)) == len(self.golds):
            self._numbers = list(leading)
            return
        # A number with no rows left has been corrected, and counts only if the others do not settle it.
        for least in (1, 0):
            used = {number_of(value) for value, count in column if count >= least}
            if first is None and (0 in used) != (len(self.golds) in used):
                first = int(0 not in used)
        if first is None:
            self._undecided = True
        else:
            self._numbers = [Decimal(first + index) for index in range(len(self.golds))]

    def index(self, value: Any) -> int | None:
        key = token(value)
        if key in self._known:
            return self._known[key]
        index = None if is_empty(value) else self._find(value)
        if index is None and self.unlisted.alike(text_of(value)):
            index = self._find(NONE_OF_THESE)
        if len(self._known) < _REMEMBERED and (index is not None or json_chars(value) < 1_000):
            self._known[key] = index
        return index

    def _find(self, value: Any) -> int | None:
        if self._type == "noul":
            answer = yes_no(value)
            return None if answer is None else int(answer)
        if (name := self._names.find(text_of(value))) is not None:
            return self._texts.index(name)
        if (number := number_of(value)) is not None:
            return self._numbers.index(number) if self._numbers.count(number) == 1 else None
        # A spreadsheet or YAML 1.1 may have turned an option named "yes" into TRUE.
        answer, answers = yes_no_word(value), [yes_no_word(text) for text in self._texts]
        if answer is not None and answers.count(True) == answers.count(False) == 1:
            return answers.index(answer)
        return None

    def misfit(self, qid: str, value: Any) -> str:
        subject = f"{quoted(value)} does not fit {quoted(qid)}"
        if self._type == "noul":
            return f"{subject}, which takes yes or no. Leave it empty if the row is unlabeled."
        if alike := self._names.alike(text_of(value)):
            return f"{subject}: it could be any of {listed(alike)}. Type it exactly."
        if self._undecided and number_of(value) in range(len(self.golds) + 1):
            return (
                f"{subject}: the numbers could count its levels from 0 or from 1. Write the levels' names "
                f"({listed(self.golds)}), or say where the numbers start when you import the file."
                + in_a_mapping({"first_level": 0}, {"first_level": 1})
            )
        return f"{subject}, which takes {listed(self._options)}.{suggestion(text_of(value), self._texts)}"
