"""Streaming the objects of a JSONL file or a JSON array, each with its line."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

import numpy as np

from jevboard.errors import InputError
from jevboard.formats.json_values import DECODER, explain
from jevboard.formats.limits import MAX_ROW_CHARS
from jevboard.formats.problems import Findings, quoted, refusal
from jevboard.formats.readers.layout import Records
from jevboard.formats.text import lines_of

BLOCK_CHARS = 2**16
_CONTENT = re.compile(r"[^ \t\r\n,]")


def line_records(text: TextIO, findings: Findings) -> Records:
    for number, line in enumerate(lines_of(text), 1):
        # Files that were joined carry a byte-order mark at each seam.
        line = line.strip(" \t\r\n\ufeff\x1a")
        if not line or line.isspace():
            continue
        try:
            record, end = DECODER.raw_decode(line)
        except (ValueError, RecursionError) as error:
            findings.add(number, explain(error))
            continue
        if end < len(line) and line[end:] != ",":
            findings.add(number, f"Text follows the row: {quoted(line[end:])}. Put each row on its own line.")
        elif type(record) is dict:
            yield number, record
        else:
            findings.add(number, not_an_object(record))


def spread_records(text: TextIO, findings: Findings) -> Records:
    """Yield the objects of an array, or objects that follow each other over several lines each, as jq prints them."""
    for line, record in spread_values(Cursor(text), findings):
        if type(record) is dict:
            yield line, record
        else:
            findings.add(line, not_an_object(record))


def spread_values(cursor: "Cursor", findings: Findings) -> Iterator[tuple[int, Any]]:
    """Yield each value with its line, or with its number if the findings go by record."""
    in_array, number = cursor.take("["), 0

    def place() -> int:
        return number if findings.by_record else cursor.line

    while cursor.peek() not in ("", "]"):
        number += 1
        try:
            yield place(), cursor.value()
        except InputError as error:
            raise InputError(error.detail, [findings.problem(place(), one.message) for one in error.problems]) from None
    if in_array and not cursor.take("]"):
        findings.add(place(), "The array has no closing ]. Was the file cut off?")
    elif cursor.peek():
        findings.add(place(), "Text follows the last row. Keep all rows in one array.")


def not_an_object(value: Any) -> str:
    return f'A row must name its columns, as in {{"text": "…", "team": "…"}}, not be {quoted(value)}.'


class Cursor:
    """A place in a text of any length, of which only a block or one value is in memory."""

    def __init__(self, text: TextIO) -> None:
        self.line = 1
        self._text = text
        self._buffer = ""
        self._at = 0

    def peek(self) -> str:
        """Return the next character that is not a space or a comma, or nothing at the end."""
        while not (found := _CONTENT.search(self._buffer, self._at)):
            self._move(len(self._buffer))
            if not self._fill():
                return ""
        self._move(found.start())
        return found.group()

    def take(self, char: str) -> bool:
        found = self.peek() == char
        self._at += found
        return found

    def items(self) -> Iterator[None]:
        """Step into an array, and stop before each item, which the caller takes."""
        self.take("[")
        while not self.take("]"):
            yield None

    def members(self) -> Iterator[str]:
        """Step into an object, and stop before the value of each key, which the caller takes."""
        self.take("{")
        while not self.take("}"):
            key = self.value()
            if type(key) is not str or not self.take(":"):
                raise refusal(f"Not valid JSON: expecting a key and a colon near {quoted(key)}.", self.line)
            self.peek()
            yield key

    def skip(self, levels: int = 3) -> None:
        """Pass a value that may be too large for the memory."""
        if not levels or (opening := self.peek()) not in ("{", "["):
            self.value()
        elif opening == "[":
            for _ in self.items():
                self.value()
        else:
            for _ in self.members():
                self.skip(levels - 1)

    def value(self) -> Any:
        while True:
            try:
                value, end = DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                at_edge = error.msg.startswith("Unterminated") or error.pos > len(self._buffer) - 16
                if at_edge and len(self._buffer) - self._at > MAX_ROW_CHARS:
                    raise refusal(f"The row is longer than {MAX_ROW_CHARS:,} characters.", self.line) from None
                if not (at_edge and self._fill()):
                    self._move(error.pos)
                    raise refusal(explain(error), self.line) from None
            except (ValueError, RecursionError) as error:
                raise refusal(explain(error), self.line) from None
            else:
                # A number may go on in the next block.
                if type(value) is dict or end + 2 < len(self._buffer) or not self._fill():
                    self._move(end)
                    return value

    def _move(self, to: int) -> None:
        self.line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _fill(self) -> bool:
        more = self._text.read(max(BLOCK_CHARS, len(self._buffer) - self._at))
        if more:
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)


def count_objects(text: TextIO) -> int:
    """Count the objects that are inside no other. Nothing is parsed, so the count is right only for valid JSON."""
    objects = depth = quotes = 0
    escape = ""
    while block := text.read(2**20):
        block = (escape + block).replace("\\\\", "").replace('\\"', "")
        escape = "\\" * block.endswith("\\")
        chars = np.frombuffer(block.encode("ascii", "ignore"), np.uint8)
        signs = chars[(chars == ord('"')) | (chars == ord("{")) | (chars == ord("}"))]
        is_quote = signs == ord('"')
        opening = signs[~is_quote & ((quotes + is_quote.cumsum()) % 2 == 0)] == ord("{")
        steps = np.where(opening, 1, -1)
        objects += int((opening & (depth + steps.cumsum() == 1)).sum())
        depth, quotes = depth + int(steps.sum()), quotes + int(is_quote.sum())
    return objects
