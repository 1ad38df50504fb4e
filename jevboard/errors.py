"""The error that every reader of user input raises."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    """One thing wrong with a file. `line` counts from 1, and is None for the file as a whole."""

    line: int | None
    message: str

    @classmethod
    def in_record(cls, number: int, message: str) -> "Problem":
        """Make a problem of a file whose lines do not tell its rows apart. The record's number is its `line`."""
        return cls(number, f"record {number}: {message}")

    def __str__(self) -> str:
        placed = self.line is None or self.message.startswith(f"record {self.line}: ")
        return self.message if placed else f"line {self.line}: {self.message}"


class InputError(ValueError):
    """Input that cannot be used. `detail` says what to change; `problems` says where."""

    def __init__(self, detail: str, problems: Sequence[Problem] = ()) -> None:
        super().__init__("\n  ".join([detail, *map(str, problems)]))
        self.detail = detail
        self.problems = list(problems)
