"""Parquet files as records. A row's line is its number."""

import marshal
import subprocess
import weakref
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, count
from tempfile import TemporaryFile
from typing import Any, BinaryIO

from jevboard.formats import limits
from jevboard.formats.mapping import Mapping
from jevboard.formats.problems import Findings, refusal
from jevboard.formats.readers.confined import Conversion
from jevboard.formats.readers.layout import Cells, Layout, Records, check_header
from jevboard.formats.readers.records import record_layout
from jevboard.formats.readers.unpacking import too_large_unpacked


def open_parquet(file: BinaryIO, mapping: Mapping) -> Layout:
    frames = _Frames(file)
    names, rows, nested = next(frames.read(0))
    check_header(names)
    # pandas saves a frame's index under this name.
    names = ["meta.index" if name == "__index_level_0__" else name for name in names]

    def cells(findings: Findings) -> Cells:
        findings.by_record = True
        return enumerate(chain.from_iterable(frames.read(1)), 1)

    def records(findings: Findings) -> Records:
        return ((line, dict(zip(names, row, strict=True))) for line, row in cells(findings))

    layout = record_layout("parquet", records, mapping, lambda most: rows > most, uniform=not nested)
    return replace(layout, cells=cells) if layout.header == names else layout


class _Frames:
    """What `parquet_frames.py` writes. It converts no further than is read, and that is kept for the next pass."""

    def __init__(self, file: BinaryIO) -> None:
        most = {"unpacked": limits.MAX_UNPACKED_BYTES, "row": limits.MAX_ROW_CHARS, "columns": limits.MAX_COLUMNS}
        self._kept = TemporaryFile()  # noqa: SIM115
        self._places: list[tuple[int, int]] = []
        self._conversion = Conversion("parquet_frames", limits.MAX_CONVERTER_BYTES, [most], file, subprocess.PIPE)
        weakref.finalize(self, self._conversion.close)
        weakref.finalize(self, self._kept.close)

    def read(self, start: int) -> Iterator[Any]:
        for index in count(start):
            if (packed := self._frame(index)) is None:
                return
            if (frame := marshal.loads(packed)) == "unpacked":
                raise too_large_unpacked()
            if frame == "row":
                raise refusal(f"A row is longer than {limits.MAX_ROW_CHARS:,} characters. Shorten it.")
            yield frame

    def _frame(self, index: int) -> bytes | None:
        if index < len(self._places):
            start, size = self._places[index]
            self._kept.seek(start)
            return self._kept.read(size)
        output = self._conversion.process.stdout
        assert output
        size = int.from_bytes(output.read(8))
        if size and len(packed := output.read(size)) == size:
            self._places.append((self._kept.seek(0, 2), self._kept.write(packed)))
            return packed
        if failure := self._conversion.failure(
            damaged="The Parquet file is damaged, cut off or encrypted. Save it again.",
            too_large=f"The Parquet file needs more than {limits.MAX_CONVERTER_BYTES // 2**30} GiB of memory to read. "
            "Save it with smaller row groups or fewer columns, or as JSONL.",
        ):
            raise refusal(failure)
        return None
