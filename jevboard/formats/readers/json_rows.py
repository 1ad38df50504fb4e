"""JSON files: a row on each line, an array of rows, or one document with the rows somewhere inside."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, BinaryIO

from jevboard.errors import InputError
from jevboard.formats.mapping import Mapping
from jevboard.formats.problems import Findings, in_a_mapping, listed, quoted, refusal, suggestion
from jevboard.formats.readers.json_document import Opener, document_reader, grid
from jevboard.formats.readers.json_records import Cursor, count_objects, line_records, spread_records
from jevboard.formats.readers.json_shapes import Form, Shape, shapes_of, sketch
from jevboard.formats.readers.layout import Layout, Records, table_layout
from jevboard.formats.readers.records import record_layout
from jevboard.formats.text import count_bytes, open_text

_MOST_OFFERED = 30


def open_json(file: BinaryIO, encoding: str, head: str, mapping: Mapping, expected: set[str]) -> Layout:
    text: Opener = partial(open_text, file, encoding)
    if re.match(r"\[\s*\[\s*[^{\s]", head):
        return replace(table_layout("json", partial(grid, text, ()), mapping, expected), encoding=encoding)
    document, one_line = _document(text) if head.startswith("{") else (None, False)
    if document is None:
        return replace(_open_rows(file, text, head, mapping), encoding=encoding)

    shapes = shapes_of(document, expected)
    likely = [shape for shape in shapes if shape.likely]
    meant = _named(shapes, mapping.records) if mapping.records else likely
    if (shape := meant[0]).form is Form.ROW:
        layout = _open_rows(file, text, head, mapping)
    elif shape.form is Form.GRID:
        layout = table_layout("json", partial(grid, text, shape.path), mapping, expected)
    else:
        layout = record_layout("json", document_reader(text, shape, one_line=one_line), mapping, lambda _: False)
    if len(meant) > 1:
        ways = "; ".join(
            f"{quoted(one.name)} ({one.description[0].lower()}{one.description[1:]})" for one in meant[:12]
        )
        layout.asks.append(f"Where are the rows? Choose one of these: {ways}.{in_a_mapping({'records': 'PLACE'})}")
    if shape.form is not Form.ROW or len(likely) > 1 or mapping.records:
        offered = {one.name: one.description for one in (*likely[:_MOST_OFFERED], shape)}
        layout = replace(layout, place=shape.name, places=offered)
    return replace(layout, encoding=encoding)


def _document(text: Opener) -> tuple[dict[str, Any] | None, bool]:
    """Return a sketch of the file if it is one object, and whether that is on one line."""
    with text() as opened:
        cursor = Cursor(opened)
        cursor.peek()
        first = cursor.line
        # It may be JSONL with a broken first line, and then the reader of lines has more to say.
        with suppress(InputError):
            document, last = sketch(cursor), cursor.line
            if cursor.peek() in ("", "\x1a"):
                return document, first == last
    return None, False


def _named(shapes: list[Shape], records: str) -> list[Shape]:
    """Find the shapes that the mapping names. An object's path is enough, if it shows how its rows are laid out."""
    there = [shape for shape in shapes if ".".join(shape.path) == records]
    found = [one for one in shapes if one.name == records] or [one for one in there if one.likely] or there
    if not found:
        names = [shape.name for shape in shapes if shape.likely]
        advice = suggestion(records, names) or f" Try {listed(names)}."
        raise refusal(f"There are no rows at {quoted(records)}.{advice}")
    return found


def _open_rows(file: BinaryIO, text: Opener, head: str, mapping: Mapping) -> Layout:
    spread = bool(re.match(r"\[|\{[ \t]*[\r\n]", head))
    one_line = head.startswith("[") and head.rstrip().count("\n") <= 2  # the brackets may have lines of their own

    def records(findings: Findings) -> Records:
        findings.by_record = one_line
        with text() as opened:
            yield from (spread_records if spread else line_records)(opened, findings)

    def exceeds(rows: int) -> bool:
        if count_bytes(file, b"{") <= rows:
            return False
        with text() as opened:
            return count_objects(opened) > rows

    return record_layout("json" if spread else "jsonl", records, mapping, exceeds)
