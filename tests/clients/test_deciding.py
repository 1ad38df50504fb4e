"""The server and both clients decide alike."""

import json
import random
from dataclasses import asdict

import pytest

from jevboard.evals.applying import decide
from jevboard.evals.contract import build_document, gates_in
from jevboard.evals.escalating import gates_for
from jevboard.evals.evidence import gate_rows
from jevboard.evals.goals import Goal
from jevboard.evals.questions import label_names
from jevboard.formats.thresholds import thresholds_bytes
from tests.evals.runs import outcomes_of, records_of
from tests.evals.test_applying import BINDING, FILES, options_of
from tests.shared import RECORDED_SETS


def rounded(decision):
    return json.loads(json.dumps(decision), parse_float=lambda text: round(float(text), 9))


def load(client, folder, file, *on_model_change):
    path = folder / ("thresholds.json" if file else "absent.json")
    if file:
        path.write_bytes(thresholds_bytes(file))
    client.from_file(path, *on_model_change)


def test_every_binding_case(client, tmp_path):
    for case in BINDING["cases"]:
        load(client, tmp_path, BINDING["files"].get(case["file"]), *options_of(case).values())
        assert rounded(client.decide([case["reply"]], [case.get("meta")])) == [case["decision"]], case["name"]


def test_any_reply_is_decided_as_the_server_decides_it(client, tmp_path):
    chance = random.Random(0)
    odd = [None, True, "tech", "0", [], {}, -0.01, 1.01, 10**30, [0.5]]
    shares = [0, 1, 0.05, 0.25, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95]
    usual = {
        "choice": ["billing", "tech", "fraud", "other"],
        "score": [0, 0.5, 1, 1.5, 2, 2.01, 2.03, -0.01, 4.5],
        "noul": shares,
        "confidence": shares,
        "probabilities": [
            {"tech": 0.9, "billing": 0.1},
            {"0": 0.5, "1": 0, "2": 0.5},
            {"0": 0.25, "1": 0.25},
            {"tech": "x"},
        ],
        "legend": [{"0": "Calm"}, {"low": 1, "mid": 2, "high": 4}],
    }

    def answer():
        return {
            key: chance.choice(odd if chance.random() < 0.1 else values)
            for key, values in usual.items()
            if chance.random() < 0.8
        }

    named = {"definitions": {"mood": {"type": "score", "criteria": ["low", "mid", "high"]}}}
    group = {"values": ['{"level": "Annoyed"}', "Calm"], "threshold": 0.5, "accuracy": 0.9, "coverage": 0.5, "n": 400}
    by_level = {"policy": {"gated": ["mood"], "by": "mood", "groups": [group]}}
    more = {"named levels": FILES["one score"] | named, "by a structured level": FILES["one score"] | by_level}
    for name, file in (FILES | more).items():
        models = [
            chance.choice([None, "jev-1.14.0", "jev-1.14.0", "a/jev-01.14", "jev-2", "b/7", 3]) for _ in range(120)
        ]
        replies = [
            {"model": model, "answers": {qid: answer() for qid in ("team", "mood", "urgent", "spam")}}
            for model in models
        ]
        metas = [{"language": chance.choice(["en", "de", "ja", 2.0, ["a", 1], *odd])} for _ in replies]
        load(client, tmp_path, file)
        expected = [asdict(decide(file, reply, meta=meta)) for reply, meta in zip(replies, metas, strict=True)]
        assert rounded(client.decide(replies, metas)) == rounded(expected), name


@pytest.mark.parametrize("name", RECORDED_SETS)
def test_on_recorded_answers_it_acts_on_exactly_the_rows_that_are_counted_as_covered(client, tmp_path, name):
    records, replies = records_of(name), {}
    for record in records:
        replies.setdefault(record["row"], {"answers": {}})["answers"][record["id"]] = record["answer"]
    outcomes = outcomes_of(records)
    listed = {qid: label_names(each)[:1] for qid, each in outcomes.source.questions.items() if each["type"] == "choice"}
    for goal in (Goal(max_escalation=0.3, guard="none"), Goal(max_escalation=0.6, guard="none", escalate=listed)):
        gates = gates_for(outcomes, goal)
        load(client, tmp_path, file := build_document(outcomes.evidence(), goal, gates))
        decided = dict(zip(replies, client.decide(list(replies.values())), strict=True))
        for gate in gates_in(file):
            acted = [row for row, each in decided.items() if each["questions"].get(gate.name, each)["act"]]
            gated = gate_rows(outcomes, gate)
            assert acted == outcomes.position[gated.index[gated.sample.confidence >= gate.threshold]].tolist()
            assert len(acted) == next(each.in_sample.covered for each in gates if each.name == gate.name) > 0
