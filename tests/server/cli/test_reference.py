"""The commands beside jev-eval 1.2.0 itself."""

from pathlib import Path

import jev_eval
import jev_eval.cli
import pytest
import typer

from app.housekeeping.sample.tickets import QUESTIONS, tickets
from app.server.cli.main import command_line
from jevboard.jev.demo import DEMO_VERSIONS, DemoModel
from tests.evals.runs import generated, records_of, team_records
from tests.server.cli.shell import read_json, read_lines, write_json, write_lines
from tests.shared import RECORDED_SETS, shared


def test_every_command_and_flag_of_jev_eval_is_taken_with_its_default():
    ours = typer.main.get_command(command_line()).commands
    theirs = jev_eval.cli.build_parser()._subparsers._group_actions[0].choices
    assert len(theirs) == 6
    for name, parser in theirs.items():
        options = {flag: option for option in ours[name].params for flag in option.opts}
        for action in parser._actions[1:]:
            for flag in action.option_strings:
                assert options[flag].required == action.required, flag
                assert action.required or (options[flag].default or None) == (action.default or None), flag


@pytest.mark.slow
def test_jev_evals_quick_start_runs(shell, jev):
    model = DemoModel(DEMO_VERSIONS[0])
    jev.answer = lambda state, questions: model.ask(state, questions).body
    write_lines("labeled.jsonl", tickets(412, 0))
    write_json("jev-eval.json", QUESTIONS | {"model": "jev-latest"})
    shell("run --data labeled.jsonl --config jev-eval.json --cache run.jsonl")
    assert "team (choice, n = 412)" in shell("report --cache run.jsonl").out
    ran = shell("thresholds --cache run.jsonl --target-accuracy 0.95")
    document = read_json("thresholds.json")
    gate, counts = document["questions"]["team"], document["provenance"]["gates"]["team"]
    acted, total = counts.get("acted", counts["covered"]), counts.get("total", counts["rows"])
    assert f"Gate at {gate['threshold']}: handles {acted} of {total} rows" in ran.out
    assert ran.out.startswith("_row (composite of sentiment, team")


def test_a_run_over_http_writes_what_jev_eval_recorded(shell, jev):
    folder = shared("data", "support-tickets")
    jev.replay(folder)
    shell(f"run --data '{folder}/labeled.jsonl' --config '{folder}/questions.json' --cache run.jsonl")
    for ours, theirs in zip(read_lines("run.jsonl"), records_of("support-tickets"), strict=True):
        # The recorded cache has a `score` filled in, which the replayed answers lack.
        answer = {key: value for key, value in theirs["answer"].items() if key != "score"}
        # jev-eval dropped the criteria of the Noul.
        own = ["call", "question", "question_hash"] if theirs["type"] == "noul" else ["call"]
        assert {key: ours[key] for key in theirs} == theirs | {"answer": answer} | {key: ours[key] for key in own}
    assert jev_eval.usage(jev_eval.load_cache("run.jsonl")) == jev_eval.usage(records_of("support-tickets"))
    shell.reference("report --cache run.jsonl")


@pytest.mark.parametrize("name", RECORDED_SETS)
def test_a_recorded_set_gives_jev_evals_figures_and_files(shell, name):
    records = records_of(name)[:1500]
    write_lines("run.jsonl", records)
    ours = shell("report --cache run.jsonl --json").json
    for qid, theirs in jev_eval.report(records)["questions"].items():
        # Where Jev's choice is not its top probability, we grade the choice.
        mine = ours["questions"][qid]
        assert [mine["n"], mine["accuracy"], mine["ece"]] == pytest.approx(
            [theirs.n, theirs.accuracy, theirs.ece], abs=2e-3
        )

    line = "thresholds --cache run.jsonl --max-escalation 0.3 --yes-precision 0.9 --holdout 0.4 --seed 3 --out"
    shell.reference(f"{line} theirs.json")
    mine, theirs = shell(f"{line} -").json, read_json("theirs.json")
    assert list(mine) == [*theirs, "provenance"]
    for key in ("version", "model", "guard", "tolerance", "definitions"):
        assert mine[key] == theirs[key]
    for qid, gate in theirs["questions"].items():
        assert mine["questions"][qid] == pytest.approx(gate, abs=0.01)


def test_calibration_json_is_jev_evals(shell):
    write_lines("run.jsonl", generated(0))
    shell.reference("calibrate --cache run.jsonl --bins 7 --folds 3 --out theirs.json")
    shell("calibrate --cache run.jsonl --bins 7 --folds 3")
    assert read_json("calibration.json") | {"generatedAt": ""} == read_json("theirs.json") | {"generatedAt": ""}


@pytest.mark.parametrize("writer", ["ours", "theirs"])
def test_each_tool_checks_the_others_thresholds_to_the_same_exit_code(shell, writer):
    write_lines("then.jsonl", generated(0, 600))
    write_lines("worse.jsonl", generated(1, 600, worse=0.3, start=600))
    write = shell if writer == "ours" else shell.reference
    write("thresholds --cache then.jsonl --target-accuracy 0.9 --yes-precision 0.9 --tolerance 1 --bootstrap 50")
    for cache, code in (("then.jsonl", 0), ("worse.jsonl", 1)):
        line = f"check --cache {cache} --thresholds thresholds.json"
        theirs, ours = shell.reference(line, code), shell(f"{line} --json", code)
        drifted = [gate for gate in ours.json["gates"] if gate["status"] == "drifted"]
        assert f"{len(drifted)} of {len(ours.json['gates'])} gates drifted" in theirs.out


@pytest.mark.parametrize(
    "line",
    [
        "",
        "nonsense",
        "report",
        "report --cache absent.jsonl",
        "report --cache empty.jsonl",
        "report --cache broken.jsonl",
        "report --cache run.jsonl --bins many",
        "report --cache run.jsonl --slice colour",
        "report --cache run.jsonl --svg absent/chart.svg",
        "thresholds --cache run.jsonl",
        "thresholds --cache run.jsonl --target-accuracy 0.9 --max-escalation 0.2",
        "thresholds --cache run.jsonl --target-accuracy 0.9 --holdout 0.3 --no-guard",
        "thresholds --cache run.jsonl --target-accuracy 0.9 --holdout 0.3 --bootstrap 10",
        "thresholds --cache run.jsonl --yes-precision 90",
        "thresholds --cache run.jsonl --yes-precision high",
        "thresholds --cache run.jsonl --target-accuracy 0.9 --no-guard --out .",
        "compare run.jsonl",
        "compare run.jsonl absent.jsonl",
        "check --cache run.jsonl --thresholds absent.json",
        "check --cache run.jsonl --thresholds broken.jsonl",
    ],
)
def test_what_jev_eval_refuses_exits_2_with_a_message(shell, line):
    write_lines("run.jsonl", team_records((0.9, 58, 2)))
    Path("empty.jsonl").touch()
    Path("broken.jsonl").write_text('{"model": ')
    shell.reference(line, 2)
    assert shell(line, 2).err.strip()
