"""Matching text as a reader sees it. Every search and erasure goes by this module.

Letter case, the kind and amount of white space, invisible characters, the way an accent is encoded, the shape of a
quote or hyphen, and JSON's escapes make no difference. An accent itself does. Only values are read, never keys.
"""

import json
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

from sqlalchemy import ColumnElement, and_, func, or_

from app.core.db.tables.base import storable
from app.core.db.tables.datasets import ERASED
from app.core.settings import settings

# Unicode's default ignorable code points: zero-width characters, the soft hyphen, direction marks and the like.
_INVISIBLE = re.compile(
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_LOOK_ALIKES = {"'": "\u2018\u2019\u02bc\xb4", '"': "\u201c\u201d\u201e", "-": "\u2010\u2011\u2012\u2013\u2212"}
_PLAIN = {fancy: plain for plain, others in _LOOK_ALIKES.items() for fancy in others}
_FANCY = re.compile(f"[{''.join(_PLAIN)}]")
_CHINESE_AND_JAPANESE = "\u3005\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
_SPACE_IN_CHINESE_OR_JAPANESE = re.compile(f"(?<=[{_CHINESE_AND_JAPANESE}]) (?=[{_CHINESE_AND_JAPANESE}])")
# With Thai, Lao, Tibetan, Burmese, Khmer and Korean, these are the scripts in which no space need follow a name.
_UNSPACED = re.compile(f"[{_CHINESE_AND_JAPANESE}\u0e00-\u109f\u1780-\u17ff\uac00-\ud7af]")
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/nrt])+')
_START_OF_ADDRESS = re.compile(r"\w[.+-]?\Z", re.ASCII)
_REST_OF_ADDRESS = re.compile(r"[.-]?\w", re.ASCII)
_MOST_PIECES = 8  # of a phrase, that SQL looks for


def fold(text: str) -> str:
    """Give the one spelling of all the texts that read the same.

    The indexes of rows and of decisions rest on it, so a change here needs a migration that has them built again.
    """
    if text.isascii():
        return " ".join(text.replace("\0", "\ufffd").lower().split())
    text = _FANCY.sub(lambda found: _PLAIN[found[0]], _INVISIBLE.sub("", storable(text)))
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    # Turkish pairs a dotted capital with i, and a dotless small letter with I.
    text = text.replace("i\u0307", "i").replace("\u0131", "i")
    return _SPACE_IN_CHINESE_OR_JAPANESE.sub("", " ".join(text.split()))


def values_in(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Yield the path and the text of each string, number and boolean in a JSON value, except what has been erased."""
    waiting = [(path, value)]
    while waiting:
        path, value = waiting.pop()
        if isinstance(value, str):
            if value != ERASED:
                yield path, value
        elif isinstance(value, dict):
            waiting += [(f"{path}.{key}" if path else key, inner) for key, inner in reversed(value.items())]
        elif isinstance(value, list):
            waiting += [(path, inner) for inner in reversed(value)]
        elif value is not None:
            yield path, json.dumps(value)


def readings(text: str) -> list[str]:
    """List the ways to read a text: as it stands and, if it quotes JSON, with the escapes undone."""
    unescaped = _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text) if "\\" in text else text
    return [text] if unescaped == text else [text, unescaped]


def folded_values(*values: Any) -> str:
    """Give all that a search looks in, one value a line. A folded phrase has no line break, so it never spans two."""
    return "\n".join([fold(reading) for _, text in values_in(list(values)) for reading in readings(text)])


def is_unspaced(text: str) -> bool:
    """Say whether a text is all in scripts that put no space after a word."""
    return all(map(_UNSPACED.match, text))


def holds(column: Any, text: str) -> ColumnElement[bool]:
    """Test in SQL that a column has exactly this text in it. SQLite's LIKE would ignore letter case."""
    return func.replace(func.coalesce(column, ""), text, "") != func.coalesce(column, "")


class Phrase:
    """Words to look for. With `whole_words`, "Tom" is in "Tom's" and not in "tomorrow".

    A space typed before or after the words asks the same of that side alone.
    """

    def __init__(self, typed: str, *, whole_words: bool = False) -> None:
        self.folded = fold(typed)
        self._starts_a_word = whole_words or typed[:1].isspace()
        self._ends_a_word = whole_words or typed[-1:].isspace()
        self.pieces = self.folded.split()

    def may_be_in(self, stored_json: str) -> bool:
        """Rule out stored JSON without parsing it. If it has no backslash it is ASCII, and has each piece as it is."""
        lowered = stored_json.lower()
        return "\\" in lowered or all(piece in lowered for piece in self.pieces)

    def may_be_in_columns(self, *columns: Any) -> ColumnElement[bool]:
        """Rule out in SQL the stored JSON that lacks a piece of the phrase, and has no escape that could hide it."""
        escape = "\\" if any(sign in self.folded for sign in '"/\\') else "\\u"
        pieces = self.pieces[:_MOST_PIECES]

        def test(column: Any) -> ColumnElement[bool]:
            lowered = column if settings().sqlite_file else func.lower(column)  # SQLite's LIKE ignores letter case
            words = (lowered.contains(piece, autoescape=True) for piece in pieces)
            return or_(column.contains(escape, autoescape=True), and_(*words))

        return or_(*map(test, columns))

    def is_in(self, *values: Any) -> bool:
        """Say whether any of these JSON values has the phrase, at any depth."""
        return not self.folded or any(self._folded_spans(folded_values(*values)))

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield where the phrase starts and stops in a text as it is written."""

        def written_at(folded_at: int) -> int:
            return bisect_right(range(len(text) + 1), folded_at, key=lambda stop: len(fold(text[:stop]))) - 1

        for start, stop in self._folded_spans(fold(text)):
            first = written_at(start)
            yield first, max(first + 1, len(text[: written_at(stop)].rstrip()))

    def words_around(self, *values: Any) -> set[str]:
        """Give the longer words of which the phrase is a part, folded: "tomorrow" and "customer" for "Tom"."""
        pattern = rf"(?:\w[\w.@+-]{{0,30}})?{re.escape(self.folded)}(?:[\w.@+-]{{0,30}}\w)?"
        return set(re.findall(pattern, folded_values(*values)))

    def _folded_spans(self, folded: str) -> Iterator[tuple[int, int]]:
        start = folded.find(self.folded) if self.folded else -1
        while start >= 0:
            stop = start + len(self.folded)
            found = not (self._starts_a_word and self._continues(folded[max(start - 2, 0) : start])) and not (
                self._ends_a_word and self._is_continued_by(folded[stop : stop + 2])
            )
            if found:
                yield start, stop
            start = folded.find(self.folded, stop if found else start + 1)

    def _continues(self, before: str) -> bool:
        """Say whether the phrase goes on from what is before it, as kim@example.com does in jo.kim@example.com."""
        in_address = "@" in self.folded[1:-1] and _START_OF_ADDRESS.search(before)
        return bool(in_address) or _run_together(before[-1:], self.folded[0])

    def _is_continued_by(self, after: str) -> bool:
        """Say whether the phrase runs on into what is after it, as kim@example.com does in kim@example.com.au."""
        in_address = "@" in self.folded[1:-1] and _REST_OF_ADDRESS.match(after)
        return bool(in_address) or _run_together(self.folded[-1], after[:1])


def _run_together(left: str, right: str) -> bool:
    """Say whether two neighboring characters belong to one word or to one number."""
    if not left or not right or _UNSPACED.search(left + right):
        return False
    return (left + right).isdigit() or all(unicodedata.category(one)[0] in "LM" for one in (left, right))
