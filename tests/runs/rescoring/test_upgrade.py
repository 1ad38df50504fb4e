"""The release's runs, of which the rescored ones were full copies."""

import re

import pytest
from sqlalchemy import create_engine, text

from app.core.settings import Settings
from tests.storage.test_promise import CORRECTED, differences, restored  # noqa: F401


def rewrite(live, *statements, **values):
    url = live.environment.get("JEVBOARD_DATABASE_URL")
    engine = create_engine(Settings(data_dir=live.folder, database_url=url).database)
    with engine.begin() as database:
        for statement in statements:
            database.execute(text(statement), values)
    engine.dispose()


from_the_release = pytest.mark.parametrize("restored", ["0001-sqlite.json.gz", "0001-postgres.json.gz"], indirect=True)


@from_the_release
@pytest.mark.parametrize("copied", ["whole", "half"])
@pytest.mark.slow
def test_a_copy_reads_as_it_did_and_can_be_corrected(restored, copied):  # noqa: F811
    snapshot, live = restored
    ids = snapshot["ids"]
    run = f"/runs/{ids['run_id']}"
    if copied == "half":
        rewrite(
            live,
            "UPDATE runs SET status = 'running', rows_done = 100, usage = NULL WHERE id = :run",
            "DELETE FROM run_rows WHERE run_id = :run AND position >= 100",
            "DELETE FROM run_arrays WHERE run_id = :run",
            run=ids["run_id"],
        )
    live.serve()
    live.finish(ids["run_id"])
    ((url, then),) = [reply for reply in snapshot["replies"].items() if reply[0].endswith(run + "/report")]
    found = differences(then, live.get(run + "/report"), f"GET {url}")
    assert [
        one
        for one in found
        if not any(re.search(pattern, one) for patterns in CORRECTED.values() for pattern in patterns)
    ] == []

    (correction,) = live.get(f"/datasets/{ids['dataset_id']}/corrections")["items"]
    back = {"question": correction["question"], "label": correction["before"], "reason": "Right the first time"}
    undone = live.post(f"{run}/rows/{ids['position']}/label", back)
    first, last = (live.get(f"/runs/{one}/report") | {"run_id": None} for one in (ids["a"], undone["id"]))
    assert (last, live.jev.calls) == (first, [])
    assert "rescored 2 times" in live.http.get("/projects/desk/runs").text


@from_the_release
@pytest.mark.slow
def test_stored_answers_with_no_confidence_are_found(restored):  # noqa: F811
    snapshot, live = restored
    bare = """UPDATE answers SET body = :bare WHERE id = (SELECT min(id) FROM answers WHERE body LIKE '%"score"%')"""
    rewrite(live, bare, bare='{"score":1,"confidence":null,"probabilities":{"1":0.9}}')
    live.serve("--no-worker")
    warned = [" ".join(live.get(f"/runs/{snapshot['ids'][run]}")["warnings"]) for run in ("a", "run_id", "b")]
    assert ["Only some answers to mood have a confidence" in one for one in warned] == [True, True, False]
