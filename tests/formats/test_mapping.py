import pytest

from jevboard.errors import InputError
from jevboard.formats.labels import Fit
from jevboard.formats.mapping import parse_mapping
from jevboard.formats.preview import likely_text, preview
from jevboard.formats.rows import LabeledRow
from tests.formats.samples import (
    HEADER,
    QUESTIONS,
    RECORDS,
    ROWS,
    as_csv,
    as_jsonl,
    as_xlsx,
    check,
    load,
    opened,
    refused,
    table,
)

TICKETS = b"id,subject,body,category\n1,Hi,It broke,tech\n"
HEADLESS = b"Who is it, then?\t1\nWhy not\t0\nWhere\t1\n"


def test_an_absent_header_differs_from_a_null_one_even_after_a_round_trip():
    for text, given in [("{}", False), ('{"header": null}', True)]:
        assert parse_mapping(parse_mapping(text).model_dump_json()).header_given is given


def test_a_mapping_lists_all_that_is_wrong_with_it():
    with pytest.raises(InputError) as caught:
        parse_mapping('{"lables": {}, "header": 0, "encoding": "rot13", "state": [true]}')
    assert [problem.message.split()[0] for problem in caught.value.problems] == [
        '"lables"', '"state"', '"header"', '"encoding"',
    ]  # fmt: skip
    assert 'Did you mean "labels"?' in str(caught.value)


@pytest.mark.parametrize("text", ["{", "[]", '{"encoding": "\\u0000"}', '{"encoding": "\\ud800"}'])
def test_text_that_is_no_mapping_is_refused(text):
    with pytest.raises(InputError, match="mapping"):
        parse_mapping(text)


def test_the_only_other_column_is_the_state():
    assert load(b"message,team\nhi,tech\n") == [LabeledRow("hi", {"team": "tech"})]


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("source", ["Trade fair", "Shop"]),
        ("Phone", ["call after 5", "none"]),
        ("Tel", ["+44 555 0101", "555 0102"]),
        ("ref", ["T-101", "T-102"]),
        ("level", ["gold", "gold", "basic", "basic"]),
        ("text", ["", " "]),
    ],
)
def test_a_column_that_does_not_read_like_text_is_never_taken_or_offered_as_the_state(heading, cells):
    data = as_csv([[heading, "team"], *([cell, "tech"] for cell in cells)])
    assert "Which column holds the text" in str(refused(data))
    assert likely_text(opened(data)) is None


def test_a_column_with_another_role_is_not_the_state_for_want_of_one():
    assert "Which column holds the text" in str(refused(b"message,team\nIt broke,tech\n", meta=["message"]))


def test_comments_may_be_the_state_but_empty_cells_may_not():
    assert load(b"comment,team\nIt broke again,tech\n")[0].state == "It broke again"
    assert "empty in every row" in refused(b"text,team\n,tech\n", state="text").detail
    assert "empty in every row" in refused(as_jsonl([{"state": "", "labels": {"team": "tech"}}])).detail


def test_an_unsettled_table_is_refused_naming_its_columns():
    assert '"id", "subject", "body", "category"' in refused(TICKETS).detail


@pytest.mark.parametrize("header", [b"text,state,team", b"text,team,Team"])
def test_two_columns_for_one_role_are_asked_about(header):
    assert "Which column" in str(refused(header + b"\na,tech,tech\n"))


def test_a_preview_asks_instead_of_raising():
    shown = opened(TICKETS)
    assert (shown.layout.header_line, likely_text(shown), preview(shown).rows) == (1, "body", [])
    assert shown.columns.sample == [(2, ["1", "Hi", "It broke", "tech"])]
    assert len(shown.asks) == 3


def test_several_columns_make_an_object_state_in_the_order_given():
    (row,) = load(TICKETS, state=["body", "Subject"], labels={"team": "category"})
    assert list(row.state.items()) == [("body", "It broke"), ("subject", "Hi")]
    assert (row.labels, row.meta) == ({"team": "tech"}, {"id": "1"})


def test_with_labels_and_meta_both_given_other_columns_are_left_out():
    (row,) = load(b"text,cat,urgent,id\na,tech,yes,1\n", labels={"team": "cat"}, meta=[])
    assert row == LabeledRow("a", {"team": "tech"})


def test_a_mistyped_column_gets_a_suggestion():
    assert 'no column "bdy". Did you mean "body"?' in str(refused(TICKETS, state="bdy"))
    assert 'Did you mean "team"?' in check(b"text,tema,urgent\na,tech,yes\n").warnings[0]


def test_the_state_cannot_hold_its_own_label():
    assert "see the answer" in str(refused(TICKETS, state=["body", "category"], labels={"team": "category"}))


def test_a_first_row_is_never_taken_for_a_header_on_trust():
    assert '{"header": null}' in str(refused(HEADLESS, state=[1], labels={"urgent": 2}))
    assert opened(HEADLESS, None).layout.header_line is None
    rows = load(HEADLESS, header=None, state=[1], labels={"urgent": "2"})
    assert [row.state for row in rows] == ["Who is it, then?", "Why not", "Where"]


def test_two_sheets_that_both_fit_are_asked_about():
    data = as_xlsx(March=[["text", "team"], ["a", "tech"]], April=[["text", "team"], ["b", "tech"]])
    assert '"March", "April"' in str(refused(data))
    assert load(data, sheet="april")[0].state == load(data, sheet=2)[0].state == "b"


def test_a_mapping_renames_the_labels_of_nested_rows():
    rows = load(as_jsonl(RECORDS), {"desk": QUESTIONS["team"]}, labels={"desk": "team"})
    assert rows[2] == LabeledRow("007", {"desk": "sales", "mood": "positive"}, {"via": "mail"})


def test_a_table_that_came_without_questions_runs_against_them_later():
    stored = check(as_csv([HEADER, *table("Yes", "no")]), None)
    fit = Fit(stored.census, QUESTIONS)
    assert (fit.needs_scan, fit.warnings) == (False, [])
    assert [fit.apply(row.labels) for row in stored.rows()] == [row.labels for row in ROWS]
    assert [row.meta["via"] for row in stored.rows()] == ["mail", "chat", "mail"]
