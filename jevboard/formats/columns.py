"""Settling which columns are the state, the labels and the meta."""

import re
from dataclasses import dataclass, field

from jevboard.evals.questions import Questions
from jevboard.formats.mapping import Column, Mapping
from jevboard.formats.problems import closest, listed, quoted, suggestion
from jevboard.formats.spelling import Names, fold, trim

STATE_NAMES = ("state", "text")
LABELS_PREFIX, META_PREFIX = "labels.", "meta."
_BOOKKEEPING = re.compile(
    r"(.*[ _-])?(id|uuid|date|time|timestamp|at|by|url|email)|#|no\.?|index|row|unnamed: 0|created|updated|source|via"
    r"|channel|lang|language|locale|country|region|split|notes?|comments?|author|annotator|labell?er|reviewer|customer"
)


@dataclass
class Roles:
    """Columns by their index. While `asks` holds anything, the rest is only a start."""

    state: list[int] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    meta: dict[str, int] = field(default_factory=dict)
    asks: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def expected_names(questions: Questions | None, mapping: Mapping) -> set[str]:
    """The folded names by which a header row gives itself away."""
    ids = list(questions or ())
    named = [column for column in mapping.columns if isinstance(column, str) and not column.isdecimal()]
    return {fold(name) for name in (*STATE_NAMES, *named, *ids, *(LABELS_PREFIX + qid for qid in ids))}


def column_names(header: list[str]) -> list[str]:
    """A name for each column that no other has. One with no heading goes by its number."""
    names: dict[str, None] = {}
    for number, heading in enumerate(header, 1):
        name = trim(heading) or str(number)
        while name in names:
            name = f"{name} ({number})"
        names[name] = None
    return list(names)


def is_bookkeeping(heading: str) -> bool:
    """Whether a column of this name usually says where a row came from, and not what the right answer is."""
    return _BOOKKEEPING.fullmatch(fold(heading)) is not None


def column_key(name: str) -> str:
    """The label or meta key that a column's cells are stored under."""
    return name.removeprefix(LABELS_PREFIX if name.startswith(LABELS_PREFIX) else META_PREFIX)


def settle(header: list[str], questions: Questions | None, mapping: Mapping) -> Roles:
    """Give each column its role: first as the mapping says, then by its heading."""
    columns = _Columns(header)
    roles = columns.roles
    roles.state = columns.resolve(mapping.state or [])
    for key, column in (mapping.labels or {}).items():
        for index in columns.resolve([column]):
            roles.labels[key] = index
    roles.meta = {columns.key(index): index for index in columns.resolve(mapping.meta or [])}
    for index in set(roles.state) & set(roles.labels.values()):
        roles.asks.append(f"{quoted(columns.names[index])} is both state and label, so Jev would see the answer.")

    if mapping.labels is None or mapping.meta is None:
        columns.find_labels(questions or {})
    if not roles.state:
        columns.find_state()
    rest = {columns.key(index): index for index in columns.free()}
    if not questions and mapping.labels is None and not roles.labels:
        # Which of these are labels shows only when a run brings questions, so each is kept as both.
        roles.labels = {key: index for key, index in rest.items() if not columns.is_meta(index)}
    if mapping.meta is None:
        roles.meta = rest
    if questions:
        columns.check_labeled(questions, list(rest))
    return roles


class _Columns:
    def __init__(self, header: list[str]) -> None:
        self.header = [trim(heading) for heading in header]
        self.names = column_names(header)
        self.roles = Roles()

    def key(self, index: int) -> str:
        return column_key(self.names[index])

    def is_meta(self, index: int) -> bool:
        return self.header[index].startswith(META_PREFIX)

    def free(self) -> list[int]:
        taken = {*self.roles.state, *self.roles.labels.values(), *self.roles.meta.values()}
        return [index for index, heading in enumerate(self.header) if heading and index not in taken]

    def resolve(self, columns: list[Column]) -> list[int]:
        names = Names(self.names)
        found = []
        for column in columns:
            spellings = [prefix + column for prefix in ("", LABELS_PREFIX, META_PREFIX) if isinstance(column, str)]
            if name := next(filter(None, map(names.find, spellings)), None):
                found.append(self.names.index(name))
            elif str(column) in map(str, range(1, len(self.names) + 1)):
                found.append(int(column) - 1)
            else:
                self.roles.asks.append(f"There is no column {quoted(column)}.{suggestion(str(column), self.names)}")
        return found

    def find_labels(self, questions: Questions) -> None:
        ids = Names(questions)
        mapped = {ids.find(key) or key for key in self.roles.labels}
        found: dict[str, list[int]] = {}
        for index in self.free():
            heading = self.header[index]
            key = ids.find(heading.removeprefix(LABELS_PREFIX))
            if key is None and heading.startswith(LABELS_PREFIX):
                key = self.key(index)
            if key is not None and key not in mapped:
                found.setdefault(key, []).append(index)
        for key, indexes in found.items():
            self.roles.labels[key] = indexes[0]
            if len(indexes) > 1:
                self.roles.asks.append(
                    f"Which column holds the labels for {quoted(key)}: {listed(self.names[i] for i in indexes)}? "
                    'Name it under "labels" in the mapping.'
                )

    def find_state(self) -> None:
        free = [index for index in self.free() if not self.is_meta(index)]
        found = [index for index in free if fold(self.header[index]) in STATE_NAMES] or free
        if not found and len(self.header) - len(self.roles.labels) == 1:
            found = [index for index in range(len(self.header)) if index not in self.roles.labels.values()]
        if len(found) == 1:
            self.roles.state = found
            if is_bookkeeping(name := self.names[found[0]]):
                self.roles.warnings.append(
                    f"Jev will read the column {quoted(name)}, since no other is left. Is that the text?"
                )
        else:
            self.roles.asks.append('Which column holds the text that Jev reads? Name it under "state" in the mapping.')

    def check_labeled(self, questions: Questions, spare: list[str]) -> None:
        slips = [
            f"The column {quoted(name)} matches no question. Did you mean {quoted(qid)}?"
            for qid in questions
            if qid not in self.roles.labels and (name := closest(qid, spare))
        ]
        if self.roles.labels:
            self.roles.warnings += slips
        else:
            ask = f'Which columns hold the labels for {listed(questions)}? Name them under "labels" in the mapping.'
            self.roles.asks += [*slips, ask]
