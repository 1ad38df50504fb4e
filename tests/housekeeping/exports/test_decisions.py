"""Decisions come out whole, as files and as a dataset."""

import csv
import io
import json

import pyarrow.parquet as parquet
import pytest

from app.core.jobs import exports
from app.core.kit import batches
from jevboard.formats.spreadsheet import value_in
from tests.monitoring.audits.people import labeled_audit
from tests.monitoring.production.traffic import WIRE, P, days_ago, send, sure
from tests.publishing.revisions.files import file_of, import_file
from tests.runs.queues.steps import Person
from tests.team import tickets

STATES = ["plain", '=1+1 "é"\n', {"subject": ["a", 1]}, "half \ud800 a pair, and \x00", None]


def downloaded(site, suffix, **filters):
    content = site.http.get(f"/api/v1{P}/decisions.{suffix}", params=filters).raise_for_status().content
    if suffix == "parquet":
        return parquet.read_table(io.BytesIO(content)).to_pylist()
    if suffix == "csv":
        return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))
    return [json.loads(line, parse_constant=pytest.fail) for line in content.splitlines()]


@pytest.fixture
def logged(site):
    """Five acted decisions that an audit labeled billing, then two escalated ones, of which d6 has an outcome."""
    import_file(site, file_of("team", definitions=WIRE))
    acted = [each | {"state": state, "meta": {"tier": "é"}} for each, state in zip(sure(0.9, 5), STATES, strict=True)]
    site.http.post(f"/api/v1{P}/decisions", content=json.dumps({"decisions": acted})).raise_for_status()
    labeled_audit(site, 5, lambda key: "billing")
    send(site, [each | {"state": row["state"]} for each, row in zip(sure(0.5, 2, start=5), tickets(2), strict=True)])
    site.post(P + "/outcomes", {"outcomes": [{"id": "d6", "labels": {"team": "tech"}}]}, 200)
    return site


def test_jsonl_has_what_the_list_has_and_the_audits_corrected_labels(logged):
    [dataset] = logged.get(P + "/datasets")["items"]
    change = {"position": 0, "question": "team", "label": "tech", "reason": "Misread"}
    logged.post(f"/datasets/{dataset['id']}/corrections", change)
    odd = '{"decisions": [{"id": "nan", "answers": {"team": {"choice": "tech", "confidence": NaN}}}]}'
    assert logged.http.post(f"/api/v1{P}/decisions", content=odd).json()["accepted"] == 1

    lines = downloaded(logged, "jsonl")

    audited = [line.pop("audit_labels") for line in lines]
    assert audited == [None] * 3 + [{"team": "billing"}] * 4 + [{"team": "tech"}]
    assert [line | {"disagreement": None} for line in lines] == logged.get(P + "/decisions")["items"]
    assert [line["id"] for line in downloaded(logged, "jsonl", text="SUBJECT A")] == []
    assert [line["id"] for line in downloaded(logged, "jsonl", text="plain", act=True)] == ["d0"]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_table_has_columns_for_each_question_and_keeps_text_as_text(logged, suffix):
    rows = {row["id"]: row for row in downloaded(logged, suffix)}
    states = [rows[f"d{number}"]["state"] for number in range(5)]
    labels = [
        [rows[key][f"{name}.team"] or None for name in ("predicted", "outcome", "audit_labels")] for key in ("d0", "d6")
    ]

    assert labels == [["tech", None, "billing"], ["tech", "tech", None]]
    assert (float(rows["d0"]["confidence"]), json.loads(rows["d0"]["meta"])) == (0.9, {"tier": "é"})
    assert json.loads(rows["d6"]["answers"]) == sure(0.5)[0]["answers"]
    assert [value_in(states[1]), json.loads(states[2])] == STATES[1:3]
    assert states[1].startswith("'") == (suffix == "csv")
    assert (states[3], states[4] or None) == ("half \ufffd a pair, and \ufffd", None)
    assert downloaded(logged, suffix, channel="staging") == []


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_a_download_of_many_pages_is_whole_or_breaks_off(site, suffix, monkeypatch, request):
    site.project()
    send(site, sure(0.9, 700, at=days_ago(1)))
    monkeypatch.setattr(exports, "SAVE_SECONDS", 0)
    monkeypatch.setattr(batches, "MOST_ITEMS", 1)
    assert [row["id"] for row in downloaded(site, suffix)] == [f"d{number}" for number in reversed(range(700))]
    request.getfixturevalue("interrupted")
    with pytest.raises(Exception, match=r"409|Start it again|already started"):
        downloaded(site, suffix)


def test_a_list_becomes_test_cases_that_certify_nothing_however_they_are_labeled(logged):
    dataset = logged.post(P + "/decisions/dataset", {"name": "Hard ones"})
    rows = logged.get(f"/datasets/{dataset['id']}/rows")["items"]
    assert [row["labels"].get("team") for row in rows] == ["billing"] * 4 + [None, "tech"]
    assert "1 decision with no text" in dataset["warnings"][1]

    doubtful = logged.post(P + "/decisions/dataset", {"act": False})
    ids = {"dataset_id": doubtful["id"], "question_set_id": doubtful["question_set_id"], "unlabeled": True}
    run = logged.finish(logged.post(P + "/runs", ids)["id"])
    ann = Person(logged.http, logged.post(P + "/queues", {"run_id": run["id"], "size": 1}))
    ann.say(ann.next(), labels={"team": "tech"})
    for warnings in (run["warnings"], logged.post(f"{ann.path}/finish")["warnings"]):
        assert "picked from production" in str(warnings)
    assert "No decision passes" in logged.post(P + "/decisions/dataset", {"id": "none"}, 409)["detail"]
    logged.post(P + "/decisions/dataset", {"acts": False}, 422)
