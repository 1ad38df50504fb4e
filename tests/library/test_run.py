import os
import threading
from datetime import date

import jev_eval
import pytest

import jevboard
from jevboard import InputError, LabeledRow, RequestRejected, RunFault, TypeSafeProvider
from tests.evals.runs import QUESTIONS
from tests.jev_server import Response, made_up_answer
from tests.server.cli.shell import write_json, write_lines

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ROWS = [LabeledRow(f"state {n}", {"team": "tech", "urgent": True}, {"n": n}) for n in range(5)]


class Fake:
    model = "fake"

    def __init__(self, errors=None):
        self.states, self.threads, self.errors = [], set(), errors or {}

    def evaluate(self, state, questions):
        self.states.append(state)
        self.threads.add(threading.current_thread())
        if state in self.errors:
            raise self.errors[state]
        answers = {qid: made_up_answer(state, question) for qid, question in questions.items()}
        return {"answers": answers, "usage": {"input_tokens": 7}}


def test_any_provider_is_called_in_row_order_on_the_callers_thread_and_gives_jev_evals_records():
    fake = Fake()
    records = jevboard.run(iter([*ROWS, ROWS[0]]), QUESTIONS, fake)
    assert (fake.states, fake.threads) == ([row.state for row in ROWS], {threading.current_thread()})
    for ours, theirs in zip(records, jev_eval.run([*ROWS, ROWS[0]], QUESTIONS, Fake()), strict=True):
        assert {key: ours[key] for key in theirs} == theirs | {"call": ours["call"]}


def test_the_records_are_the_cache_and_a_rerun_calls_nothing(tmp_path):
    cache, again = tmp_path / "run.jsonl", Fake()
    assert jevboard.load_cache(cache) == []
    records = jevboard.run(ROWS, QUESTIONS, Fake(), cache_path=cache)
    assert records == jevboard.load_cache(cache) == jev_eval.load_cache(cache)
    assert (jevboard.run(ROWS, QUESTIONS, again, cache_path=str(cache)), again.states) == (records, [])


@pytest.mark.parametrize("error", [ConnectionError("down"), KeyboardInterrupt()])
def test_a_providers_error_reaches_the_caller_and_the_rerun_resumes(tmp_path, error):
    cache, again = tmp_path / "run.jsonl", Fake()
    with pytest.raises(type(error)):
        jevboard.run(ROWS, QUESTIONS, Fake({"state 3": error}), cache_path=cache)
    assert len(jevboard.run(ROWS, QUESTIONS, again, cache_path=cache)) == 10
    assert again.states == ["state 3", "state 4"]


@pytest.mark.parametrize("survives", range(3))
def test_a_crash_while_the_files_are_replaced_loses_no_answer(tmp_path, monkeypatch, survives):
    cache, again, replace, done = tmp_path / "run.jsonl", Fake(), os.replace, []
    for some in (ROWS[:2], ROWS[2:4]):
        jevboard.run(some, QUESTIONS, Fake(), cache_path=cache)

    def crash(*paths):
        if len(done) == survives:
            raise OSError("the disk is full")
        done.append(replace(*paths))

    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk is full"):  # noqa: PT012
        patch.setattr(os, "replace", crash)
        jevboard.run([*ROWS[:2], ROWS[4]], QUESTIONS, Fake(), cache_path=cache)
    jevboard.run(ROWS, QUESTIONS, again, cache_path=cache)
    assert (again.states, os.listdir(tmp_path)) == ([], ["run.jsonl"])


def test_a_rejected_row_is_recorded_and_the_run_carries_on():
    records = jevboard.run(ROWS, QUESTIONS, Fake({"state 1": RequestRejected("too long")}))
    assert [(r["row"], r["answer"], r["error"]) for r in records if "error" in r] == [(1, None, "too long")] * 2
    assert jevboard.usage(records) == jevboard.Usage(28, 4, 0, 0, 1)


def test_jev_evals_cache_is_reused_with_a_warning(tmp_path):
    cache, again = tmp_path / "run.jsonl", Fake()
    jev_eval.run(ROWS, QUESTIONS, Fake(), cache_path=cache)
    with pytest.warns(UserWarning, match="no answering version") as warned:
        jevboard.run(ROWS, QUESTIONS, again, cache_path=cache)
    assert (again.states, warned[0].filename) == ([], __file__)


@pytest.mark.parametrize(
    ("row", "message"),
    [(LabeledRow("x", {"team": "teck"}), "line 6"), (LabeledRow("x", {}, {"on": date.min}), "Row 6")],
)
def test_a_row_that_could_not_be_recorded_is_refused_before_any_call(row, message):
    fake = Fake()
    with pytest.raises(InputError, match=message):
        jevboard.run([*ROWS, row], QUESTIONS, fake)
    assert fake.states == []


def test_rows_with_no_labels_ask_nothing_and_leave_the_cache(tmp_path):
    cache = tmp_path / "run.jsonl"
    records = jevboard.run(ROWS, QUESTIONS, Fake(), cache_path=cache)
    with pytest.warns(UserWarning, match="nothing was asked"):
        assert jevboard.run([LabeledRow("x", {})], QUESTIONS, Fake(), cache_path=cache) == []
    assert jevboard.load_cache(cache) == records


def test_files_load_as_jev_eval_loads_them(tmp_path):
    write_lines(tmp_path / "rows.jsonl", [{"state": {"a": 1}, "labels": {"team": "tech"}, "meta": {"b": 2}}])
    questions = {"team": {"kind": "choice", "options": ["tech", "sales"]}, "mood": QUESTIONS["mood"]}
    write_json(tmp_path / "config.json", {"model": "m", "questions": questions})
    (ours,), (theirs,) = (tool.load_rows(tmp_path / "rows.jsonl") for tool in (jevboard, jev_eval))
    assert (ours.state, ours.labels, ours.meta) == (theirs.state, theirs.labels, theirs.meta)
    assert jevboard.load_config(tmp_path / "config.json") == jev_eval.load_config(tmp_path / "config.json")


def test_a_spreadsheets_labels_and_a_configs_questions_are_taken_as_typed(tmp_path):
    (tmp_path / "rows.csv").write_text("Message,Urgent\nHelp,Yes\n")
    rows = jevboard.load_rows(tmp_path / "rows.csv", mapping={"state": "Message", "labels": {"urgent": "Urgent"}})
    (record,) = jevboard.run(rows, {"urgent": {"kind": "noul"}}, Fake())
    assert (record["gold"], record["type"]) == (True, "noul")


def test_the_provider_evaluates_over_http_and_sorts_the_faults(jev):
    provider, question = TypeSafeProvider("a-key", "jev-1.14.0", f"{jev.url}/v1"), {"urgent": QUESTIONS["urgent"]}
    faults = [Response(401), Response(413), None, Response(529, headers={"retry-after-ms": 1})]
    jev.fault = lambda call: faults.pop()
    assert provider.evaluate("x", question)["answers"]["urgent"] == made_up_answer("x", QUESTIONS["urgent"])
    assert (jev.calls[0].headers["Authorization"], jev.calls[0].body["model"]) == ("Bearer a-key", "jev-1.14.0")
    with pytest.raises(RequestRejected, match="413"):
        provider.evaluate("x", question)
    with pytest.raises(RunFault, match="API key"):
        provider.evaluate("x", question)


def test_a_subclasss_own_evaluate_is_not_bypassed(jev):
    class Redacting(TypeSafeProvider):
        def evaluate(self, state, questions):
            return super().evaluate("redacted", questions)

    jevboard.run(ROWS[:2], QUESTIONS, Redacting("a-key", base_url=jev.url))
    assert [call.state for call in jev.calls] == ["redacted"] * 2


def test_with_no_key_and_no_server_of_ones_own_there_is_no_provider():
    with pytest.raises(RuntimeError, match="JEV_API_KEY"):
        jevboard.provider_from_env()
