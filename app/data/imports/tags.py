"""The upload page's questions about tags: which to take, and what a row with none means."""

import csv
from dataclasses import dataclass

from app.core.kit.inputs import text_of
from app.data.imports.roles import Choices
from jevboard.formats.earlier import EarlierMapping
from jevboard.formats.hashes import pairing_hash
from jevboard.formats.mapping import Mapping
from jevboard.formats.spelling import trim
from jevboard.formats.tags import TagColumn

_EMPTY_MEANS = {"no": "No tag applies", "unlabeled": "The row is unlabeled"}


def field_of(key: str) -> str:
    return "t" + pairing_hash(key)[:8]


@dataclass(frozen=True)
class TagChoices:
    columns: list[TagColumn]
    empty: str  # what a row with no tag means, once that is chosen

    @property
    def empty_rows(self) -> int:
        return max((column.empty_rows for column in self.columns), default=0)

    @property
    def empty_options(self) -> list[tuple[str, str]]:
        return [*[("", "Choose…")] * (not self.empty), *_EMPTY_MEANS.items()]

    @property
    def fields(self) -> dict[str, TagColumn]:
        return {field_of(column.key): column for column in self.columns}

    @property
    def asks(self) -> list[str]:
        return ["Say below what a row with no tag means."] if self.empty_rows and not self.empty else []


def with_chosen_tags(mapping: Mapping, choices: Choices, earlier: EarlierMapping) -> Mapping:
    """Add the tags that were typed for each column, and the meaning of none."""
    if not mapping.tags:
        return mapping
    tags = {}
    for key in mapping.tags:
        typed = next(csv.reader([" ".join(text_of(choices, field_of(key)).splitlines())], skipinitialspace=True))
        chosen_before = (earlier.tags or {})[key] if key in earlier.chosen_tags else None
        tags[key] = list(filter(trim, typed)) or chosen_before
    empty = text_of(choices, "empty_tags")
    return mapping.model_copy(update={"tags": tags, "empty_tags": empty if empty in _EMPTY_MEANS else None})
