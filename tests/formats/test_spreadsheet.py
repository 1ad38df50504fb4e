import pytest

from jevboard.formats.spreadsheet import csv_lines, safe_cell


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t1", "\r1", "  =1", "＝1"])
def test_text_that_a_spreadsheet_would_run_is_marked_as_text(text):
    assert safe_cell(text) == "'" + text


def test_numbers_and_ordinary_text_are_unchanged():
    assert list(map(safe_cell, [-0.5, "-3", "a=b", None, True])) == ["-0.5", "-3", "a=b", "", "true"]


def test_a_file_is_quoted_throughout_and_always_encodes():
    text = "".join(csv_lines(["=a", "b"], [["x;=1", {"k": "\ud83d"}]]))
    assert text.encode().decode("utf-8-sig") == '"\'=a","b"\r\n"x;=1","{""k"": ""\ufffd""}"\r\n'
