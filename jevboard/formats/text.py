"""Turning a file's bytes into text."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, TextIO

from jevboard.errors import InputError
from jevboard.formats.limits import MAX_ROW_CHARS
from jevboard.formats.problems import in_a_mapping, refusal

# Code pages cannot be told apart in a short file, so only the commonest is a candidate.
_NOT_UTF_8 = ["utf-16", "utf-32", "cp1252"]
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", *_NOT_UTF_8]
_ENCODING_FIX = "Save the file as UTF-8, or choose its encoding." + in_a_mapping({"encoding": "cp1252"})


class NotText(InputError):
    """Bytes that do not decode. The advice is for a labeled file, so a reader of another kind gives its own."""


def encoding_of(file: BinaryIO) -> str:
    """Name the encoding of a file that a person may have saved: UTF-8, unless its first MiB shows another."""
    import chardet  # it is slow to load, and commands that read only JSON do without

    file.seek(0)
    found = chardet.detect(file.read(2**20 + 1), max_bytes=2**20, include_encodings=_ENCODINGS, compat_names=False)
    return found["encoding"] if found["encoding"] in _NOT_UTF_8 else "utf-8"


def json_encoding_of(file: BinaryIO) -> str:
    """Name the encoding of JSON that a program wrote, which is always one of Unicode's."""
    file.seek(0)
    return json.detect_encoding(file.read(4))


@contextmanager
def open_text(file: BinaryIO, encoding: str, errors: str = "strict") -> Iterator[TextIO]:
    """Read the file as text from its start, with line ends as they are and no byte-order mark. `file` stays open."""
    file.seek(0)
    text = io.TextIOWrapper(file, encoding, errors, newline="")
    try:
        if text.read(1) != "\ufeff":
            text.seek(0)
        yield text
    except UnicodeError:
        line = _undecodable_line(file, encoding) if errors == "strict" else None
        refused = refusal(f"This is not {encoding} text. {_ENCODING_FIX}", line)
        raise NotText(refused.detail, refused.problems) from None
    finally:
        with suppress(ValueError):  # the caller may close the file before an unfinished reader is collected
            text.detach()


def _undecodable_line(file: BinaryIO, encoding: str) -> int | None:
    with open_text(file, encoding, "replace") as text:
        return next((number for number, line in enumerate(lines_of(text), 1) if "\ufffd" in line), None)


def lines_of(text: TextIO) -> Iterator[str]:
    """Yield lines that end at CR, LF or both, and never at U+2028 and its like. Refuse a line that is too long."""
    number = 0
    while line := text.readline(MAX_ROW_CHARS + 1):
        number += 1
        if len(line) > MAX_ROW_CHARS:
            raise refusal(f"The line is longer than {MAX_ROW_CHARS:,} characters. Put each row on its own.", number)
        yield line


def count_bytes(file: BinaryIO, *wanted: bytes) -> int:
    """Count how often the commonest of these bytes occurs."""
    file.seek(0)
    counts = [list(map(block.count, wanted)) for block in iter(lambda: file.read(2**20), b"")]
    return max(map(sum, zip(*counts, strict=True)), default=0)
