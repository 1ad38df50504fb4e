"""Other tools' files on the upload page and in the API."""

import gzip
import io
import json
import re

from app.data.imports.outline import outline_import
from jevboard.formats.earlier import EarlierMapping
from tests.data.datasets.steps import dataset_in, form_fields, rows_of, stage, submit
from tests.databases import one_database
from tests.formats.samples import QUESTIONS, RECORDS, ROWS, as_csv, as_jsonl

NUMBERED = as_csv([["text", "team"], ["a", "1"], ["b", "0"], ["c", "NA"], *[["d", "tech"]] * 20, ["e", "NA"]])


def cell_fields(page):
    """The name of each cell's menu, by the cell."""
    return {cell: field for field, cell in re.findall(r'<label for="(v\w+)">\s*“(.*?)” under', page)}


def teams(site, response):
    return [row["labels"].get("team") for row in rows_of(site, dataset_in(response))]


@one_database
def test_the_page_offers_a_label_for_each_cell_that_does_not_fit(site):
    site.questions({"team": QUESTIONS["team"]})
    address = stage(site, gzip.compress(NUMBERED), "rows.csv.gz")
    page = site.page(address)
    fields = cell_fields(page)
    assert list(fields) == ["0", "1", "NA"]
    assert "counts as no label in 2 rows" in page
    response = submit(site, address, **{fields["0"]: "1", fields["1"]: "2"})
    assert teams(site, response)[:4] == ["sales", "billing", None, "tech"]


@one_database
def test_with_no_questions_the_page_asks_what_na_means(site):
    for answer, label in ("none", None), ("0", "NA"):
        address = stage(site, b"text,team\na,EU\nb,NA\nc,APAC\n")
        page = site.page(address, questions="draft")
        assert "is a label, or means that the row has none" in page
        assert site.http.post(address, data=dict(form_fields(page))).status_code == 422
        chosen = dict(form_fields(page)) | {cell_fields(page)["NA"]: answer}
        assert teams(site, site.http.post(address, data=chosen, follow_redirects=True)) == ["EU", label, "APAC"]


@one_database
def test_with_no_questions_the_page_asks_whether_numbers_are_classes_or_a_scale(site):
    address = stage(site, b"text,team,stars,urgent\na,0,1,0\nb,1,5,1\nc,2,3,0\n")
    page = site.page(address)
    assert (page.count("are classes or the levels"), submit(site, address).status_code) == (2, 422)
    team, stars, _ = re.findall(r'<label for="(\w+)">\s*The numbers under', page)
    said = {team: "classes", stars: "scale"}
    fields = re.findall(r'<label for="(\w+)">\s*Name of class', site.page(address, **said))
    response = submit(site, address, **said, **dict(zip(fields, ["billing", "tech", "sales"], strict=True)))
    assert teams(site, response) == ["billing", "tech", "sales"]
    assert [one["type"] for one in site.get("/question-sets/1")["questions"].values()] == ["choice", "score", "noul"]


@one_database
def test_the_page_looks_further_for_cells_when_asked(site, monkeypatch):
    monkeypatch.setattr("app.data.imports.outline.COUNTED_ROWS", 3)
    site.questions({"team": QUESTIONS["team"]})
    address = stage(site, NUMBERED + b"f,7\n")
    assert "no label in at least 1 row" in site.page(address)
    assert ("7" in cell_fields(site.page(address)), "7" in cell_fields(site.page(address, whole="true"))) == (
        False,
        True,
    )


@one_database
def test_the_page_offers_each_list_of_a_document_and_drafts_from_nested_labels(site):
    items = [{"input": row.state, "expectedOutput": row.labels, "metadata": row.meta} for row in ROWS]
    address = stage(site, json.dumps({"train": items[:2], "test": items}).encode(), "items.json")
    made = dataset_in(submit(site, address, records="test"))
    assert rows_of(site, made) == RECORDS
    assert list(site.get("/question-sets/1")["questions"]) == ["team", "urgent", "mood"]
    assert rows_of(site, dataset_in(submit(site, stage(site, as_jsonl(items))))) == RECORDS


@one_database
def test_ids_are_never_guessed_to_be_labels(site):
    content = b"id,ticket,text,label\n1,T-101,It broke,tech\n2,T-102,A refund,billing\n3,T-103,It hangs,tech\n"
    assert rows_of(site, dataset_in(submit(site, stage(site, content))))[0]["labels"] == {"label": "tech"}
    asked = site.questions({"team": QUESTIONS["team"]})
    made = dataset_in(submit(site, stage(site, content), questions=asked, layout=""))
    assert rows_of(site, made)[0]["labels"] == {"team": "tech"}


@one_database
def test_the_api_s_preview_lists_the_cells_that_its_mapping_can_name(site):
    fields, files = {"question_set_id": site.questions(QUESTIONS)}, {"file": ("rows.csv", NUMBERED)}
    path = f"/api/v1{site.project()}/datasets"
    found = site.http.post(path + "/preview", data=fields, files=files).json()
    assert [(one["cell"], one["rows"], one["missing"]) for one in found["values"]] == [
        ("0", 1, False),
        ("1", 1, False),
        ("NA", 2, True),
    ]
    mapping = json.dumps({"values": {"team": {"0": None, "1": "sales"}}})
    made = site.http.post(path, data=fields | {"mapping": mapping}, files=files).json()
    assert [row["labels"] for row in rows_of(site, made["id"])[:2]] == [{"team": "sales"}, {}]


def test_a_key_is_guessed_only_where_labels_are_matched_and_there_is_no_state():
    def roles(content, **options):
        earlier = EarlierMapping(state=["body"], labels={"team": "team"}, meta=["via", "ref"])
        outline = outline_import(io.BytesIO(content), "labels.csv", QUESTIONS, {}, earlier, **options)
        return [one.role for one in outline.roles], outline.data.given.key, outline.asks

    assert roles(b"via,ref,team\nmail,7,tech\nmail,8,sales\n", by_key=True) == (["meta", "key", "for:team"], 2, [])
    assert roles(b"id,team\n7,tech\n8,sales\n", by_key=True) == (["key", "for:team"], 1, [])
    assert roles(b"ref,body,team\n7,Hi,tech\n", by_key=True) == (["meta", "state", "for:team"], None, [])
    assert roles(b"id,team\n7,tech\n8,sales\n")[1] is None
