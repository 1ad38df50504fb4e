"""Reading one of Jev's answers. Each reader gives None for an answer that cannot be used."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any, Optional

# The prediction, its name, the gate's confidence, and for a Noul P(yes).
Reading = Optional[tuple[Any, str, float, float]]
Reader = Callable[[dict[str, Any]], Reading]

_NUMBERS = (float, int)  # by exact type, since True is an int too
_MOST_LEVELS = 10
_ROUNDING = 0.01  # by which a mean level may overshoot its scale, for each level


def from_ai_sdk(result: dict[str, Any]) -> dict[str, Any]:
    """Turn a result of Vercel's AI SDK, or of its gateway's own route, back into Jev's reply."""
    answers, kept = result.get("answers"), _member(result.get("providerMetadata"), "typesafe")
    if not isinstance(answers, dict):
        return result
    restored = {}
    for qid, answer in answers.items():
        if _member(answer, "type") == "boolean":
            restored[qid] = {"type": "noul", "noul": answer.get("probability")}
        elif isinstance(answer, dict):
            restored[qid] = answer = answer.copy()
            for name in ("confidence", "legend"):
                if (value := _member(_member(kept, name), qid)) is not None:
                    answer[name] = value
    return {"model": _member(result.get("response"), "modelId") or result.get("model"), "answers": restored}


def _member(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None


def name_of(label: Any) -> str:
    if isinstance(label, bool):
        return "yes" if label else "no"
    return label if isinstance(label, str) else json.dumps(label, ensure_ascii=False)


def reader_for(kind: str | None, definition: dict[str, Any] | None, by_probability: bool) -> Reader:
    """Without a definition any option is allowed, and a level is its number."""
    if kind == "noul":
        return _noul
    if definition:
        criteria = definition["criteria"]
        return {"choice": _choice, "score": _score}[definition["type"]](list(criteria), by_probability)
    choice, score = _choice(None, by_probability), _score(range(_MOST_LEVELS), by_probability)
    if kind is None:
        return lambda answer: choice(answer) if answer.get("score") is None else score(answer)
    return score if kind == "score" else choice


def _noul(answer: dict[str, Any]) -> Reading:
    yes: Any = answer.get("noul")
    if type(yes) not in _NUMBERS or not 0 <= yes <= 1:
        return None
    return (True, "yes", (yes - 0.5) * 2, yes) if yes >= 0.5 else (False, "no", (0.5 - yes) * 2, yes)


def _confidence(answer: dict[str, Any], by_probability: bool) -> float | None:
    """Read the measure that the gate was picked on. The other one never stands in for it."""
    confidence, probabilities = None if by_probability else answer.get("confidence"), answer.get("probabilities")
    if isinstance(probabilities, dict):
        for probability in probabilities.values():
            if type(probability) not in _NUMBERS or not 0.0 <= probability <= 1.0:
                return None
        if by_probability:
            confidence = max(probabilities.values(), default=None)
    if confidence is None or type(confidence) not in _NUMBERS or not 0.0 <= confidence <= 1.0:
        return None
    return float(confidence)


def _choice(options: Sequence[Any] | None, by_probability: bool) -> Reader:
    allowed = None if options is None else frozenset(options)

    def read(answer: dict[str, Any]) -> Reading:
        if (confidence := _confidence(answer, by_probability)) is None:
            return None
        choice = answer.get("choice")
        if choice is None and isinstance(probabilities := answer.get("probabilities"), dict) and probabilities:
            choice = max(probabilities, key=probabilities.__getitem__)
        if not isinstance(choice, str) or (allowed is not None and choice not in allowed):
            return None
        return choice, choice, confidence, 0.0

    return read


def _score(levels: Sequence[Any], by_probability: bool) -> Reader:
    names, top = [name_of(level) for level in levels], len(levels) - 1
    named = all(isinstance(level, str) for level in levels) and len(set(names)) > top

    def level_of(answer: dict[str, Any]) -> int | None:
        score, legend = answer.get("score"), answer.get("legend")
        if score is None:
            return _mean_level(answer.get("probabilities"), top)
        if type(score) not in _NUMBERS:
            return None
        # Jev's own legend leads from numbers to levels. Some servers give each level its place on the scale.
        if named and isinstance(legend, dict) and names[0] in legend:
            places: list[Any] = [legend.get(name) for name in names]
            if all(type(place) in _NUMBERS for place in places):
                return _nearest(places, score)
        return min(max(round(score), 0), top) if -_ROUNDING * top <= score <= top + _ROUNDING * top else None

    def read(answer: dict[str, Any]) -> Reading:
        if (confidence := _confidence(answer, by_probability)) is None or (level := level_of(answer)) is None:
            return None
        return levels[level], names[level], confidence, 0.0

    return read


def _mean_level(probabilities: Any, top: int) -> int | None:
    if not isinstance(probabilities, dict):
        return None
    weights: list[float] = [probabilities.get(str(level), 0.0) for level in range(top + 1)]
    if not any(weights):
        return None
    return round(round(sum(level * weight for level, weight in enumerate(weights)) / sum(weights), 9))


def _nearest(places: list[float], score: float) -> int | None:
    if not all(-1e300 < place < 1e300 for place in places):
        return None
    slack = _ROUNDING * (max(places) - min(places))
    if not min(places) - slack <= score <= max(places) + slack:
        return None
    return min(range(len(places)), key=lambda level: abs(places[level] - score))
