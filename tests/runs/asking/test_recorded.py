"""Real recorded answers, from upload to report, against the figures that others published for them."""

import gzip
import json
import subprocess
import sys

import httpx
import jev_eval
import pytest

from jevboard.evals.slices import NO_VALUE
from tests.databases import one_database
from tests.live import free_port
from tests.shared import RECORDED_SETS, shared
from tests.team import eventually, tickets

# (question, bins, basis): accuracy, ECE and how closely ECE is given. The probability basis is the authors'.
FIGURES = {
    "banking77": {(None, 10, "confidence"): (0.782, 0.0962, 5e-5), (None, 10, "probability"): (0.782, 0.0992, 5e-5)},
    "clinc150": {(None, 10, "confidence"): (0.9337, 0.0168, 5e-5), (None, 15, "confidence"): (0.9337, 0.019, 5e-5)},
    "sms-spam": {(None, 10, "confidence"): (0.986, 0.0621, 5e-5), (None, 10, "probability"): (0.986, 0.058, 5e-4)},
    "support-tickets": {
        ("queue", 10, "confidence"): (0.89, 0.0747, 5e-5),
        ("angry", 10, "confidence"): (0.9167, 0.0991, 5e-5),
        ("priority", 10, "confidence"): (0.4467, 0.3219, 5e-5),
        ("queue", 15, "probability"): (0.89, 0.082, 0.002),
        ("angry", 15, "probability"): (0.9167, 0.079, 0.002),
    },
}


def check_figures(site, run, name):
    for (qid, bins, basis), (accuracy, ece, within) in FIGURES[name].items():
        questions = site.get(f"/runs/{run['id']}/report", bins=bins, basis=basis)["questions"]
        found = questions[qid or next(iter(questions))]
        assert found["accuracy"] == pytest.approx(accuracy, abs=5e-5)
        assert found["ece"] == pytest.approx(ece, abs=within)


def records_in(content):
    return [json.loads(line) for line in content.splitlines()]


@pytest.mark.parametrize("name", RECORDED_SETS)
def test_a_recorded_set_gives_its_published_figures(site, name):
    folder = shared("data", name)
    site.jev.replay(folder)
    config = json.loads((folder / "questions.json").read_bytes())
    asked = site.post(site.project() + "/question-sets", config)["id"]
    rows = site.upload("/projects/desk/datasets", (folder / "labeled.jsonl").read_bytes(), question_set_id=asked)
    run = site.finish(site.post("/projects/desk/runs", {"dataset_id": rows["id"], "question_set_id": asked})["id"])
    check_figures(site, run, name)
    states = {json.dumps(row["state"]) for row in records_in((folder / "labeled.jsonl").read_bytes())}
    assert run["calls"] == len(site.jev.calls) == len(states)
    assert len(site.page(f"/runs/{run['id']}")) < 250_000

    theirs = jev_eval.report(records_in(gzip.decompress((folder / "run.jsonl.gz").read_bytes())))
    exported = jev_eval.report(records_in(site.page(f"/api/v1/runs/{run['id']}/cache.jsonl")))
    assert exported["usage"] == theirs["usage"]
    assert site.get(f"/runs/{run['id']}/report")["usage"]["input_tokens"] == theirs["usage"].input_tokens
    for qid, figures in theirs["questions"].items():
        if qid != "priority":  # its replies have no `score`, which jev-eval cannot do without
            assert exported["questions"][qid].ece == pytest.approx(figures.ece)


@pytest.mark.parametrize("name", RECORDED_SETS)
def test_an_imported_cache_gives_the_same_figures_and_exports_as_it_came(site, name):
    packed = shared("data", name, "run.jsonl.gz").read_bytes()
    run = site.upload(site.project() + "/runs/import", packed, "run.jsonl.gz")
    assert (run["status"], run["calls"], run["cost"], run["answered_by"]) == ("done", 0, 0, [])
    assert run["rows"] == run["rows_done"] > 0
    check_figures(site, run, name)
    exported = records_in(site.page(f"/api/v1/runs/{run['id']}/cache.jsonl"))
    assert jev_eval.report(exported) == jev_eval.report(records_in(gzip.decompress(packed)))


@one_database
def test_slices_and_calibration_equal_jev_evals(site):
    packed = shared("data", "support-tickets", "run.jsonl.gz").read_bytes()
    records = records_in(gzip.decompress(packed))
    run = site.upload(site.project() + "/runs/import", packed)
    for spec in ("length", "meta.channel", "meta.nothing"):
        ours = {(s["question"], s["slice"]): s for s in site.get(f"/runs/{run['id']}/report", slice=spec)["slices"]}
        theirs = jev_eval.slice_report(records, spec)
        assert theirs
        for line in theirs:
            found = ours[line.qid, NO_VALUE if line.slice == "unknown" else line.slice]
            assert (found["n"], found["accuracy"], found["ece"]) == pytest.approx((line.n, line.accuracy, line.ece))
    ours = site.get(f"/runs/{run['id']}/calibration.json")["questions"]
    assert ours["queue"]["eceRaw"] == 0.0747
    assert set(ours) == {"queue", "angry", "priority"}


@one_database
def test_a_run_completes_against_jevcompats_server(site):
    port = free_port()
    command = [sys.executable, "-c", "from jevcompat.cli import main; main()", "mock", "--host", "127.0.0.1"]
    with subprocess.Popen([*command, "--port", str(port), "--key", "key-for-tests"]) as mock:
        try:

            def listening():
                try:
                    return httpx.get(f"http://127.0.0.1:{port}/v1/models").status_code
                except httpx.TransportError:
                    return None

            eventually(listening)
            site.set(jev_url=f"http://127.0.0.1:{port}/v1")
            run = site.run(tickets(60))
        finally:
            mock.kill()
    assert (run["calls"], run["rows_unanswered"], len(run["answered_by"])) == (60, 0, 1)
    assert [one["n"] for one in site.get(f"/runs/{run['id']}/report")["questions"].values()] == [60] * 3
    assert site.jev.calls == []
