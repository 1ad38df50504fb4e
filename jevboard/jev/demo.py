"""The demo model: a small word matcher that answers in Jev's shape, for trying Jevboard without a key.

It weighs the words and concepts that a state shares with each option, and takes a softmax. It is not Jev.
"""

import math
import time
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from jevboard.evals.baselines import texts_in
from jevboard.evals.questions import CHARS_PER_TOKEN, Question, Questions, json_chars
from jevboard.jev.client import Reply
from jevboard.jev.faults import RequestFault
from jevboard.jev.lexicon import OPPOSITE, features, words_in

DEMO_ALIAS = "demo-model"
DEMO_VERSIONS = ("demo-model-1.0", "demo-model-2.0")

_STEM_WEIGHT = 0.45  # against 1 for a concept
_TYPICAL_WORDS = 30
_LEAD = 0.6  # the evidence that a yes needs to draw level with no, and an end of a scale with its middle
_SCALE_GAIN = 2.0  # a scale has few telling words, so each counts for more
_TOKENS_A_CALL = 300
_TOKENS_AN_ANSWER = 20


@dataclass(frozen=True)
class _Build:
    """`window` is how many words of a state are read. `sharpness` scales the evidence before the softmax."""

    window: int
    sharpness: float


# 2.0 is the cheaper successor: it reads only how a state begins, and is surer of what it finds there.
_BUILDS = dict(zip(DEMO_VERSIONS, [_Build(20_000, 2.6), _Build(50, 3.2)], strict=True))


class DemoModel:
    """Answers as one version of the demo model. It is deterministic, and safe to share between threads."""

    def __init__(self, version: str) -> None:
        if version not in _BUILDS:
            raise RequestFault(f"The demo model has no version {version!r}. Use {' or '.join(DEMO_VERSIONS)}.")
        self.version = version
        self._build = _BUILDS[version]

    def ask(self, state: Any, questions: Questions) -> Reply:
        started = time.monotonic()
        words = _words(state)[: self._build.window]
        seen = {feature: math.sqrt(count) for feature, count in features(words).items()}
        # A long text hits more words by chance, so each hit says less.
        reader = _Reader(seen, self._build.sharpness * (_TYPICAL_WORDS / max(len(words), _TYPICAL_WORDS / 2)) ** 0.35)
        answers = {qid: reader.answer(question) for qid, question in questions.items()}
        tokens = _TOKENS_A_CALL + (json_chars(state) + json_chars(list(questions.values()))) // CHARS_PER_TOKEN
        usage = {"input_tokens": tokens, "output_tokens": _TOKENS_AN_ANSWER * len(answers)}
        return Reply.of({"model": self.version, "usage": usage, "answers": answers}, time.monotonic() - started)


@dataclass(frozen=True)
class _Reader:
    """Answers questions about one state. `seen` is the strength of each of its stems and concepts."""

    seen: dict[str, float]
    sharpness: float

    def answer(self, question: Question) -> dict[str, Any]:
        answer = {"noul": self._noul, "choice": self._choice, "score": self._score}[question["type"]]
        return {"type": question["type"]} | answer(question)

    def _noul(self, question: Question) -> dict[str, Any]:
        criteria = question.get("criteria") or {}
        yes, no = _meaning(question.get("instructions"), criteria.get("true")), _meaning(criteria.get("false"))
        return {"noul": round(self._softmax([_LEAD + _match(self.seen, no), _support(self.seen, yes)])[1], 2)}

    def _choice(self, question: Question) -> dict[str, Any]:
        options = question["criteria"]
        odds = self._softmax([_match(self.seen, _meaning(name, description)) for name, description in options.items()])
        top, even = max(odds), 1 / len(odds)
        return {
            "choice": list(options)[odds.index(top)],
            "confidence": round((top - even) / (1 - even), 2) if even < 1 else 1.0,
            "probabilities": {name: round(chance, 2) for name, chance in zip(options, odds, strict=True)},
        }

    def _score(self, question: Question) -> dict[str, Any]:
        levels = question["criteria"]
        middle = (len(levels) - 1) / 2
        places = [(index - middle) / (middle or 1) for index in range(len(levels))]  # from -1 to 1
        # Levels such as "low" and "high" say little themselves: there, the more of what is asked about, the higher.
        amount = _support(self.seen, _meaning(question.get("instructions")))
        odds = self._softmax(
            [
                _SCALE_GAIN * (_support(self.seen, _meaning(level)) + amount * place - _LEAD * place**2)
                for level, place in zip(levels, places, strict=True)
            ]
        )
        likeliest = odds.index(max(odds))
        spread = sum(chance * abs(index - likeliest) for index, chance in enumerate(odds))
        widest = sum(abs(index - middle) for index in range(len(levels))) / len(levels)
        return {
            "score": round(sum(index * chance for index, chance in enumerate(odds)), 2),
            "confidence": round(max(0.0, 1 - spread / widest), 2) if widest else 1.0,
            "probabilities": {str(index): round(chance, 2) for index, chance in enumerate(odds)},
            "legend": {str(index): level for index, level in enumerate(levels)},
        }

    def _softmax(self, evidence: list[float]) -> list[float]:
        most = max(evidence)
        weights = [math.exp(self.sharpness * (amount - most)) for amount in evidence]
        total = sum(weights)
        return [weight / total for weight in weights]


def _words(value: Any) -> list[str]:
    return words_in("\n".join(texts_in(value)))


def _meaning(*parts: Any) -> Counter[str]:
    return _features_of("\n".join(texts_in(list(parts))))


@lru_cache(1024)  # every row is asked the same questions
def _features_of(text: str) -> Counter[str]:
    return features(words_in(text))


def _match(seen: dict[str, float], meaning: Counter[str]) -> float:
    return sum(seen.get(feature, 0.0) * (1 if feature[0] == "#" else _STEM_WEIGHT) for feature in meaning)


def _support(seen: dict[str, float], meaning: Counter[str]) -> float:
    """Return how well a state matches a meaning, less what the state says to the contrary."""
    return _match(seen, meaning) - sum(seen.get(OPPOSITE[feature], 0.0) for feature in meaning if feature in OPPOSITE)
