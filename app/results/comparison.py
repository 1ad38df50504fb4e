"""One run against another, paired on state and question id."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from sqlalchemy.orm import Session

from app.baselines.verdicts import label_at
from app.db.tables.runs import IMPORTING, Run
from app.kit.actors import Actor
from app.kit.errors import NotFound
from app.kit.lookup import find
from app.kit.paging import Page, Window
from app.results.differences import differences
from app.results.terms import Terms
from app.runs.columns import outcomes_of
from app.runs.details import details_at
from jevboard.evals.arrays import Ints, Mask
from jevboard.evals.compare import Pairing, QuestionComparison, compare_question, pair
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.samples import Sample
from jevboard.formats.problems import counted, listed, quoted

Change = Literal[
    "fixed",
    "broken",
    "flipped",
    "crossed",
    "flipped_across",
    "flipped_past_gate",
    "both_right",
    "both_wrong",
    "covered_a",
    "covered_b",
    "paired",
    "unpaired",
]


@dataclass(frozen=True)
class Compared(QuestionComparison):
    """Pairs are (a, b). `gates` are each run's loosest at `target` on the paired rows, with no guard.

    `flips` counts changed predictions. `crossings` counts rows on different sides of `gate`, `flips_across` those that
    did both, and `flips_past_gate` the flips that it lets through in either run. `relabeled` rows differ in their gold.
    """

    gate: float | None
    flips_across: int
    relabeled: int


@dataclass(frozen=True)
class Given:
    """One run's answer on a row. `confidence` is the one that gates compare."""

    position: int
    gold: str | None
    predicted: str | None
    confidence: float
    correct: bool


@dataclass(frozen=True)
class PairedRow:
    """An unpaired row has one side only. `state` is None where no run that has the row has its text."""

    state: Any
    a: Given | None
    b: Given | None


class Comparison:
    """An unfinished run takes part with its rows so far."""

    def __init__(self, session: Session, actor: Actor, terms: Terms) -> None:
        self.terms, self._session = terms, session
        self.runs = _find_run(session, actor, terms.a), _find_run(session, actor, terms.b)
        self.outcomes = outcomes_of(session, self.runs[0]), outcomes_of(session, self.runs[1])
        self._pairings: dict[str, Pairing] = {}
        self._compared: dict[str, Compared] = {}

    @property
    def ids(self) -> list[str]:
        return sorted(self.runs[0].questions | self.runs[1].questions)

    def questions(self) -> dict[str, Compared]:
        return {qid: self.question(qid) for qid in self.ids}

    def question(self, qid: str) -> Compared:
        if qid not in self._compared:
            pairing, terms = self.pairing(qid), self.terms
            result = compare_question(*self.outcomes, qid, terms.tolerance, terms.target)
            gate = result.gates[0].cut if terms.gate is None and result.gates[0] else terms.gate
            counts = {change: int(rows.sum()) for change, rows in self._changes(pairing, result, gate).items()}
            result = replace(result, crossings=counts["crossed"], flips_past_gate=counts["flipped_past_gate"])
            self._compared[qid] = Compared(
                **vars(result), gate=gate, flips_across=counts["flipped_across"], relabeled=self._relabeled(qid)
            )
        return self._compared[qid]

    def pairing(self, qid: str) -> Pairing:
        if qid not in self.ids:
            raise NotFound(f"Neither run has a question {quoted(qid)}. They have {listed(self.ids)}.")
        if qid not in self._pairings:
            self._pairings[qid] = pair(*self.outcomes, qid)
        return self._pairings[qid]

    @property
    def is_repeat(self) -> bool:
        """The same questions, in the same words, to the same model, with no label corrected in between."""
        return not {"wording", "model", "labels"} & set(differences(*self.runs))

    def warnings(self) -> list[str]:
        a, b = self.runs
        warnings = [
            f"Run {run.id} is {run.status}, so only its {counted(len(outcomes), 'row')} so far can be compared."
            for run, outcomes in zip(self.runs, self.outcomes, strict=True)
            if run.status != "done"
        ]
        warnings += [
            f"The label for {quoted(qid)} differs between the runs on {counted(result.relabeled, 'paired row')}. Each "
            "run is scored on its own labels, so a fix or a break there may be the label's doing."
            for qid, result in self.questions().items()
            if result.relabeled
        ]
        later = max(self.runs, key=lambda run: run.id)
        if a is b:
            warnings.append("Both sides are the same run.")
        elif self.is_repeat and later.kind == "ask" and not later.fresh and a.endpoint == b.endpoint:
            warnings.append(
                f"Run {later.id} reused stored answers where it could. To see what flips, start a fresh repeat."
            )
        return warnings

    def rows(self, qid: str, change: Change, window: Window) -> Page[PairedRow]:
        """Fixed and broken rows come with the most confident miss first, and the others in row order."""
        pairing, shown = self.pairing(qid), slice(window.offset, window.offset + window.limit)
        if change == "unpaired":
            only_a, only_b = self._unpaired(qid, 0), self._unpaired(qid, 1)
            index_a = np.concatenate([only_a, np.full(len(only_b), -1)])
            index_b = np.concatenate([np.full(len(only_a), -1), only_b])
        else:
            result = self.question(qid)
            found = np.flatnonzero(self._changes(pairing, result, result.gate)[change])
            if change in ("fixed", "broken"):
                found = found[np.argsort(-pairing.samples[change == "broken"].confidence[found], kind="stable")]
            index_a, index_b = pairing.index[0][found], pairing.index[1][found]
        sides = list(zip(self._given(qid, 0, index_a[shown]), self._given(qid, 1, index_b[shown]), strict=True))
        states = self._states(0, [a for a, _ in sides])
        others = self._states(1, [b if state is None else None for (_, b), state in zip(sides, states, strict=True)])
        items = [
            PairedRow(other if state is None else state, *both)
            for state, other, both in zip(states, others, sides, strict=True)
        ]
        return Page(items, len(index_a))

    def _changes(self, pairing: Pairing, result: QuestionComparison, gate: float | None) -> dict[Change, Mask]:
        right_a, right_b = (sample.correct(self.terms.tolerance) for sample in pairing.samples)
        past_a, past_b = (_past(sample, gate) for sample in pairing.samples)
        own_a, own_b = (point.cut if point else None for point in result.gates)
        flipped = ~pairing.agree
        return {
            "fixed": right_b & ~right_a,
            "broken": right_a & ~right_b,
            "flipped": flipped,
            "crossed": past_a != past_b,
            "flipped_across": flipped & (past_a != past_b),
            "flipped_past_gate": flipped & (past_a | past_b),
            "both_right": right_a & right_b,
            "both_wrong": ~right_a & ~right_b,
            "covered_a": _past(pairing.samples[0], own_a),
            "covered_b": _past(pairing.samples[1], own_b),
            "paired": np.ones(len(flipped), np.bool_),
        }

    def _relabeled(self, qid: str) -> int:
        index_a, index_b = self.pairing(qid).index
        if not len(index_a):
            return 0
        a, b = (outcomes.columns[qid] for outcomes in self.outcomes)
        as_b = np.array([b.names.index(name) if name in b.names else -2 for name in a.names])
        return int((as_b[a.gold[index_a]] != b.gold[index_b]).sum())

    def _unpaired(self, qid: str, side: int) -> Ints:
        outcomes = self.outcomes[side]
        if qid not in outcomes.columns:
            return np.zeros(0, np.int64)
        gated = outcomes.gated(qid)
        return np.setdiff1d(gated.index[gated.sample.first], self.pairing(qid).index[side], assume_unique=True)

    def _given(self, qid: str, side: int, index: Ints) -> list[Given | None]:
        outcomes = self.outcomes[side]
        return [None if row < 0 else _given(outcomes, qid, row, self.terms.tolerance) for row in index.tolist()]

    def _states(self, side: int, rows: list[Given | None]) -> list[Any]:
        details = details_at(self._session, self.runs[side], [row.position for row in rows if row])
        return [details[row.position].state if row else None for row in rows]


def _past(sample: Sample, gate: float | None) -> Mask:
    """A plain `>=`, as the readers of thresholds.json apply it."""
    return sample.confidence >= (np.inf if gate is None else gate)


def _given(outcomes: Outcomes, qid: str, row: int, tolerance: int) -> Given:
    cell = outcomes.columns[qid].take(np.array([row]))
    return Given(
        int(outcomes.position[row]),
        label_at(outcomes.columns[qid], cell.gold[0]),
        label_at(outcomes.columns[qid], cell.predicted[0]),
        round(float(cell.confidence[0]), 12),
        bool(cell.miss[0] <= tolerance),
    )


def _find_run(session: Session, actor: Actor, run_id: int) -> Run:
    run = find(session, Run, run_id, actor)
    if run.status == IMPORTING:
        raise NotFound(f"There is no run {run_id}.")
    return run
