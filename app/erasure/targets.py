"""What an erasure looks for: in rows and decisions, and in what people and servers have written about them."""

import re
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, StringConstraints, model_validator

from app.datasets.search import fold, words_of
from app.db.tables.datasets import ERASED
from app.kit.inputs import Body
from app.kit.wording import text as as_text
from jevboard.formats.hashes import to_json

_SHORTEST = 3
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=_SHORTEST, max_length=2000)]
Value = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)] | bool | int | float


class Target(Body):
    text: Words | None = Field(None, description="Any part of a state or of a meta value, in any letter case.")
    meta: dict[str, Value] | None = Field(
        None, min_length=1, max_length=20, description="Whole values, all of which a row must have."
    )

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.text is None) == (self.meta is None):
            raise ValueError("Give either a text, or a meta field and its value")
        return self

    @cached_property
    def needles(self) -> list[str]:
        """Folded. Whatever matches holds them all."""
        return [fold(as_text(value)) for value in (self.meta.values() if self.meta else [self.text])]

    def matches(self, state: Any, meta: dict[str, Any]) -> bool:
        if self.meta is None:
            return self.needles[0] in words_of(state, meta)
        pairs = zip(self.meta, self.needles, strict=True)
        return all(key in meta and fold(as_text(meta[key])).strip() == needle for key, needle in pairs)

    def may_be_in(self, written: str) -> bool:
        """A quick test of stored JSON, which without a backslash has its texts as they are."""
        plain = written.lower()
        return "\\" in plain or all(piece in plain for piece in self._pieces)

    @cached_property
    def _pieces(self) -> list[str]:
        """Stored JSON has no space after its commas and colons."""
        return [piece for needle in self.needles for piece in needle.split()]

    def is_in(self, key: str, value: Any) -> bool:
        """Whether one meta value of a row that matches is what was looked for."""
        return key in self.meta if self.meta else self.matches(None, {key: value})

    def scrubbed(self, value: Any) -> Any:
        """A JSON value, with the words replaced wherever its strings have them. Keys are ours, and stay."""
        if isinstance(value, dict):
            return {key: self.scrubbed(one) for key, one in value.items()}
        if isinstance(value, list):
            return [self.scrubbed(one) for one in value]
        if not isinstance(value, str) or self._pattern is None:
            return value
        parts = [self._pattern.sub(ERASED, part) for part in value.split(ERASED)]
        # Folding finds more than a pattern does, such as ß for ss.
        missed = self.text and any(self.needles[0] in fold(part) for part in ERASED.join(parts).split(ERASED))
        return ERASED if missed else ERASED.join(parts)

    def mentioned_in(self, value: Any) -> bool:
        return bool(self.scrubbed(value) != value)

    @cached_property
    def _pattern(self) -> re.Pattern[str] | None:
        """Errors quote text as JSON. A meta value counts as a whole word, and not at all if it may be any count."""
        given = [as_text(value) for value in (self.meta.values() if self.meta else [self.text])]
        telling = [one for one in given if len(one) >= (6 if self.meta and one.isdigit() else _SHORTEST)]
        spellings = "|".join(re.escape(way) for one in telling for way in {one, to_json(one)[1:-1]})
        return re.compile(rf"(?<!\w)(?:{spellings})(?!\w)" if self.meta else spellings, re.I) if telling else None
