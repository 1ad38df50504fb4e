import gzip
import json
import os
import pty
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from jevboard.jev.shelf import shelf_beside
from tests.jev_server import JevServer, Response, made_up_answer
from tests.server.cli.shell import SCRIPT, read_lines, write_json, write_lines

QUESTIONS = "-q 'team:choice(billing,tech)' -q urgent:noul"
RUN = f"run --data rows.jsonl --cache run.jsonl {QUESTIONS}"
PINNED = f"{RUN} --model jev-1.14.0"


def rows(count, start=0):
    return [
        {"state": f"ticket {n}", "labels": {"team": "tech", "urgent": n % 2 == 0}} for n in range(start, start + count)
    ]


@pytest.fixture(autouse=True)
def _ten_rows(shell):
    write_lines("rows.jsonl", rows(10))


def asked(jev):
    """The states asked since this was last called."""
    states = sorted(str(call.state) for call in jev.calls)
    jev.calls.clear()
    return states


def test_a_run_writes_its_rows_in_order_and_leaves_no_other_file(shell, jev):
    jev.fault = lambda call: None if call.state != "ticket 1" else threading.Event().wait(0.1)
    ran = shell(f"{RUN} --json")
    records = read_lines("run.jsonl")
    assert [(r["row"], r["id"]) for r in records] == [(n, qid) for n in range(10) for qid in ("team", "urgent")]
    assert all(r["answer"] == made_up_answer(f"ticket {r['row']}", r["question"]) for r in records)
    paid = {"rows": 10, "calls": 10, "input_tokens": 1000, "reused": 0, "answered_by": ["jev-1.14.0"], "warnings": []}
    assert paid.items() <= ran.json.items()
    assert ran.json["cost"] == pytest.approx(1000 * 0.042e-6)
    assert sorted(os.listdir()) == ["rows.jsonl", "run.jsonl"]


def test_calls_are_made_at_the_same_time(shell, jev):
    together = threading.Barrier(9, timeout=20)
    jev.fault = lambda call: None if call.state == "ticket 0" else together.wait() and None
    shell(RUN)
    assert (len(jev.calls), together.broken) == (10, False)


def test_a_row_is_asked_only_its_labeled_questions_and_a_repeated_state_once(shell, jev):
    partly = [{"state": "a", "labels": {"team": "tech"}, "meta": {"secret": 1}}, {"state": "b", "labels": {}}]
    write_lines("rows.jsonl", [*partly, *rows(1) * 5, {"state": "a", "labels": {"team": "billing", "urgent": True}}])
    shell(RUN)
    sent = sorted((call.state, *call.body["questions"]) for call in jev.calls)
    assert sent == [("a", "team"), ("a", "urgent"), ("ticket 0", "team", "urgent")]
    assert "secret" not in json.dumps([call.body for call in jev.calls])
    assert len(read_lines("run.jsonl")) == 13


def test_a_rerun_of_a_pinned_model_makes_no_call_and_takes_corrected_labels(shell, jev):
    shell(PINNED)
    asked(jev)
    write_lines("rows.jsonl", [row | {"labels": row["labels"] | {"team": "billing"}} for row in rows(10)])
    assert shell(f"{PINNED} --json").json["reused"] == 20
    assert asked(jev) == []
    assert {r["gold"] for r in read_lines("run.jsonl") if r["id"] == "team"} == {"billing"}


def test_a_rerun_of_an_alias_makes_one_call_and_keeps_the_older_answers(shell, jev):
    shell(RUN)
    before, _ = Path("run.jsonl").read_bytes(), asked(jev)
    jev.answer = lambda state, questions: {"answers": {"team": {"choice": "tech", "confidence": 0.123}}}
    shell(RUN)
    assert len(asked(jev)) == 1
    assert Path("run.jsonl").read_bytes() == before
    assert [r["answer"]["confidence"] for r in read_lines("run.jsonl.spare")] == [0.123]


def test_a_new_row_serves_to_learn_the_version_behind_an_alias(shell, jev):
    shell(RUN)
    asked(jev)
    write_lines("rows.jsonl", rows(12))
    shell(RUN)
    assert asked(jev) == ["ticket 10", "ticket 11"]


def test_a_rejected_row_does_not_pass_for_the_call_that_learns_the_version(shell, jev):
    jev.fault = lambda call: Response(413) if call.state == "ticket 3" else None
    shell(RUN)
    jev.version = "jev-1.16.0"
    assert shell(f"{RUN} --json").json["answered_by"] == ["jev-1.16.0"]


def test_after_an_alias_moves_every_row_is_asked_again_and_the_old_answers_are_kept(shell, jev):
    shell(RUN)
    asked(jev)
    jev.version = "jev-1.16.0"
    assert "now answers as jev-1.16.0" in shell(RUN).err
    assert len(asked(jev)) == 10
    assert {r["answered_by"] for r in read_lines("run.jsonl")} == {"jev-1.16.0"}
    shell(PINNED)
    assert asked(jev) == []
    assert {(r["model"], r["answered_by"]) for r in read_lines("run.jsonl")} == {("jev-1.14.0", "jev-1.14.0")}


def test_asking_for_another_model_reuses_nothing_and_is_no_moved_alias(shell, jev):
    shell(RUN)
    jev.version = "jev-1.13.0"
    ran = shell(f"{RUN} --model jev-1.13.0 --json").json
    assert (ran["calls"], ran["reused"], ran["warnings"]) == (10, 0, [])


def test_a_model_that_changes_mid_run_gives_no_thresholds_until_a_rerun_asks_the_older_rows(shell, jev, monkeypatch):
    monkeypatch.setenv("JEVBOARD_CONCURRENCY", "1")
    write_lines("rows.jsonl", rows(60))
    jev.fault = lambda call: setattr(jev, "version", "jev-1.16.0") if call.state == "ticket 4" else None
    assert "changed during the run" in shell(RUN).err
    assert "mixes" in shell("thresholds --cache run.jsonl --max-escalation 0.5", 2).err
    asked(jev)
    shell(RUN)
    assert asked(jev) == [f"ticket {n}" for n in range(4)]
    shell("thresholds --cache run.jsonl --max-escalation 0.5")


def test_where_the_server_names_no_version_the_requested_name_decides_reuse(shell, jev):
    jev.version = None
    assert "cannot be seen" in shell(RUN).err
    asked(jev)
    shell(RUN)
    assert asked(jev) == []
    shell(f"{RUN} --model another")
    assert len(asked(jev)) == 10


def test_another_servers_answers_are_set_aside_with_a_word_and_come_back_with_it(shell, jev, monkeypatch):
    shell(PINNED)
    first, _ = Path("run.jsonl").read_bytes(), asked(jev)
    with JevServer() as other, monkeypatch.context() as moved:
        moved.setenv("TYPESAFE_AI_BASE_URL", other.url.replace("//", "//user:secret@"))
        ran = shell(f"{PINNED} --json")
        assert (len(other.calls), ran.json["reused"]) == (10, 0)
        assert ran.err.index(f"made against {jev.url}/v1, not {other.url}/v1") < ran.err.index("Asking Jev")
        assert "secret" not in ran.err + Path("run.jsonl").read_text()
        assert shell(f"{PINNED} --json").json["warnings"] == []
    shell(PINNED)
    assert (asked(jev), Path("run.jsonl").read_bytes()) == ([], first)


def test_a_cache_that_records_no_server_is_reused_and_is_not_put_down_to_this_one(shell, jev):
    shell(PINNED)
    old = [{key: value for key, value in line.items() if key != "endpoint"} for line in read_lines("run.jsonl")]
    write_lines("run.jsonl", old)
    assert shell(f"{PINNED} --json").json["calls"] == 0
    assert read_lines("run.jsonl") == old


def test_answers_to_other_rows_and_wordings_come_back_into_use(shell, jev):
    shell(PINNED)
    first = Path("run.jsonl").read_bytes()
    write_lines("few.jsonl", rows(2))
    shell("run --data few.jsonl --cache run.jsonl -q 'team:choice(billing,tech,sales)' --model jev-1.14.0")
    assert len(asked(jev)) == 12
    shell(PINNED)
    assert asked(jev) == []
    assert Path("run.jsonl").read_bytes() == first
    assert len(read_lines("run.jsonl.spare")) == 2


def test_another_order_of_options_or_of_a_states_keys_is_another_call(shell, jev):
    states = [{"a": 1, "b": 2}, {"b": 2, "a": 1}]
    write_lines("rows.jsonl", [{"state": state, "labels": {"team": "tech", "urgent": True}} for state in states])
    shell(PINNED)
    assert asked(jev) == list(map(str, states))
    shell(PINNED.replace("billing,tech", "tech,billing"))
    assert [list(call.body["questions"]) for call in jev.calls] == [["team"], ["team"]]


def test_questions_are_sent_as_they_are_written(shell, jev):
    urgent = {"type": "noul", "instructions": {"task": "Urgent?"}, "criteria": {"true": "It cannot wait"}}
    team = {"kind": "choice", "instructions": "Which?", "options": {"tech": None, "billing": "Money"}}
    write_json("config.json", {"model": "from-config", "questions": {"urgent": urgent, "team": team}})
    shell("run --data rows.jsonl --cache run.jsonl --config config.json")
    body = jev.calls[0].body
    assert (body["model"], body["questions"]["urgent"]) == ("from-config", urgent)
    assert list(body["questions"]["team"]["criteria"]) == ["tech", "billing"]


def test_jev_evals_lines_are_reused_with_a_warning_that_lasts(shell, jev):
    shell.reference(RUN)
    theirs, _ = read_lines("run.jsonl"), asked(jev)
    for _ in range(2):
        assert "Reused 20 answers from lines that name no answering version" in shell(RUN).err
    assert asked(jev) == []
    assert read_lines("run.jsonl") == theirs


def test_jev_eval_reuses_our_cache_and_our_partial_file(shell, jev):
    shell(RUN)
    asked(jev)
    lines = read_lines("run.jsonl")
    write_lines("run.jsonl", lines[:8])
    write_lines("run.jsonl.partial", lines[8:18])
    shell.reference(RUN)
    assert asked(jev) == ["ticket 9"]


@pytest.mark.parametrize("tail", [b'{"model": "jev-latest", "ro', '{"meta": "é'.encode()[:-1], b"\0\0\0\0"])
def test_a_torn_partial_file_resumes_and_loses_nothing_when_the_run_stops_again(shell, jev, monkeypatch, tail):
    monkeypatch.setenv("JEVBOARD_CONCURRENCY", "1")
    jev.fault = lambda call: Response(402, {}) if call.state == "ticket 3" else None
    assert "3 calls are kept in run.jsonl.partial" in shell(RUN, 2).err
    with open("run.jsonl.partial", "ab") as partial:
        partial.write(tail)
    jev.fault = lambda call: Response(402, {}) if call.state == "ticket 6" else None
    assert "out of credit" in shell(RUN, 2).err
    assert "unfinished" in shell("report --cache run.jsonl", 2).err
    jev.fault = lambda call: None
    assert "Skipped 1 incomplete line" in shell(RUN).err
    assert sorted(call.state for call in jev.paid) == [f"ticket {n}" for n in range(10)]
    assert (len(read_lines("run.jsonl")), Path("run.jsonl.partial").exists()) == (20, False)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_a_signal_stops_the_run_after_the_calls_in_flight_are_kept(shell, jev, monkeypatch, number):
    monkeypatch.setenv("JEVBOARD_CONCURRENCY", "4")
    write_lines("rows.jsonl", rows(40))
    in_flight, sent = threading.Event(), threading.Event()

    def hold(call):
        if call.state != "ticket 0":
            in_flight.set()
            sent.wait(60)

    jev.fault, jev.latency = hold, 0.05
    command = [SCRIPT, "run", "--data", "rows.jsonl", "--cache", "run.jsonl", "-q", "urgent:noul"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert in_flight.wait(60)
        process.send_signal(number)
        sent.set()
        assert "The same command carries on" in process.communicate(timeout=60)[1]
    assert process.returncode == 128 + number
    assert 1 < len(read_lines("run.jsonl.partial")) == len(jev.paid) < 40
    shell("run --data rows.jsonl --cache run.jsonl -q urgent:noul")
    assert len(jev.paid) == 40


def test_a_terminal_gets_a_progress_bar(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = pty.openpty()
    command = [SCRIPT, "run", "--data", "rows.jsonl", "--cache", "run.jsonl", "-q", "urgent:noul"]
    shown = b""
    with subprocess.Popen(command, stderr=terminal) as process, open(screen, "rb", 0) as output:
        os.close(terminal)
        while b"Paid for" not in shown:
            shown += output.read(4096)
    assert process.returncode == 0
    assert b"10/10" in shown


def test_rejected_rows_and_unusable_answers_are_recorded_and_asked_again(shell, jev):
    faults = {
        "ticket 2": Response(400, {"detail": {"error_type": "max_tokens_exceeded"}}),
        "ticket 5": Response(200, {"answers": {"team": {"choice": "legal", "confidence": 1}, "urgent": {"noul": 1}}}),
    }
    jev.fault, jev.version = lambda call: faults.get(call.state), None
    ran = shell(f"{RUN} --json")
    assert (ran.json["rows_rejected"], ran.json["unanswered"]) == (1, 3)
    assert "row 3: HTTP 400" in ran.err
    assert read_lines("run.jsonl")[10]["raw_answer"]["choice"] == "legal"
    asked(jev)
    faults.clear()
    assert shell(f"{RUN} --json").json["unanswered"] == 0
    assert sorted((call.state, len(call.body["questions"])) for call in jev.calls) == [("ticket 2", 2), ("ticket 5", 1)]


@pytest.mark.parametrize(("count", "calls"), [(10, 10), (200, 25)])
def test_replies_with_no_answers_are_a_failure(shell, jev, monkeypatch, count, calls):
    monkeypatch.setenv("JEVBOARD_CONCURRENCY", "1")
    write_lines("rows.jsonl", rows(count))
    jev.answer = lambda state, questions: {"status": "ok"}
    assert "TYPESAFE_AI_BASE_URL" in shell(RUN, 2).err
    assert len(jev.calls) == calls


def test_a_gateway_is_called_at_its_own_endpoint_with_its_headers_and_its_alias_is_no_version(shell, jev, monkeypatch):
    jev.path, jev.version = "/api/alpha/decisions", "typesafe-ai/jev"
    monkeypatch.setenv("TYPESAFE_AI_BASE_URL", f"{jev.url}{jev.path}/")
    monkeypatch.setenv("JEVBOARD_JEV_HEADERS", '{"X-Gateway-Key": "gateway-secret", "authorization": "Key abc"}')
    ran = shell(f"{RUN} --model typesafe-ai/jev --json")
    assert (ran.json["answered_by"], "cannot be seen" in ran.err) == ([], True)
    sent = {name.lower(): value for name, value in jev.calls[0].headers.items()}
    assert (sent["x-gateway-key"], sent["authorization"]) == ("gateway-secret", "Key abc")
    jev.fault = lambda call: Response(401, {"error": "gateway-secret is no key"})
    assert "[key] is no key" in shell(f"{RUN} --model another", 2).err


@pytest.mark.parametrize(
    "typed", ["X-Key: secret", '["secret"]', '{"X-Key": true}', '{"X Key": "secret"}', '{"X": "secret\\nY"}']
)
def test_headers_that_cannot_be_sent_are_refused_and_not_shown(shell, monkeypatch, typed):
    monkeypatch.setenv("JEVBOARD_JEV_HEADERS", typed)
    said = shell(RUN, 2).err
    assert ("JEVBOARD_JEV_HEADERS" in said, "secret" in said) == (True, False)


@pytest.mark.slow
def test_a_long_wait_is_announced(shell, jev, monkeypatch):
    monkeypatch.setattr("app.server.cli.progress.NOTICEABLE_HOLD", 0.1)
    jev.fault = lambda call: len(jev.calls) == 1 and Response(503, headers={"Retry-After": 1})
    assert shell(RUN).err.count("asked every call to wait") == 1


def test_a_passing_fault_is_tried_again(shell, jev):
    faults = [Response(429, headers={"retry-after-ms": 1}), Response(502), Response(reset=True)]
    jev.fault = lambda call: faults.pop() if faults and call.state != "ticket 0" else None
    assert shell(f"{RUN} --json").json["unanswered"] == 0


def test_a_refused_key_costs_one_call_and_leaves_the_cache(shell, jev):
    shell(RUN)
    before, _ = Path("run.jsonl").read_bytes(), asked(jev)
    jev.fault = lambda call: Response(401, {"detail": "a-key-for-tests is no key"})
    ran = shell(RUN, 2)
    assert "JEV_API_KEY" in ran.err
    assert "a-key-for-tests" not in ran.err
    assert (len(jev.calls), Path("run.jsonl").read_bytes()) == (1, before)


def test_a_spreadsheet_with_a_mapping_runs_into_a_gzip_cache(shell, jev):
    Path("rows.csv").write_bytes("Subject;Body;Queue\r\nCafé;Closed;TECH\r\n".encode("cp1252"))
    mapping = """--mapping '{"state": ["Subject", "Body"], "labels": {"team": "Queue"}}'"""
    for _ in range(2):
        shell(f"run --data rows.csv --cache run.jsonl.gz {QUESTIONS} {mapping} --model jev-1.14.0")
    assert [call.state for call in jev.calls] == [{"Subject": "Café", "Body": "Closed"}]
    assert json.loads(gzip.decompress(Path("run.jsonl.gz").read_bytes()))["gold"] == "tech"


def test_a_list_of_tags_is_the_gold_of_the_nouls_that_it_names(shell):
    write_lines("rows.jsonl", [{"text": "Now!", "tags": ["urgent", "vip"]}, {"text": "No rush", "tags": []}])
    shell(RUN + """ --mapping '{"empty_tags": "no"}'""")
    assert [json.loads(line)["gold"] for line in Path("run.jsonl").read_text().splitlines()] == [True, False]


def test_a_state_near_the_budget_is_warned_about(shell):
    write_lines("rows.jsonl", [{"state": "x" * 130_000, "labels": {"urgent": True}}])
    assert "context budget" in shell(RUN).err
    assert "context budget: 1 row" in shell("report --cache run.jsonl").out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run --data rows.jsonl --cache run.jsonl", "no questions"),
        ("run --data rows.jsonl --cache run.jsonl -q 'team:choice(teck,sales)'", 'line 1: "tech" does not fit'),
        ("run --data rows.jsonl --cache run.jsonl -q other:noul", "nothing to ask"),
        ("run --data absent.jsonl --cache run.jsonl -q urgent:noul", "absent.jsonl: No such file"),
        ("run --data rows.jsonl --cache rows.jsonl -q urgent:noul", "also read"),
        ("run --data rows.jsonl --cache notes.txt -q urgent:noul", "left as it is"),
        ("run --data rows.jsonl --cache absent/run.jsonl -q urgent:noul", "folder that exists"),
        ("run --data rows.jsonl --cache . -q urgent:noul", "must be a file"),
    ],
)
def test_a_run_that_cannot_work_is_refused_before_any_call(shell, jev, line, message):
    Path("notes.txt").write_text("not a cache\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in shell(line, 2).err
    assert (jev.calls, {path: path.read_bytes() for path in Path().iterdir()}) == ([], before)


def test_a_second_run_into_the_same_cache_is_refused_while_the_first_lasts(shell, jev):
    with shelf_beside("run.jsonl"):
        assert "Another run" in shell(RUN, 2).err
    assert jev.calls == []
    shell(RUN)


def test_none_of_these_is_kept_in_the_cache_and_scored_as_wrong(shell, jev):
    write_lines("rows.jsonl", [row | {"labels": {"team": "(None of these)"}} for row in rows(10)])
    shell(RUN)
    assert {line["gold"] for line in read_lines("run.jsonl")} == {"(none of these)"}
    assert "(none of these) as" in shell("report --cache run.jsonl").out
    assert shell("report --cache run.jsonl --json").json["questions"]["team"]["accuracy"] == 0
