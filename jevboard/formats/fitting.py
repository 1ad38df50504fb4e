"""How a baseline's answers, spelled as its author typed them, meet a set of questions."""

from itertools import islice
from typing import Any, Self

from jevboard.evals.baselines import Rules
from jevboard.evals.questions import Questions, golds_of, label_name
from jevboard.formats.census import Census
from jevboard.formats.labels import Fit
from jevboard.formats.problems import listed, quoted
from jevboard.formats.rows import LabeledRow

_MOST_MISFITS = 10


def dead_rules(rules: Rules) -> list[str]:
    """Return a message for each rule whose `when` cannot hold."""
    return [
        f"Rule {number} of {quoted(qid)} can never apply: it waits for {quoted(other)} to be {quoted(value)}, and the "
        f"rules for that only answer {listed(dict.fromkeys(map(label_name, rules.questions[other].answers())))}."
        for qid, number, other, value in islice(rules.unmet(), _MOST_MISFITS)
    ]


class BaselineFit:
    """Answers are matched to labels by the rules for a dataset's labels. One that matches none is no answer.

    With `gold`, it reads the labels that they are held against.
    """

    def __init__(
        self, answers: Census, questions: Questions, first_level: int | None = None, *, gold: bool = False
    ) -> None:
        self._answers, self._fit = answers, Fit(answers, questions, first_level, answers=not gold)
        self._golds = {qid: golds_of(question) for qid, question in questions.items()}
        self.indexes = self._fit.indexes
        self.answered = [qid for qid in questions if qid in self._fit.keys.values()]
        self.strays = self._fit.unmatched

    @classmethod
    def of_rules(cls, rules: Rules, questions: Questions) -> Self:
        answers = (LabeledRow("", {qid: value}) for qid, own in rules.questions.items() for value in own.answers())
        return cls(Census.of(answers), questions)

    def names(self, answers: dict[str, Any]) -> dict[str, str]:
        return {qid: label_name(self._golds[qid][index]) for qid, index in self.indexes(answers).items()}

    def misfits(self) -> list[str]:
        """Return a message for each answer that the question does not have."""
        answers = ({key: value} for key in self._fit.keys for value, _ in self._answers.labels[key].items())
        return [message for answer in answers for message in self._fit.misfits(answer)][:_MOST_MISFITS]

    def garbled(self) -> list[str]:
        """Return the questions that most of the answers do not fit."""
        given = {qid: self._answers.labels[key].total for key, qid in self._fit.keys.items()}
        return [qid for qid in self.answered if 2 * sum(self._fit.counts[qid]) < given[qid]]

    def warnings(self, asked: list[str]) -> list[str]:
        """Say what handicaps the baseline on the questions that were `asked`."""
        warnings = [f"{misfit} Where the baseline answers so, it counts as wrong." for misfit in self.misfits()]
        if unanswered := [qid for qid in asked if qid not in self.answered]:
            warnings.append(
                f"The baseline does not answer {listed(unanswered)}, so it gets every row with that label wrong."
            )
        return warnings

    def stray_warnings(self) -> list[str]:
        return [f"There is no question {quoted(key)}, so its rules decide nothing." for key in self.strays]
