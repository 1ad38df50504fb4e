"""Every result, on ordinary runs and on the smallest ones, is plain data that survives JSON."""

import json
import math
from dataclasses import asdict
from enum import StrEnum

import numpy as np
import pytest
from pydantic import TypeAdapter

from jevboard.evals import costs, drift, explorer, house_rule, readers
from jevboard.evals.compare import compare_runs
from jevboard.evals.curves import Curve
from jevboard.evals.recalibration import recalibrations
from jevboard.evals.report import question_report
from jevboard.evals.slices import by_length, slice_question
from jevboard.evals.usage import summarize_usage
from tests.evals.runs import gates_of, generated, outcomes_of, published

pytestmark = pytest.mark.filterwarnings("error")

RECORDS = generated(0, 150)
FULL = outcomes_of(RECORDS)
FILE = published(FULL, target_accuracy=0.8, yes_precision=[0.8])
SHAPES = {
    "ordinary": FULL,
    "unrounded": outcomes_of(generated(1, 150, decimals=None)),
    "no rows": FULL.take(np.arange(0)),
    "one row": FULL.take(np.arange(1)),
    "one state": FULL.take(np.zeros(80, int)),
    "all unanswered": outcomes_of([line | {"answer": None} for line in RECORDS]),
    "all wrong": outcomes_of(generated(2, 150, worse=1)),
}


def results(run):
    for name in run.gate_names:
        gated, prices = run.gated(name), costs.Prices(1000.0, 5.0, 1.0)
        curve = Curve(gated.sample)
        yield from (question_report(run, name, basis=basis) for basis in ("confidence", "probability"))
        yield from slice_question(run, name, by_length(run))
        yield from explorer.breakdown(gated, {"length": by_length(run)}, 0.5, 0, 0.9, np.arange(0))
        yield costs.monthly_cost(curve, costs.cheapest_gate(curve, prices), prices)
    for goal in ({"resamples": 20}, {"holdout": 0.3}, {"certify": 0.95, "resamples": 20}):
        yield from gates_of(run, target_accuracy=0.85, yes_precision=[0.8], **goal).values()
    yield from gates_of(run, max_escalation=0.3, guard="none").values()
    document = published(run, max_escalation=0.3, resamples=20)
    yield from [readers.diff(FILE, document), *readers.reader_verdicts(document), drift.check(document, FULL)]
    yield from (drift.check(FILE, run, rule) for rule in ("exact", "classic"))
    yield from [*compare_runs(FULL, run).values(), *compare_runs(run, run).values(), *recalibrations(run).values()]
    yield summarize_usage(run, np.full(len(run), 300), np.full(len(run), 0.1), 0, 0.042)
    if len(run):
        yield house_rule.judge(run, house_rule.most_common(run))


def leaves(value):
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


@pytest.mark.parametrize("shape", SHAPES)
def test_every_result_is_plain_finite_data_that_survives_json(shape):
    adapters = {}
    for result in results(SHAPES[shape]):
        for leaf in leaves(asdict(result)):
            assert type(leaf) in (bool, int, float, str, type(None)) or isinstance(leaf, StrEnum), result
            assert type(leaf) is not float or math.isfinite(leaf), result
        if type(result) not in adapters:
            adapters[type(result)] = TypeAdapter(type(result))
        adapter = adapters[type(result)]
        assert adapter.validate_python(json.loads(adapter.dump_json(result, warnings="error"))) == result


@pytest.mark.parametrize(
    ("shape", "states", "check"),
    [("no rows", 0, "inconclusive"), ("one row", 1, "inconclusive"), ("all unanswered", 0, "failed")],
)
def test_a_run_with_next_to_nothing_in_it_gives_no_gate_and_no_pass(shape, states, check):
    run = SHAPES[shape]
    assert {(gate.status, gate.states) for gate in gates_of(run, target_accuracy=0.5).values()} == {("refused", states)}
    assert (question_report(run, "team").accuracy is None) == (states == 0)
    assert drift.check(FILE, run).status == check
