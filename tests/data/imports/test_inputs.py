"""Files as people save them, through the API."""

import csv
import io
import json

import pytest
from sqlalchemy import func, select

from app.core.db.engine import transaction
from app.core.db.tables.datasets import Dataset, Row, Upload
from tests.data.datasets.steps import exported, rows_of
from tests.databases import one_database
from tests.formats.samples import HEADER, QUESTIONS, RECORDS, as_csv, as_jsonl, as_xlsx, table
from tests.jev_server import Response
from tests.shared import shared
from tests.team import jsonl

TYPED = [
    record | {"labels": labels}
    for record, labels in zip(
        RECORDS,
        [
            {"team": " Tech", "urgent": "Yes", "mood": "NEGATIVE"},
            {"Team": "billing ", "urgent": 0, "mood": "Neutral"},
            {"team": "sales", "urgent": None, "mood": "positive"},
        ],
        strict=True,
    )
]
SAVED = {
    "clean.jsonl": as_jsonl(RECORDS),
    "windows.jsonl": b"\xef\xbb\xbf" + as_jsonl(RECORDS, "\r\n\r\n"),
    "array.json": json.dumps(RECORDS, indent=2).encode(),
    "typed.jsonl": as_jsonl(TYPED),
    "flat.jsonl": as_jsonl({"text": r["state"], **r["labels"], **r["meta"]} for r in RECORDS),
    "plain.csv": as_csv([HEADER, *table()]),
    "excel.csv": as_csv([HEADER, *table("WAHR", "FALSCH"), [""] * 5], "cp1252", delimiter=";"),
    "unicode.txt": as_csv([HEADER, *table("Y", "N")], "utf-16", delimiter="\t"),
    "title.csv": as_csv([["Tickets, week 7"], [], HEADER, *table("1", "0")]),
    "book.xlsx": as_xlsx(Notes=[["Read me"]], Rows=[HEADER, *table(True, False)]),
}
SHARED_FORMS = """clean.jsonl bom-crlf-blank-lines.jsonl array.json typed-labels.jsonl flat.jsonl plain.csv
    excel-semicolon-cp1252.csv unicode-text-utf16.txt title-above-header.csv workbook.xlsx"""
DATASETS = "/projects/desk/datasets"


@pytest.fixture
def send(site):
    asked = {"question_set_id": site.questions(QUESTIONS)}
    return lambda content, name="rows", expect=201, **fields: site.upload(
        DATASETS, content, name, expect, **asked | fields
    )


def stored():
    with transaction() as session:
        return [session.scalar(select(func.count()).select_from(kind)) for kind in (Dataset, Upload, Row)]


def lines(refusal):
    return [problem["line"] for problem in refusal["problems"]]


def test_every_saved_form_gives_the_clean_rows(site, send):
    for name, content in SAVED.items():
        made = send(content, name)
        assert (made["version"], made["rows"], made["name"]) == (1, 3, name.partition(".")[0])
        assert rows_of(site, made["id"]) == RECORDS, name


def test_every_shared_file_gives_its_stated_result(site):
    def data(name):
        return shared("inputs", name).read_bytes()

    def send(name, expect=201):
        return site.upload(DATASETS, data(name), name, expect, question_set_id=asked)

    def parsed(name):
        return [json.loads(line) for line in data(name).splitlines()]

    sets = site.project() + "/question-sets/import"
    asked = site.upload(sets, data("questions.json"))["id"]
    assert lines(send("broken-line-3.jsonl", 422)) == [3]
    assert lines(send("bad-labels.csv", 422)) == [2, 4]
    assert 'Did you mean "team"' in send("unknown-question.jsonl", 422)["detail"]
    assert stored() == [0, 0, 0]
    for name in SHARED_FORMS.split():
        assert rows_of(site, send(name)["id"]) == parsed("clean.jsonl"), name
    for name in ["odd-characters.jsonl", "markup.jsonl", "conflicting-duplicates.jsonl"]:
        made = send(name)
        assert rows_of(site, made["id"]) == parsed(name)
    assert "1 text has different labels" in str(made["warnings"])
    renew = site.upload(sets, data("questions.yaml"))["questions"]["renew"]
    assert list(renew["criteria"]) == ["yes", "no", "unclear"]


def test_banking77_drafts_a_choice_of_77_that_its_labels_fit(site):
    made = site.upload(site.project() + "/datasets", shared("data", "raw", "banking77-test.csv").read_bytes(), "b.csv")
    asked = site.questions(site.get(f"/datasets/{made['id']}/draft")["questions"])
    [category] = site.get(f"/datasets/{made['id']}/summary", question_set_id=asked)["questions"]
    assert (made["rows"], category["labeled"], category["type"], len(category["counts"])) == (3080, 3080, "choice", 77)


def test_the_shared_tsv_with_no_header_keeps_its_first_row(site):
    tsv = shared("data", "raw", "query-wellformedness-dev.tsv").read_bytes()
    assert '"header": null' in str(site.upload(site.project() + "/datasets", tsv, "dev.tsv", 422))
    mapping = json.dumps({"header": None, "state": [1], "labels": {"formed": 2}})
    assert site.upload(DATASETS, tsv, "dev.tsv", mapping=mapping)["rows"] == 3750


def test_odd_characters_export_as_they_came_and_show_on_every_page(site, send):
    states = ["a\u2028b\x85c", "nul \x00", "half \ud83d", {"z": ["\x00"], "\udc00": "\udc00"}]
    rows = [
        {"state": state, "labels": {"team": "tech", "\x00\ud800": state}, "meta": {"\x00": state}} for state in states
    ]
    made = send(jsonl(rows))["id"]
    assert rows_of(site, made) == rows
    previewed = site.upload(DATASETS + "/preview", jsonl(rows), expect=200)["rows"]
    for shown in (site.get(f"/datasets/{made}/rows")["items"], previewed):
        assert [{part: row[part] for part in rows[0]} for row in shown] == rows
    assert site.get(f"/datasets/{made}/summary")["meta_fields"] == ["\x00"]
    assert site.get(f"/datasets/{made}/draft")["questions"] == {}
    assert len(list(csv.reader(io.StringIO(exported(site, made, "csv").decode(), newline="")))) == 5
    for path in ["", "/rows", "/rows/2", "/rows/3", "/versions"]:
        site.page(f"/datasets/{made}{path}")


def test_a_row_that_jev_cannot_take_is_rejected_alone(site):
    site.jev.answer = lambda state, questions: {"answers": {"urgent": {"type": "noul", "noul": 0.9}}}
    rows = [{"state": state, "labels": {"urgent": True}} for state in ["a\u2028b", "nul \x00", "half \ud83d"]]
    site.jev.fault = lambda call: Response(400, {"detail": "not UTF-8"}) if "\ud83d" in call.state else None
    run = site.run(rows)
    assert {call.state for call in site.jev.paid} == {"a\u2028b", "nul \x00"}
    assert (run["rows_done"], run["rows_rejected"]) == (3, 1)


def test_markup_is_shown_as_typed_and_is_no_formula(site, send):
    tag = "<script>alert(1)</script> {{7*7}}"
    made = send(
        jsonl([{"state": tag, "labels": {"team": "tech", tag: tag}, "meta": {"via": "=1+1"}}]), "<script>.jsonl"
    )
    for path in ["", "/rows", "/rows/0"]:
        html = site.page(f"/datasets/{made['id']}{path}")
        assert "&lt;script&gt;alert(1)&lt;/script&gt; {{7*7}}" in html
        assert "<script>" not in html
    assert exported(site, made["id"], "csv").endswith(b'"\'=1+1"\r\n')


def test_a_refused_file_names_every_line_and_stores_nothing(send):
    assert lines(send(as_jsonl(RECORDS[:2]) + b'{"state": "cut', expect=422)) == [3]
    refusal = send(b"text,team,urgent\na,biling,yes\nb,tech,no\nc,tech,maybe\n", expect=422)
    assert lines(refusal) == [2, 4]
    assert 'Did you mean "billing"' in refusal["problems"][0]["message"]
    assert stored() == [0, 0, 0]


def test_a_mistyped_question_is_named_at_the_upload_or_at_the_run(site, send):
    rows = [{"state": "a", "labels": {"tema": "tech"}}]
    assert 'Did you mean "team"' in send(jsonl(rows), expect=422)["detail"]
    ids = {"dataset_id": site.dataset(rows), "question_set_id": site.questions()}
    assert 'Did you mean "team"' in site.post("/projects/desk/runs", ids, 422)["detail"]


def test_conflicting_labels_and_a_long_cell_are_imported_with_warnings(site, send):
    made = send(as_csv([["text", "team"], ["same", "tech"], ["same", "sales"], ["x" * 140_000, "tech"]]))
    assert made["rows"] == 3
    assert "1 text has different labels" in str(made["warnings"])
    assert "context budget" in str(made["warnings"])
    assert len(rows_of(site, made["id"])[2]["state"]) == 140_000


def test_a_numeric_label_is_a_level_by_name_and_an_unclear_index_is_asked_about(site, send):
    stars = site.questions({"stars": {"kind": "score", "levels": ["1", "2", "3", "4", "5"]}})
    made = send(jsonl({"state": "a", "labels": {"stars": label}} for label in [3, 3.0, "3.0"]), question_set_id=stars)
    assert [row["labels"]["stars"] for row in rows_of(site, made["id"])] == ["3"] * 3

    unclear = b"text,mood\na,1\nb,2\n"
    assert "from 0 or from 1" in str(send(unclear, expect=422))
    for first, levels in [(0, ["neutral", "positive"]), (1, ["negative", "neutral"])]:
        made = send(unclear, mapping=json.dumps({"first_level": first}))
        assert [row["labels"]["mood"] for row in rows_of(site, made["id"])] == levels


def test_columns_that_are_not_settled_are_named_and_a_mapping_settles_them(site, send):
    content = b"subject,body,desk,id\nHi,It broke,tech,7\n"
    assert '"subject", "body", "desk", "id"' in send(content, expect=422)["detail"]
    made = send(content, mapping=json.dumps({"state": ["subject", "body"], "labels": {"team": "desk"}, "meta": []}))
    assert rows_of(site, made["id"]) == [{"state": {"subject": "Hi", "body": "It broke"}, "labels": {"team": "tech"}}]


@one_database
def test_a_preview_gives_the_mapping_or_what_it_needs_and_stores_nothing(site):
    asked = site.questions(QUESTIONS)
    seen = site.upload(DATASETS + "/preview", SAVED["title.csv"], "title.csv", 200, question_set_id=asked)
    assert (seen["header"], seen["columns"], seen["cells"][2][0]) == (3, HEADER, "007")
    unsure = site.upload(DATASETS + "/preview", b"a\t1\nb\t0\n", "rows.tsv", 200)
    assert (unsure["rows"], '"header": null' in unsure["asks"][0]) == ([], True)
    assert stored() == [0, 0, 0]
    made = site.upload(
        DATASETS, SAVED["title.csv"], "t.csv", question_set_id=asked, mapping=json.dumps(seen["mapping"])
    )
    assert rows_of(site, made["id"]) == RECORDS


@one_database
@pytest.mark.parametrize(
    "mapping", ['{"stat": 1}', "[", '{"header": 0}', '{"encoding": "\\u0000"}', '{"sheet": 1e999}']
)
def test_a_bad_mapping_is_refused(send, mapping):
    assert "mapping" in send(SAVED["plain.csv"], expect=422, mapping=mapping)["detail"]


@one_database
def test_a_row_of_totals_does_not_pass_in_silence(send):
    assert "1 row with no label" in str(send(b"text,team,amount\na,tech,2\nTotal,,2\n")["warnings"])
