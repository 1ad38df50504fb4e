"""The explorer's view of the whole system: Jev at a gate, and a fallback for the rows that it escalates."""

from dataclasses import dataclass, replace

import numpy as np

from app.core.kit import wording
from app.experiments.baselines.predictions import predictions_of
from app.experiments.baselines.service import find_baseline
from app.publishing.gates.explorer import Explorer
from app.runs.asking.columns import usage_of
from jevboard.errors import InputError
from jevboard.evals.arrays import Mask, every
from jevboard.evals.cascade import Cascade, System
from jevboard.evals.samples import WRONG
from jevboard.formats.problems import listed, quoted

_USUAL_TARGET = 0.95


@dataclass(frozen=True)
class Whole:
    """On the gate's `rows`, with costs for 1,000 rows. `cheapest` is the gate that reaches `target` for least."""

    rows: int
    target: float
    chosen: System
    cheapest: System | None
    most_accurate: System
    jev_alone: System | None
    fallback_alone: System
    points: list[System]
    warnings: list[str]


def whole_of(explorer: Explorer) -> Whole | None:
    """Measure the gate and its fallback together, if the focus names one. A yes cut-point escalates nothing."""
    focus, given = explorer.focus, (explorer.focus.fallback_accuracy, explorer.focus.fallback_baseline_id)
    if given == (None, None) or explorer.gate.type == "yes" or not len(explorer.curve):
        return None
    if None not in given:
        raise InputError("Give the fallback's accuracy or its baseline, not both.")
    if focus.fallback_cost is None:
        raise InputError("Give the fallback's price for one row. It may be 0.")
    if not explorer.has_the_traffics_mix:
        raise InputError(
            "These rows were drawn with a size for each group, so they cannot show the whole of the traffic."
        )
    fallback, warnings = _fallback(explorer)
    jev_price, sample = usage_of(explorer.session, explorer.run).cost_of_a_call, explorer.gated.sample
    cascade = Cascade(sample, fallback, jev_price, focus.fallback_cost, explorer.goal.tolerance)
    target = focus.system_target or explorer.gate.target or _USUAL_TARGET
    cheapest, best = cascade.cheapest(target), cascade.most_accurate
    return Whole(
        rows=sample.all_rows,
        target=target,
        chosen=cascade.at(explorer.index),
        cheapest=None if cheapest is None else cascade.at(cheapest),
        most_accurate=cascade.at(best),
        jev_alone=cascade.jev_alone,
        fallback_alone=cascade.fallback_alone,
        points=[cascade.at(gate) for gate in sorted({*explorer.shown, best, best if cheapest is None else cheapest})],
        warnings=warnings,
    )


def _fallback(explorer: Explorer) -> tuple[Mask | float, list[str]]:
    """Give the fallback's stated accuracy, or mark the gate's rows on which all its answers are right."""
    if (baseline_id := explorer.focus.fallback_baseline_id) is None:
        assumed = (
            "The fallback's accuracy is taken to hold on the escalated rows, which are the hardest, so the whole may "
            "be less accurate. Upload its answers as a baseline to measure that."
        )
        return explorer.focus.fallback_accuracy or 0.0, [assumed]
    baseline = find_baseline(explorer.session, baseline_id, explorer.run.project_id)
    predictions = predictions_of(explorer.session, explorer.run, explorer.outcomes, baseline)
    index = np.append(explorer.gated.index, explorer.unanswered)
    if len(index) < explorer.curve.rows:
        raise InputError(
            "The escalated rows have no labels, so a baseline cannot be scored on them. Type its accuracy."
        )
    theirs = [replace(explorer.outcomes.columns[qid], predicted=predictions[qid]).take(index) for qid in explorer.ids]
    answered = every(column.answered for column in theirs)
    if not answered.any():
        raise InputError(
            f"The baseline {quoted(baseline.name)} answers none of this gate's rows. It needs an answer to "
            f"{listed(explorer.ids)}, and each text exactly as in the dataset."
        )
    near = every(column.miss <= min(explorer.goal.tolerance, WRONG - 1) for column in theirs)
    blank = int((~answered).sum())
    lacking = f"The fallback has no answer on {wording.count(blank, 'row')}, and counts as wrong there."
    return answered & near, [lacking] * bool(blank)
