"""Rows that are added follow the mapping of the dataset's earlier files."""

import json

import pytest

from tests.data.datasets.steps import dataset_in, exported, rows_of, stage, submit

FIRST = b"message,desk,phone,source\nIt broke again,tech,555 0101,mail\nRefund me please,billing,555 0102,chat\n"
SECOND = b"Phone,source,Desk,message\n555 0103,chat,tech,No sound at all\n"
ADDED = {"state": "No sound at all", "labels": {"team": "tech"}, "meta": {"source": "chat"}}


@pytest.fixture
def made(site):
    return dataset_in(submit(site, stage(site, FIRST), role1="label", key1="team", role2="skip"))


def add(site, made, content, expect=201, **mapping):
    return site.upload(f"/datasets/{made}/rows", content, "more.csv", expect, mapping=json.dumps(mapping))


def test_the_page_and_the_api_use_the_earlier_mapping(site, made):
    dataset_in(submit(site, stage(site, SECOND, path=f"/datasets/{made}/add")))
    dataset_in(submit(site, stage(site, SECOND, path=f"/datasets/{made}/add"), questions="none"))
    add(site, made, SECOND)
    add(site, made, SECOND, state=["message"])
    assert rows_of(site, made)[2:] == [ADDED] * 4


def test_the_mapping_outlasts_files_of_other_shapes_and_can_be_changed(site, made):
    add(site, made, exported(site, made, "csv"))
    add(site, made, json.dumps(ADDED).encode())
    add(site, made, SECOND)
    add(site, made, SECOND, meta=["phone"])
    add(site, made, SECOND)
    rows = rows_of(site, made)
    assert rows[2:] == [*rows[:2], ADDED, ADDED, *[ADDED | {"meta": {"Phone": "555 0103"}}] * 2]


def test_a_new_column_may_be_the_one_left_out_so_it_is_named_and_not_stored(site, made):
    warnings = add(site, made, SECOND.replace(b"Phone", b"Mobile"))["warnings"]
    assert rows_of(site, made)[2] == ADDED
    assert 'no column like "Mobile", so that is left out' in warnings[0]
    assert 'labels for "team"' in str(add(site, made, SECOND.replace(b"Desk", b"Queue"), 422))


def test_a_dataset_that_kept_every_column_keeps_a_new_one_too(site):
    asked = site.questions()
    made = site.upload("/projects/desk/datasets", b"text,team\na,tech\n", "a.csv", question_set_id=asked)["id"]
    site.upload(f"/datasets/{made}/rows", b"text,team,via\nb,tech,chat\n", "b.csv", question_set_id=asked)
    assert rows_of(site, made)[1] == {"state": "b", "labels": {"team": "tech"}, "meta": {"via": "chat"}}


def test_a_meta_field_keeps_its_spelling_in_files_of_any_shape(site, made):
    dataset_in(submit(site, stage(site, SECOND.replace(b"source", b"SOURCE"), path=f"/datasets/{made}/add")))
    add(site, made, SECOND.replace(b"source", b"Source"))
    add(site, made, json.dumps(ADDED | {"meta": {"Source ": "chat"}}).encode())
    assert rows_of(site, made)[2:] == [ADDED] * 3


def test_without_the_text_no_other_column_becomes_the_state(site, made):
    content = b"Phone,Desk\nask for Ann,tech\n"
    assert "Which column holds the text" in str(add(site, made, content, 422))
    assert "Choose the column that holds the text" in site.page(stage(site, content, path=f"/datasets/{made}/add"))


def test_what_class_numbers_stand_for_is_remembered_until_it_is_changed(site):
    values, content = {"team": {"0": "billing", "1": "tech"}}, b"text,team\na,1\nb,0.0\n"
    fields = {"mapping": json.dumps({"values": values}), "question_set_id": site.questions()}
    made = site.upload("/projects/desk/datasets", content, "a.csv", **fields)["id"]
    add(site, made, content)
    dataset_in(submit(site, stage(site, content, path=f"/datasets/{made}/add")))
    assert site.upload(f"/datasets/{made}/labels", content, "a.csv")["changed"] == 0
    add(site, made, content, values={"team": {"1": "billing"}})
    add(site, made, content)
    assert [row["labels"]["team"] for row in rows_of(site, made)] == ["tech", "billing"] * 3 + ["billing"] * 4


@pytest.mark.parametrize("meant", ["(none of these)", "billing"])
@pytest.mark.parametrize("way", ["rows", "labels", "page"])
def test_a_word_that_stood_for_another_label_becomes_an_option_when_options_are_added(site, made, meant, way):
    content = b"message,desk\nMoney back,Refund\n"
    add(site, made, content, values={"team": {"refund": meant}})
    assert rows_of(site, made)[-1]["labels"] == {"team": meant}
    if way == "page":
        address = stage(site, content, path=f"/datasets/{made}/add")
        dataset_in(site.http.post(address, data={"add_options": "true"}, follow_redirects=True))
    else:
        site.upload(f"/datasets/{made}/{way}", content, "more.csv", add_options=True)
    assert rows_of(site, made)[-1]["labels"] == {"team": "Refund"}


def test_adding_options_keeps_other_spellings_and_the_words_that_the_file_lacks(site, made):
    values = {"biling": "billing", "T": "tech", "7": "tech", "unsure": None, "refund": "billing"}
    add(site, made, SECOND, values={"team": values})
    content = b"message,desk\na,biling\nb,T\nc,7\nd,unsure\ne,legal\n"
    site.upload(f"/datasets/{made}/rows", content, "more.csv", add_options=True)
    add(site, made, b"message,desk\nf,refund\n")
    labels = [row["labels"].get("team") for row in rows_of(site, made)[3:]]
    assert labels == ["billing", "tech", "tech", None, "legal", "billing"]


def test_a_file_on_one_line_has_its_problems_placed_by_record(site, made):
    def rows(*teams):
        return json.dumps([{"state": "It broke again", "labels": {"team": team}} for team in teams]).encode()

    for way in ("rows", "labels"):
        [problem] = site.upload(f"/datasets/{made}/{way}", rows("tech", "legal"), "a.json", 422)["problems"]
        assert problem["message"].startswith('record 2: "legal"')
    [problem] = site.upload(f"/datasets/{made}/labels", rows("tech", "billing"), "a.json", 422)["problems"]
    assert (problem["message"][:9], "same text in record 1" in problem["message"]) == ("record 2:", True)
    unmatched = stage(site, rows("tech").replace(b"broke", b"fell"), "a.json", f"/datasets/{made}/merge")
    assert "matches the file's row 1" in " ".join(site.page(unmatched).split())


def test_no_header_and_a_code_page_carry_over(site):
    mapping = json.dumps({"header": None, "encoding": "cp1251", "state": [2], "labels": {"team": 1}, "meta": []})
    made = site.upload(site.project() + "/datasets", "tech,Привет,1\n".encode("cp1251"), "a.csv", mapping=mapping)["id"]
    for encoding in ("cp1251", "utf-8"):
        add(site, made, "sales,Пока,2\n".encode(encoding))
    assert rows_of(site, made)[1:] == [{"state": "Пока", "labels": {"team": "sales"}}] * 2
