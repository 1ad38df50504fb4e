"""Telling what kind a file is, and handing it to its reader."""

import os
import re
from typing import BinaryIO
from zipfile import ZipInfo

from jevboard.formats.limits import MAX_FILE_BYTES
from jevboard.formats.mapping import Mapping
from jevboard.formats.problems import in_a_mapping, refusal
from jevboard.formats.readers import argilla
from jevboard.formats.readers.delimited import open_delimited
from jevboard.formats.readers.doccano import open_annotators
from jevboard.formats.readers.json_rows import open_json
from jevboard.formats.readers.langfuse import without_archived
from jevboard.formats.readers.layout import Layout
from jevboard.formats.readers.parquet import open_parquet
from jevboard.formats.readers.records import argilla_layout
from jevboard.formats.readers.unpacking import (
    GZIP,
    ZIP,
    files_among,
    gunzipped,
    is_workbook,
    not_one_file,
    unzipped,
    zip_members,
)
from jevboard.formats.readers.workbook import open_workbook
from jevboard.formats.text import encoding_of, open_text

_XLS, _PARQUET = b"\xd0\xcf\x11\xe0", b"PAR1"
_OTHER_PACKINGS = b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!\x1a"
_OTHER_FORMATS = {
    (GZIP, ZIP): "compressed twice. Unpack it first",
    _OTHER_PACKINGS: "compressed, but not with gzip or zip. Unpack it first",
    (b"ARROW1\0", b"\xff\xff\xff\xff"): "an Arrow file. Save the rows as Parquet",
    (b"%PDF-",): "a PDF. Save the rows as CSV, xlsx or JSONL",
}


def open_layout(
    file: BinaryIO, mapping: Mapping, name: str, expected: set[str], code_page: str | None = None
) -> Layout:
    """Open a file of any format.

    `expected` are the folded names by which a header row can be recognised, and `code_page` is for text that is not
    Unicode.
    """
    if file.seek(0, os.SEEK_END) > MAX_FILE_BYTES:
        raise refusal(f"The file is larger than {MAX_FILE_BYTES // 2**30} GiB. Split it.")
    if (magic := _magic(file)).startswith(GZIP):
        file, name = gunzipped(file), re.sub(r"(?i)\.gz$", "", name)
    elif magic.startswith(ZIP) and not is_workbook(members := zip_members(file)):
        if len(files := files_among(members)) != 1:
            return _open_several(file, files, mapping)
        file, name = unzipped(file, files)
    layout = _open_unpacked(file, mapping, name, expected | {argilla.HEADING}, code_page)
    if layout.top and argilla.is_table(layout.header):
        return argilla_layout(layout, mapping)
    return without_archived(layout)


def _open_several(file: BinaryIO, files: list[ZipInfo], mapping: Mapping) -> Layout:
    # An annotator who has confirmed no example gets an empty file, or an empty list.
    layouts = (
        (one.filename, _open_unpacked(unzipped(file, [one])[0], Mapping(), one.filename, {"id", "text"}, None))
        for one in files
        if one.file_size > len("[]")
    )
    suffixes = {os.path.splitext(one.filename)[1] for one in files}
    if suffixes in ({".csv"}, {".json"}, {".jsonl"}) and (layout := open_annotators(layouts, mapping)):
        return layout
    raise not_one_file(files)


def _open_unpacked(file: BinaryIO, mapping: Mapping, name: str, expected: set[str], code_page: str | None) -> Layout:
    magic = _magic(file)
    if magic.startswith(_XLS):
        return open_workbook(file, "xls", mapping, expected)
    if magic.startswith(ZIP) and is_workbook(members := zip_members(file)):
        kind = "ods" if any(member.filename == "content.xml" for member in members) else "xlsx"
        return open_workbook(file, kind, mapping, expected)
    if magic.startswith(_PARQUET):
        return open_parquet(file, mapping)
    if magic[257:263] in (b"ustar\0", b"ustar ") and b"\0" in magic[:100]:
        raise refusal("The file is a tar archive. Unpack it, and send one file at a time.")
    for start, description in _OTHER_FORMATS.items():
        if magic.startswith(start):
            raise refusal(f"The file is {description}.")

    encoding = mapping.encoding or encoding_of(file)
    if code_page and not mapping.encoding and not encoding.startswith("utf"):
        encoding = code_page
    with open_text(file, encoding) as text:
        head = text.read(2**16).lstrip()
    if "\0" in head[:4]:
        raise refusal(
            "The file is not text. If it is UTF-16, choose that encoding." + in_a_mapping({"encoding": "utf-16-le"})
        )
    suffix = os.path.splitext(name)[1].lower()
    if suffix in (".json", ".jsonl", ".ndjson") or re.match(r'\{\s*"|\[\s*(\{|\[\s*"|\]\s*$)', head):
        return open_json(file, encoding, head, mapping, expected)
    return open_delimited(file, encoding, mapping, expected)


def _magic(file: BinaryIO) -> bytes:
    file.seek(0)
    return file.read(512)
