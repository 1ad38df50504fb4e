import json

import pytest

from jevboard.formats.config import read_config
from jevboard.formats.draft import draft_questions
from jevboard.formats.labels import Fit
from jevboard.formats.rows import row_line
from tests.formats.samples import check, lines, load, refused
from tests.shared import RECORDED_SETS, shared

SAME = """clean.jsonl bom-crlf-blank-lines.jsonl array.json typed-labels.jsonl flat.jsonl plain.csv
    excel-semicolon-cp1252.csv unicode-text-utf16.txt title-above-header.csv workbook.xlsx"""
EXPORTED = """pandas-columns.json pandas-split.json wrapped.json keyed-by-id.json nested.jsonl one-item-lists.jsonl
    label-studio.json missing-as-NA.csv class-numbers.csv class-labels.parquet plain.csv.gz plain.zip workbook.ods"""


def data(name):
    return shared("inputs", name).read_bytes()


def parsed(jsonl):
    return [json.loads(line) for line in jsonl.splitlines()]


@pytest.fixture
def questions():
    return read_config(data("questions.json")).questions


@pytest.mark.parametrize("name", SAME.split())
def test_each_saved_form_gives_the_clean_rows_with_questions_or_before_them(name, questions):
    clean = parsed(data("clean.jsonl"))
    assert [json.loads(row_line(row)) for row in load(data(name), questions)] == clean
    typed = check(data(name), None)
    assert [Fit(typed.census, questions).apply(row.labels) for row in typed.rows()] == [r["labels"] for r in clean]


@pytest.mark.parametrize("name", EXPORTED.split())
def test_each_other_tool_s_file_gives_the_clean_states_and_labels(name, questions):
    values = {"team": {"0": "billing", "1": "sales", "2": "tech"}} if name == "class-numbers.csv" else None
    rows = load(data(f"other-tools/{name}"), questions, values=values)
    assert [(row.state, row.labels, row.meta["source"]) for row in rows] == [
        (row["state"], row["labels"], row["meta"]["source"]) for row in parsed(data("clean.jsonl"))
    ]


@pytest.mark.parametrize("name", ["odd-characters.jsonl", "markup.jsonl", "conflicting-duplicates.jsonl"])
def test_rows_export_as_they_came(name, questions):
    assert [json.loads(row_line(row)) for row in load(data(name), questions)] == parsed(data(name))


def test_the_broken_files_are_refused_where_they_are_broken(questions):
    assert lines(refused(data("broken-line-3.jsonl"), questions)) == [3]
    assert lines(refused(data("bad-labels.csv"), questions)) == [2, 4]
    assert lines(refused(data("other-tools/class-numbers.csv"), questions)) == [2, 3, 5]
    assert 'Did you mean "team"' in refused(data("unknown-question.jsonl"), questions).detail


@pytest.mark.parametrize(
    ("name", "teams"),
    [("label-studio-reviewed.json", [None, "tech", "sales"]), ("langfuse-archived.jsonl", ["billing", None])],
)
def test_what_a_labeling_tool_has_withdrawn_is_no_label(name, teams, questions):
    assert [row.labels.get("team") for row in load(data(f"field/{name}"), questions)] == teams


def test_yaml_options_named_yes_and_no_stay_text():
    assert list(read_config(data("questions.yaml")).questions["renew"]["criteria"]) == ["yes", "no", "unclear"]


def test_banking77_drafts_a_choice_of_77():
    census = check(shared("data", "raw", "banking77-test.csv").read_bytes(), None).census
    question = draft_questions(census).questions["category"]
    assert (census.rows, question["type"], len(question["criteria"])) == (3_080, "choice", 77)


def test_a_tsv_with_no_header_keeps_its_first_row():
    tsv = shared("data", "raw", "query-wellformedness-dev.tsv").read_bytes()
    assert '"header": null' in str(refused(tsv, None))
    assert check(tsv, None, header=None, state=[1]).census.rows == 3_750


@pytest.mark.parametrize("name", RECORDED_SETS)
def test_the_recorded_sets_are_read_unchanged(name):
    questions = read_config(shared("data", name, "questions.json").read_bytes()).questions
    labeled = shared("data", name, "labeled.jsonl").read_bytes()
    expected = [(record["state"], record["labels"]) for record in parsed(labeled)]
    assert [(row.state, row.labels) for row in load(labeled, questions)] == expected


def test_a_cell_that_says_text_leaves_the_header_and_every_row():
    rows = load(data("field/cell-says-text.csv"), None)
    assert [(row.line, row.labels["team"]) for row in rows] == [(2, "billing"), (3, "tech"), (4, "sales")]
