"""Telling what kind a file is, and handing it to its reader."""

import os
import re
from typing import BinaryIO

from jevboard.formats.limits import MAX_FILE_BYTES
from jevboard.formats.mapping import Mapping
from jevboard.formats.problems import refusal
from jevboard.formats.readers.delimited import open_delimited
from jevboard.formats.readers.json_rows import open_json
from jevboard.formats.readers.layout import Layout
from jevboard.formats.readers.workbook import open_workbook
from jevboard.formats.text import encoding_of, open_text

_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password. Save it as .xlsx without a password",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"%PDF-": "a PDF. Save the rows as CSV, xlsx or JSONL",
    b"PAR1": "Parquet. Save the rows as CSV or JSONL",
}


def open_layout(
    file: BinaryIO, mapping: Mapping, name: str, expected: set[str], code_page: str | None = None
) -> Layout:
    """`expected` are the folded names that give a header row away. `code_page` is for text not in Unicode."""
    if file.seek(0, os.SEEK_END) > MAX_FILE_BYTES:
        raise refusal(f"The file is larger than {MAX_FILE_BYTES // 2**30} GiB. Split it.")
    file.seek(0)
    magic = file.read(8)
    if magic.startswith(b"PK\x03\x04"):
        return open_workbook(file, mapping, expected)
    for start, description in _OTHER_FORMATS.items():
        if magic.startswith(start):
            raise refusal(f"The file is {description}.")

    encoding = mapping.encoding or encoding_of(file, code_page or "cp1252")
    with open_text(file, encoding) as text:
        head = text.read(2**16).lstrip()
    if "\0" in head[:4]:
        raise refusal('The file is not text. If it is UTF-16, say {"encoding": "utf-16-le"} in the mapping.')
    suffix = os.path.splitext(name)[1].lower()
    if suffix in (".json", ".jsonl", ".ndjson") or re.match(r'\{\s*"|\[\s*(\{|\]\s*$)', head):
        return open_json(file, encoding, head, mapping)
    return open_delimited(file, encoding, mapping, expected)
