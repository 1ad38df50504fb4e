"""Parquet files as records. A row's line is its number."""

from dataclasses import replace
from itertools import chain
from typing import Any, BinaryIO

from jevboard.formats import limits
from jevboard.formats.mapping import Mapping
from jevboard.formats.problems import Findings, refusal
from jevboard.formats.readers.conversion import Conversion
from jevboard.formats.readers.layout import Cells, Layout, Records, check_header
from jevboard.formats.readers.records import record_layout
from jevboard.formats.readers.unpacking import too_large_unpacked


def open_parquet(file: BinaryIO, mapping: Mapping) -> Layout:
    most = {"unpacked": limits.MAX_UNPACKED_BYTES, "row": limits.MAX_ROW_CHARS, "columns": limits.MAX_COLUMNS}
    damaged = "The Parquet file is damaged, cut off or encrypted. Save it again."
    too_large = (
        f"The Parquet file needs more than {limits.MAX_CONVERTER_BYTES // 2**30} GiB of memory to read. "
        "Save it with smaller row groups or fewer columns, or as JSONL."
    )
    conversion = Conversion("parquet_frames", [most], file, damaged, too_large)
    names, rows, nested = _within_limits(next(conversion.frames()))
    check_header(names)
    # pandas saves a frame's index under this name.
    names = ["meta.index" if name == "__index_level_0__" else name for name in names]

    def cells(findings: Findings) -> Cells:
        findings.by_record = True
        return enumerate(chain.from_iterable(map(_within_limits, conversion.frames(1))), 1)

    def records(findings: Findings) -> Records:
        return ((line, dict(zip(names, row, strict=True))) for line, row in cells(findings))

    layout = record_layout("parquet", records, mapping, lambda most: rows > most, uniform=not nested)
    return replace(layout, cells=cells) if layout.header == names else layout


def _within_limits(frame: Any) -> Any:
    if frame == "unpacked":
        raise too_large_unpacked()
    if frame == "row":
        raise refusal(f"A row is longer than {limits.MAX_ROW_CHARS:,} characters. Shorten it.")
    return frame
