"""Datasets that were stored before versions owned their questions and labels had sources."""

import json

import pytest

from tests.runs.rescoring.test_upgrade import rewrite
from tests.storage.test_promise import restored  # noqa: F401

COPY_SET = """
    INSERT INTO question_sets (id, project_id, created_at, name, note, questions, author)
    SELECT :{0}, project_id, created_at, name, :note, questions, author FROM question_sets WHERE id = :asked
"""


@pytest.mark.slow
@pytest.mark.parametrize("restored", ["0021-sqlite.json.gz", "0021-postgres.json.gz"], indirect=True)
def test_each_version_keeps_the_questions_that_it_was_given_and_each_label_gets_its_source(restored):  # noqa: F811
    snapshot, live = restored
    ids = snapshot["ids"]
    # The correction of version 2 becomes a rename, and the project gains a newer set with the same ids.
    rewrite(
        live,
        COPY_SET.format("renamed"),
        COPY_SET.format("unrelated"),
        "UPDATE datasets SET question_set_id = :renamed, caveats = :caveats WHERE id = :dataset",
        "UPDATE dataset_versions SET change = :change WHERE dataset_id = :dataset AND number = 2",
        change="Renamed options of team: a → b",
        dataset=ids["dataset_id"],
        asked=ids["question_set_id"],
        renamed=900,
        unrelated=901,
        note=f"From set {ids['question_set_id']}, in team: a → b",
        caveats=json.dumps(
            [[2, "Over a tenth of queue 9 was skipped."], [2, "Some labels were given on picked rows."]]
        ),
    )
    live.serve("--no-worker")
    versions = live.get(f"/datasets/{ids['dataset_id']}/versions")["items"]
    owned = {one["version"]: one["question_set_id"] for one in versions}
    assert (owned.pop(1), set(owned.values())) == (ids["question_set_id"], {900})

    def sources(dataset_id):
        rows = live.get(f"/datasets/{dataset_id}/rows", limit=200)["items"]
        return {source for row in rows for source in row["sources"].values()}

    assert sources(ids["dataset_id"]) == {"file"}  # a label that followed a rename keeps its source
    audited = live.get(f"/runs/{live.get('/audits/' + str(ids['audit_id']))['run_id']}")
    assert sources(audited["dataset_id"]) == {"outcome"}
