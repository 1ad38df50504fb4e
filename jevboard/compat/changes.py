"""What changed: between two runs, or since a thresholds.json was measured."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from jevboard.compat.scored import Scoring, cached_run, outcomes_of
from jevboard.errors import InputError
from jevboard.evals import drift
from jevboard.evals.compare import compare_runs
from jevboard.evals.contract import Document, grouped_by
from jevboard.formats.cache_records import Record
from jevboard.formats.thresholds import read_thresholds


@dataclass(frozen=True)
class QuestionDiff:
    """How one question fared on the states that both runs scored. Pairs are (a, b), and b `fixes` what a got wrong."""

    qid: str
    kind: str
    paired: int
    unpaired: int
    reworded: bool
    accuracy: tuple[float, float]
    ece: tuple[float, float]
    agreement: float
    both_right: int
    fixes: int
    breaks: int
    both_wrong: int


@dataclass(frozen=True)
class Comparison:
    models: tuple[str, str]
    questions: list[QuestionDiff]


@dataclass(frozen=True)
class GateCheck:
    """How one gate fared. `recorded` is the file's accuracy or precision, and `accuracy` is that on the new rows."""

    name: str
    threshold: float
    recorded: float
    accuracy: float
    coverage: float
    covered: int
    status: str


def compare(run_a: Iterable[Record], run_b: Iterable[Record], tolerance: int = 0) -> Comparison:
    """Pair two runs by state and question id. A repeated state pairs once."""
    a, b = cached_run(run_a).outcomes, cached_run(run_b).outcomes
    questions = [
        QuestionDiff(
            qid,
            found.type,
            found.paired,
            found.unpaired,
            found.reworded,
            (found.accuracy[0] or 0.0, found.accuracy[1] or 0.0),
            (found.ece[0] or 0.0, found.ece[1] or 0.0),
            found.agreement or 0.0,
            found.both_right,
            found.fixes,
            found.breaks,
            found.both_wrong,
        )
        for qid, found in compare_runs(a, b, max(tolerance, 0)).items()
    ]
    return Comparison((a.source.model, b.source.model), questions)


def check(doc: Document, scoring: Scoring, *, rule: drift.Rule = "classic") -> list[GateCheck]:
    """Apply every gate of a thresholds.json, as it is, to `scoring`, at that scoring's tolerance."""
    if rule not in ("classic", "exact", "running"):
        raise InputError(f"The rule is classic, exact or running, not {rule!r}.")
    document = read_thresholds(json.dumps(doc).encode()) | {"tolerance": max(scoring.tolerance, 0)}
    return [
        GateCheck(g.name, g.threshold, g.recorded, g.accuracy or 0.0, g.coverage or 0.0, g.covered, g.status.value)
        for g in drift.check(document, outcomes_of(scoring, by=grouped_by(document)), rule).gates
    ]
