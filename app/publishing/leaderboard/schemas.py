from typing import Literal

from pydantic.dataclasses import dataclass

from jevboard.evals.intervals import Range


@dataclass(frozen=True)
class Entry:
    """The latest run of one wording and model. Its figures are those of `gate`, on `rows` that are not sealed.

    `coverage` is `acted` of `total` rows at the gate that the live goal picks for the target, or 0. `cost` is what its
    answers cost, whichever run paid, and `paid` what this one did. `verdict`, `fixes` and `breaks` are against the run
    named in `against`, which itself reads `live` or `reference`. With `by`, `threshold` is the loosest of the groups'.
    """

    run_id: int
    question_set_id: int | None
    name: str
    note: str
    model: str
    connection: str
    answered_by: list[str]
    dataset_version: int
    gate: str
    rows: int
    accuracy: float | None
    accuracy_range: Range
    acted: int
    total: int
    coverage: float
    coverage_range: Range
    threshold: float | None
    by: str | None
    cost: float
    cost_per_thousand: float
    paid: float
    live: bool
    verdict: Literal["live", "reference", "better", "worse", "noise", "unpaired"] | None
    fixes: int | None
    breaks: int | None


@dataclass(frozen=True)
class Leaderboard:
    """`tries` counts the wordings and models that were asked of these rows, in trials and deleted runs too.

    `against` is the live run, unless another was named; with neither, there are no verdicts. `certify` is the
    live goal's, and `escalates` says that it has options that always escalate. With `promises`, the gate that a row
    follows keeps the live goal's groups, limits on misses and gated questions.
    """

    dataset_id: int
    target_accuracy: float
    tolerance: int
    certify: float | None
    escalates: bool
    promises: bool
    tries: int
    sealed_share: float | None
    live_revision: int | None
    against: int | None
    questions: list[str]
    warnings: list[str]
    items: list[Entry]
    total: int
