"""The commands that only read a cache."""

import os
import stat
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from app.server.cli.output import percent
from jevboard import __version__
from tests.evals.promised import file_with
from tests.evals.runs import TEAM, generated, in_languages, record, team_records, urgent_records
from tests.server.cli.shell import read_json, write_json, write_lines

CHECK = "check --cache new.jsonl --thresholds thresholds.json"


@pytest.fixture(autouse=True)
def _cache(shell):
    write_lines("run.jsonl", generated(0))


def test_only_all_is_printed_as_100_percent():
    assert [percent(share) for share in (0, 0.0001, 0.5, 0.9999, 1)] == ["0.0%", "0.1%", "50.0%", "99.9%", "100.0%"]


def test_version(shell):
    assert shell("--version").out == f"jevboard {__version__}\n"


def test_a_command_loads_no_web_database_or_scipy_code_and_makes_no_data_folder():
    program = (
        "import atexit, sys; from app.server.cli.main import main;"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr))\n"
        "for line in sys.argv[1:]:\n"
        "    try: main(line.split())\n"
        "    except SystemExit as ended: assert not ended.code"
    )
    lines = [
        "thresholds --cache run.jsonl --target-accuracy 0.9",
        "report --cache run.jsonl",
        "check --cache run.jsonl --thresholds thresholds.json",
        "compare run.jsonl run.jsonl --thresholds thresholds.json",
    ]
    ran = subprocess.run([sys.executable, "-c", program, *lines], capture_output=True, text=True, check=True)
    loaded = set(ran.stderr.split())
    assert "numpy" in loaded
    assert not loaded & {"fastapi", "sqlalchemy", "dbos", "httpx", "scipy", "rich", "plotly"}
    assert sorted(os.listdir()) == ["run.jsonl", "thresholds.json"]


def test_the_report_prints_the_figures_of_its_json(shell):
    line = "report --cache run.jsonl --bins 4 --slice meta.source"
    text, report = shell(line).out, shell(f"{line} --json").json
    assert len(report["questions"]["team"]["reliability"]) == 4
    for found in [*report["questions"].values(), report["composite"]]:
        assert f"Accuracy {found['accuracy']:.1%}" in text
        assert f"ECE {found['ece']:.3f}" in text
    assert {part["slice"] for part in report["slices"]} == {"email", "chat", "7", "(no value)"}
    assert f"{report['slices'][0]['ece']:.3f}" in text.partition("By meta.source")[2]


def test_the_report_prices_tokens_as_the_environment_says(shell, monkeypatch):
    write_lines("run.jsonl", [line | {"input_tokens": 500_000} for line in team_records((0.9, 2, 0))])
    assert "about $0.0420" in shell("report --cache run.jsonl").out
    monkeypatch.setenv("JEVBOARD_PRICE_PER_MILLION", "3")
    assert "about $3.00" in shell("report --cache run.jsonl").out


def test_a_cache_with_no_usable_answer_still_reports(shell):
    write_lines("run.jsonl", [line | {"error": "HTTP 413"} for line in team_records((None, 3, 0))])
    ran = shell("report --cache run.jsonl --svg chart.svg --slice length --basis probability")
    assert "3 unanswered" in ran.out
    assert "Rejected by Jev: 3 rows" in ran.out
    assert shell("compare run.jsonl run.jsonl --json").json["questions"]["team"]["paired"] == 0


def test_users_text_stays_text_in_the_chart_and_on_the_terminal(shell):
    qid, answer = '<b>&"', {"choice": "tech", "confidence": 0.75}
    lines = [record(n, qid, answer, "tech" if n else "sales", question=TEAM, meta={"m": "\x1b[2J\n"}) for n in range(4)]
    write_lines("run.jsonl", lines)
    assert "\\x1b[2J\\n" in shell("report --cache run.jsonl --svg chart.svg --slice meta.m").out
    texts = list(ElementTree.parse("chart.svg").getroot().itertext())
    assert qid in texts
    assert any(text.startswith("0.7 to 0.8: 75.0%") for text in texts)


@pytest.mark.parametrize("command", ["thresholds --target-accuracy 0.9", "calibrate"])
@pytest.mark.parametrize("more", ["", "--json"])
def test_out_dash_prints_only_the_file_and_writes_none(shell, command, more):
    ran = shell(f"{command} --cache run.jsonl --out - {more}")
    assert (ran.json["version"], os.listdir()) == (1, ["run.jsonl"])
    assert "team" in ran.err


def test_json_holds_each_gate_and_the_file_that_was_written(shell):
    result = shell("thresholds --cache run.jsonl --target-accuracy 0.9 --yes-precision 0.7,0.9 --json").json
    assert [gate["name"] for gate in result["gates"]] == [
        "mood",
        "team",
        "urgent",
        "_row",
        "urgent yes@0.9",
        "urgent yes@0.7",
    ]
    assert result["document"] == read_json("thresholds.json")


def test_certify_and_a_questions_own_target_make_stricter_gates(shell):
    line = "thresholds --cache run.jsonl --target-accuracy 0.88 --out -"
    plain, own = shell(line).json["questions"], shell(f"{line} --target-for team=0.97").json["questions"]
    assert own["team"]["threshold"] > plain["team"]["threshold"]
    assert own["mood"] == plain["mood"]
    certified = shell(f"{line} --certify 0.95")
    assert certified.json["questions"]["team"]["threshold"] > plain["team"]["threshold"]
    assert certified.json["provenance"]["gates"]["team"]["certified"] == 0.95
    assert "at least 88% accuracy, with 95% confidence" in certified.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("thresholds --cache run.jsonl --target-accuracy 95", "such as 0.95"),
        ("thresholds --cache run.jsonl --target-accuracy nan", "--target-accuracy"),
        ("thresholds --cache run.jsonl --target-accuracy 0.9 --bootstrap 0", "--bootstrap"),
        ("thresholds --cache run.jsonl --target-accuracy 0.9 --target-for teem=0.9", "teem"),
        ("thresholds --cache run.jsonl --max-escalation 0.3 --certify 0.95", "cannot go with --max-escalation"),
        ("thresholds --cache thirty.jsonl --target-accuracy 0.9", "Nothing was written"),
        ("thresholds --cache poor.jsonl --target-accuracy 0.9", "No gate meets"),
        ("thresholds --cache poor.jsonl --yes-precision 0.9", "Noul"),
        ("calibrate --cache thirty.jsonl", "50 scored rows"),
    ],
)
def test_a_refused_result_leaves_the_good_file(shell, line, message):
    write_lines("thirty.jsonl", team_records((0.9, 30, 0)))
    write_lines("poor.jsonl", team_records((0.9, 50, 50)))
    Path("good.json").write_text("good")
    assert message in shell(f"{line} --out good.json", 2).err
    assert Path("good.json").read_text() == "good"
    assert shell(f"{line} --out -", 2).out == ""


@pytest.mark.parametrize("line", ["thresholds --target-accuracy 0.9 --out", "calibrate --out", "report --svg"])
def test_no_output_overwrites_the_cache(shell, line):
    before = Path("run.jsonl").read_bytes()
    shell(f"{line} ./run.jsonl --cache run.jsonl", 2)
    assert Path("run.jsonl").read_bytes() == before


def test_a_replaced_file_keeps_its_mode_and_link_and_lost_gates_are_named(shell):
    shell("thresholds --cache run.jsonl --target-accuracy 0.9 --yes-precision 0.9 --out real.json")
    os.chmod("real.json", 0o640)
    os.symlink("real.json", "thresholds.json")
    assert "urgent yes@0.9" in shell("thresholds --cache run.jsonl --target-accuracy 0.9").err
    assert "yesAt" not in read_json("real.json")
    assert (stat.S_IMODE(os.stat("real.json").st_mode), Path("thresholds.json").is_symlink()) == (0o640, True)


def test_a_published_noul_gate_keeps_the_rows_that_it_was_picked_on(shell):
    write_lines("run.jsonl", urgent_records((0.95, 60, 0), (0.05, 0, 60), (0.6, 30, 30)))
    gate = shell("thresholds --cache run.jsonl --target-accuracy 0.99 --no-guard --out -").json["questions"]["urgent"]
    assert abs(0.95 - 0.5) * 2 >= gate["threshold"] > 0.89


def test_compare_counts_what_b_fixes_and_breaks(shell):
    def answers(choices):
        return [record(n, "team", {"choice": said, "confidence": 0.9}, "tech") for n, said in enumerate(choices)]

    write_lines("a.jsonl", answers(["sales"] * 9 + ["tech"] * 3))
    write_lines("b.jsonl", answers(["tech"] * 10 + ["sales"]))
    found = shell("compare a.jsonl b.jsonl --json").json["questions"]["team"]
    assert [found[key] for key in ("paired", "unpaired", "fixes", "breaks")] == [11, 1, 9, 1]
    assert "B is better: +72.7 points" in shell("compare a.jsonl b.jsonl").out


@pytest.mark.parametrize(
    ("groups", "classic", "exact", "said"),
    [
        ([(0.9, 380, 20), (0.5, 50, 50)], 0, 0, "holds"),
        ([(0.9, 368, 32), (0.5, 50, 50)], 1, 0, "fell 3.0 points"),
        ([(0.9, 300, 100), (0.5, 50, 50)], 1, 1, "drifted"),
        ([(0.5, 200, 0)], 1, 1, "coverage dropped"),
        ([(None, 200, 0)], 1, 1, "went unanswered"),
        ([(0.9, 5, 0)], 0, 0, "inconclusive"),
    ],
)
def test_check_exits_1_when_its_rule_fails(shell, groups, classic, exact, said):
    write_lines("old.jsonl", team_records((0.9, 190, 10), (0.5, 25, 25)))
    write_lines("new.jsonl", team_records(*groups, start=1000))
    shell("thresholds --cache old.jsonl --target-accuracy 0.95 --no-guard")
    before = Path("thresholds.json").read_bytes()
    assert said in shell(f"{CHECK} --rule classic", classic).out
    assert shell(f"{CHECK} --json", exact).json["rule"] == "exact"
    assert Path("thresholds.json").read_bytes() == before


def test_check_and_compare_read_each_rows_group_from_the_cache(shell):
    write_json("thresholds.json", file_with({"en": 0.6, "de": 0.9}))
    write_lines("new.jsonl", in_languages(en=[("tech", 0.7, 490, 10)], de=[("tech", 0.9, 80, 20)]))
    write_lines("unsure.jsonl", in_languages(en=[("tech", 0.7, 490, 10)], de=[("tech", 0.7, 80, 20)]))

    assert "The gate for language = de fell 18.0 points" in shell(CHECK, 1).out
    compared = shell("compare new.jsonl unsure.jsonl --thresholds thresholds.json --json").json
    assert [gate["covered"] for gate in compared["regression"]["gates"]] == [[500, 500], [100, 0]]


BASELINE = "baseline --cache run.jsonl --data rows.jsonl --rules rules.json"
RULES = {"questions": {"team": {"rules": [{"any": ["refund"], "then": "Billing"}], "default": "tech"}}}


def cases(*made):
    """Each case is (text, gold, Jev's answer)."""
    write_lines("rows.jsonl", [{"state": text, "labels": {"team": gold}} for text, gold, _ in reversed(made)])
    lines = [
        record(n, "team", {"choice": said, "confidence": 0.9}, gold, state=text)
        for n, (text, gold, said) in enumerate(made)
    ]
    write_lines("run.jsonl", lines)


@pytest.mark.parametrize(
    ("made", "verdict", "code"),
    [
        ([("REFUND", "billing", "billing"), ("a quote", "sales", "sales")], "pass", 0),
        ([("refund", "billing", "billing"), ("a quote", "sales", "tech")], "tie", 1),
        ([("refund", "billing", "tech"), ("a quote", "sales", "tech")], "lost", 1),
        ([("refund", "billing", "billing"), ("a bug", "tech", "tech")], "too_easy", 1),
    ],
)
def test_the_baseline_check_exits_1_unless_the_house_rule_passes(shell, made, verdict, code):
    cases(*made)
    write_json("rules.json", RULES)
    assert shell(f"{BASELINE} --json", code).json["verdict"] == verdict
    assert shell(BASELINE, code).out.startswith(f"{verdict}:")


def test_with_no_rules_the_baseline_is_the_most_common_label(shell):
    cases(("a", "tech", "tech"), ("b", "tech", "tech"), ("c", "sales", "sales"))
    assert shell("baseline --cache run.jsonl --json").json["baseline_correct"] == 2


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"questions": {"team": {"default": "teck"}}}, 'Did you mean "tech"'),
        ({"questions": {"teem": {"default": "tech"}}}, 'no rules for "team"'),
        ({"questions": {"team": {"rules": [{"then": "tech"}]}}}, "questions.team.rules.0: a rule needs"),
        ([], "should be a valid dictionary"),
    ],
)
def test_rules_with_a_slip_are_refused_and_do_not_hand_jev_a_pass(shell, rules, message):
    cases(("a", "tech", "tech"))
    write_json("rules.json", rules)
    assert message in shell(BASELINE, 2).err


def test_the_baseline_check_refuses_data_that_lacks_the_runs_rows(shell):
    cases(("a", "tech", "tech"), ("b", "tech", "tech"))
    write_json("rules.json", RULES)
    write_lines("rows.jsonl", [{"state": "a", "labels": {"team": "tech"}}])
    assert "lacks 1 state" in shell(BASELINE, 2).err


def test_answers_with_no_confidence_are_warned_of(shell):
    assert "no confidence" not in shell("report --cache run.jsonl").err
    bare = {"choice": "tech", "probabilities": {"tech": 0.8, "sales": 0.2}}
    write_lines("run.jsonl", [record(row, "team", bare, "tech") for row in range(60)])
    for command in ("report", "thresholds --target-accuracy 0.9"):
        assert "The answers to team have no confidence" in shell(f"{command} --cache run.jsonl").err


def test_thresholds_keeps_promises_and_names_the_flag_that_is_wrong(shell):
    weak = [("tech", 1.0, 100, 0), ("tech", 0.8, 95, 5)]
    write_lines("run.jsonl", in_languages(en=[("sales", 0.7, 400, 0)], de=weak, fr=[("tech", 1.0, 10, 0)]))
    command = "thresholds --cache run.jsonl --target-accuracy 0.9 --gated team --by meta.language"

    done = shell(f"{command} --group-target de=0.99 --max-missed team=sales=0.02")

    policy = read_json("thresholds.json")["policy"]
    assert [each.get("threshold") for each in policy["groups"]] == [0.7, 1.0, None]
    assert [(each["answer"], each["limit"], each["n"]) for each in policy["missed"]] == [("sales", 0.02, 405)]
    assert "Together they handle 500 of 610 rows" in done.out
    assert "whose language is fr" in done.err
    assert "--max-missed takes" in shell(f"{command} --max-missed sales=0.02", code=2).err
    assert "Did you mean 'de'" in shell(f"{command} --group-target dee=0.99", code=2).err


def test_a_paused_channels_file_is_not_checked(shell):
    write_json("thresholds.json", {"version": 1, "model": "jev-latest", "questions": {}, "policy": {"paused": True}})
    assert "paused channel" in shell("check --cache run.jsonl --thresholds thresholds.json", 2).err
