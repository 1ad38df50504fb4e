import json

import pytest

from app.data.imports import form, merging
from tests.data.datasets.steps import exported, form_fields, rows_of, stage
from tests.data.datasets.test_corrections import assert_census_is_of_the_rows, correct
from tests.formats.samples import as_csv
from tests.runs.rescoring.test_rescoring import readings
from tests.team import jsonl, tickets

ROWS = [
    {"state": "Refund me", "labels": {"team": "tech"}, "meta": {"id": 1}},
    {"state": "Café\nis down", "labels": {"team": "tech", "urgent": True}, "meta": {"id": 2}},
    {"state": "Hello", "labels": {}, "meta": {"id": 3}},
    {"state": "Hello", "labels": {}, "meta": {"id": "007"}},
]


@pytest.fixture
def made(site):
    return site.dataset(ROWS, question_set_id=site.questions())


def merge(site, made, content, expect=201, mapping=None, filename="labels.csv", **fields):
    return site.upload(
        f"/datasets/{made}/labels", content, filename, expect, mapping=json.dumps(mapping or {}), **fields
    )


def counts(merged):
    return [merged[name] for name in ("version", "matched", "unmatched", "changed")]


def labels(site, made):
    return [row["labels"] for row in rows_of(site, made)]


def test_by_state_a_blank_erases_nothing_and_a_repeated_state_gets_the_label_twice(site, made):
    table = [
        ["text", "Team", "urgent", "note"],
        ["Nobody said this", "tech", "", "a"],
        [" Cafe\u0301\r\nis down ", "", "Yes", "b"],
        ["Refund me", "Billing", "no", "c"],
        ["Hello", "(none of these)", "", "d"],
    ]
    tried = merge(site, made, as_csv(table), 200, dry_run=True)
    assert (counts(tried), tried["added"], tried["replaced"], tried["unmatched_lines"]) == ([1, 3, 1, 3], 3, 1, [2])
    assert tried["changes"][0] == {"position": 0, "question": "team", "before": "tech", "after": "billing"}
    assert rows_of(site, made) == ROWS

    assert counts(merge(site, made, as_csv(table))) == [2, 3, 1, 3]
    none = {"team": "(none of these)"}
    assert labels(site, made) == [{"team": "billing", "urgent": False}, ROWS[1]["labels"], none, none]
    assert_census_is_of_the_rows(site, made)
    assert counts(merge(site, made, as_csv(table))) == [2, 3, 1, 0]
    corrections = site.get(f"/datasets/{made}/corrections")
    assert (corrections["total"], corrections["items"][0]["reason"]) == (4, "Merged from labels.csv")


def test_by_key_the_state_may_be_missing_but_not_another(site, made):
    assert "make its column the key" in merge(site, made, b"id,team\n3,tech\n", 422)["problems"][0]["message"]
    site.call("DELETE", f"/datasets/{made}/rows/1", 200)
    merged = merge(site, made, b"ID,team\n3.0,tech\n7,billing\n2,billing\n,tech\n3,Tech\n", mapping={"key": "id"})
    assert (counts(merged), merged["unmatched_lines"]) == ([3, 2, 3, 1], [3, 4, 5])
    assert labels(site, made) == [{"team": "tech"}, {"team": "tech"}, {}]
    rows = [{"state": "Hullo", "labels": {"team": "billing"}, "meta": {"id": "007"}}]
    for content in jsonl(rows), b"id,text,team\n007,Hullo,billing\n":
        merged = merge(site, made, content, mapping={"key": "id"})
        assert (counts(merged), "another text for the key" in merged["warnings"][0]) == ([3, 0, 1, 0], True)
    merge(site, made, jsonl(rows), mapping={"key": "id", "state": []})
    assert rows_of(site, made)[2] == ROWS[3] | {"labels": {"team": "billing"}}


def test_a_key_that_excel_has_rounded_puts_no_label_on_another_row(site):
    rows = [{"state": f"row {n}", "labels": {}, "meta": {"order": f"520000000000003{n}"}} for n in (0, 7, 8)]
    made, key = site.dataset(rows, question_set_id=site.questions()), {"key": "order"}
    for content in b"order,team\n5200000000000030,tech\n", b"order,team\n5.2E+15,tech\n":
        merged = merge(site, made, content, mapping=key)
        assert (merged["changed"], "Excel keeps only 15 digits" in merged["warnings"][0]) == (0, True)
    both = b"order,text,team\n5200000000000030,row 7,tech\n5200000000000030,row 0,billing\n"
    assert merge(site, made, both, mapping=key)["unmatched_lines"] == [2]
    assert labels(site, made) == [{"team": "billing"}, {}, {}]
    exact = as_csv([["order", "team"], *([row["meta"]["order"], "tech"] for row in rows)])
    assert merge(site, made, exact, mapping=key)["changed"] == 3


def test_a_key_is_found_however_the_rows_spell_its_field(site):
    rows = [{"state": name, "labels": {}, "meta": {name: n}} for n, name in enumerate(["ticket", "Ticket"])]
    made = site.dataset(rows, question_set_id=site.questions())
    assert merge(site, made, b"ticket,team\n0,tech\n1,tech\n", mapping={"key": "ticket"})["changed"] == 2


@pytest.mark.slow
def test_what_is_unclear_is_refused_whole(site, made):
    site.upload(f"/datasets/{made}/rows", jsonl([ROWS[0] | {"state": "Another"}]))
    for content, mapping, said in [
        (b"text,team\nHello,tech\nRefund me,billing\nHello,billing\n", {}, "for the same text on line 2"),
        (b"id,team\n2,tech\n2,billing\n", {"key": "id"}, "for the same key on line 2"),
        (b"id,team\n2,billing\n1,billing\n", {"key": "id"}, "on rows 1 and 5 of the dataset"),
        (b"ticket,team\n2,billing\n", {"key": "ticket"}, "Their fields are"),
        (b"text,desk\nHello,tech\n", {}, "labels"),
        (b"text,team\nHello,refund\n", {}, "add_options"),
    ]:
        assert said in str(merge(site, made, content, 422, mapping))
    assert site.get(f"/datasets/{made}")["version"] == 2
    assert merge(site, made, b"text,team\nHello,refund\n", 200, add_options=True, dry_run=True)["changed"] == 2
    assert site.get("/projects/desk/question-sets")["total"] == 1
    assert merge(site, made, b"text,team\nHello,refund\n", add_options=True)["changed"] == 2
    assert site.get("/projects/desk/question-sets")["total"] == 2


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_a_download_that_comes_back_changes_nothing_even_where_rows_conflict(site, suffix):
    states = ["=1+1", {"b": 1, "a": "é"}, "twice", "twice"]
    made = site.dataset([{"state": state, "labels": {"size": n, "odd": n % 2 == 1}} for n, state in enumerate(states)])
    assert counts(merge(site, made, exported(site, made, suffix), filename=f"rows.{suffix}")) == [1, 4, 0, 0]


@pytest.mark.slow
def test_a_change_made_during_the_merge_is_kept_and_a_rescore_sees_both(site, monkeypatch):
    run = site.run(tickets(60), model=site.jev.version)
    made, lock = run["dataset_id"], merging.lock_dataset
    monkeypatch.setattr(merging, "lock_dataset", lambda *a: (correct(site, made, 0, "mood", None), lock(*a)))
    merge(site, made, as_csv([["text", "team"], *([row["state"], "tech"] for row in tickets(60))]))
    assert labels(site, made)[0] == {"team": "tech", "urgent": tickets(1)[0]["labels"]["urgent"]}
    assert_census_is_of_the_rows(site, made)
    rescored = site.finish(site.post(f"/runs/{run['id']}/rescore")["id"])
    assert readings(site, rescored) == readings(site, site.finish(site.post(f"/runs/{rescored['id']}/repeat")["id"]))


@pytest.mark.parametrize("small", [20_000, 0])
def test_adding_known_rows_points_to_the_merge_which_shows_its_changes_first(site, made, monkeypatch, small):
    monkeypatch.setattr(form, "SMALL_DATASET", small)
    adding = stage(site, b"text,team\nRefund me,billing\nNew,tech\n", path=f"/datasets/{made}/add")
    address = adding.replace("uploads", "merges")
    assert "has 1 of this file's first 2 rows already" in site.page(adding)
    assert f'href="{address}"' in site.page(adding)

    def press(**button):
        onward = site.http.post(address, data=dict(form_fields(site.page(address))) | button).headers["location"]
        site.work()
        return site.http.get(onward, follow_redirects=True)

    unfit = site.page(stage(site, b"text,team\nHello,refund\n", path=f"/datasets/{made}/merge"))
    assert ("The first rows have problems" in unfit, "Merge the labels" in unfit) == (True, False)
    assert ("Merge the labels" in site.page(address)) == bool(small)
    assert "0 labels added, 1 replaced" in press().text
    assert rows_of(site, made) == ROWS
    assert "The labels of 1 row changed, in version 2. 1 row of the file matched no row." in press(do="merge").text
