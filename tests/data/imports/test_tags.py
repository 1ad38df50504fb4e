"""Tags on the upload page and through a dataset's life."""

import json

from tests.data.datasets.steps import dataset_in, exported, form_fields, rows_of, stage, submit
from tests.databases import one_database
from tests.formats.samples import as_csv, as_jsonl

ROWS = [("Charged twice and it crashes", ["billing", "tech"]), ("Ten more seats", ["sales"]), ("Thanks a lot", [])]
NONE = {"billing": False, "tech": False, "sales": False}
LABELS = [NONE | {"billing": True, "tech": True}, NONE | {"sales": True}, NONE]


def doccano(rows=ROWS):
    return as_jsonl({"text": text, "label": tags} for text, tags in rows)


def labels_of(site, dataset_id):
    return [row["labels"] for row in rows_of(site, dataset_id)]


def test_tags_become_nouls_that_can_be_downloaded_added_to_and_merged(site):
    address = stage(site, doccano(), "rows.jsonl")
    assert "Say below what a row with no tag means." in site.page(address)
    assert submit(site, address).status_code == 422
    made = dataset_in(submit(site, address, empty_tags="no"))
    asked = site.get(f"/datasets/{made}")["question_set_id"]
    questions = site.get(f"/question-sets/{asked}")["questions"]
    assert {qid: one["type"] for qid, one in questions.items()} == dict.fromkeys(NONE, "noul")
    assert labels_of(site, made) == LABELS

    for suffix in ("csv", "jsonl"):
        download = exported(site, made, suffix)
        again = site.upload("/projects/desk/datasets", download, f"rows.{suffix}", question_set_id=asked)
        assert labels_of(site, again["id"]) == LABELS
        merged = site.upload(f"/datasets/{made}/labels", download, f"rows.{suffix}")
        assert (merged["changed"], merged["warnings"]) == (0, [])

    site.upload(f"/datasets/{made}/rows", doccano([("It is down", ["tech"])]))
    submit(site, stage(site, doccano([("An invoice", ["billing"])]), "more.jsonl", f"/datasets/{made}/add"))
    mapping = json.dumps({"empty_tags": "no"})
    assert site.upload(f"/datasets/{made}/labels", doccano([(ROWS[1][0], [])]), mapping=mapping)["replaced"] == 1
    assert labels_of(site, made) == [LABELS[0], NONE, NONE, NONE | {"tech": True}, NONE | {"billing": True}]
    assert f'value="{asked}" selected' in site.page(stage(site, doccano(), "rows.jsonl"))


@one_database
def test_a_list_of_two_in_added_rows_is_a_slip_where_the_dataset_has_no_tags(site):
    made = site.dataset([{"state": "a", "labels": {"team": "tech"}}], question_set_id=site.questions())
    slip = as_jsonl([{"state": "b", "labels": {"team": ["tech", "billing"]}}])
    assert "does not fit" in str(site.upload(f"/datasets/{made}/rows", slip, expect=422))


@one_database
def test_the_page_joins_repeated_columns_that_have_one_role(site):
    header = ["Summary", "Labels", "Labels", "Comment", "Comment"]
    rows = [
        ["The card was charged twice", "card", "refund", "Called", "Paid"],
        ["It will not start", "crash", "", "", ""],
    ]
    made = dataset_in(submit(site, stage(site, as_csv([header, *rows]))))
    assert rows_of(site, made)[0] == {
        "state": rows[0][0],
        "labels": {"card": True, "refund": True, "crash": False},
        "meta": {"Comment": ["Called", "Paid"]},
    }
    assert "Make all of them Tags." in submit(site, stage(site, as_csv([header, *rows])), role2="meta").text
    made = dataset_in(submit(site, stage(site, as_csv([header, *rows])), questions="none", role4="skip"))
    assert rows_of(site, made)[0]["meta"] == {"Comment": "Called"}


@one_database
def test_of_too_many_tags_the_page_takes_those_that_are_typed(site):
    address = stage(site, doccano((f"text {n}", ["a, b", f"tag-{n}"]) for n in range(300)), "rows.jsonl")
    page = site.page(address)
    assert "has 301 different tags" in page
    [field] = [name for name, _ in form_fields(page) if name.startswith("t")]
    made = dataset_in(submit(site, address, **{field: 'tag-1, "a, b"'}))
    assert labels_of(site, made)[0] == {"tag-1": False, "a, b": True}
