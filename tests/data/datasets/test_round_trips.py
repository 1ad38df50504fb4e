import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.data.datasets.steps import exported, rows_of
from tests.team import jsonl

# Each example makes its own datasets, so they can share one site.
examples = settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])

# JSON joins two halves of a surrogate pair that stand together.
any_text = st.text(st.characters(exclude_categories=()), max_size=12).map(lambda text: json.loads(json.dumps(text)))
scalars = st.one_of(any_text, st.booleans(), st.integers(), st.floats(allow_nan=False, allow_infinity=False))
values = st.recursive(
    scalars | st.none(), lambda inner: st.lists(inner) | st.dictionaries(any_text, inner), max_leaves=5
)
any_row = st.fixed_dictionaries(
    {
        "state": any_text | st.lists(values, max_size=3) | st.dictionaries(any_text, values, max_size=3),
        "labels": st.dictionaries(any_text, scalars.filter(lambda label: str(label).strip()), max_size=3),
    },
    optional={"meta": st.dictionaries(any_text, values, min_size=1, max_size=3)},
)

pieces = [*"ab é,;\"'\t\r\n|=@-+1\u2028😀", "[1]", '{"a": 1}']
cell = st.lists(st.sampled_from(pieces), max_size=4).map("".join).filter(str.strip)
keys = st.sampled_from(["team", "text", "state", "meta.x", "labels.y", "a b", "é"])
table_row = st.fixed_dictionaries(
    {"state": cell | st.dictionaries(cell, cell | st.integers()), "labels": st.dictionaries(keys, cell, min_size=1)},
    optional={"meta": st.dictionaries(keys, cell, min_size=1)},
)


@examples
@given(st.lists(any_row, min_size=1, max_size=6).map(lambda rows: [*rows, {"state": "Not empty", "labels": {}}]))
@pytest.mark.slow
def test_any_rows_survive_export_and_import_as_jsonl(site, rows):
    first = site.dataset(rows)
    assert jsonl(rows_of(site, first)) == jsonl(
        {key: row[key] for key in ("state", "labels", "meta") if key in row} for row in rows
    )
    second = site.upload("/projects/desk/datasets", exported(site, first))["id"]
    assert exported(site, second) == exported(site, first)


@examples
@given(st.lists(table_row, min_size=1, max_size=6))
@pytest.mark.slow
def test_rows_of_text_survive_export_and_import_as_csv(site, rows):
    table = exported(site, site.dataset(rows), "csv")
    assert rows_of(site, site.upload("/projects/desk/datasets", table, "rows.csv")["id"]) == rows


def test_text_that_a_spreadsheet_would_run_comes_back_from_our_csv_and_others_is_left_alone(site):
    states = ["@bo hi", "- a list", "'=1", "'tis", "-5", '{"b": 1}', {"b": 1, "a": "é"}]
    rows = [{"state": state, "labels": {"team": "+1"}, "meta": {"by": "@al"}} for state in states]
    table = exported(site, site.dataset(rows), "csv")
    assert b'"\'@bo hi"' in table
    assert rows_of(site, site.upload("/projects/desk/datasets", table, "rows.csv")["id"]) == rows
    theirs = site.upload("/projects/desk/datasets", b"text,team\n'@bo,a\n[1],a\n", "rows.csv")["id"]
    assert [row["state"] for row in rows_of(site, theirs)] == ["'@bo", "[1]"]


def test_downloads_spell_each_label_as_its_question_does(site):
    made = site.upload(site.project() + "/datasets", b"text,labels.Team,labels.urgent\na,Billing ,yes\n", "a.csv")["id"]
    site.upload(f"/datasets/{made}/rows", jsonl([{"state": "b", "labels": {"team": "billing", "urgent": True}}]))
    site.call("PUT", f"/datasets/{made}/questions", 200, json={"question_set_id": site.questions()})
    assert [row["labels"] for row in rows_of(site, made)] == [{"team": "billing", "urgent": True}] * 2
    assert exported(site, made, "csv").decode("utf-8-sig").splitlines() == [
        '"state","labels.team","labels.urgent"',
        '"a","billing","true"',
        '"b","billing","true"',
    ]
