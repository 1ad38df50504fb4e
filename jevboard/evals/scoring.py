"""Reading one raw answer: what was predicted, and how confidently."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

from jevboard.evals.arrays import Floats
from jevboard.evals.questions import Question, golds_of, labels_of

Values = TypeVar("Values", float, Floats)
# What a Choice or a Score is gated on: the answer's own confidence, or its top probability, which is higher.
Measure = Literal["confidence", "probability"]
NO_CONFIDENCE = "the answer has no confidence"

# Probabilities come with two decimals, so a mean level may overshoot the scale by this much a level.
_ROUNDING = 0.01


class Unusable(ValueError):
    """An answer that cannot be scored. Its text is the reason that is recorded."""


class Reading(NamedTuple):
    """`predicted` indexes the question's labels. `value` is the confidence, or P(yes) for a Noul.

    `probability` is that of the predicted answer, NaN where the answer has none.
    """

    predicted: int
    value: float
    probability: float


def noul_confidence(yes: Values) -> Values:
    return abs(yes - 0.5) * 2


def confidence_of(kind: str, value: Values) -> Values:
    """Return what a gate compares with its threshold, from a Reading's `value` or a column of them."""
    return noul_confidence(value) if kind == "noul" else value


def substitute_warnings(qids: Sequence[str]) -> list[str]:
    """Say that these questions' answers have no confidence, if there are any such questions."""
    if not qids:
        return []
    return [
        f"The answers to {', '.join(qids)} have no confidence, so their gates are on the top probability. Jevboard's "
        "clients apply them so. Another reader of thresholds.json reads only a confidence, and cannot."
    ]


class Scorer:
    """Reads answers to one question. An answer that lacks the `measure` is unusable.

    With no `measure`, as while a run is still being answered, an answer is read by its confidence if it has one, and
    otherwise by its top probability. `measures` collects those that were used, so that the caller can keep to one.
    """

    def __init__(self, question: Question, measure: Measure | None = None) -> None:
        self.kind: str = question["type"]
        self.labels, self._question, self._measure = labels_of(question), question, measure
        self.measures: set[Measure] = set()
        self._options = {label: index for index, label in enumerate(self.labels) if isinstance(label, str)}

    @property
    def substituted(self) -> bool:
        """Say whether every answer so far was read by its top probability."""
        return self.measures == {"probability"}

    @cached_property
    def golds(self) -> list[Any]:
        return golds_of(self._question)

    def gold_index(self, gold: Any) -> int:
        """Return the position of a gold label in the question's own spelling. Raises ValueError for any other."""
        if isinstance(gold, str) and gold in self._options:
            return self._options[gold]
        return self.golds.index(gold)

    def read(self, answer: Any) -> Reading:
        """Read an answer. Raise Unusable if it is missing, not finite, out of range or not among the options."""
        if not isinstance(answer, dict):
            raise Unusable("the reply has no answer to this question")
        if self.kind == "noul":
            yes = _fraction(answer.get("noul"), "noul")
            return Reading(int(yes >= 0.5), yes, max(yes, 1 - yes))
        probabilities = _probabilities(answer)
        if self.kind == "choice":
            predicted = self._choice(answer, probabilities)
            key = self.labels[predicted]
        else:
            predicted = self._level(answer, probabilities)
            key = str(predicted)
        confidence = answer.get("confidence")
        measure = self._measure or ("probability" if confidence is None and probabilities else "confidence")
        if measure == "probability":
            confidence = max(probabilities.values(), default=None)
        value = _fraction(confidence, measure)
        self.measures.add(measure)
        return Reading(predicted, value, probabilities.get(key, math.nan))

    def _choice(self, answer: dict[str, Any], probabilities: dict[str, float]) -> int:
        choice = answer.get("choice")
        if choice is None and probabilities:
            choice = max(probabilities, key=probabilities.__getitem__)
        if choice is None:
            raise Unusable("the answer has no choice")
        if not isinstance(choice, str) or choice not in self._options:
            raise Unusable(f"the answer {choice!a:.60} is not one of the options")
        return self._options[choice]

    def _level(self, answer: dict[str, Any], probabilities: dict[str, float]) -> int:
        top = len(self.labels) - 1
        if answer.get("score") is None:
            weights = [probabilities.get(str(level), 0.0) for level in range(top + 1)]
            if not any(weights):
                raise Unusable("the answer has no score")
            return round(round(sum(level * weight for level, weight in enumerate(weights)) / sum(weights), 9))
        score = _number(answer["score"], "score")
        positions = self._legend_positions(answer.get("legend"))
        low, high = (min(positions), max(positions)) if positions else (0, top)
        slack = _ROUNDING * (high - low)
        if not low - slack <= score <= high + slack:
            raise Unusable(f"the score {score} is outside the scale, {low} to {high}")
        if positions:
            return min(range(top + 1), key=lambda level: abs(positions[level] - score))
        return min(max(round(score), 0), top)

    def _legend_positions(self, legend: Any) -> list[float]:
        """Return each level's position under a numeric legend. Jev's own legend maps the other way, and gives none."""
        if not isinstance(legend, dict) or len(self._options) != len(self.labels):
            return []
        positions = [legend.get(label) for label in self.labels]
        if not all(type(position) in (int, float) for position in positions):
            return []
        return [_number(position, "legend") for position in positions]


def _probabilities(answer: dict[str, Any]) -> dict[str, float]:
    probabilities = answer.get("probabilities")
    if not isinstance(probabilities, dict):
        return {}
    for probability in probabilities.values():
        if type(probability) is not float or not 0 <= probability <= 1:
            _fraction(probability, "probability")
    return probabilities


def _number(value: Any, name: str) -> float:
    if value is None:
        raise Unusable(f"the answer has no {name}")
    # The comparison also turns away NaN, and integers too large for a float.
    if isinstance(value, bool) or not isinstance(value, int | float) or not -1e300 < value < 1e300:
        raise Unusable(f"the answer's {name} is not a finite number")
    return float(value)


def _fraction(value: Any, name: str) -> float:
    if type(value) is float and 0 <= value <= 1:
        return value
    number = _number(value, name)
    if not 0 <= number <= 1:
        raise Unusable(f"the answer's {name}, {number}, is outside 0 to 1")
    return number
