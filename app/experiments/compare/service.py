"""One run against another, paired on state and question id."""

from functools import cached_property
from typing import Any

import numpy as np
from sqlalchemy.orm import Session

from app.core.db.tables.runs import Run, RunKind, RunStatus
from app.core.kit.actors import Actor
from app.core.kit.errors import NotFound
from app.core.kit.lookup import find
from app.core.kit.paging import Page, Window
from app.experiments.baselines.verdicts import label_at
from app.experiments.compare.differences import differences
from app.experiments.compare.schemas import Given, PairedRow, Terms
from app.runs.asking.columns import outcomes_of
from app.runs.asking.details import details_at, has_labels, lacks_labels
from jevboard.evals.arrays import Ints
from jevboard.evals.compare import Change, Pairing, QuestionComparison
from jevboard.evals.outcomes import Outcomes
from jevboard.formats.problems import counted, listed, quoted


class RunPair:
    """Two runs, paired on each question. An unfinished run takes part with its rows so far."""

    def __init__(self, session: Session, actor: Actor, terms: Terms) -> None:
        self.terms, self._session = terms, session
        self.runs = find(session, Run, terms.a, actor), find(session, Run, terms.b, actor)
        self.outcomes = outcomes_of(session, self.runs[0]), outcomes_of(session, self.runs[1])
        self._pairings = {
            qid: Pairing(*self.outcomes, qid, terms.tolerance, terms.target, terms.gate)
            for qid in sorted(self.runs[0].questions | self.runs[1].questions)
        }

    @cached_property
    def questions(self) -> dict[str, QuestionComparison]:
        return {qid: pairing.compared() for qid, pairing in self._pairings.items()}

    def pairing(self, qid: str) -> Pairing:
        if qid not in self._pairings:
            raise NotFound(f"Neither run has a question {quoted(qid)}. They have {listed(self._pairings)}.")
        return self._pairings[qid]

    @property
    def is_repeat(self) -> bool:
        """Whether both asked the same model the same questions, with no label corrected in between."""
        return not {"wording", "model", "labels"} & set(differences(*self.runs))

    def warnings(self) -> list[str]:
        a, b = self.runs
        warnings = [
            f"Run {run.id} is {run.status}, so only its {counted(len(outcomes), 'row')} so far can be compared."
            for run, outcomes in zip(self.runs, self.outcomes, strict=True)
            if run.status != RunStatus.DONE
        ]
        warnings += [
            f"The label for {quoted(qid)} differs between the runs on {counted(result.relabeled, 'paired row')}. Each "
            "run is scored on its own labels, so a fix or a break there may be the label's doing."
            for qid, result in self.questions.items()
            if result.relabeled
        ]
        warnings += [lacks_labels(run, "A comparison") for run in dict.fromkeys(self.runs) if not has_labels(run)]
        warnings += dict.fromkeys(a.caveats + b.caveats)
        later = max(self.runs, key=lambda run: run.id)
        if a is b:
            warnings.append("Both sides are the same run.")
        elif self.is_repeat and later.kind == RunKind.ASK and not later.fresh and a.endpoint == b.endpoint:
            warnings.append(
                f"Run {later.id} reused stored answers where it could. To see what flips, start a fresh repeat."
            )
        return warnings

    def rows(self, qid: str, change: Change, window: Window) -> Page[PairedRow]:
        """Return a page of the rows behind one of the comparison's counts."""
        found = self.pairing(qid).rows(change)
        a, b = (
            self._side(side, qid, index[window.offset : window.offset + window.limit])
            for side, index in enumerate(found)
        )
        items = [
            PairedRow(state_b if state_a is None else state_a, given_a, given_b)
            for (state_a, given_a), (state_b, given_b) in zip(a, b, strict=True)
        ]
        return Page(items, len(found[0]))

    def _side(self, side: int, qid: str, index: Ints) -> list[tuple[Any, Given | None]]:
        """Read one run's state and answer on each of these rows. Both are None for -1, a row that it lacks."""
        answers = [_given(self.outcomes[side], qid, row, self.terms.tolerance) if row >= 0 else None for row in index]
        details = details_at(self._session, self.runs[side], [each.position for each in answers if each])
        return [(details[each.position].state if each else None, each) for each in answers]


def _given(outcomes: Outcomes, qid: str, row: int, tolerance: int) -> Given:
    cell = outcomes.columns[qid].take(np.array([row]))
    labels = label_at(cell, cell.gold[0]), label_at(cell, cell.predicted[0])
    confidence = round(float(cell.confidence[0]), 12)
    return Given(int(outcomes.position[row]), *labels, confidence, bool(cell.miss[0] <= tolerance))
