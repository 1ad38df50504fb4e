"""What the API gives for a merge."""

from typing import Any

from pydantic import BaseModel


class ChangeOut(BaseModel):
    position: int
    question: str
    before: Any
    after: Any


class MergeOut(BaseModel):
    """`matched` and `unmatched` divide the file's rows, and `changed` counts the dataset's.

    Of their labels, `added` are where there was none, and `replaced` where there was another. `changes` are the first
    20 of those, and `unmatched_lines` the first 100. `version` is the dataset's latest, which is new only if something
    changed and this was no dry run.
    """

    dataset_id: int
    version: int
    matched: int = 0
    unmatched: int = 0
    changed: int = 0
    added: int = 0
    replaced: int = 0
    changes: list[ChangeOut] = []
    unmatched_lines: list[int] = []
    warnings: list[str] = []
    dry_run: bool = False
