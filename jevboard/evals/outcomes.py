"""A run's scored answers, as columns with one entry for each row."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from jevboard.evals.arrays import Floats, Ints, Mask, every, unsigned
from jevboard.evals.groups import NO_GROUP, Grouping, field_of
from jevboard.evals.questions import COMPOSITE, Lists, Question, gated_ids, gold_names, label_names
from jevboard.evals.samples import NEVER, WRONG, Evidence, RunSetup, Sample
from jevboard.evals.scoring import confidence_of

NONE = -1  # in `gold`, an unlabeled row; in `predicted`, an unanswered one


@dataclass(frozen=True)
class Column:
    """One question. `gold` and `predicted` index its `names`; `value` and `probability` are as in a Reading.

    `unasked` marks the rows that were never put to Jev, where some of those have been labeled since. They have no
    answer, but they say nothing of how often Jev gives none.
    """

    question: Question
    gold: Ints
    predicted: Ints
    value: Floats
    probability: Floats
    unasked: Mask | None = None

    @property
    def kind(self) -> str:
        return str(self.question["type"])

    @cached_property
    def names(self) -> list[str]:
        return gold_names(self.question)

    @cached_property
    def options(self) -> list[str]:
        """Return the labels in `names` that Jev can give as an answer."""
        return label_names(self.question)

    @property
    def labeled(self) -> Mask:
        return self.gold > NONE

    @property
    def labeled_and_asked(self) -> Mask:
        return self.labeled if self.unasked is None else self.labeled & ~self.unasked

    @property
    def answered(self) -> Mask:
        return self.predicted > NONE

    @property
    def scored(self) -> Mask:
        return self.labeled & self.answered

    @property
    def unanswered(self) -> Mask:
        return self.labeled & ~self.answered

    @property
    def confidence(self) -> Floats:
        return confidence_of(self.kind, self.value)

    @property
    def miss(self) -> Ints:
        if self.kind == "score":
            distance: Ints = np.abs(self.predicted - self.gold).astype(np.uint8)
            return distance
        return np.where(self.predicted == self.gold, np.uint8(0), np.uint8(WRONG))

    def take(self, which: Ints | Mask) -> "Column":
        parts = self.gold[which], self.predicted[which], self.value[which], self.probability[which]
        return Column(self.question, *parts, None if self.unasked is None else self.unasked[which])


@dataclass(frozen=True)
class Gated:
    """The rows that one gate is measured on: where they are in the run, and their sample, in row order."""

    index: Ints
    sample: Sample


@dataclass(frozen=True)
class Outcomes:
    """`position` is each row's place in its dataset, `state` its pairing hash, `chars` its size or NONE.

    `meta` has the rows' groups by those meta fields that the caller has read, since reading one takes a pass over them.
    """

    source: RunSetup
    position: Ints
    state: Ints
    chars: Ints
    columns: dict[str, Column]
    meta: dict[str, Grouping] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.position)

    @property
    def gate_names(self) -> list[str]:
        """Name the gates: each question, and then the composite if two or more questions are gated."""
        return sorted(self.columns) + [COMPOSITE] * (len(gated_ids(self.source.questions)) > 1)

    def take(self, which: Ints | Mask) -> "Outcomes":
        columns = {qid: column.take(which) for qid, column in self.columns.items()}
        meta = {name: grouping.take(which) for name, grouping in self.meta.items()}
        return Outcomes(self.source, self.position[which], self.state[which], self.chars[which], columns, meta)

    @classmethod
    def joined(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        """Put together different rows of one dataset that were asked the same questions, in order of position."""

        def together(values: Sequence[object], names: str) -> list[Any]:
            return [np.concatenate([getattr(each, name) for each in values]) for name in names.split()]

        columns = {
            qid: Column(
                each.question, *together([one.columns[qid] for one in parts], "gold predicted value probability")
            )
            for qid, each in parts[0].columns.items()
        }
        position, state, chars = together(parts, "position state chars")
        return cls(parts[0].source, position, state, chars, columns).take(np.argsort(position))

    def at(self, positions: Ints) -> Mask:
        """Mark the rows at these positions."""
        return np.isin(self.position, positions)

    def grouping(self, by: str) -> Grouping:
        """Give each row its group under a goal's or a policy's `by`. A meta field must have been read into `meta`."""
        if (name := field_of(by)) is not None:
            return self.meta[name]
        if column := self.columns.get(by):
            return Grouping(column.options, column.predicted)
        return Grouping([], np.full(len(self), NO_GROUP))

    def relabeled(self, gold: Ints) -> "Outcomes":
        """Score the same answers against other labels.

        `gold` has a line for each question, in the order of `columns`.
        """
        lines = zip(self.columns.items(), gold, strict=True)
        return replace(self, columns={qid: replace(column, gold=line) for (qid, column), line in lines})

    @property
    def gold(self) -> Ints:
        """Return a copy of the labels, in the form that `relabeled` takes."""
        return np.stack([column.gold for column in self.columns.values()])

    def labeled(self, ids: Iterable[str]) -> Mask:
        """Mark the rows that have a label for each of these questions."""
        return every(self.columns[qid].labeled for qid in ids)

    def answered(self, ids: Iterable[str]) -> Mask:
        """Mark the rows that have a usable answer to each of these questions."""
        return every(self.columns[qid].answered for qid in ids)

    def confidence(self, ids: Sequence[str], lists: Lists | None = None) -> Floats:
        """Give each row its lowest confidence, or NEVER if it lacks an answer or has one that always escalates."""
        lowest = np.minimum.reduce([self.columns[qid].confidence for qid in ids])
        return np.where(self.answered(ids) & ~self.listed(lists or {}), lowest, NEVER)

    def asked(self, qid: str) -> Mask:
        return self.columns[qid].labeled | self.source.unlabeled

    def lacking(self, qid: str) -> Mask:
        """Mark the rows that were asked a question, with a label or without, and have no usable answer."""
        return self.asked(qid) & ~self.columns[qid].answered

    def questions_of(self, name: str) -> list[str]:
        """Return the questions that a question's gate, or the composite, reads."""
        return gated_ids(self.source.questions) if name == COMPOSITE else [name]

    def gated(self, name: str, lists: Lists | None = None) -> Gated:
        """Return the rows of a question's gate, or of the composite. No gate reaches the answers in `lists`."""
        if name == COMPOSITE:
            return self.composite(self.questions_of(name), lists)
        column = self.columns[name]
        return self._gated(column.kind, [column], column.confidence, column.miss, lists)

    def row_gated(self, ids: Sequence[str], lists: Lists | None = None) -> Gated:
        """Return the rows of the gate that these questions decide together."""
        return self.composite(ids, lists) if len(ids) > 1 else self.gated(ids[0], lists)

    def composite(self, ids: Sequence[str], lists: Lists | None = None) -> Gated:
        """Return the rows that are scored on all of `ids`.

        Each is as confident as its least confident answer, and as wrong as its worst.
        """
        columns = [self.columns[qid] for qid in ids]
        confidence = np.minimum.reduce([column.confidence for column in columns])
        miss = np.maximum.reduce([column.miss for column in columns])
        return self._gated("composite", columns, confidence, miss, lists)

    def listed(self, lists: Lists) -> Mask:
        """Mark the rows that have an answer that always escalates."""
        found = np.zeros(len(self), np.bool_)
        for qid, names in lists.items():
            if column := self.columns.get(qid):
                found |= np.isin(column.predicted, [at for at, name in enumerate(column.options) if name in names])
        return found

    def unanswered(self, name: str) -> Mask:
        """Mark the rows that a gate could not score, although they have labels for all of its questions."""
        ids = self.questions_of(name)
        return self.labeled(ids) & ~self.answered(ids)

    def yes(self, qid: str) -> Gated:
        """Read a Noul as a flag: the confidence is P(yes), and a row is right when its gold is yes."""
        column = self.columns[qid]
        return self._gated("yes", [column], column.value, np.where(column.gold == 1, 0, WRONG).astype(np.uint8))

    def evidence(self) -> Evidence:
        return Evidence(
            self.source,
            {name: self.gated(name).sample for name in self.gate_names},
            {qid: self.yes(qid).sample for qid in sorted(self.columns) if self.columns[qid].kind == "noul"},
            self.fingerprint,
        )

    @cached_property
    def fingerprint(self) -> str:
        ordered = np.sort(unsigned(self.state)).astype("<u8")
        return hashlib.sha256(ordered.tobytes()).hexdigest()[:16]

    def first_of_each_state(self, index: Ints) -> Mask:
        """Mark the rows at `index` whose state has not come up before among them."""
        first = np.ones(len(index), np.bool_)
        repeats = np.flatnonzero(self._repeated[index])
        first[repeats] = False
        first[repeats[np.unique(self.state[index[repeats]], return_index=True)[1]]] = True
        return first

    @cached_property
    def _repeated(self) -> Mask:
        ordered = np.sort(self.state)
        return np.isin(self.state, ordered[1:][ordered[1:] == ordered[:-1]])

    def _gated(
        self, kind: str, columns: list[Column], confidence: Floats, miss: Ints, lists: Lists | None = None
    ) -> Gated:
        labeled = every(column.labeled_and_asked for column in columns)
        answered = every(column.answered for column in columns)
        if lists:
            confidence = np.where(self.listed(lists), NEVER, confidence)
        index, rows, limit = np.flatnonzero(labeled & answered), int(labeled.sum()), NEVER
        if self.source.acted_only:
            # An unlabeled row that was never asked could have any confidence.
            known = labeled if self.source.reach is None else labeled & self.at(self.source.reach)
            unknown = confidence[answered & ~known] if self.source.unlabeled else np.ones(len(self) - known.sum())
            rows, limit = len(self), float(unknown.max(initial=NEVER))
        first, ones = self.first_of_each_state(index), np.ones(len(index), np.int32)
        return Gated(index, Sample(kind, confidence[index], miss[index], first, ones, rows - len(index), limit))
