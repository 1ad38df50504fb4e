"""Collecting what is wrong with a file, and the pieces that its messages are made of."""

import difflib
import json
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from jevboard.errors import InputError, Problem
from jevboard.formats.limits import MAX_PROBLEMS
from jevboard.formats.spelling import fold

_SYNTAX = re.compile(r' In (a mapping|the API): \{".*?\}\.')


class Findings:
    """The problems and warnings of one pass over a file.

    `by_record` is set by a reader that numbers the file's records, because its lines do not tell them apart.
    """

    def __init__(self, *, by_record: bool = False) -> None:
        self.problems: list[Problem] = []
        self.cut_short = False  # True if the pass ended before the file did
        self.by_record = by_record
        self._warned: dict[str, int | None] = {}  # each with its first line
        self._rows: Counter[str] = Counter()
        self._advice: dict[str, str] = {}

    @property
    def warnings(self) -> list[str]:
        return [self._worded(message, line) for message, line in self._warned.items()]

    def problem(self, line: int | None, message: str) -> Problem:
        return Problem.in_record(line, message) if self.by_record and line else Problem(line, message)

    def add(self, line: int | None, message: str) -> None:
        """Note a problem. Raises once there are too many to be worth reading on."""
        self.problems.append(self.problem(line, message))
        if len(self.problems) >= MAX_PROBLEMS:
            raise InputError(f"Stopped at the first {MAX_PROBLEMS} problems. Fix them and try again.", self.problems)

    def warn(self, message: str, line: int | None = None) -> None:
        """Note a warning once, with the first line that it applies to."""
        if len(self._warned) < MAX_PROBLEMS:
            self._warned.setdefault(message, line)

    def count(self, message: str, line: int | None, advice: str = "") -> None:
        """Note a warning that is to end with the number of rows that it applies to, and then with any `advice`."""
        self.warn(message, line)
        if message in self._warned:
            self._rows[message] += 1
            self._advice[message] = advice

    def _worded(self, message: str, line: int | None) -> str:
        rows, advice = self._rows[message], self._advice.get(message, "")
        if rows:
            message += f" in {'at least ' * self.cut_short}{counted(rows, 'row')}"
        if line is not None:
            message += f" (first {'in record' if self.by_record else 'on line'} {line})"
        return f"{message.removesuffix('.')}. {advice}".rstrip()

    def raise_problems(self, subject: str) -> None:
        if self.problems:
            raise InputError(f"{subject} has {counted(len(self.problems), 'problem')}.", self.problems)


def refusal(message: str, line: int | None = None) -> InputError:
    """Make the error for a problem after which nothing more can be read."""
    return InputError(message) if line is None else InputError("The file cannot be read.", [Problem(line, message)])


def in_a_mapping(*ways: dict[str, Any]) -> str:
    """Return a sentence to end a message with, which shows programs how to do what the message advises.

    >>> message = "Say which sheet to read." + in_a_mapping({"sheet": "NAME"})
    >>> message, for_a_page(message)
    ('Say which sheet to read. In a mapping: {"sheet": "NAME"}.', 'Say which sheet to read.')
    """
    return f" In a mapping: {' or '.join(map(json.dumps, ways))}."


def in_the_api(fields: dict[str, Any]) -> str:
    """Return a sentence like that of `in_a_mapping`, for the fields of a request."""
    return f" In the API: {json.dumps(fields)}."


def for_a_page(message: object) -> str:
    """Leave out the sentences that are for programs. A page has menus for the same choices."""
    return _SYNTAX.sub("", str(message))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(value: Any) -> str:
    """Quote a user's value, so that it is short and safe to print or store."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    text = text if len(text) <= 80 else text[:77] + "..."
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def listed(values: Iterable[Any], most: int = 12) -> str:
    every = list(values)
    return ", ".join(map(quoted, every[:most])) + (f" and {len(every) - most:,} more" if len(every) > most else "")


def closest(typed: str, names: Iterable[str], likeness: float = 0.7) -> str | None:
    """Return the name that `typed` is likely a slip for."""
    folded = {fold(name)[:100]: name for name in names}
    matches = difflib.get_close_matches(fold(typed)[:100], folded, n=1, cutoff=likeness)
    return folded[matches[0]] if matches else None


def suggestion(typed: str, names: Iterable[str]) -> str:
    """Return "Did you mean …?" to append to a message, or nothing if no name is close."""
    name = closest(typed, names)
    return "" if name is None else f" Did you mean {quoted(name)}?"
