import json
import sys

import pytest

from jevboard.formats import limits
from tests.formats.samples import RECORDS, as_csv, as_jsonl, as_xlsx, check, lines, load, refused, with_sheet
from tests.manual import reference

ROWS = [["text", "team"], ["a", "tech"]]
WORKBOOK = as_xlsx(Rows=ROWS)


def test_a_long_cell_is_imported_with_the_budget_warning():
    checked = check(as_csv([["text", "team"], ["x" * 140_000, "tech"]]))
    assert len(next(checked.rows()).state) == 140_000
    assert "context budget. The longest is row 1, with 140,000 characters" in checked.warnings[-1]


def test_a_cell_over_the_limit_is_refused_with_its_line():
    state = "x" * (limits.MAX_CELL_CHARS + 1)
    assert lines(refused(f"text,team\n{state},tech\n".encode())) == [2]
    assert lines(refused(as_jsonl([{"state": state, "labels": {}}]))) == [1]


def nested(depth):
    return b'{"labels": {"urgent": true}, "state": ' + b"[" * depth + b"]" * depth + b"}"


def test_nesting_is_taken_up_to_the_limit():
    assert len(load(nested(limits.MAX_NESTING))) == 1
    for data in [nested(limits.MAX_NESTING + 1), nested(100_000), b"[" + nested(100_000) + b"]"]:
        assert "nested more than 60" in str(refused(data))


def test_reading_stops_after_a_hundred_problems():
    assert lines(refused(b"text,team\n" + b"a,nope\n" * 500)) == list(range(2, 102))


@pytest.mark.parametrize("cell", ["T1000000", "ALL30000", "XFD5"])
def test_a_stray_cell_that_makes_a_sheet_too_large_is_named(cell):
    data = as_xlsx(lambda book: book["Notes"].__setitem__(cell, "x"), Notes=[["a", "b"]] * 3, Rows=ROWS)
    assert f'"Notes" reaches the cell {cell},' in refused(data).detail
    assert len(load(data, sheet="Rows")) == 1


def test_a_nearer_stray_cell_is_no_row():
    checked = check(as_xlsx(lambda book: book["Rows"].__setitem__("T5000", "x"), Rows=ROWS))
    assert checked.census.rows == 1
    assert "Column 20 has no heading, so its cells are left out (first on line 5000)." in checked.warnings


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's memory")
def test_a_workbook_that_repeats_a_long_text_is_refused_and_this_process_lives(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CONVERTER_BYTES", 2**27)
    data = with_sheet(WORKBOOK, b'<row><c t="s"><v>0</v></c></row>' * 8_000, "x" * 32_000)
    assert len(data) < 10_000
    assert "of memory to open" in refused(data).detail


def test_a_row_with_too_many_labels_is_refused_at_once_wherever_it_is():
    wide = {"state": "a", "labels": dict.fromkeys(map(str, range(1_001)))}
    assert lines(refused(as_jsonl([wide]))) == [1]
    assert lines(refused(as_jsonl([*RECORDS * 100, wide]))) == [301]


def test_a_row_of_many_lines_is_held_to_the_limit_too(monkeypatch):
    monkeypatch.setattr("jevboard.formats.readers.delimited.MAX_ROW_CHARS", 50)
    assert lines(refused(b"text,team\na,tech\n" + b'"a\n",' * 20)) == [3]


@pytest.mark.parametrize(
    "saved",
    [as_jsonl, lambda rows: json.dumps(rows).encode(), lambda rows: as_csv([rows[0], *map(dict.values, rows)])],
)
def test_rows_are_counted_before_they_are_read(saved, monkeypatch):
    monkeypatch.setattr("jevboard.formats.labeled.MAX_ROWS", 3)
    row = {"text": 'a {"b\\": {\n\n\\', "team": "tech"}
    assert len(load(saved([row] * 3))) == 3
    error = refused(saved([row] * 4))
    assert (error.detail, error.problems) == ("The file has more than 3 rows. Split it.", [])


def test_a_table_with_too_many_columns_is_refused():
    assert "1,000 columns" in str(refused(as_csv([["text", "team", *range(1_000)], ["a", "tech"]])))


@pytest.mark.parametrize(
    ("limit", "data", "says"),
    [
        ("readers.opening.MAX_FILE_BYTES", as_jsonl(RECORDS), "larger than"),
        ("limits.MAX_UNPACKED_BYTES", WORKBOOK, "unpacks"),
        ("labeled.MAX_ROWS", as_jsonl(RECORDS), "more than 2 rows"),
        ("checked.MAX_LABELS", as_jsonl(RECORDS), "more than 2 labels"),
        ("text.MAX_ROW_CHARS", as_jsonl(RECORDS), "line is longer"),
        ("readers.json_records.MAX_ROW_CHARS", b'[{"state": "' + b"x" * 99_000, "row is longer"),
    ],
    ids=range(6),
)
def test_a_file_over_a_limit_is_refused(monkeypatch, limit, data, says):
    monkeypatch.setattr(f"jevboard.formats.{limit}", 2)
    assert says in str(refused(data))


def test_the_manual_states_every_limit():
    manual = reference("formats.md")
    for name, value in vars(limits).items():
        if name.endswith("_BYTES"):
            assert (f"{value // 2**30} GiB" if value >= 2**30 else f"{value // 2**20} MiB") in manual
        elif name.startswith("MAX_"):
            assert f"{value:,}" in manual
