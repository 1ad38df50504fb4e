"""One mix-up of a run: the rows that were confused, and the others that a rewording could break."""

from functools import cached_property

import numpy as np
from sqlalchemy.orm import Session

from app.core.db.tables.runs import Run, RunPurpose
from app.core.kit.errors import Conflict, NotFound
from app.experiments.workbench.schemas import USUAL_OTHERS, BenchOut, BenchRow, GroupName, MixUp
from app.experiments.workbench.wording import descriptions_of
from app.runs.asking.columns import open_outcomes
from app.runs.asking.details import details_at, require_labels
from app.runs.asking.service import require_done, rows_of
from jevboard.evals.arrays import Ints, unsigned
from jevboard.evals.outcomes import Column, Outcomes
from jevboard.evals.questions import estimated_tokens, gold_names, json_chars
from jevboard.evals.usage import cost_of
from jevboard.formats.problems import listed, quoted

MOST_ROWS = 100


def require_workable(run: Run) -> None:
    rows_of(run)
    require_done(run)
    require_labels(run, "Rewording")
    if run.purpose in (RunPurpose.TRIAL, RunPurpose.SEALED):
        raise Conflict(
            "This run has only sealed or picked rows, so it cannot be reworded. Start from a run on the leaderboard."
        )


def mix_ups(session: Session, run: Run) -> list[MixUp]:
    """Count a run's mix-ups, the most frequent first. Sealed rows are left out, and a state counts once."""
    require_workable(run)
    outcomes, found = open_outcomes(session, run), []
    for qid, column in outcomes.columns.items():
        wrong = column.take(_scored(outcomes, qid))
        pairs = np.column_stack([wrong.gold, wrong.predicted])[wrong.gold != wrong.predicted]
        for (gold, predicted), rows in zip(*np.unique(pairs, axis=0, return_counts=True), strict=True):
            found.append(MixUp(qid, column.names[gold], column.names[predicted], int(rows)))
    return sorted(found, key=lambda one: -one.rows)


class Bench:
    """`gold` and `predicted` index the question's golds. Indexes of rows are into `outcomes`, which has none sealed."""

    def __init__(self, session: Session, run: Run, qid: str, gold: int, predicted: int) -> None:
        require_workable(run)
        self._session, self.run, self.qid, self.gold, self.predicted = session, run, qid, gold, predicted
        self.outcomes = open_outcomes(session, run)
        self.column = self.outcomes.columns[qid]
        self.names = self.column.names[gold], self.column.names[predicted]

    @classmethod
    def named(cls, session: Session, run: Run, qid: str, gold: str, predicted: str) -> "Bench":
        if qid not in run.questions:
            raise NotFound(f"The run has no question {quoted(qid)}. It has {listed(run.questions)}.")
        names = gold_names(run.questions[qid])
        if gold == predicted or not {gold, predicted} <= set(names):
            raise NotFound(f"A mix-up of {quoted(qid)} is between two of {listed(names)}.")
        return cls(session, run, qid, names.index(gold), names.index(predicted))

    @cached_property
    def groups(self) -> dict[GroupName, Ints]:
        """Group the rows. Within a group they are in order of hash, which is random but the same in every trial."""
        index = _scored(self.outcomes, self.qid)
        index = index[np.argsort(unsigned(self.outcomes.state[index]), kind="stable")]
        rows, pair = self.column.take(index), (self.gold, self.predicted)
        near = np.isin(rows.gold, pair)
        confused = near & np.isin(rows.predicted, pair) & (rows.gold != rows.predicted)
        return {"confused": index[confused], "neighbours": index[near & ~confused], "others": index[~near]}

    def drawn(self, others: int = USUAL_OTHERS) -> Ints:
        """Pick a trial's rows. Half of the others have one of the two labels, where a rewording breaks most."""
        confused, neighbours, rest = self.groups.values()
        near = neighbours[: max(others // 2, others - len(rest))]
        return np.concatenate([confused[:MOST_ROWS], near, rest[: others - len(near)]])

    def shown(self) -> BenchOut:
        question, confused, drawn = self.column.question, self.groups["confused"], self.drawn()
        tokens = sum(estimated_tokens(int(chars) + json_chars(question)) for chars in self.outcomes.chars[drawn])
        return BenchOut(
            self.qid,
            *self.names,
            instructions=question.get("instructions"),
            descriptions={name: about for name, about in descriptions_of(question).items() if name in self.names},
            confused=len(confused),
            rows=self.rows(confused),
            trial_rows=len(drawn),
            cost=cost_of(tokens, self.run.price),
        )

    def rows(self, index: Ints, after: Column | None = None) -> list[BenchRow]:
        """Describe rows, the most confident first. `after` has a trial's answer for each of `index`."""
        before, positions = self.column.take(index), self.outcomes.position[index].tolist()
        order = np.argsort(-before.confidence, kind="stable")[:MOST_ROWS].tolist()
        details = details_at(self._session, self.run, [positions[row] for row in order])
        return [
            BenchRow(
                positions[row],
                details[positions[row]].state,
                before.names[before.gold[row]],
                *_answer(before, row),
                *(_answer(after, row) if after else (None, None)),
            )
            for row in order
        ]


def _answer(column: Column, row: int) -> tuple[str, float]:
    return column.names[column.predicted[row]], round(float(column.confidence[row]), 12)


def _scored(outcomes: Outcomes, qid: str) -> Ints:
    gated = outcomes.gated(qid)
    return gated.index[gated.sample.first]
