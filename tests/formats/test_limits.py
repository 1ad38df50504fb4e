from pathlib import Path

import pytest

from jevboard.formats import limits
from tests.formats.samples import RECORDS, as_csv, as_jsonl, as_xlsx, check, lines, load, refused

WORKBOOK = as_xlsx(Rows=[["text", "team"], ["a", "tech"]])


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


def test_a_stray_cell_far_from_the_table_is_refused_before_the_sheet_is_loaded():
    data = as_xlsx(lambda book: book["Rows"].cell(30_000, 1_000, "x"), Rows=[["text", "team"]])
    assert "stray cells" in refused(data).detail


def test_a_table_with_too_many_columns_is_refused():
    assert "1,000 columns" in str(refused(as_csv([["text", "team", *range(1_000)], ["a", "tech"]])))


@pytest.mark.parametrize(
    ("limit", "data", "says"),
    [
        ("readers.opening.MAX_FILE_BYTES", as_jsonl(RECORDS), "larger than"),
        ("readers.workbook.MAX_UNPACKED_BYTES", WORKBOOK, "unpacks"),
        ("labeled.MAX_ROWS", as_jsonl(RECORDS), "more than 2 rows"),
        ("text.MAX_ROW_CHARS", as_jsonl(RECORDS), "line is longer"),
        ("readers.json_records.MAX_ROW_CHARS", b'[{"state": "' + b"x" * 99_000, "row is longer"),
    ],
    ids=range(5),
)
def test_a_file_over_a_limit_is_refused(monkeypatch, limit, data, says):
    monkeypatch.setattr(f"jevboard.formats.{limit}", 2)
    assert says in str(refused(data))


def test_the_manual_states_every_limit():
    manual = (Path(__file__).parents[2] / "docs" / "data-formats.md").read_text(encoding="utf-8")
    for name, value in vars(limits).items():
        if name.endswith("_BYTES"):
            assert (f"{value // 2**30} GiB" if value >= 2**30 else f"{value // 2**20} MiB") in manual
        elif name.startswith("MAX_"):
            assert f"{value:,}" in manual
