import gzip
import json
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevboard.evals.applying import Reason, decide, leading_gates
from jevboard.evals.contract import build_document
from jevboard.evals.goals import Goal
from jevboard.evals.recommend import recommend
from jevboard.evals.report import question_report
from jevboard.formats.cache_outcomes import score_cache
from jevboard.formats.thresholds import read_thresholds, thresholds_bytes
from tests.shared import RECORDED_SETS, shared

BINDING = json.loads(Path(__file__).with_name("applying.json").read_text())
FILES = {name: read_thresholds(thresholds_bytes(file)) for name, file in BINDING["files"].items()}


def options_of(case):
    return {name: case[name] for name in case.keys() & {"on_model_change"}}


@pytest.mark.parametrize("case", BINDING["cases"], ids=lambda case: case["name"])
def test_each_binding_case(case):
    file = case["file"] and FILES[case["file"]]

    decision = asdict(decide(file, case["reply"], **options_of(case), meta=case.get("meta")))

    assert json.loads(json.dumps(decision), parse_float=lambda text: round(float(text), 9)) == case["decision"]


def test_the_cases_show_every_reason():
    assert {case["decision"]["reason"] for case in BINDING["cases"]} == set(Reason)


@pytest.mark.parametrize(
    ("file", "names"),
    [
        ("composite", ["_row"]),
        ("one choice", ["team"]),
        ("nouls", ["spam", "urgent"]),
        ("one gate of two", []),
        ("later policy", []),
        ("by language", ["language = en", "language = de", "language (small groups)"]),
        ("gated noul", ["urgent"]),
    ],
)
def test_the_leading_gates_are_those_that_decide(file, names):
    assert [gate.name for gate in leading_gates(FILES[file])] == names


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["tech", "0"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["tech", "0"]), inner),
    max_leaves=3,
)
FIELDS = st.sampled_from(["choice", "score", "noul", "confidence", "probabilities", "legend"])


@given(answer=st.dictionaries(FIELDS, ANYTHING), model=ANYTHING)
def test_no_reply_raises_and_only_a_confident_one_acts(answer, model):
    reply = {"model": model, "answers": dict.fromkeys(["team", "mood", "urgent"], answer)}

    for name in ("policy", "composite policy", "no definitions", "one choice"):
        decision = decide(FILES[name], reply)
        assert decision.act == (decision.reason == "confident")


@pytest.mark.parametrize("name", RECORDED_SETS)
def test_on_recorded_answers_it_acts_on_exactly_the_rows_that_the_report_counts_as_covered(name):
    records = [
        json.loads(line) for line in gzip.decompress(shared("data", name, "run.jsonl.gz").read_bytes()).splitlines()
    ]
    outcomes, answers = score_cache(records).outcomes, defaultdict(dict)
    for record in records:
        answers[record["row"]][record["id"]] = record["answer"]
    evidence, goal = outcomes.evidence(), Goal(max_escalation=0.3, guard="none")
    document = read_thresholds(thresholds_bytes(build_document(evidence, goal, recommend(evidence, goal))))
    [leading] = leading_gates(document)

    decisions = {row: decide(document, {"answers": each}) for row, each in answers.items()}

    acted = {qid: {row for row, each in decisions.items() if each.questions[qid].act} for qid in document["questions"]}
    acted[leading.name] = {row for row, each in decisions.items() if each.act}
    for gate, rows in acted.items():
        threshold = document["questions"].get(gate, document.get("composite"))["threshold"]
        [point] = [point for point in question_report(outcomes, gate).curve if point.cut == threshold]
        gated = outcomes.gated(gate)
        most_confident = gated.index[(-gated.sample.confidence).argsort()[: point.covered]]
        assert 0 < point.covered < point.n
        assert rows == set(outcomes.position[most_confident].tolist())
