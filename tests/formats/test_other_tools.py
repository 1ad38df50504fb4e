"""JSON in the shapes that pandas, web APIs and labeling tools give it."""

import json

import pytest

from tests.formats.samples import (
    HEADER,
    QUESTIONS,
    RECORDS,
    ROWS,
    as_csv,
    as_jsonl,
    check,
    lines,
    load,
    opened,
    refused,
    zipped,
)

FLAT = [{"text": row.state, **dict.fromkeys(QUESTIONS), **row.labels, **row.meta} for row in ROWS]
CELLS = [list(row.values()) for row in FLAT]
IDS = ["T-7", "T-8", "T-9"]
ITEMS = [{"input": row.state, "expectedOutput": row.labels, "metadata": row.meta} for row in ROWS]


def saved(document, indent=None):
    return json.dumps(document, indent=indent).encode()


def by_column(rows, ids="012"):
    return {name: {key: row[name] for key, row in zip(ids, rows, strict=True)} for name in rows[0]}


def asks(data, questions=QUESTIONS, **mapping):
    return " ".join(problem.message for problem in refused(data, questions, **mapping).problems)


DOCUMENTS = {
    "pandas columns": by_column(FLAT),
    "pandas columns of state, labels and meta": by_column(RECORDS),
    "columns without their empty cells": by_column(FLAT) | {"urgent": {"0": True, "1": False}, "note": {}},
    "pandas index": dict(enumerate(FLAT)),
    "pandas split": {"columns": HEADER, "index": [0, 1, 2], "data": CELLS},
    "pandas table": {"schema": {"fields": [{"name": name} for name in HEADER]}, "data": FLAT},
    "a list for each column": {name: [row[name] for row in FLAT] for name in HEADER},
    "arrays": [HEADER, *CELLS],
    "wrapped arrays": {"range": "A1:E4", "values": [HEADER, *CELLS]},
    "wrapped": {"count": 3, "tags": ["a"], "data": RECORDS},
    "wrapped twice": {"result": {"page": {"number": 1}, "items": FLAT}},
    "wrapped columns": {"saved": "today", "frame": by_column(FLAT)},
    "a page of Langfuse's items": {"data": ITEMS, "meta": {"page": 1}},
    "wrapped beside its options": {"labels": ["tech", "sales"], "rows": FLAT},
}


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("name", DOCUMENTS)
def test_each_shape_gives_the_same_rows_and_so_does_the_mapping_that_its_preview_reports(name, indent):
    data = saved(DOCUMENTS[name], indent)
    assert load(data) == ROWS
    assert load(data, **opened(data).mapping().model_dump()) == ROWS
    assert [row.state for row in load(data, None)] == [row.state for row in ROWS]


@pytest.mark.parametrize(
    "document",
    [
        dict(zip(IDS, FLAT, strict=True)),
        dict(zip(IDS, RECORDS, strict=True)),
        by_column(FLAT, IDS),
        {"data": CELLS, "columns": HEADER, "index": IDS},
    ],
    ids=range(4),
)
def test_a_row_s_key_becomes_its_id(document):
    rows = load(saved(document), key="id")
    assert [(row.state, row.labels, row.meta) for row in rows] == [
        (row.state, row.labels, row.meta | {"id": key}) for row, key in zip(ROWS, IDS, strict=True)
    ]


@pytest.mark.parametrize(
    ("record", "state"),
    [
        ({"state": {"team": "a"}, "labels": {"team": "tech"}}, {"team": "a"}),
        ({"state": [{"text": "a"}], "team": "tech"}, [{"text": "a"}]),
        ({"text": "a", "team": "tech", "files": [{"size": 1}]}, "a"),
        ({"input": {"text": "a"}, "expected": {"team": "tech"}}, {"text": "a"}),
    ],
    ids=range(4),
)
def test_a_file_of_one_row_is_still_one_row(record, state):
    assert [row.meta for row in load(saved({"state": state, "labels": {}, "meta": {"0": 1}}), None)] == [{"0": 1}]
    assert [(row.state, row.labels) for row in load(saved(record))] == [(state, {"team": "tech"})]


def test_with_several_lists_the_mapping_must_name_one():
    data = saved({"splits": {"train": FLAT[:1], "test": FLAT}})
    assert '"splits.train"' in asks(data)
    assert list(opened(data).layout.places) == ["splits.train", "splits.test"]
    assert load(data, records="splits.test") == ROWS
    assert 'Did you mean "splits.test"?' in refused(data, records="splits.tests").detail


def test_where_keys_could_be_rows_or_columns_the_mapping_must_say():
    data = saved({"a": {"x": "1", "y": "2"}, "b": {"x": "3", "y": "4"}})
    assert '"*" (a row under each key); "*.*" (a column under each key)' in asks(data, None)
    assert [row.state for row in load(data, None, records="*", state=[1])] == ["1", "3"]
    assert [row.state for row in load(data, None, records="*.*", state=[1])] == ["1", "2"]


def test_a_problem_in_a_document_is_named_by_line_or_on_one_line_by_row():
    document = {"data": [{"text": "a", "team": "tech"}, {"text": "b", "team": "legal"}]}
    assert (lines(refused(saved(document, 1))), lines(refused(saved(document)))) == ([7], [2])
    assert lines(refused(saved({"columns": ["text", "team"], "data": [["a", "tech"], ["b"]]}))) == [2]
    assert "cut off" in str(refused(saved(document, 1)[:-9]))
    assert "appears twice" in str(refused(b'{"data": [{"text": "a"}], "data": [{"text": "b"}]}'))
    assert '"saved" holds no cells' in str(refused(saved(by_column(FLAT) | {"saved": "today"}), None))
    uneven = {"text": {"0": "a", "1": "b"}, "team": {"1": "tech", "0": "sales"}}
    assert "same rows in the same order" in str(refused(saved(uneven)))


def test_a_column_that_skips_a_row_keeps_its_cells_in_theirs():
    document = {"team": {"b": "tech"}, "text": {"a": "x", "b": "y", "c": "z"}, "urgent": {"a": True, "c": False}}
    assert [row.labels for row in load(saved(document))] == [{"urgent": True}, {"team": "tech"}, {"urgent": False}]


def test_a_document_longer_than_a_row_may_be_is_streamed(monkeypatch):
    monkeypatch.setattr("jevboard.formats.readers.json_records.MAX_ROW_CHARS", 1_000)
    monkeypatch.setattr("jevboard.formats.readers.json_records.BLOCK_CHARS", 7)
    rows = [{"text": f"row {n}", "team": "tech", "size": n * 1_001.5} for n in range(1_500)]
    for document in {"other": [1] * 900, "data": rows}, by_column(rows, list(map(str, range(1_500)))):
        assert [row.meta["size"] for row in load(saved(document))] == [row["size"] for row in rows]


def test_labels_one_level_down_are_found_and_a_model_s_output_is_not_taken_for_them():
    assert load(as_jsonl(ITEMS)) == load(as_jsonl(ITEMS), None) == ROWS
    table = [
        ["input", "expected_output", "metadata"],
        *([r.state, json.dumps(r.labels), json.dumps(r.meta)] for r in ROWS),
    ]
    assert load(as_csv(table)) == ROWS
    inside = [{"row": {"text": "a", "team": "tech", "via": "mail"}, "output": {"team": "sales"}}] * 2
    row = load(as_jsonl(inside))[0]
    assert (row.state, row.labels, row.meta) == (
        "a",
        {"team": "tech"},
        {"output": {"team": "sales"}, "row.via": "mail"},
    )
    assert "Which columns hold the labels" in asks(as_jsonl([{"text": "a", "output": {"team": "sales"}}] * 2))
    assert '"ann.team", "bob.team"' in asks(as_jsonl([{"text": "a", "ann": {"team": "x"}, "bob": {"team": "y"}}] * 2))
    only = {"team": QUESTIONS["team"]}
    assert load(as_jsonl([{"id": 1, "input": "a", "expectedOutput": "tech"}]), only)[0].labels == {"team": "tech"}


@pytest.mark.parametrize("holder", ["expected", "review"])
def test_a_nested_label_that_first_appears_late_is_read(holder):
    data = as_jsonl([{"text": "a", holder: {"team": "tech"}}] * 300 + [{"text": "b", holder: {"urgent": True}}])
    assert load(data)[-1].labels == {"urgent": True}


def test_an_object_stays_whole_unless_the_mapping_names_a_field_of_it():
    record = {"mail": {"subject": "Hi", "body": "Help"}, "team": "tech", "by": {"mood": "neutral"}, "log": [{"n": "x"}]}
    data = as_jsonl([record] * 2)
    checked = check(data, state=["mail"])
    row = next(checked.rows())
    assert (row.state, row.labels, row.meta["by"]) == (record["mail"], {"team": "tech"}, record["by"])
    assert '"by.mood" is not read as a label' in checked.warnings[0]
    row = load(data, state=["mail.body", "log.0.n"], labels={"mood": "by.mood"}, meta=["mail.subject"])[0]
    assert (row.state, row.labels, row.meta) == (
        {"body": "Help", "n": "x"},
        {"mood": "neutral"},
        {"mail.subject": "Hi"},
    )
    assert "Jev would see the answer" in asks(data, state=["by"], labels={"mood": "by.mood"})
    assert 'no column "mail.bdy". Did you mean "mail.body"?' in asks(data, state=["mail.bdy"])


def test_the_next_file_follows_the_nested_columns_of_the_first():
    data = as_jsonl([{"mail": {"body": "Help", "to": "us"}, "review": {"desk": "tech"}}] * 2)
    first = opened(data, state=["mail.body"], labels={"team": "review.desk"})
    assert list(opened(data, earlier=first.for_the_next_file()).rows()) == list(first.rows())


def annotation(cancelled=False, **answers):
    results = [{"from_name": name, "to_name": "text", "value": value} for name, value in answers.items()]
    return {"was_cancelled": cancelled, "result": results}


def test_label_studio_s_labels_are_the_annotations_that_stand_and_agree():
    tech, sales = {"choices": ["tech"]}, {"choices": ["sales"]}
    annotations = [
        [],
        [annotation(True, team=sales), annotation(team=tech, note={"text": ["hm"]}), annotation(team=tech)],
        [annotation(team=tech, mood={"rating": 3}), annotation(team=sales)],
        [annotation(team={"taxonomy": [["desk", "billing"]]}, urgent={"choices": ["yes"], "start": 0, "end": 1})],
    ]
    tasks = [
        {"id": n, "data": {"text": "abcd"[n]}, "annotations": some, "predictions": [annotation(team=sales)]}
        for n, some in enumerate(annotations)
    ]
    checked = check(as_jsonl(tasks))
    assert [(row.state, row.labels, row.meta["id"]) for row in checked.rows()] == [
        ("a", {}, 0),
        ("b", {"team": "tech"}, 1),
        ("c", {"mood": "positive"}, 2),
        ("d", {"team": "billing"}, 3),
    ]
    conflict = 'Annotators disagree on "team", and the conflict leaves it unlabeled in 1 row (first on line 3).'
    assert conflict in checked.warnings
    assert load(saved(tasks)) == list(checked.rows())
    assert load(saved(tasks[1], 1))[0].labels == {"team": "tech"}
    assert lines(refused(as_jsonl([tasks[1], {"data": 1, "annotations": [2]}]))) == [2]


@pytest.mark.parametrize(
    ("annotations", "label"),
    [
        ([("sales", {"last_action": "rejected"})], None),
        ([("sales", {"last_action": "prediction"})], None),
        ([("sales", {"reviews": [{"id": 2, "accepted": False}, {"id": 1, "accepted": True}]})], None),
        ([("sales", {"reviews": [{"id": 1, "accepted": False}], "last_action": "updated"})], "sales"),
        ([("sales", {"last_action": "rejected", "ground_truth": True}), ("tech", {})], "tech"),
        ([("sales", {}), ("tech", {"ground_truth": True}), ("sales", {"last_action": "accepted"})], "tech"),
        ([("sales", {"ground_truth": True}), ("tech", {"ground_truth": True})], None),
    ],
    ids=range(7),
)
def test_label_studio_s_review_and_ground_truth_decide(annotations, label):
    given = [annotation(team={"choices": [team]}) | more for team, more in annotations]
    [row] = load(as_jsonl([{"data": {"text": "a"}, "annotations": [*given, annotation(mood={"rating": 3})]}]))
    assert row.labels.get("team") == label


def test_an_archived_item_of_langfuse_gives_no_label():
    items = [item | {"status": status} for item, status in zip(ITEMS, ["ACTIVE", "ARCHIVED", "ACTIVE"], strict=True)]
    table = [
        ["status", "input", "expectedOutput"],
        *([i["status"], i["input"], json.dumps(i["expectedOutput"])] for i in items),
    ]
    for data in as_jsonl(items), saved({"data": items}), as_csv(table):
        checked = check(data)
        assert [row.labels for row in checked.rows()] == [ROWS[0].labels, {}, ROWS[2].labels]
        assert "archived gives no label, in 1 row" in checked.warnings[0]


RESPONSES = [[("tech", "submitted"), ("sales", "discarded")], [("tech", "submitted"), ("sales", "submitted")], []]
ARGILLA = {
    "nested": lambda given: {
        "fields": {"text": "a"},
        "metadata": {"via": "mail"},
        "suggestions": {"team": {"value": "billing"}},
        "responses": {"team": [{"value": value, "status": status} for value, status in given]},
    },
    "from the server": lambda given: {
        "fields": {"text": "a"},
        "metadata": {"via": "mail"},
        "responses": [{"values": {"team": {"value": value}}, "status": status} for value, status in given],
    },
    "flattened": lambda given: {
        "text": "a",
        "via": "mail",
        "team.responses": [value for value, _ in given] or None,
        "team.responses.status": [status for _, status in given] or None,
        "team.suggestion": "billing",
    },
    "version 1": lambda given: {
        "text": "a",
        "via": "mail",
        "team": [{"value": value, "status": status} for value, status in given],
        "team-suggestion": "billing",
        "team-suggestion-metadata": {"score": None},
    },
}


@pytest.mark.parametrize("form", ARGILLA)
def test_argilla_s_labels_are_the_submitted_responses_that_agree(form):
    checked = check(saved([ARGILLA[form](given) for given in RESPONSES]))
    assert [(row.state, row.labels, row.meta) for row in checked.rows()] == [
        ("a", labels, {"via": "mail"}) for labels in ({"team": "tech"}, {}, {})
    ]
    assert "Annotators disagree" in checked.warnings[0]


def test_without_a_status_for_each_response_argilla_s_record_must_be_completed_and_unanimous():
    def record(status, **answers):
        responses = {
            name: [{"value": v, "user_id": user} for user, v in given.items()] for name, given in answers.items()
        }
        return {"fields": {"text": "a"}, "responses": responses, "suggestions": {}, "status": status, "_server_id": 1}

    records = [
        record("pending", team={"ann": "sales"}),
        record("completed", team={"ann": "tech", "bob": "tech"}, mood={"bob": "neutral"}),
    ]
    for data in saved(records), as_csv([records[0], *map(dict.values, records)]):
        checked = check(data)
        assert [row.labels for row in checked.rows()] == [{}, {"team": "tech"}]
        assert "may be either give no label in 2 rows" in checked.warnings[0]


@pytest.mark.parametrize("comma", [",", "", "\n"], ids=["pandas", "numpy", "numpy, wrapped"])
def test_argilla_s_csv_holds_its_lists_as_python_prints_them(comma):
    table = [
        ["", "text", "team.responses", "team.responses.status", "mood.responses", "team.suggestion"],
        [0, "a", f"""["it's sales"{comma} 'tech']""", f"['draft'{comma} 'submitted']", f"[3{comma} 3]", "sales"],
        [1, "b", "[array(['sales'], dtype=object)]", "['submitted']", "", "tech"],
        [2, "c", "", "", "", "sales"],
    ]
    assert [row.labels for row in load(as_csv(table))] == [{"team": "tech", "mood": "positive"}, {"team": "sales"}, {}]
    assert lines(refused(as_csv([*table, [3, "d", "['tech' ... ", "", "", ""]]))) == [5 + 3 * (comma == "\n")]


@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv"])
def test_doccano_s_zip_gives_each_example_once_with_the_label_that_its_annotators_agree_on(suffix):
    def exported(labels):
        rows = [{"id": n, "text": f"row {n}", "label": label, "Comments": []} for n, label in labels.items()]
        if suffix == "csv":
            return as_csv([rows[0], *([row["id"], row["text"], "#".join(row["label"]), ""] for row in rows)])
        return as_jsonl(rows) if suffix == "jsonl" else saved(rows)

    files = {
        f"ann.{suffix}": exported({9: ["tech"], 10: ["tech"], 11: []}),
        f"bob.{suffix}": exported({10: ["sales"], 9: ["tech"], 11: ["billing"], 12: []}),
        f"idle.{suffix}": "\n",
    }
    checked = check(zipped(files), labels={"team": "label"})
    assert [(row.state, row.labels.get("team")) for row in checked.rows()] == [
        ("row 9", "tech"),
        ("row 10", None),
        ("row 11", "billing"),
        ("row 12", None),
    ]
    assert "Annotators disagree" in checked.warnings[0]
    other = {f"eve.{suffix}": exported({9: []}).replace(b"row", b"text")}
    assert "different texts under one id" in refused(zipped(files | other)).detail
    assert "must hold one file" in refused(zipped({"a.csv": "id,text\n1,a", "b.csv": "id,text\n2,b"})).detail


def test_doccano_s_label_column_is_named_in_the_mapping():
    data = as_jsonl({"id": n, "text": "a", "label": label, "Comments": []} for n, label in enumerate([["tech"], []]))
    assert "Which columns hold the labels" in asks(data)
    assert [row.labels for row in load(data, labels={"team": "label"})] == [{"team": "tech"}, {}]


def test_with_no_questions_ids_are_meta_only():
    data = as_csv([["ID", "ticketId", "user_id", "text", "has_id", "paid"], ["1", "2", "3", "a", "yes", "no"]])
    [row] = load(data, None)
    assert (list(row.labels), len(row.meta)) == (["has_id", "paid"], 5)
