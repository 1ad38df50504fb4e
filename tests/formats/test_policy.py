import json

import pytest

from jevboard.errors import InputError
from jevboard.evals.contract import gates_in, handled_by_policy
from jevboard.evals.evidence import floor_of
from jevboard.formats.thresholds import read_thresholds
from tests.manual import snippet


def documented(**changes):
    """Return a file with the manual's example of a policy."""
    parts = json.loads("{" + snippet("reference/thresholds-json.md", '"policy": {') + "}")
    parts["policy"] = {key: value for key, value in (parts["policy"] | changes).items() if value is not None}
    team = {"type": "choice", "instructions": "Which team?", "criteria": dict.fromkeys(["fraud", "legal", "other"], "")}
    plain = {"type": "choice", "threshold": 0.91, "accuracy": 0.98, "coverage": 0.6, "n": 3260}
    file = {"version": 1, "model": "jev-latest", "questions": {"team": plain}, "definitions": {"team": team}}
    return read_thresholds(json.dumps(file | parts).encode())


def test_the_promises_take_the_place_of_the_plain_gate():
    file = documented()
    assert [(gate.name, gate.values, gate.covered, floor_of(gate)) for gate in gates_in(file)] == [
        ("language = en", ["en"], 2185, 0.95),
        ("language = de", ["de"], 332, 0.95),
        ("language (small groups)", ["fr", "it"], 98, 0.95),
        ("team catches fraud", [], 310, 0.98),
    ]
    assert handled_by_policy(file) == pytest.approx(2615 / 3260)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"groups": None}, 'both "gated" and "groups"'),
        ({"gated": ["teem"]}, "does not define"),
        ({"by": "team"}, "no answer to"),
        ({"by": None}, 'one group and no "values"'),
        ({"groups": [{"values": ["en"]}, {"values": ["en"]}]}, "in two groups"),
        ({"groups": [{"values": ["en"], "threshold": 0.5}]}, 'needs "accuracy"'),
        (
            {"missed": [{"question": "team", "answer": "x", "limit": 0.1, "threshold": 0, "rate": 0, "n": 1}]},
            "no gated",
        ),
    ],
)
def test_a_policy_that_cannot_be_applied_is_refused(changes, said):
    with pytest.raises(InputError) as refusal:
        documented(**changes)
    assert said in " ".join(problem.message for problem in refusal.value.problems)
