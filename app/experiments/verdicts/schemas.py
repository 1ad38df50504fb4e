from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any

from jevboard.evals.house_rule import Ruling, Verdict


class Mark(StrEnum):
    RIGHT = auto()
    WRONG = auto()


@dataclass(frozen=True)
class CaseFilter:
    """Cases by which side got them right: on the whole row, or on one `question`."""

    jev: Mark | None = None
    baseline: Mark | None = None
    question: str | None = None


@dataclass(frozen=True)
class BeforeRelabels:
    """The same contest without the `relabels` labels that were changed to agree with the model."""

    relabels: int
    jev_correct: int
    baseline_correct: int
    verdict: Ruling


@dataclass(frozen=True)
class VerdictOut(Verdict):
    """Only `pass` passes. `p_value` is McNemar's, on `jev_only` against `baseline_only`."""

    baseline_id: int | None
    baseline: str
    written_after_run: bool
    before_relabels: BeforeRelabels | None
    warnings: list[str]


@dataclass(frozen=True)
class CaseAnswer:
    """Label names. None is no answer, which is wrong."""

    gold: str
    jev: str | None
    baseline: str | None


@dataclass(frozen=True)
class Case:
    position: int
    state: Any
    jev_correct: bool
    baseline_correct: bool
    answers: dict[str, CaseAnswer]
