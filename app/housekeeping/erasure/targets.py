"""What an erasure looks for: in rows and decisions, and in what people and servers have written about them."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from app.core.db.tables.datasets import ERASED
from app.core.kit.inputs import Body
from app.core.kit.matching import Phrase, fold, is_unspaced, readings, values_in
from app.core.kit.wording import text as as_text

_SHORTEST = 3
_SHORTEST_NUMBER = 6
_AROUND = 60  # characters on each side of a match
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


class Target(Body):
    text: Words | None = Field(
        None, description="Whole words in a value of a state or of meta, however they are spaced or capitalized."
    )
    meta: dict[str, Words | bool | int | float] | None = Field(
        None, min_length=1, max_length=20, description="Whole values, all of which a row must have."
    )
    inside_words: bool = Field(False, description="Let `text` match inside longer words too, as Tom in tomorrow.")

    @field_validator("text")
    @classmethod
    def _long_enough(cls, text: str | None) -> str | None:
        if text is not None and _is_short(fold(text)):
            raise ValueError(f"Give at least {_SHORTEST} characters")
        return text

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.text is None) == (self.meta is None):
            raise ValueError("Give either a text, or a field and its value")
        if not all(phrase.folded for phrase in self.phrases):
            raise ValueError("A value must have a visible character")
        return self

    @cached_property
    def phrases(self) -> list[Phrase]:
        """The text, or each meta value. Whatever matches holds them all."""
        if self.meta:
            return [Phrase(as_text(value), whole_words=True) for value in self.meta.values()]
        return [Phrase(self.text or "", whole_words=not self.inside_words)]

    @property
    def longest(self) -> Phrase:
        """The phrase to look up in an index."""
        return max(self.phrases, key=lambda phrase: len(phrase.folded))

    def may_be_in(self, stored_json: str) -> bool:
        return all(phrase.may_be_in(stored_json) for phrase in self.phrases)

    def matches(self, state: Any, meta: dict[str, Any]) -> bool:
        """Say whether a row or a decision is to be erased. A meta field that holds a list matches by any item."""
        if self.meta is None:
            return self.phrases[0].is_in(state, meta)
        return all(
            any(fold(text) == phrase.folded for _, text in values_in(meta.get(key)))
            for key, phrase in zip(self.meta, self.phrases, strict=True)
        )

    def is_in(self, key: str, value: Any) -> bool:
        """Say whether one meta value of a row that matches is what was looked for."""
        return key in self.meta if self.meta else self.phrases[0].is_in(value)

    def why(self, record: dict[str, Any]) -> tuple[str, str, str, str]:
        """Give the first field of a record that matches, and its words before, in and after the match."""
        if self.meta:
            key = next(iter(self.meta))
            record = {"meta": {key: record["meta"][key]}}
        field, text, start, stop = next(self._places(record))
        before = "…" * (start > _AROUND) + text[max(start - _AROUND, 0) : start]
        return field, before, text[start:stop], text[stop : stop + _AROUND] + "…" * (len(text) > stop + _AROUND)

    def scrubbed(self, value: Any) -> Any:
        """Give a JSON value with the words replaced wherever its strings have them. Keys are ours, and stay."""
        if isinstance(value, dict):
            return {key: self.scrubbed(one) for key, one in value.items()}
        if isinstance(value, list):
            return [self.scrubbed(one) for one in value]
        for phrase in self.in_notes if isinstance(value, str) else ():
            value = ERASED.join(_without(phrase, part) for part in value.split(ERASED))
        return value

    def mentioned_in(self, value: Any) -> bool:
        return bool(self.scrubbed(value) != value)

    def may_be_mentioned_in(self, stored: str) -> bool:
        """Rule out stored text or JSON quickly. Beyond ASCII there are many spellings, so nothing is ruled out."""
        return any(not stored.isascii() or phrase.may_be_in(stored) for phrase in self.in_notes)

    def _places(self, record: dict[str, Any]) -> Iterator[tuple[str, str, int, int]]:
        for field, written in values_in(record):
            for text in readings(written):
                yield from ((field, text, *span) for span in self.phrases[0].spans(text))

    @cached_property
    def in_notes(self) -> list[Phrase]:
        """The phrases to take out of notes. A short meta value may be any word or count there, and so stays."""
        if self.meta is None:
            return self.phrases
        long = [phrase for phrase in self.phrases if not _is_short(phrase.folded)]
        return [phrase for phrase in long if len(phrase.folded) >= _SHORTEST_NUMBER or not phrase.folded.isdigit()]


def _is_short(folded: str) -> bool:
    """Two characters make a whole name in Chinese, Japanese or Korean."""
    return len(folded) < _SHORTEST - is_unspaced(folded)


def _without(phrase: Phrase, written: str) -> str:
    """Replace the phrase in a text. Where it hides behind JSON's escapes, those are undone first."""

    def replaced(text: str) -> str:
        for start, stop in reversed(list(phrase.spans(text))):
            text = text[:start] + ERASED + text[stop:]
        return text

    if not phrase.is_in(written):
        return written
    parts = replaced(written).split(ERASED)
    return ERASED.join(replaced(readings(part)[-1]) if phrase.is_in(part) else part for part in parts)
