"""What a dataset version holds: the balance of its labels, its repeats and its longest rows."""

import json
from collections import Counter
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal

from sqlalchemy.orm import Session

from app.core.db.tables.datasets import DatasetVersion
from app.core.db.tables.projects import QuestionSet
from app.core.kit.lookup import find
from app.data.datasets.rows import positions_of, scan
from jevboard.evals.questions import Question, Questions, gold_names, label_name, label_names, near_budget_chars
from jevboard.evals.recommend import MIN_ROWS, SOLID_ROWS
from jevboard.formats.census import Census
from jevboard.formats.checked import possible_label_keys
from jevboard.formats.doubts import doubts
from jevboard.formats.draft import drafted_description
from jevboard.formats.labels import Fit
from jevboard.formats.repeats import LabelConflict, RepeatCounter, Repeats
from jevboard.formats.spelling import Names


@dataclass(frozen=True)
class Balance:
    """One question's labels. `type` is None for labels that no question asks about, which are counted as typed.

    `misfits` counts the labels that the question does not take; `uncounted`, those too varied or long to list.
    `doubts` says why an option that nobody has described may be a slip.
    """

    question: str
    type: str | None
    labeled: int
    counts: dict[str, int]
    misfits: dict[str, int]
    doubts: dict[str, str]
    uncounted: int
    standing: Literal["too few rows", "provisional", "enough"]
    rows_to_gate: int
    rows_to_solid: int


class Labeling:
    """A version's labels as a question set reads them, or as typed if there is none."""

    def __init__(self, version: DatasetVersion, question_set: QuestionSet | None) -> None:
        self.version, self.question_set = version, question_set
        self.questions: Questions = question_set.questions if question_set else {}
        self.census = Census.from_json(version.census)
        self.fit = Fit(self.census, self.questions, version.first_level)
        self.near_budget_chars = near_budget_chars(self.questions.values())

    def named(self, labels: dict[str, Any]) -> dict[str, str]:
        return {qid: label_name(gold) for qid, gold in self.fit.lenient(labels).items()}

    def choices(self, balance: Balance) -> list[str]:
        """List what a row's label can be changed to."""
        question = self.questions.get(balance.question)
        return gold_names(question) if question else list(balance.counts)

    @property
    def texts_alone(self) -> bool:
        """Tell whether the rows have nothing that could be a label."""
        return not (self.fit.keys or possible_label_keys(self.census))

    @property
    def ids(self) -> list[str]:
        """List the questions that have labels, then the other labels."""
        return [qid for qid in self.questions if qid in self.fit.keys.values()] + self.fit.unmatched

    @cached_property
    def balances(self) -> list[Balance]:
        return [self._balance(qid) for qid in (*self.questions, *self.fit.unmatched)]

    @property
    def longest(self) -> list[tuple[int, int]]:
        """List the rows near the context budget that the census knows, as (characters, row number from 1)."""
        return self.census.longest(self.near_budget_chars)

    def _balance(self, qid: str) -> Balance:
        typed: Counter[str] = Counter()
        uncounted = 0
        for key, tally in self.census.labels.items():
            if self.fit.keys.get(key, key) == qid:
                uncounted += tally.other
                for value, rows in tally.items():
                    typed[self.named({key: value})[qid]] += rows
        typed = +typed
        question = self.questions.get(qid)
        names = [name for name, _ in typed.most_common()]
        if question:  # "(none of these)" is listed only where a row has it
            names = list(
                dict.fromkeys([*label_names(question), *(name for name in gold_names(question) if typed[name])])
            )
        labeled = typed.total() + uncounted
        counts = {name: typed.pop(name, 0) for name in names}
        return Balance(
            question=qid,
            type=question["type"] if question else None,
            labeled=labeled,
            counts=counts,
            misfits=dict(typed.most_common()),
            doubts=_doubts(question, counts) if question and question["type"] == "choice" else {},
            uncounted=uncounted,
            standing="too few rows" if labeled < MIN_ROWS else "provisional" if labeled < SOLID_ROWS else "enough",
            rows_to_gate=max(MIN_ROWS - labeled, 0),
            rows_to_solid=max(SOLID_ROWS - labeled, 0),
        )


def _doubts(question: Question, counts: dict[str, int]) -> dict[str, str]:
    described = question["criteria"]
    options = {name: counts[name] for name in described}
    return {name: why for name, why in doubts(options).items() if described[name] in (None, drafted_description(name))}


def labeling_of(session: Session, version: DatasetVersion, question_set_id: int | None) -> Labeling:
    if question_set_id is None:
        return Labeling(version, None)
    return Labeling(version, find(session, QuestionSet, question_set_id, version.dataset.project_id))


def repeats_of(version: DatasetVersion) -> Repeats:
    """Give the version's repeated states. The first call may read all its rows, and it must be in a session."""
    stored = version.repeats
    if stored is None:
        counter, keys = repeat_counter(version)
        stored = asdict(counter.result(keys))
        for conflict in stored["conflicts"]:
            conflict["rows"] = [at + 1 for at in positions_of(version, [row - 1 for row in conflict["rows"]])]
        version.repeats = stored
    conflicts = [LabelConflict(**conflict) for conflict in stored["conflicts"]]
    return Repeats(stored["repeated_rows"], stored["conflicting_states"], conflicts)


def repeat_counter(version: DatasetVersion) -> tuple[RepeatCounter, list[str]]:
    """Count all the version's rows, and give the label keys under which to look for conflicts."""
    census, counter = Census.from_json(version.census), RepeatCounter()
    # Files that were added to one another may spell a key differently.
    names = Names(census.labels)
    first = {key: names.alike(key)[0] for key in census.labels}

    def labels_in(text: str) -> dict[str, Any]:
        return {first[key]: label for key, label in json.loads(text).items()}

    for page in scan(version):
        states = [row.state_hash if row.erased else row.state_json for row in page]
        counter.extend(states, [row.labels_json for row in page], labels_in)
    return counter, [first[key] for key in possible_label_keys(census)]
