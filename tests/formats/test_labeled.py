import datetime
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jevboard.errors import InputError
from jevboard.formats.labeled import DataFile
from jevboard.formats.mapping import parse_mapping
from jevboard.formats.preview import preview
from jevboard.formats.rows import LabeledRow, row_line
from tests.formats.samples import (
    HEADER,
    QUESTIONS,
    RECORDS,
    ROWS,
    as_csv,
    as_jsonl,
    as_xlsx,
    check,
    lines,
    load,
    opened,
    refused,
    table,
    with_sheet,
)

FLAT = [{"text": row.state, **row.labels, **row.meta} for row in ROWS]
SAVED = {
    "jsonl": as_jsonl(RECORDS),
    "jsonl with a mark, CRLF and blank lines": b"\xef\xbb\xbf" + as_jsonl(RECORDS, "\r\n\r\n"),
    "jsonl from PowerShell": as_jsonl(RECORDS).decode().encode("utf-16"),
    "array": json.dumps(RECORDS, indent=1).encode(),
    "array on one line": json.dumps(RECORDS).encode(),
    "objects as jq prints them": "\n".join(json.dumps(record, indent=2) for record in RECORDS).encode(),
    "flat objects": as_jsonl(FLAT),
    "flat objects with pandas' NaN": as_jsonl({"urgent": float("nan")} | record for record in FLAT),
    "text beside labels": as_jsonl({"text": r.state, "labels": r.labels, "meta": r.meta} for r in ROWS),
    "csv": as_csv([HEADER, *table()]),
    "csv with CR alone": as_csv([HEADER, *table()], lineterminator="\r", quoting=1),
    "European Excel": as_csv(
        [["Text", "Team", "Urgent ", "MOOD", "via"], *table("WAHR", "FALSCH"), [""] * 5], "cp1252", delimiter=";"
    ),
    "Unicode text": as_csv([HEADER, *table("1", "0")], "utf-16", delimiter="\t"),
    "pipes": as_csv([HEADER, *table()], delimiter="|"),
    "sep= line": b"sep=;\r\n" + as_csv([HEADER, *table()], delimiter=";"),
    "title": as_csv([["Review, week 3", "", "", "", ""], [], HEADER, *table("Y", "N")], "utf-8-sig"),
    "title that is a question's id": as_csv([["Team"], HEADER, *table()]),
    "copied from a chat": b"```csv\n" + as_csv([HEADER, *table()]) + b"```\n",
    "pandas' index": as_csv([["", *HEADER], *([n, *row] for n, row in enumerate(table()))]),
    "two files joined": as_csv([HEADER, *table()[:1]], "utf-8-sig") + as_csv([HEADER, *table()[1:]], "utf-8-sig"),
    "flattened": as_csv([["state", "labels.team", "labels.urgent", "labels.mood", "meta.via"], *table()]),
    "workbook": as_xlsx(Rows=[HEADER, *table(True, False)]),
    "workbook with notes and margins": as_xlsx(
        Empty=[], Notes=[["Read me"]], Rows=[[], [None, "Review"], *([None, *row] for row in [HEADER, *table(1, 0)])]
    ),
}


@pytest.mark.parametrize("kind", SAVED)
def test_a_file_gives_the_same_rows_however_it_was_saved(kind):
    assert load(SAVED[kind]) == ROWS


@pytest.mark.parametrize("questions", [QUESTIONS, None])
@pytest.mark.parametrize("kind", SAVED)
def test_the_previewed_mapping_sent_back_gives_the_same_rows(kind, questions):
    data = opened(SAVED[kind], questions)
    shown, mapping = preview(data), parse_mapping(data.mapping().model_dump_json())
    assert len(shown.rows) == 3
    assert list(DataFile(io.BytesIO(SAVED[kind]), questions, mapping).rows()) == shown.rows


def test_rows_know_the_line_on_which_they_start():
    assert [row.line for row in load(SAVED["title"])] == [4, 5, 7]
    assert [row.line for row in load(SAVED["array"])] == [2, 13, 24]
    assert [row.line for row in load(SAVED["workbook with notes and margins"])] == [4, 5, 6]


def test_labels_are_kept_as_typed_and_empty_ones_dropped():
    data = as_jsonl([{"state": "a", "labels": {"Team": "Tech ", "urgent": 0, "mood": None, "x": " "}}])
    assert list(opened(data, None).rows()) == [LabeledRow("a", {"Team": "Tech ", "urgent": 0})]


def test_rows_stream_before_the_file_has_been_read():
    file = io.BytesIO(as_jsonl(RECORDS) * 5_000)
    next(DataFile(file).rows())
    assert file.tell() < 100_000
    assert not file.closed


def test_an_array_is_read_across_blocks():
    records = [{"state": "é" * (n * 37 % 900), "labels": {"urgent": True}, "meta": {"n": n / 7}} for n in range(900)]
    rows = load(json.dumps(records, indent=0).encode())
    assert [(row.state, row.meta) for row in rows] == [(record["state"], record["meta"]) for record in records]
    assert rows[-1].line == 2 + 899 * 9


def test_an_accent_far_into_a_file_decides_its_encoding():
    data = as_csv([["text", "team"], *[["plain words", "tech"]] * 20_000, ["déjà vu", "tech"]], "cp1252")
    assert load(data)[-1].state == "déjà vu"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_long_file_with_hardly_any_ascii_is_read(encoding):
    data = as_csv([["text", "team"], *[["返金😀" * 30_000, "tech"]] * 2], encoding)
    assert {row.state for row in load(data)} == {"返金😀" * 30_000}


def test_the_mapping_names_another_encoding():
    data = as_csv([["text", "team"], ["Привет", "tech"]], "cp1251")
    assert "Windows-1252" in check(data).warnings[0]
    assert load(data, encoding="cp1251")[0].state == "Привет"


def test_a_byte_that_does_not_decode_is_reported_with_its_line():
    assert lines(refused(b"text,team\na,tech\n\xe9,tech\n", encoding="utf-8")) == [3]


def test_quotes_in_a_plain_tsv_are_text():
    data = b'text\tteam\n"Hi" he said\ttech\n"open\tsales\n'
    assert [row.state for row in load(data)] == ['"Hi" he said', '"open']


def test_spaces_after_each_separator_are_not_part_of_a_cell():
    assert load(b'team, text\ntech, "a, b"\n') == [LabeledRow("a, b", {"team": "tech"})]


def test_workbook_numbers_and_dates_read_as_people_see_them():
    data = as_xlsx(Rows=[["text", "team", "day", "cost"], [12345, "tech", datetime.date(2026, 3, 1), 0.1 + 0.2]])
    assert load(data) == [LabeledRow("12345", {"team": "tech"}, {"day": "2026-03-01", "cost": "0.3"})]


def test_a_merged_label_counts_for_each_of_its_rows():
    rows = [["text", "team"], ["a", "tech"], ["b"], ["c"]]
    data = as_xlsx(lambda book: book["Rows"].merge_cells("B2:B3"), Rows=rows)
    assert [row.labels for row in load(data)] == [{"team": "tech"}, {"team": "tech"}, {}]


def test_a_formula_with_no_value_is_a_problem_and_not_a_missing_label():
    rows = [["text", "team", "length"], ["a", "tech", "=LEN(A2)"], ["b", '=IF(1,"sales")', "=LEN(A3)"]]
    assert str(refused(as_xlsx(Rows=rows)).problems[0]).startswith("line 3: The formula in B3 has never been")
    assert "formula in C2" in check(as_xlsx(Rows=rows[:2])).warnings[0]


def test_calculated_formulas_count_by_their_values_and_errors_are_pointed_out():
    def row(line, attributes, value):
        text = f'<c r="A{line}" t="inlineStr"><is><t>text</t></is></c>'
        return f'<row r="{line}">{text}<c r="B{line}" {attributes}><f>X1</f><v>{value}</v></c></row>'.encode()

    rows = row(1, 't="str"', "team") + row(2, 't="str"', "tech") + row(3, 't="str"', "") + row(4, 't="e"', "#N/A")
    checked = check(with_sheet(SAVED["workbook"], rows))
    assert [one.labels for one in checked.rows()] == [{"team": "tech"}, {}, {}]
    assert "column B that show an error, such as #N/A, count as empty (first on line 4)" in checked.warnings[0]
    # A library that cannot calculate stores 0, and marks the workbook as one to be calculated.
    assert "formula in B5" in str(refused(with_sheet(SAVED["workbook"], rows + row(5, 's="0"', 0))))


def test_a_second_sheet_of_the_same_shape_is_named():
    data = as_xlsx(May=[HEADER, *table()], Notes=[["Read me"]], June=[HEADER, *table()])
    assert "Which sheet" in str(refused(data))
    assert 'The same columns are in "June", whose rows are left out' in check(data, sheet="May").warnings[0]


def test_every_problem_is_listed_in_line_order_with_the_bad_labels():
    data = b"""{"state": "a", "labels": {"team": "biling"}}
{"state": null, "labels": {}}
{"state": "cut", "labels": {"team":
{"state": 7, "labels": {}}
{"state": {"x": NaN}, "labels": {}}
{"state": "a", "labels": {"team": "tech", "team": "sales"}}
{"state": "a", "lables": {}}
["a"]
{"state": "a", "labels": [], "meta": {}}
{"state": "a", "labels": {"urgent": "maybe"}, "meta": {}}
"""
    error = refused(data)
    words = ['"billing"?', "missing", "cut off", "is 7", "NaN", "twice", "lables", "columns", "question", "maybe"]
    assert lines(error) == list(range(1, 11))
    assert all(word in problem.message for word, problem in zip(words, error.problems, strict=True))


def test_a_table_reports_extra_cells_and_open_quotes():
    assert lines(refused(b'text,team\na,b,tech\nc,teck\n"open,tech\nd,tech\n')) == [2, 3, 4]


@pytest.mark.parametrize("cut", [1, 40])
def test_an_array_that_was_cut_off_is_refused(cut):
    assert "cut off" in str(refused(SAVED["array"][:-cut]))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "no rows"),
        (b"\r\n,,\r\n", "no rows"),
        (b"text,team\n", "no rows"),
        (b"[]", "no rows"),
        (b"%PDF-1.7", "PDF"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", ".xlsx"),
        (SAVED["workbook"][:900], "damaged"),
        (b'{"data": []}', "no rows"),
    ],
    ids=range(8),
)
def test_a_file_without_readable_rows_is_refused_with_the_cause(data, cause):
    assert cause in str(refused(data))


def test_a_flat_key_that_first_appears_late_is_read():
    data = as_jsonl([{"text": "a", "team": "tech"}] * 300 + [{"text": "b", "urgent": True}])
    assert load(data)[-1].labels == {"urgent": True}


def test_odd_characters_export_as_they_came():
    rows = [LabeledRow(state, {"team": "tech"}) for state in ["a\u2028b\u2029c\x85", "nul \0", "\ud83d", "<b>{{7*7}}"]]
    text = "\n".join(map(row_line, rows))
    assert len(text.splitlines()) == 4
    assert load(text.encode()) == rows


TEXT = st.text(st.characters() | st.sampled_from('\0\ud83d\u2028\r\n\ufeff",;\t'), max_size=12)
SCALAR = st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
VALUE = st.recursive(st.none() | SCALAR | TEXT, lambda v: st.lists(v) | st.dictionaries(TEXT, v), max_leaves=4)
ROW = st.builds(
    LabeledRow,
    TEXT | st.lists(VALUE, max_size=2) | st.dictionaries(TEXT, VALUE, max_size=2),
    st.dictionaries(TEXT, SCALAR | TEXT.filter(str.strip), max_size=2),
    st.dictionaries(TEXT, VALUE, max_size=2),
)
quick = settings(derandomize=True, database=None, max_examples=60, deadline=None)


@quick
@given(st.lists(ROW, min_size=1, max_size=3), st.sampled_from(["{}", "[{}]"]))
def test_any_rows_round_trip_through_json(rows, frame):
    text = frame.format(("\n" if frame == "{}" else ",").join(map(row_line, rows)))
    assert [row_line(row) for row in opened(text.encode(), None).rows()] == list(map(row_line, rows))


@quick
@given(
    st.lists(st.text(st.characters(codec="utf-8") | st.sampled_from('\r\n",;\t|'), max_size=12), min_size=1),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_states_round_trip_through_a_table(states, separator, encoding):
    data = as_csv([["text", "team"], *([state, "tech"] for state in states)], encoding, delimiter=separator)
    assert [row.state for row in opened(data, state="text").rows()] == states


@quick
@given(st.sampled_from(sorted(SAVED)), st.integers(0, 10_000), st.binary(max_size=3), st.integers(0, 3))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(kind, place, junk, lost):
    place %= len(SAVED[kind])
    file = io.BytesIO(SAVED[kind][:place] + junk + SAVED[kind][place + lost :])
    try:
        preview(data := DataFile(file, QUESTIONS))
        assert list(data.rows())
    except InputError:
        pass


@pytest.mark.parametrize("index", ["", ","])
def test_a_cell_that_reads_text_does_not_make_its_row_the_header(index):
    rows = ["Paid twice,billing,mail", "No sound,tech,text", "Ten seats,sales,chat"]
    data = "\n".join([f"{index}Message,team,Via", *(f"{index and 7}{index}{row}" for row in rows)]).encode()
    shown = opened(data, None)
    assert (shown.layout.header_line, len(shown.columns.sample)) == (1, 3)
    assert len(load(data, {"desk": QUESTIONS["team"]}, header=1, state="Message", labels={"desk": "team"})) == 3


def test_a_column_named_message_shows_the_header_and_is_the_state_unless_there_is_another_text():
    rows = load(b"Message,team,Via\nPaid twice,billing,mail\nNo sound,tech,text\n", None)
    assert [(row.state, row.labels["team"]) for row in rows] == [("Paid twice", "billing"), ("No sound", "tech")]
    assert "Which column holds the text" in str(refused(b"Subject,Message\nMy card,Paid twice\n", None))


def test_a_first_row_of_data_that_reads_text_is_not_the_header_either():
    data = b"No sound,tech,text\nPaid twice,billing,mail\nTen seats,sales,text\n"
    assert ("Is row 1 the header?" in str(refused(data, None)), opened(data, None).layout.header_line) == (True, None)


def test_a_header_below_a_title_as_wide_as_itself_is_still_found():
    assert load(b"Week 3,all desks\ntext,team\na,tech\n") == [LabeledRow("a", {"team": "tech"})]


def test_an_array_on_one_line_names_the_record_of_each_problem():
    data = json.dumps([*RECORDS, {"state": "a", "labels": {"team": "legal"}}, 7]).encode()
    assert [str(problem)[:9] for problem in refused(data).problems] == ["record 4:", "record 5:"]
    assert lines(refused(data.replace(b'"007"', b"'007'"))) == [3]


def test_a_first_row_of_long_text_is_no_header():
    assert opened(b"word " * 60 + b",tech\nshort,sales\n", None).columns.names == ["1", "2"]
