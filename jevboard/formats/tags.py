"""Several labels a row: a cell that lists tags becomes a yes or a no for each tag."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from jevboard.evals.questions import Questions
from jevboard.formats.json_values import DECODER
from jevboard.formats.limits import MAX_TAGS
from jevboard.formats.mapping import TO_CHOOSE_TAGS, EmptyTags
from jevboard.formats.printed import printed_value
from jevboard.formats.problems import Findings, in_a_mapping, listed, quoted
from jevboard.formats.rows import LabeledRow
from jevboard.formats.spelling import Names, fold, is_missing, number_of, text_of, trim

# doccano's CSV puts # between tags. One at a word's edge, as in C# or #billing, is part of the tag.
_SEPARATOR = re.compile(r"[,;|\r\n]|(?<=[^\s#,;|])#(?=[^\s#,;|])")
_MOST_COUNTED = 10_000
_IF_NO_TAG_APPLIES = "If no tag applies to such a row, say so." + in_a_mapping({"empty_tags": "no"})


def list_in(cell: Any) -> list[Any] | None:
    """Return the list that a cell holds, as a value or as a table writes it. Plain text gives None.

    >>> list_in("['a' 'b']"), list_in('{"choices": ["a"]}'), list_in("a, b")
    (['a', 'b'], ['a'], None)
    """
    if type(cell) is str and (text := trim(cell)).startswith(("[", "{")):
        for parse in DECODER.decode, printed_value:
            with suppress(ValueError, RecursionError):
                return list_in(parse(text))
    if type(cell) is dict and list(cell) == ["choices"]:  # as in Label Studio's JSON-MIN and CSV
        cell = cell["choices"]
    return cell if type(cell) is list else None


def _split(text: str) -> list[str]:
    text = trim(text)
    if text[:1] + text[-1:] in ("{}", "[]"):  # Postgres writes {billing,tech}
        text = text[1:-1]
    return [trim(part).strip('"') for part in _SEPARATOR.split(text)]


def _tags_among(items: list[Any]) -> list[str] | None:
    """Return the items as tags, or None if one of them is a list or an object."""
    if any(isinstance(item, list | dict) for item in items):
        return None
    return [tag for item in items if item is not None and (tag := trim(text_of(item)))]


def _is_unlabeled(cell: Any) -> bool:
    return cell is None or cell != cell or is_missing(cell)


@dataclass
class TagSurvey:
    """What all the cells of one column hold. Text is split at separators only if no cell is a list."""

    tags: Counter[str] = field(default_factory=Counter)  # rows for each spelling
    empty_rows: int = 0
    has_lists: bool = False
    has_several: bool = False  # True if a list has two tags or more
    is_mixed: bool = False  # True if it has more than lists of words: plain text, numbers or nested values

    @classmethod
    def of(cls, cells: Iterable[Any]) -> "TagSurvey":
        survey, whole, parts, choices = cls(), Counter[str](), Counter[str](), False
        for cell in cells:
            if _is_unlabeled(cell):
                continue
            if (items := list_in(cell)) is None:
                tags = _tags_among(_split(text_of(cell))) or []
                _count(parts, tags)
                _count(whole, _tags_among([cell]) or [])
                survey.empty_rows += not tags
            elif (found := _tags_among(items)) is None:
                survey.is_mixed = True
            else:
                _count(survey.tags, found)
                survey.has_lists = True
                survey.empty_rows += not found
                survey.has_several |= len(found) > 1
                choices = choices or (type(cell) is not list and '"choices"' in text_of(cell)[:20])
        survey.tags += whole if survey.has_lists else parts
        # Label Studio writes a single choice as plain text, and several under "choices".
        survey.is_mixed |= (bool(whole) and not choices) or all(number_of(tag) is not None for tag in survey.tags)
        return survey

    def names(self, known: Iterable[str] = ()) -> list[str]:
        """List the `known` tags, and then the others, the commonest first and each in its commonest spelling."""
        spellings: dict[str, str] = {}
        for tag in (*known, *(tag for tag, _ in self.tags.most_common())):
            spellings.setdefault(fold(tag), trim(tag))
        return list(spellings.values())

    def shows_tags(self, questions: Questions | None, labeled: Iterable[str]) -> bool:
        """Say whether the column is one of tags, though no mapping says so.

        With questions, it must name a Noul that is not `labeled` by a column of its own.
        """
        if not questions:
            return self.has_several and not self.is_mixed
        nouls = Names(qid for qid, question in questions.items() if question["type"] == "noul")
        own = Names(labeled)
        return any(nouls.alike(tag) and not own.alike(tag) for tag in self.tags)


def _count(counter: Counter[str], tags: list[str]) -> None:
    for tag in dict.fromkeys(tags):
        if len(counter) < _MOST_COUNTED or tag in counter:
            counter[tag] += 1


@dataclass(frozen=True)
class TagColumn:
    """A label column that lists tags. `tags` are the labels that it gives each row. If `chosen`, it may list others."""

    key: str
    tags: list[str]
    chosen: bool
    empty_rows: int


class TagCells:
    """Turns the cells of a file's tag columns into labels.

    `others` are the keys of the file's other labels, and `chosen` the tags that are wanted from each column, or None
    for all. A column gives a no only for a tag that it has somewhere, or that is `known` from earlier files or chosen:
    a question that is no tag of its must stay unlabeled.
    """

    def __init__(
        self,
        surveys: dict[str, TagSurvey],
        chosen: dict[str, list[str] | None],
        known: dict[str, list[str]],
        empty: EmptyTags | None,
        others: Collection[str],
    ) -> None:
        self.columns: list[TagColumn] = []
        self.asks: list[str] = []
        self.warnings: list[str] = []
        self._surveys, self._empty = surveys, empty
        self._labels: dict[str, dict[str, str]] = {}  # for each column, its tags by their folded names
        taken = Names(others)
        for key, survey in surveys.items():
            wanted = chosen.get(key)
            tags = survey.names(known.get(key, ())) if wanted is None else TagSurvey().names(wanted)
            if len(tags) > MAX_TAGS:
                self.asks.append(_too_many(key, tags))
                tags = []
            if own := [tag for tag in tags if taken.alike(tag)]:
                self.warnings.append(f"The tag {listed(own)} under {quoted(key)} is left out: a label has that name.")
            seen = Names(survey.tags)
            if wanted and (absent := [tag for tag in tags if not seen.alike(tag)]):
                self.warnings.append(f"No row lists {listed(absent)} under {quoted(key)}, so each has a no for that.")
            self._labels[key] = {fold(tag): tag for tag in tags if tag not in own}
            for other in self.columns:
                if both := [tag for tag in other.tags if fold(tag) in self._labels[key]]:
                    self.asks.append(
                        f"Both {quoted(other.key)} and {quoted(key)} list {listed(both)}, which can be only one "
                        f"question. Choose the tags to take from each.{TO_CHOOSE_TAGS}"
                    )
            self.columns.append(TagColumn(key, list(self._labels[key].values()), wanted is not None, survey.empty_rows))

    def read(self, row: LabeledRow, findings: Findings) -> LabeledRow | None:
        """Return the row with a label for each tag in place of each list, or None once its problem is noted."""
        labels = dict(row.labels)
        for key, names in self._labels.items():
            if _is_unlabeled(cell := labels.pop(key, None)):
                continue
            if (items := list_in(cell)) is None:
                items = _split(cell) if type(cell) is str and not self._surveys[key].has_lists else [cell]
            if (tags := _tags_among(items)) is None:
                findings.add(row.line, f"{quoted(key)} must be a list of tags, not {quoted(cell)}.")
                return None
            if tags or self._empty == "no":
                present = set(map(fold, tags))
                labels = {tag: folded in present for folded, tag in names.items()} | labels
            elif self._empty is None:
                findings.count(f"{quoted(key)} has no tag, which counts as unlabeled,", row.line, _IF_NO_TAG_APPLIES)
        return replace(row, labels=labels)


def _too_many(key: str, tags: list[str]) -> str:
    number = f"{'at least ' * (len(tags) >= _MOST_COUNTED)}{len(tags):,}"
    return (
        f"{quoted(key)} has {number} different tags. Each would be a question, and a column may have {MAX_TAGS}. "
        f"Choose the tags to take, such as the commonest, {listed(tags[:5])}, or make the column a field."
        + TO_CHOOSE_TAGS
    )
