"""`jevboard compare --fail-on`, and the manual's recipe for a pull request."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.evals.runs import TEAM, record
from tests.manual import snippet
from tests.server.cli.shell import SCRIPT, write_json, write_lines
from tests.team import QUESTIONS, plausible, tickets

COMPARE = "compare a.jsonl b.jsonl --fail-on worse"


def answers(wrong=0, unsure=0, unanswered=0, qid="team", start=0):
    """200 rows. The first are wrong, and the last unsure or unanswered."""

    def answer(row):
        said = {"choice": "sales" if row < wrong else "tech", "confidence": 0.5 if row >= 200 - unsure else 0.9}
        return None if row >= 200 - unanswered else said

    return [record(start + row, qid, answer(row), "tech", question=TEAM) for row in range(200)]


@pytest.mark.parametrize(("wrong", "code"), [(0, 0), (5, 0), (6, 1)])
def test_one_changed_question_fails_exactly_when_it_reads_worse(shell, wrong, code):
    unchanged = [line for qid in "xyz" for line in answers(qid=qid)]
    write_lines("a.jsonl", answers() + unchanged)
    write_lines("b.jsonl", answers(wrong) + unchanged)
    assert ("B is worse" in shell(COMPARE, code).out) == bool(code)
    shell("compare a.jsonl b.jsonl")
    shell("compare b.jsonl a.jsonl --fail-on worse")


@pytest.mark.parametrize(("wrong", "code", "said"), [(6, 0, "within chance among 4"), (7, 1, "B is a regression")])
def test_many_questions_share_one_chance_of_a_false_alarm(shell, wrong, code, said):
    write_lines("a.jsonl", answers() + [line for qid in "xyz" for line in answers(6, qid=qid)])
    write_lines("b.jsonl", answers(wrong) + [line for qid in "xyz" for line in answers(qid=qid)])
    assert said in shell(COMPARE, code).out


@pytest.mark.parametrize(
    ("b", "code"),
    [
        (answers(unsure=20), 0),
        (answers(unsure=21), 1),
        (answers(unanswered=21), 1),
        (answers(qid="renamed"), 1),
    ],
)
def test_losing_over_a_tenth_of_a_live_gates_coverage_fails(shell, b, code):
    write_lines("a.jsonl", answers())
    write_lines("b.jsonl", b)
    shell("thresholds --cache a.jsonl --target-accuracy 0.95 --no-guard")
    found = shell(f"{COMPARE} --thresholds thresholds.json --json", code).json["regression"]
    assert (found["worse"], found["gates"][0]["dropped"]) == ([], bool(code))
    shell("compare a.jsonl b.jsonl --thresholds thresholds.json")


def test_a_loss_of_coverage_that_few_rows_cannot_tell_from_chance_passes(shell):
    write_lines("all.jsonl", answers())
    write_lines("a.jsonl", answers()[-20:])
    write_lines("b.jsonl", answers(unsure=5)[-20:])
    shell("thresholds --cache all.jsonl --target-accuracy 0.95 --no-guard")
    assert re.search(r"kept +0.9 +100.0% +75.0%", shell(f"{COMPARE} --thresholds thresholds.json").out)


@pytest.mark.parametrize(("b", "said"), [(answers(start=500), "No text"), (answers(unanswered=21), "unanswered on 21")])
def test_runs_that_cannot_be_compared_are_no_pass(shell, b, said):
    write_lines("a.jsonl", answers())
    write_lines("b.jsonl", b)
    assert said in shell(COMPARE, 2).err


def test_markdown_keeps_a_questions_id_as_text(shell):
    write_lines("a.jsonl", answers(qid="a|<b>@c"))
    write_lines("b.jsonl", answers(10, qid="a|<b>@c"))
    out = shell(f"{COMPARE} --markdown", 1).out
    assert out.startswith("### B is a regression.")
    assert r"| a\|\<b\>@&#8203;c | **worse** | 100.0% → 95.0% |" in out
    shell(f"{COMPARE} --markdown --json", 2)


@pytest.mark.slow
def test_the_manuals_recipe_fails_a_worse_wording_and_pays_only_for_it(shell, jev):
    recipe = snippet("09-automate.md", "--fail-on worse")
    environment = os.environ | {"PATH": f"{Path(SCRIPT).parent}:{os.environ['PATH']}", "BASE": "HEAD"}

    def bash(script):
        return subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, text=True)

    jev.answer = lambda state, asked: plausible(0.3 * ("Whatever" in str(asked)))(state, asked)
    write_lines("labeled.jsonl", tickets(120))
    write_json("questions.json", {"model": "jev-1.14.0", "questions": QUESTIONS})
    shell("run --data labeled.jsonl --config questions.json --cache first.jsonl")
    shell("thresholds --cache first.jsonl --target-accuracy 0.85 --no-guard")
    assert (
        bash("git init -q; git add .; git -c user.name=t -c user.email=t@example.com commit -qm Start").returncode == 0
    )

    assert (bash(recipe).returncode, len(jev.calls)) == (0, 240)
    assert "No regression" in Path("comparison.md").read_text("utf-8")
    worse = QUESTIONS | {"team": QUESTIONS["team"] | {"instructions": "Whatever"}}
    write_json("questions.json", {"model": "jev-1.14.0", "questions": worse})
    assert bash(recipe).returncode == 1
    assert "| team (reworded) | **worse** |" in Path("comparison.md").read_text("utf-8")
    assert [list(call.body["questions"]) for call in jev.calls[240:]] == [["team"]] * 120


def test_every_coverage_of_a_pull_request_counts_unanswered_rows_as_escalated(shell):
    write_lines("a.jsonl", answers(unanswered=10))
    write_lines("b.jsonl", answers(unanswered=20))
    shell("thresholds --cache a.jsonl --target-accuracy 0.95 --no-guard")
    out = shell("compare a.jsonl b.jsonl --thresholds thresholds.json --markdown").out
    assert out.count("95.0% → 90.0%") == 2
